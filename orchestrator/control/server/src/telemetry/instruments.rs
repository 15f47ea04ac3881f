//! Counters, gauges and histograms for Prometheus, which also go to OTLP if that is on.
//!
//! Names are OpenTelemetry's. Prometheus's follow from them as a collector would make them.

use std::sync::atomic::AtomicU64;

use millrace_telemetry::{KeyValue, meter, metrics as otlp};
use prometheus_client::{
    encoding::prometheus_text,
    metrics::{counter::Counter, family::Family, gauge, histogram::Histogram},
    registry::{Metric, Registry},
};

/// In seconds: from a hop between steps to a night's training.
const BUCKETS: [f64; 12] = [
    0.005, 0.025, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 1800.0, 7200.0, 43_200.0,
];

pub(super) const SECONDS: &str = "s";
pub(super) const NO_UNIT: &str = "";

type Text = &'static str;

pub(super) type Gauge = gauge::Gauge<f64, AtomicU64>;

/// A counter for each of a fixed set of values of the label `state`.
pub(super) struct ByState(Family<[(Text, Text); 1], Counter>);

/// A histogram of durations.
pub(super) struct Durations {
    prometheus: Histogram,
    otlp: Option<otlp::Histogram<f64>>,
}

#[derive(Default)]
pub(super) struct Instruments(Registry);

impl Instruments {
    pub(super) fn gauge(&mut self, name: Text, unit: Text, help: Text) -> Gauge {
        let gauge = self.register(name, unit, help, Gauge::default());
        if let Some(meter) = meter() {
            let gauge = gauge.clone();
            meter
                .f64_observable_gauge(name)
                .with_description(help)
                .with_unit(unit)
                .with_callback(move |observer| observer.observe(gauge.get(), &[]))
                .build();
        }
        gauge
    }

    pub(super) fn counter(&mut self, name: Text, help: Text) -> Counter {
        let counter: Counter = self.register(name, NO_UNIT, help, Counter::default());
        export_counters(name, help, vec![(None, counter.clone())]);
        counter
    }

    pub(super) fn by_state(&mut self, name: Text, states: &[Text], help: Text) -> ByState {
        let family = ByState(self.register(name, NO_UNIT, help, Family::default()));
        let series = states.iter().map(|&state| {
            let counter = family.0.get_or_create_owned(&[("state", state)]);
            (Some(KeyValue::new("state", state)), counter)
        });
        export_counters(name, help, series.collect());
        family
    }

    pub(super) fn durations(&mut self, name: Text, help: Text) -> Durations {
        self.durations_in(&BUCKETS, name, help)
    }

    /// `buckets` are upper bounds, in seconds.
    pub(super) fn durations_in(&mut self, buckets: &[f64], name: Text, help: Text) -> Durations {
        let histogram = Histogram::new(buckets.iter().copied());
        let prometheus = self.register(name, SECONDS, help, histogram);
        let otlp = meter().map(|meter| {
            meter
                .f64_histogram(name)
                .with_description(help)
                .with_unit(SECONDS)
                .with_boundaries(buckets.to_vec())
                .build()
        });
        Durations { prometheus, otlp }
    }

    /// In Prometheus's classic text format, which every scraper reads, rather than OpenMetrics.
    pub(super) fn expose(&self) -> String {
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.0).expect("writing to memory does not fail");
        text
    }

    fn register<M: Metric + Clone>(&mut self, name: Text, unit: Text, help: Text, metric: M) -> M {
        let suffix = if unit == SECONDS { "_seconds" } else { "" };
        let name = name.replace('.', "_") + suffix;
        // The registry adds a full stop, and `_total` to a counter's name.
        let help = help.trim_end_matches('.');
        self.0.register(name, help, metric.clone());
        metric
    }
}

fn export_counters(name: Text, help: Text, series: Vec<(Option<KeyValue>, Counter)>) {
    let Some(meter) = meter() else { return };
    meter
        .f64_observable_counter(name)
        .with_description(help)
        .with_callback(move |observer| {
            for (label, counter) in &series {
                observer.observe(counter.get() as f64, label.as_slice());
            }
        })
        .build();
}

impl ByState {
    /// Does nothing for a state that is not among its own.
    pub(super) fn inc(&self, state: Text) {
        if let Some(counter) = self.0.get(&[("state", state)]) {
            counter.inc();
        }
    }
}

impl Durations {
    pub(super) fn record(&self, duration: jiff::SignedDuration) {
        self.record_seconds(duration.as_secs_f64().max(0.0));
    }

    pub(super) fn record_seconds(&self, seconds: f64) {
        self.prometheus.observe(seconds);
        if let Some(histogram) = &self.otlp {
            histogram.record(seconds, &[]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Instruments, SECONDS};

    #[test]
    fn prometheus_gets_its_own_names_and_every_series_from_the_start() {
        let mut all = Instruments::default();
        all.gauge("a.age", SECONDS, "Age.").set(1.5);
        all.counter("a.hits", "Hits.");
        let ended = all.by_state("a.ended", &["failed", "succeeded"], "Ended.");
        ended.inc("failed");
        ended.inc("skipped");
        let one_second = jiff::SignedDuration::from_secs(1);
        all.durations("a.wait", "Wait.").record(one_second);

        let text = all.expose();
        for line in [
            "# HELP a_age_seconds Age.",
            "a_age_seconds 1.5",
            "# TYPE a_hits_total counter",
            "a_hits_total 0",
            r#"a_ended_total{state="failed"} 1"#,
            r#"a_ended_total{state="succeeded"} 0"#,
            r#"a_wait_seconds_bucket{le="0.005"} 0"#,
            r#"a_wait_seconds_bucket{le="1"} 1"#,
            r#"a_wait_seconds_bucket{le="43200"} 1"#,
            r#"a_wait_seconds_bucket{le="+Inf"} 1"#,
            "a_wait_seconds_count 1",
        ] {
            assert!(text.lines().any(|found| found == line), "{line}\n{text}");
        }
        assert_eq!(text.matches("_bucket").count(), 13, "{text}");
        assert!(!text.contains("skipped") && !text.contains("EOF"), "{text}");
    }
}

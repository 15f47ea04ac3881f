//! Counters, gauges and histograms that can be read as Prometheus text, and that also go to OTLP if it is on.

use std::{
    fmt::Write,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use millrace_telemetry::{
    KeyValue,
    metrics::{self, AsyncInstrument},
};

/// In seconds: from a hop between steps to a night's training.
const BUCKETS: [f64; 12] = [
    0.005, 0.025, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 1800.0, 7200.0, 43_200.0,
];

/// A counter or a gauge, with a value for each of a fixed set of labels.
///
/// Its name is OpenTelemetry's. Prometheus's follows from it as a collector would make it.
#[derive(Clone)]
pub(super) struct Number {
    exposed: String,
    kind: &'static str,
    help: &'static str,
    values: Arc<Mutex<Vec<Series>>>,
}

/// What the label `state` is, if there is one, and the value.
type Series = (Option<&'static str>, f64);

impl Number {
    pub(super) fn counter(name: &'static str, help: &'static str, states: &[&'static str]) -> Self {
        let mut values: Vec<_> = states.iter().map(|&state| (Some(state), 0.0)).collect();
        values.extend(states.is_empty().then_some((None, 0.0)));
        let number = Self {
            exposed: exposed(name, "_total"),
            kind: "counter",
            help,
            values: Arc::new(Mutex::new(values)),
        };
        if let Some(meter) = millrace_telemetry::meter() {
            meter
                .f64_observable_counter(name)
                .with_description(help)
                .with_callback(number.observer())
                .build();
        }
        number
    }

    pub(super) fn gauge(name: &'static str, in_seconds: bool, help: &'static str) -> Self {
        let (suffix, unit) = if in_seconds {
            ("_seconds", "s")
        } else {
            ("", "")
        };
        let number = Self {
            exposed: exposed(name, suffix),
            kind: "gauge",
            help,
            values: Arc::new(Mutex::new(vec![(None, 0.0)])),
        };
        if let Some(meter) = millrace_telemetry::meter() {
            meter
                .f64_observable_gauge(name)
                .with_description(help)
                .with_unit(unit)
                .with_callback(number.observer())
                .build();
        }
        number
    }

    pub(super) fn add(&self, state: Option<&str>, amount: usize) {
        lock(&self.values)
            .iter_mut()
            .filter(|(label, _)| *label == state)
            .for_each(|(_, value)| *value += amount as f64);
    }

    pub(super) fn set(&self, value: f64) {
        lock(&self.values)[0].1 = value;
    }

    pub(super) fn expose(&self, text: &mut String) {
        let Self {
            exposed,
            kind,
            help,
            ..
        } = self;
        let _ = writeln!(text, "# HELP {exposed} {help}\n# TYPE {exposed} {kind}");
        for (state, value) in lock(&self.values).iter() {
            let labels = state
                .map(|state| format!("{{state=\"{state}\"}}"))
                .unwrap_or_default();
            let _ = writeln!(text, "{exposed}{labels} {value}");
        }
    }

    fn observer(&self) -> impl Fn(&dyn AsyncInstrument<f64>) + use<> {
        let values = self.values.clone();
        move |instrument| {
            for (state, value) in lock(&values).iter() {
                instrument.observe(
                    *value,
                    state.map(|state| KeyValue::new("state", state)).as_slice(),
                );
            }
        }
    }
}

/// A histogram of durations.
pub(super) struct Seconds {
    exposed: String,
    help: &'static str,
    /// The count in each bucket and beyond the last, and the sum.
    values: Mutex<([u64; BUCKETS.len() + 1], f64)>,
    otlp: Option<metrics::Histogram<f64>>,
}

impl Seconds {
    pub(super) fn new(name: &'static str, help: &'static str) -> Self {
        let build = |meter: metrics::Meter| {
            meter
                .f64_histogram(name)
                .with_description(help)
                .with_unit("s")
                .with_boundaries(BUCKETS.into())
                .build()
        };
        Self {
            exposed: exposed(name, "_seconds"),
            help,
            values: Mutex::default(),
            otlp: millrace_telemetry::meter().map(build),
        }
    }

    pub(super) fn record(&self, duration: jiff::SignedDuration) {
        let seconds = duration.as_secs_f64().max(0.0);
        self.otlp
            .iter()
            .for_each(|histogram| histogram.record(seconds, &[]));
        let (counts, sum) = &mut *lock(&self.values);
        counts[BUCKETS.partition_point(|&bound| bound < seconds)] += 1;
        *sum += seconds;
    }

    pub(super) fn expose(&self, text: &mut String) {
        let (Self { exposed, help, .. }, (counts, sum)) = (self, *lock(&self.values));
        let _ = writeln!(text, "# HELP {exposed} {help}\n# TYPE {exposed} histogram");
        let mut total = 0;
        for (bound, count) in BUCKETS
            .iter()
            .map(f64::to_string)
            .chain(["+Inf".to_owned()])
            .zip(counts)
        {
            total += count;
            let _ = writeln!(text, "{exposed}_bucket{{le=\"{bound}\"}} {total}");
        }
        let _ = writeln!(text, "{exposed}_sum {sum}\n{exposed}_count {total}");
    }
}

fn exposed(name: &str, suffix: &str) -> String {
    name.replace('.', "_") + suffix
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

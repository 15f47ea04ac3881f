//! The metrics of `millrace model serve`. They hold no names, so anyone may read them.

use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::metrics::counter::Counter;

use super::instruments::{ByState, Durations, Gauge, Instruments, NO_UNIT};

/// In seconds: from one row to the largest request.
const BUCKETS: [f64; 12] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0,
];

pub(crate) struct ServingMetrics {
    pub(crate) rows: Counter,
    pub(crate) swaps: Counter,
    pub(crate) registry_failures: Counter,
    pub(crate) load_failures: Counter,
    requests: ByState,
    in_flight: Gauge,
    duration: Durations,
    version: Gauge,
    stale: Gauge,
    all: Instruments,
}

/// Counts a request as in flight until it is dropped.
pub(crate) struct InFlight<'a>(&'a Gauge);

impl Default for ServingMetrics {
    fn default() -> Self {
        let mut all = Instruments::default();
        Self {
            requests: all.by_state(
                "millrace.predict.requests",
                &["scored", "invalid", "overloaded", "failed"],
                "Requests for predictions that have been answered.",
            ),
            rows: all.counter("millrace.predict.rows", "Rows that have been scored."),
            in_flight: all.gauge(
                "millrace.predict.in_flight",
                NO_UNIT,
                "Requests that are being read, waiting or being scored.",
            ),
            duration: all.durations_in(
                &BUCKETS,
                "millrace.predict.duration",
                "From a scored request's headers to its answer being ready.",
            ),
            version: all.gauge(
                "millrace.model.version",
                NO_UNIT,
                "The version that is serving, or 0 for a file.",
            ),
            stale: all.gauge(
                "millrace.model.stale",
                NO_UNIT,
                "1 while the reference cannot be looked up, or its version cannot be loaded.",
            ),
            swaps: all.counter(
                "millrace.model.swaps",
                "Times that another version took over.",
            ),
            registry_failures: all.counter(
                "millrace.model.registry_failures",
                "Lookups of the reference that failed.",
            ),
            load_failures: all.counter(
                "millrace.model.load_failures",
                "Tries at loading another version that failed.",
            ),
            all,
        }
    }
}

impl ServingMetrics {
    pub(crate) fn count_in_flight(&self) -> InFlight<'_> {
        self.in_flight.inc();
        InFlight(&self.in_flight)
    }

    pub(crate) fn count_answer(&self, status: StatusCode, took: Duration) {
        let state = match status.as_u16() {
            200 => "scored",
            400..500 => "invalid",
            503 => "overloaded",
            _ => "failed",
        };
        self.requests.inc(state);
        if status.is_success() {
            self.duration.record_seconds(took.as_secs_f64());
        }
    }

    pub(crate) fn set_version(&self, version: Option<i32>) {
        self.version.set(f64::from(version.unwrap_or(0)));
    }

    pub(crate) fn set_stale(&self, is_stale: bool) {
        self.stale.set(f64::from(is_stale));
    }

    /// In Prometheus's text format.
    pub(crate) fn expose(&self) -> String {
        self.all.expose()
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}

//! What the server tells monitoring. Spans are sent and metrics counted only after a commit, so
//! neither tells of anything that was rolled back.

mod instruments;
mod metrics;
mod serving;
mod spans;

use axum::http::HeaderMap;
use millrace_engine::trace::TraceParent;

pub(crate) use self::{
    metrics::{Metrics, Tally},
    serving::ServingMetrics,
    spans::send_spans,
};

/// The span that a request says it comes from.
pub(crate) fn traceparent(headers: &HeaderMap) -> Option<TraceParent> {
    TraceParent::parse(headers.get("traceparent")?.to_str().ok()?)
}

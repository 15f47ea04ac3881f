//! What the server tells monitoring. All of it follows from what has been committed.

mod instruments;
mod metrics;
mod spans;

use axum::http::HeaderMap;
use millrace_engine::trace::TraceParent;

pub(crate) use self::{
    metrics::{Metrics, Tally},
    spans::send_spans,
};

/// The span that a request says it comes from.
pub(crate) fn traceparent(headers: &HeaderMap) -> Option<TraceParent> {
    TraceParent::parse(headers.get("traceparent")?.to_str().ok()?)
}

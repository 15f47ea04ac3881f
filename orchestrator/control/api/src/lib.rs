//! The REST API's wire types, shared by the server and its clients. Nothing here does I/O.
//!
//! Programs rely on these shapes: a field may be added, but never removed or given another meaning.
//! Their doc comments are the text of the OpenAPI document. Start at [`Submission`] and [`Run`].

mod endpoint;
pub mod limits;
mod params;
mod types;

pub use endpoint::Endpoint;
pub use millrace_engine::{
    Assignment, Event, EventKind, ExecutorSpec, FailureReport, Membership, Outcome, Pool, Report,
    RunState, StepState, Usage, trace::TraceParent,
};
pub use millrace_pipeline::{
    ids::{AttemptId, ExecutorId, RunId, StoreId},
    plan::{Files, Resources, Upload},
};
pub use types::*;

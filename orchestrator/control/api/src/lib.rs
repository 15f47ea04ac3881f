//! The REST API's wire types and its client, shared by the server, executors, workers and the command line.
//!
//! Programs rely on these shapes: a field may be added, but never removed or given another meaning.

mod client;
pub mod inputs;
pub mod limits;
pub mod overwrites;
mod params;
mod types;

pub use client::{Client, Endpoint, Error, ServerObjects, install_crypto};
pub use millrace_engine::{
    Assignment, Event, EventKind, ExecutorSpec, FailureReport, Membership, Outcome, Pool, Report,
    RunState, StepState, Usage, trace::TraceParent,
};
pub use millrace_pipeline::{
    ids::{AttemptId, ExecutorId, RunId, StoreId},
    plan::{Files, Resources, Upload},
};
pub use types::*;

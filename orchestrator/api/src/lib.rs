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
pub use millrace_core::{
    engine::{
        Assignment, Event, EventKind, ExecutorSpec, FailureReport, Membership, Outcome, Pool,
        Report, RunState, StepState, Usage,
    },
    ids::{AttemptId, ExecutorId, RunId, StoreId},
    plan::{Files, Resources, Upload},
    trace::TraceParent,
};
pub use types::*;

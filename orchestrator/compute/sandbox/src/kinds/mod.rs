//! An instance of each kind of plugin. All that a guest returns is checked before it is passed on.
//!
//! After a failed call, an instance is of no further use.

mod command;
mod describe;
mod metric;
mod task;
mod trainer;
mod transform;

pub use metric::Metric;
use millrace_contract::Failure;
use millrace_sdk::{Batch, Field, Outcome};
pub use task::{Task, run_task};
pub use trainer::Trainer;
pub use transform::Transform;

use crate::{bindings::wit, explain::malformed};

fn is_not(kind: &str) -> Failure {
    malformed(format_args!("is not a {kind}"))
}

fn wire_fields(fields: &[Field]) -> Vec<wit::Field> {
    fields.iter().cloned().map(Into::into).collect()
}

/// What a guest may see of rows that it is to encode or predict.
fn unlabelled(mut batch: Batch) -> wit::Batch {
    batch.label = None;
    batch.weights = None;
    batch.into()
}

fn outcome(outcome: wit::Outcome) -> Outcome {
    match outcome {
        wit::Outcome::Done(state) => Outcome::Done(state),
        wit::Outcome::Again(state) => Outcome::Again(state),
    }
}

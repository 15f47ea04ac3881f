//! What the engine asks of the server, since it does no I/O itself.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use millrace_contract::{Digest, Failure, Output};
use millrace_pipeline::{
    ids::{RunId, StoreId},
    plan::StepIndex,
    run_limits::MAX_READ_BYTES,
    server_steps::{ModelRef, Register},
};
use serde_json::Value;

/// What the engine needs from the database to go on with a task.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// The output cached under this key, if its objects are still there.
    Cached(Digest),
    /// Publish this model, and answer with the step's output.
    Register(Register, Arc<Output>),
    Load(ModelRef),
}

/// The cached or registered output, or `None` if there is no such thing.
pub type Answer = Result<Option<Arc<Output>>, Failure>;

/// Long JSON that a step waits for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JsonRequest {
    pub run: RunId,
    pub store: StoreId,
    pub step: StepIndex,
    pub objects: BTreeSet<Digest>,
}

/// What was read for a [`JsonRequest`]. If that is not all of it, the engine asks again.
pub type LongJson = Result<Arc<HashMap<Digest, Value>>, Failure>;

/// For JSON outputs that pass [`MAX_READ_BYTES`] together.
pub fn too_much_json() -> Failure {
    Failure::bad_input(format!(
        "the JSON outputs to read add up to more than {} MiB; take a sweep's one task at a time, \
         or have a step gather them and put out only what is needed",
        MAX_READ_BYTES >> 20
    ))
}

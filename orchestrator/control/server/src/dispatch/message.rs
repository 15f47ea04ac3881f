//! What the dispatcher's task is sent.

use millrace_api::{Assignment, Orders, Sync};
use millrace_contract::Digest;
use millrace_engine::Engine;
use millrace_pipeline::{
    ids::{AttemptId, ExecutorId, RunId, StoreId},
    plan::paths_in,
};
use tokio::sync::oneshot;

use super::Command;
use crate::error::Result;

pub(super) type Reply<T> = oneshot::Sender<Result<T>>;

pub(super) type Inspection = Box<dyn FnOnce(Result<&Engine>) + Send>;

pub(super) enum Message {
    Command(Command, Reply<Vec<RunId>>),
    Sync(SyncCall),
    /// With the fingerprint of the attempt's files, if its worker has hashed them.
    Attempt(AttemptId, Option<Digest>, Reply<Option<LiveAttempt>>),
    Inspect(Inspection),
    /// Another server has committed.
    Hint,
}

pub(super) struct SyncCall {
    pub(super) executor: ExecutorId,
    pub(super) token: Option<String>,
    pub(super) sync: Sync,
    pub(super) reply: Reply<Orders>,
}

/// What a worker's token stands for.
pub(crate) struct LiveAttempt {
    pub(crate) assignment: Assignment,
    pub(crate) store: StoreId,
    pub(crate) lookup_key: Option<Digest>,
    pub(crate) checkpoint_key: Digest,
    /// The paths that its options name as output.
    pub(crate) writes: Vec<String>,
}

impl LiveAttempt {
    pub(super) fn find(engine: &Engine, id: AttemptId, files: Option<Digest>) -> Option<Self> {
        let (run, at) = engine.attempt(id)?;
        let assignment = run.assignment_for(at, id)?;
        let work = run.spec.plan.steps[at.step].work()?;
        let writes = paths_in(&assignment.invocation.options, &work.output_files);
        Some(Self {
            store: run.spec.store,
            lookup_key: run.lookup_key(at, files),
            checkpoint_key: run.checkpoint_key(at, files),
            writes: writes.map(str::to_owned).collect(),
            assignment,
        })
    }
}

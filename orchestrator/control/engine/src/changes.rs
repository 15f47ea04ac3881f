//! What the engine asks to have stored.

use std::{collections::BTreeMap, sync::Arc};

use millrace_contract::{Digest, Failure, Output};

use super::{
    Event, Executor, Expansion, Launched, RunSpec, RunStatus, Task, TaskAt, Usage, Verdict,
};
use millrace_pipeline::{
    ids::{AttemptId, ExecutorId},
    plan::StepIndex,
};

#[derive(Debug, Default)]
pub struct Changes {
    pub runs: Vec<RunChanges>,
    pub executors: Vec<Executor>,
    pub revoked: Vec<ExecutorId>,
    /// `None` unsets a limit.
    pub pools: BTreeMap<String, Option<u32>>,
}

#[derive(Debug)]
pub struct RunChanges {
    pub spec: Arc<RunSpec>,
    pub status: RunStatus,
    /// `None` takes a verdict back, for a retry.
    pub verdicts: Vec<(StepIndex, Option<Verdict>)>,
    pub expansions: Vec<(StepIndex, Arc<Expansion>)>,
    pub tasks: Vec<(TaskAt, Task)>,
    pub started: Vec<AttemptStart>,
    /// Never one that is in `started`, since [`Engine::place`](super::Engine::place) comes last in a turn.
    pub ended: Vec<AttemptEnd>,
    pub events: Vec<Event>,
    pub cache: Vec<CacheEntry>,
    /// Their tokens hold until they are among [`Changes::revoked`].
    pub launched: Vec<Launched>,
}

#[derive(Clone, Debug)]
pub struct AttemptStart {
    pub id: AttemptId,
    pub at: TaskAt,
    pub number: u32,
    pub rank: Option<u16>,
    pub executor: ExecutorId,
    pub executor_name: String,
}

#[derive(Clone, Debug)]
pub struct AttemptEnd {
    pub id: AttemptId,
    /// `None` for the attempt whose result was accepted, and for a rank that did its share.
    pub failure: Option<Failure>,
    pub usage: Option<Usage>,
}

#[derive(Clone, Debug)]
pub struct CacheEntry {
    pub key: Digest,
    pub output: Arc<Output>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
            && self.executors.is_empty()
            && self.revoked.is_empty()
            && self.pools.is_empty()
    }
}

//! What is stored of a run, and what the engine asks to have stored.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use millrace_contract::{Digest, Failure, GivenTable, Output};
use millrace_pipeline::{
    ids::{AttemptId, ExecutorId, RunId, StoreId},
    plan::{Files, Plan, StepIndex},
};
use serde::{Deserialize, Serialize};

use crate::{
    Event, Executor, Expansion, Launched, RunStatus, Task, TaskAt, Usage, Verdict, trace::RunTrace,
};

/// What never changes after submission. It is stored as JSON, so a field may be added only with a
/// default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSpec {
    pub id: RunId,
    pub plan: Plan,
    pub store: StoreId,
    pub files: Arc<Files>,
    pub no_cache: bool,
    /// Steps that run whatever the cache holds, as `retry --from` asks.
    pub fresh: BTreeSet<StepIndex>,
    /// Runs of one queue go one at a time, oldest first.
    pub queue: Option<String>,
    pub created_at: Timestamp,
    pub scheduled_for: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<RunTrace>,
}

/// A run's rows: all of them, or those written since some time.
#[derive(Default)]
pub struct Stored {
    pub status: RunStatus,
    pub verdicts: Vec<(StepIndex, Option<Verdict>)>,
    pub expansions: Vec<(StepIndex, Expansion)>,
    /// Each step's in order. A task of an expansion is stored only once it has changed.
    pub tasks: Vec<(TaskAt, Task)>,
}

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
    /// Never one that is in `started`, since [`crate::Engine::place`] comes last in a turn.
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

impl RunSpec {
    /// The uploads and plugins that the run needs from the store.
    pub fn objects(&self) -> BTreeSet<Digest> {
        self.plan.plugins().chain(self.uploaded()).collect()
    }

    /// The files and the given tables' objects that the submitter has put in the store.
    pub fn uploaded(&self) -> impl Iterator<Item = Digest> + '_ {
        let steps = self.plan.steps.iter();
        let given = steps.filter_map(|step| GivenTable::of(&step.options));
        let files = self.files.uploaded();
        files.chain(given.flat_map(GivenTable::objects))
    }
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
            && self.executors.is_empty()
            && self.revoked.is_empty()
            && self.pools.is_empty()
    }
}

//! One task. Each has a row of its own, so that a run is never rewritten as one document.

use std::{ops::Range, sync::Arc};

use jiff::Timestamp;
use millrace_contract::{Digest, Failure, Options, Output, ToBeat};
use millrace_pipeline::{
    ids::{AttemptId, ExecutorId, RunId},
    plan::{StepIndex, is_default},
    run_limits::size_of,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Gang, Launched};

/// A task's place in its run. A step without a sweep has the one item 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskAt {
    pub step: StepIndex,
    pub item: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskRef {
    pub run: RunId,
    pub at: TaskAt,
}

/// One unit of work. It is stored as JSON, so a field may be added only with a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub state: TaskState,
    /// This task's combination of its step's own sweep.
    #[serde(skip_serializing_if = "Options::is_empty")]
    pub swept: Options,
    /// For a trial that may give up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_beat: Option<Box<ToBeat>>,
    /// The tasks, its own included, whose swept options led here. Inputs pair up where these agree.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub origin: Vec<TaskAt>,
    /// For each of the step's inputs, the item that feeds this task.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<usize>,
    /// The cache key; for a step that reads files, without them until it has succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Digest>,
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: u32,
    /// Failures that count against the step's `retries`.
    #[serde(skip_serializing_if = "is_default")]
    pub failures: u32,
    /// Attempts that went down with their executor, or lost a rank.
    #[serde(skip_serializing_if = "is_default")]
    pub losses: u32,
    /// Attempts that met a damaged object.
    #[serde(skip_serializing_if = "is_default")]
    pub bad_reads: u32,
    /// It has run again to replace a damaged object, which it does only once.
    #[serde(skip_serializing_if = "is_default")]
    pub remade: bool,
    /// A memory limit raised above the step's after running out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
    /// Its ranks, while a step with `workers` runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gang: Option<Box<Gang>>,
    /// It is running, and has been asked to give up its place.
    #[serde(skip_serializing_if = "is_default")]
    pub preempted: bool,
    /// Executors whose rank the rest of its gang could not reach.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shunned: Vec<ExecutorId>,
    /// Where it last ran, and so where copies of its output lie.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ran_on: Vec<ExecutorId>,
    /// The executors that were started for its next or current attempt, by rank.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub launches: Vec<Launched>,
    /// Kept while the task is remade, since others may already be using it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Arc<Output>>,
    #[serde(skip_serializing_if = "is_default")]
    pub cached: bool,
    /// The latest failure, until the task succeeds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Arc<FailureReport>>,
    /// When it last became ready for an executor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queued_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    /// A trial of a search, which gets its options once those before its wave have ended.
    Unproposed,
    /// To be looked up in the cache, or done by the server. A large step's tasks take several
    /// turns.
    #[default]
    Admitting,
    /// Needs an executor.
    Ready,
    /// Waits to be retried.
    Delayed {
        until: Timestamp,
    },
    /// Waits for a damaged input to be made again.
    Mending {
        producer: TaskAt,
    },
    /// For a gang, these are rank 0's.
    Running {
        attempt: AttemptId,
        executor: ExecutorId,
    },
    Succeeded,
    Failed,
    Rejected,
    Cancelled,
}

/// A failure with what is needed to act on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FailureReport {
    #[serde(flatten)]
    pub failure: Failure,
    /// The name of the executor, unless the server did the step.
    pub executor: Option<String>,
    pub log_tail: Vec<String>,
    /// How the task first failed, if this was a later attempt.
    pub first_cause: Option<Failure>,
}

impl TaskAt {
    pub(crate) const fn new(step: StepIndex, item: usize) -> Self {
        Self { step, item }
    }

    /// Spans all the tasks of one step.
    pub(crate) fn all_of(step: StepIndex) -> Range<Self> {
        Self::new(step, 0)..Self::new(step + 1, 0)
    }

    /// The first task of the next step.
    pub(crate) fn next_step(self) -> Self {
        Self::new(self.step + 1, 0)
    }
}

impl TaskState {
    pub fn has_ended(self) -> bool {
        match self {
            Self::Succeeded | Self::Failed | Self::Rejected | Self::Cancelled => true,
            Self::Admitting | Self::Ready | Self::Running { .. } => false,
            Self::Unproposed | Self::Delayed { .. } | Self::Mending { .. } => false,
        }
    }

    pub(crate) fn is_running(self) -> bool {
        matches!(self, Self::Running { .. })
    }
}

impl Task {
    /// Why a ready task waits, if executors are being started for it.
    pub fn launch_reason(&self) -> Option<String> {
        let pod = match self.launches.len() {
            0 => return None,
            1 => "its pod",
            _ => "one of its pods",
        };
        let pending = self.launches.iter().find_map(|it| it.pending.as_deref());
        Some(format!("{pod} {}", pending.unwrap_or("is starting")))
    }

    /// The output, if the task has succeeded.
    pub fn result(&self) -> Option<&Arc<Output>> {
        let has_succeeded = self.state == TaskState::Succeeded;
        self.output.as_ref().filter(|_| has_succeeded)
    }

    pub(crate) fn result_size(&self) -> usize {
        self.output.as_ref().map_or(0, size_of) + self.failure.as_ref().map_or(0, size_of)
    }

    /// Gives a task of a run that is retried a fresh start.
    pub(crate) fn forget_failures(&mut self) {
        self.failures = 0;
        self.losses = 0;
        self.bad_reads = 0;
        self.failure = None;
        self.started_at = None;
        self.queued_at = None;
        self.shunned.clear();
    }

    pub(crate) fn note_failure(
        &mut self,
        failure: Failure,
        executor: Option<&str>,
        log_tail: Vec<String>,
    ) {
        let earlier = self.failure.as_deref();
        let first_cause = earlier.map(|it| it.first_cause.as_ref().unwrap_or(&it.failure).clone());
        self.failure = Some(Arc::new(FailureReport {
            failure,
            executor: executor.map(str::to_owned),
            log_tail,
            first_cause,
        }));
    }
}

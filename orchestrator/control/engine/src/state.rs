//! The states of runs and steps.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use millrace_contract::{Failure, FailureKind, Output};
use millrace_pipeline::ids::ExecutorId;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::TaskState;

/// A run of more than this takes long enough to load or to copy that others must not wait for it.
const LARGE_RUN_BYTES: usize = 2 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunStatus {
    pub state: RunState,
    /// The state that the run will end in, whatever its steps do. Once it is set nothing more
    /// starts.
    pub ending: Option<RunState>,
    /// It waits for an earlier run of its queue.
    pub held: bool,
    /// The private executor of the local command that runs it.
    pub owner: Option<ExecutorId>,
    pub error: Option<String>,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    /// When it was last reopened.
    pub retried_at: Option<Timestamp>,
    /// When one of its tasks last started.
    pub served_at: Option<Timestamp>,
    pub last_event: u64,
    /// What each model reference meant when the run first used it.
    pub models: BTreeMap<String, Arc<Output>>,
    /// It is being retried, and not all that failed has been reopened yet. Nothing starts
    /// meanwhile.
    pub reopening: bool,
    /// Of its tasks with their results, as `run_limits::size_of` counts.
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    #[default]
    Queued,
    Running,
    Succeeded,
    Failed,
    Rejected,
    Cancelled,
}

/// The state of a step, or of one of its tasks, as users see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    /// For other steps, or to be retried.
    Waiting,
    /// For an executor.
    Queued,
    Running,
    Succeeded,
    Failed,
    Rejected,
    Cancelled,
    Skipped,
}

/// How a step ended without having any task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// By a condition, its own or an earlier step's.
    Skipped { reason: String },
    /// Shown as skipped, but because something before it went wrong.
    Blocked { reason: String },
    /// Its condition or its sweep could not be worked out.
    Failed(Failure),
    /// It swept an empty list.
    Empty,
    /// Its run was stopped first.
    Cancelled,
}

impl RunStatus {
    pub fn is_large(&self) -> bool {
        self.bytes > LARGE_RUN_BYTES
    }
}

impl RunState {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Rejected => "rejected",
            Self::Cancelled => "cancelled",
        }
    }
}

impl StepState {
    /// How an attempt that is over ended.
    pub fn of_attempt(failure: Option<&Failure>) -> Self {
        match failure.map(|failure| failure.kind) {
            None => Self::Succeeded,
            Some(FailureKind::Cancelled) => Self::Cancelled,
            Some(_) => Self::Failed,
        }
    }

    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Waiting | Self::Queued | Self::Running)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Rejected => "rejected",
            Self::Cancelled => "cancelled",
            Self::Skipped => "skipped",
        }
    }
}

impl From<TaskState> for StepState {
    fn from(state: TaskState) -> Self {
        match state {
            TaskState::Unproposed | TaskState::Delayed { .. } | TaskState::Mending { .. } => {
                Self::Waiting
            }
            TaskState::Admitting | TaskState::Ready => Self::Queued,
            TaskState::Running { .. } => Self::Running,
            TaskState::Succeeded => Self::Succeeded,
            TaskState::Failed => Self::Failed,
            TaskState::Rejected => Self::Rejected,
            TaskState::Cancelled => Self::Cancelled,
        }
    }
}

//! States as users see them.

use millrace_contract::{Failure, FailureKind};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::TaskState;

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
            TaskState::Delayed { .. } | TaskState::Mending { .. } => Self::Waiting,
            TaskState::Admitting | TaskState::Ready => Self::Queued,
            TaskState::Running { .. } => Self::Running,
            TaskState::Succeeded => Self::Succeeded,
            TaskState::Failed => Self::Failed,
            TaskState::Rejected => Self::Rejected,
            TaskState::Cancelled => Self::Cancelled,
        }
    }
}

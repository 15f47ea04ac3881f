//! What an executor says of an attempt that has ended.

use std::sync::Arc;

use millrace_contract::{Digest, Failure, Output};
use millrace_pipeline::ids::{AttemptId, ExecutorId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub attempt: AttemptId,
    pub outcome: Outcome,
    /// The last log lines of an attempt that failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log_tail: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Succeeded {
        output: Arc<Output>,
        fingerprint: Option<Digest>,
        /// The worker found the output in the cache.
        cached: bool,
    },
    Failed(Failure),
    /// The executor hands the task back, because it is shutting down or the task was preempted. It
    /// costs the task nothing.
    Returned,
}

/// What an attempt used, its child processes included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Usage {
    pub cpu_seconds: f64,
    /// The most anonymous memory seen at once.
    pub peak_memory: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
}

impl Report {
    pub fn new(attempt: AttemptId, outcome: Outcome) -> Self {
        Self {
            attempt,
            outcome,
            log_tail: Vec::new(),
            usage: None,
        }
    }
}

/// How a task's attempt ended; for a gang, all its ranks taken together.
pub(crate) struct Ending {
    pub(crate) outcome: Outcome,
    /// The name of the executor that the outcome came from.
    pub(crate) executor: String,
    pub(crate) log_tail: Vec<String>,
    /// An executor to avoid from now on.
    pub(crate) shun: Option<ExecutorId>,
}

impl Ending {
    pub(crate) fn new(outcome: Outcome, executor: &str, log_tail: Vec<String>) -> Self {
        Self {
            outcome,
            executor: executor.to_owned(),
            log_tail,
            shun: None,
        }
    }
}

//! What passes between the engine and an executor about one attempt.

use std::{sync::Arc, time::Duration};

use millrace_contract::{Digest, Failure, Implementation, Invocation, Output};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{Membership, Run, TaskAt, TaskState};
use crate::{cache_key, trace::TraceParent};
use millrace_pipeline::{
    ids::{AttemptId, RunId},
    plan::{CacheMode, Files, Resources, paths_in},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Assignment {
    pub attempt: AttemptId,
    pub run: RunId,
    pub step: String,
    pub invocation: Invocation,
    pub resources: Resources,
    pub timeout_ms: Option<u64>,
    pub stall_timeout_ms: Option<u64>,
    /// The paths and globs that the options name as input.
    pub reads: Vec<String>,
    /// Paths and globs that other steps read, and that this one must not write into.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spared: Vec<String>,
    /// The cache key needs a fingerprint of those files.
    pub fingerprinted: bool,
    /// There may be a checkpoint to go on from.
    pub resumable: bool,
    /// Absent for a step that touches no files.
    pub files: Option<Arc<Files>>,
    /// Present for a step with `workers`, even if it has only one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gang: Option<Membership>,
    /// The span that the attempt goes under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub traceparent: Option<TraceParent>,
}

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
    /// The executor hands the task back, because it is shutting down or the task was preempted. It costs the task nothing.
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

impl Assignment {
    /// The stored objects that this attempt has reason to read.
    pub fn objects(&self) -> Vec<Digest> {
        let mut objects: Vec<Digest> = self
            .invocation
            .outputs()
            .flat_map(Output::objects)
            .collect();
        if let Implementation::Plugin(plugin) = self.invocation.implementation {
            objects.push(plugin);
        }
        objects.extend(self.files.iter().flat_map(|files| files.uploaded()));
        objects
    }
}

impl Run {
    /// What the executor of a running task, or of its rank 0, is to do.
    pub fn assignment(&self, at: TaskAt) -> Option<Assignment> {
        let TaskState::Running { attempt, .. } = self.task(at).state else {
            return None;
        };
        self.assignment_for(at, attempt)
    }

    /// What the executor of one of a running task's attempts is to do.
    pub fn assignment_for(&self, at: TaskAt, attempt: AttemptId) -> Option<Assignment> {
        let step = &self.spec.plan.steps[at.step];
        let work = step.work()?;
        let invocation = self.invocation(at, work);
        let reads = paths_in(&invocation.options, &work.input_files)
            .map(str::to_owned)
            .collect();
        let touches_files = work.runs_command
            || !(work.input_files.is_empty()
                && work.output_files.is_empty()
                && step.grants.read.is_empty());
        let milliseconds = |limit: Duration| u64::try_from(limit.as_millis()).unwrap_or(u64::MAX);
        Some(Assignment {
            attempt,
            run: self.spec.id,
            step: step.name.clone(),
            invocation,
            resources: self.needs(at).resources,
            timeout_ms: step.timeout.map(milliseconds),
            stall_timeout_ms: step.stall_timeout.map(milliseconds),
            reads,
            spared: self.spared_by(at.step),
            fingerprinted: work.cache == CacheMode::ByInputsAndFiles,
            resumable: work.cache != CacheMode::Off || self.task(at).attempts > 1,
            files: touches_files.then(|| self.spec.files.clone()),
            gang: self
                .task(at)
                .gang
                .as_ref()
                .and_then(|gang| Some(gang.membership(gang.rank_of(attempt)?))),
            traceparent: self
                .spec
                .trace
                .and_then(|trace| trace.task_span(self.spec.id, &self.status, at, self.task(at))),
        })
    }

    /// The key under which a task may look for an earlier result, if it may.
    pub fn lookup_key(&self, at: TaskAt, fingerprint: Option<Digest>) -> Option<Digest> {
        let wanted =
            !self.spec.no_cache && !self.spec.fresh.contains(&at.step) && !self.task(at).remade;
        self.cache_key(at, fingerprint).filter(|_| wanted)
    }

    /// Work that may come from the cache shares checkpoints with other runs. Other work keeps its own.
    pub fn checkpoint_key(&self, at: TaskAt, fingerprint: Option<Digest>) -> Digest {
        self.lookup_key(at, fingerprint).unwrap_or_else(|| {
            Digest::of_json(&json!([self.spec.id, at, self.task(at).key, fingerprint]))
        })
    }

    /// The key under which a task's result is kept, if it is.
    pub(crate) fn cache_key(&self, at: TaskAt, fingerprint: Option<Digest>) -> Option<Digest> {
        let key = self.task(at).key?;
        match self.spec.plan.steps[at.step].work()?.cache {
            CacheMode::Off => None,
            CacheMode::ByInputs => Some(key),
            CacheMode::ByInputsAndFiles => Some(cache_key::with_files(key, fingerprint?)),
        }
    }
}

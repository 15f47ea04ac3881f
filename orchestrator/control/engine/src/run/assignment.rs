//! What an executor is told about one attempt.

use std::{collections::BTreeMap, iter, sync::Arc, time::Duration};

use millrace_contract::{
    Digest, GivenTable, Implementation, Input, InputItem, Invocation, Options, Output, implied,
};
use millrace_pipeline::{
    ids::{AttemptId, ExecutorId, RunId},
    plan::{CacheMode, EdgeKind, Files, Resources, Work, paths_in},
    run_limits::size_of,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::Run;
use crate::{Membership, TaskAt, TaskState, budget::ROW, cache_key, trace::TraceParent};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Assignment {
    pub attempt: AttemptId,
    pub run: RunId,
    pub step: String,
    /// The task's position among those of its step.
    #[serde(default)]
    pub item: usize,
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

/// What an executor is to do about an attempt that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    Run,
    /// Save a checkpoint, then hand the task back.
    Yield,
    Stop,
}

impl Assignment {
    /// The stored objects that this attempt has reason to read.
    pub fn objects(&self) -> Vec<Digest> {
        let outputs = self.invocation.outputs();
        let mut objects: Vec<Digest> = outputs.flat_map(Output::objects).collect();
        if let Implementation::Plugin(plugin) = self.invocation.implementation {
            objects.push(plugin);
        }
        objects.extend(self.files.iter().flat_map(|files| files.uploaded()));
        if let Some(given) = GivenTable::of(&self.invocation.options) {
            objects.extend(given.objects());
        }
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
        let step = self.step(at.step);
        let work = step.work()?;
        let invocation = self.invocation(at, work);
        let reads = paths_in(&invocation.options, &work.input_files);
        let reads = reads.map(str::to_owned).collect();
        let touches_files = work.runs_command
            || !work.input_files.is_empty()
            || !work.output_files.is_empty()
            || !step.grants.read.is_empty();
        let task = self.task(at);
        let gang = task.gang.as_ref();
        let trace = self.spec.trace;
        let milliseconds = |limit: Duration| u64::try_from(limit.as_millis()).unwrap_or(u64::MAX);
        Some(Assignment {
            attempt,
            run: self.spec.id,
            step: step.name.clone(),
            item: at.item,
            invocation,
            resources: self.needs(at).resources,
            timeout_ms: step.timeout.map(milliseconds),
            stall_timeout_ms: step.stall_timeout.map(milliseconds),
            reads,
            spared: self.spared_by(at.step),
            fingerprinted: work.cache == CacheMode::ByInputsAndFiles,
            resumable: work.cache != CacheMode::Off || task.attempts > 1,
            files: touches_files.then(|| self.spec.files.clone()),
            gang: gang.and_then(|gang| Some(gang.membership(gang.rank_of(attempt)?))),
            traceparent: trace.and_then(|it| it.task_span(self.spec.id, &self.status, at, task)),
        })
    }

    /// What the executor of one of a running task's attempts is to do about it.
    pub fn wish(&self, at: TaskAt, attempt: AttemptId) -> Wish {
        let task = self.task(at);
        // Rank 0 saves the checkpoint, and needs the others until it has.
        let leads =
            matches!(task.state, TaskState::Running { attempt: first, .. } if first == attempt);
        if self.is_being_stopped(at) {
            Wish::Stop
        } else if task.preempted && leads {
            Wish::Yield
        } else {
            Wish::Run
        }
    }

    pub(crate) fn is_being_stopped(&self, at: TaskAt) -> bool {
        let gang = self.task(at).gang.as_ref();
        self.status.ending.is_some() || gang.is_some_and(|gang| gang.is_broken())
    }

    /// A task's attempts that have not ended, each with its executor. A gang has one for each rank.
    pub fn seats(&self, at: TaskAt) -> impl Iterator<Item = (AttemptId, ExecutorId)> + '_ {
        let task = self.task(at);
        let alone = match (task.state, &task.gang) {
            (TaskState::Running { attempt, executor }, None) => Some((attempt, executor)),
            _ => None,
        };
        let ranks = task.gang.iter().flat_map(|gang| &gang.seats);
        let live = ranks.filter(|seat| !seat.ended);
        let live = live.map(|seat| (seat.attempt, seat.executor));
        alone.into_iter().chain(live)
    }

    /// The step's options with this task's swept values.
    pub fn options(&self, at: TaskAt) -> Options {
        let mut options = self.step(at.step).options.clone();
        options.extend(self.task(at).swept.clone());
        if let Some(to_beat) = &self.task(at).to_beat {
            options.insert(implied::TO_BEAT.to_owned(), json!(to_beat));
        }
        options
    }

    /// The tasks whose output feeds this one, each with its edge's position among the step's
    /// inputs.
    pub fn sources(&self, at: TaskAt) -> impl Iterator<Item = (usize, TaskAt)> + '_ {
        let edges = iter::zip(&self.step(at.step).inputs, &self.task(at).sources);
        edges.enumerate().flat_map(|(position, (edge, &item))| {
            let tasks = self.tasks(edge.from);
            let items = match edge.kind {
                EdgeKind::Gather => 0..tasks.len(),
                EdgeKind::Each | EdgeKind::IfAny | EdgeKind::First => item..item + 1,
            };
            items
                .filter(|&item| tasks.get(item).is_some_and(|task| task.output.is_some()))
                .map(move |item| (position, TaskAt::new(edge.from, item)))
        })
    }

    /// The size of a task's options and inputs, which are all hashed and sent to its executor.
    pub fn invocation_size(&self, at: TaskAt) -> usize {
        let mut size = size_of(&self.step(at.step).options) + size_of(&self.task(at).swept);
        for (_, source) in self.sources(at) {
            size += ROW + self.task(source).result_size();
        }
        size
    }

    pub(super) fn invocation(&self, at: TaskAt, work: &Work) -> Invocation {
        Invocation {
            implementation: work.implementation.clone(),
            options: self.options(at),
            inputs: self.inputs(at),
            grants: self.step(at.step).grants.clone(),
            runs_command: work.runs_command,
            runs_python: work.runs_python,
        }
    }

    pub(super) fn inputs(&self, at: TaskAt) -> BTreeMap<String, Input> {
        let edges = &self.step(at.step).inputs;
        let mut inputs = BTreeMap::new();
        for edge in edges.iter().filter(|edge| edge.kind == EdgeKind::Gather) {
            inputs.insert(edge.port.clone(), Input::Many(Vec::new()));
        }
        for (position, source) in self.sources(at) {
            let Some(output) = self.task(source).output.clone() else {
                continue;
            };
            let port = &edges[position].port;
            if let Some(Input::Many(items)) = inputs.get_mut(port) {
                let options = self.labels(source);
                items.push(InputItem { options, output });
            } else {
                inputs.insert(port.clone(), Input::One(output));
            }
        }
        inputs
    }

    /// The key under which a task may look for an earlier result, if it may.
    pub fn lookup_key(&self, at: TaskAt, fingerprint: Option<Digest>) -> Option<Digest> {
        if self.spec.no_cache || self.spec.fresh.contains(&at.step) || self.task(at).remade {
            return None;
        }
        self.cache_key(at, fingerprint)
    }

    /// Work that may come from the cache shares checkpoints with other runs. Other work keeps its
    /// own.
    pub fn checkpoint_key(&self, at: TaskAt, fingerprint: Option<Digest>) -> Digest {
        self.lookup_key(at, fingerprint).unwrap_or_else(|| {
            Digest::of_json(&json!([self.spec.id, at, self.task(at).key, fingerprint]))
        })
    }

    /// The key under which a task's result is kept, if it is.
    pub(crate) fn cache_key(&self, at: TaskAt, fingerprint: Option<Digest>) -> Option<Digest> {
        let key = self.task(at).key?;
        match self.step(at.step).work()?.cache {
            CacheMode::Off => None,
            CacheMode::ByInputs => Some(key),
            CacheMode::ByInputsAndFiles => Some(cache_key::with_files(key, fingerprint?)),
        }
    }
}

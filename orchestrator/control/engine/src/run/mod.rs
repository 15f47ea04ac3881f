//! One run: its state here, and its rules in the files beside this one.
//!
//! In the order of a task's life: `release` starts a step, `sweep` gives it tasks, `search` may
//! give those their options, `admission` asks the cache, `assignment` hands a task to an executor,
//! and `outcome` takes its result.

mod admission;
mod assignment;
mod bookkeeping;
mod candidates;
mod long_json;
mod outcome;
mod reason;
mod release;
mod rerun;
mod search;
mod sweep;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet},
    iter,
    sync::Arc,
};

use jiff::Timestamp;
use millrace_pipeline::{
    ids::{AttemptId, ExecutorId},
    plan::{Step, StepIndex},
};

pub use self::{
    assignment::{Assignment, Wish},
    outcome::MAX_LOSSES,
    rerun::Redo,
    search::Score,
};
use crate::{
    AttemptEnd, AttemptStart, CacheEntry, Event, EventKind, Expansion, JsonRequest, Launched,
    LongJson, RunSpec, RunStatus, StepState, Stored, Task, TaskAt, TaskState, Verdict,
    graph::Graph,
};

/// A run in memory: what is stored of it, what follows from that, and what has yet to be stored.
#[derive(Clone)]
pub struct Run {
    pub spec: Arc<RunSpec>,
    pub status: RunStatus,
    pub(crate) graph: Graph,

    pub(crate) steps: Vec<StepSlot>,
    pub(crate) index: Index,
    pub(crate) unsaved: Unsaved,
    pub(crate) json_requests: Vec<JsonRequest>,
}

#[derive(Clone, Default)]
pub(crate) struct StepSlot {
    pub(crate) verdict: Option<Verdict>,
    pub(crate) tasks: Vec<Task>,
    pub(crate) ended: Option<StepState>,
    pub(crate) open_tasks: usize,
    pub(crate) running_tasks: usize,
    /// How many of its first dependencies are known to have ended, so that a wide join is not
    /// rescanned.
    pub(crate) ended_dependencies: usize,
    /// The long JSON that the server last supplied for it.
    pub(crate) long_json: Option<LongJson>,
}

/// Derived from the steps and tasks, so that no operation has to scan them.
#[derive(Clone, Default)]
pub(crate) struct Index {
    pub(crate) admitting: BTreeSet<TaskAt>,
    pub(crate) ready: BTreeSet<TaskAt>,
    pub(crate) delayed: BTreeSet<(Timestamp, TaskAt)>,
    pub(crate) mending: BTreeSet<TaskAt>,
    pub(crate) running: BTreeSet<TaskAt>,
    /// The tasks that a run that is stopping has yet to cancel. They are in none of the sets above.
    pub(crate) unwanted: BTreeSet<TaskAt>,
    /// Tasks that have dedicated executors.
    pub(crate) launched: BTreeSet<TaskAt>,
    /// Steps that may now be able to start, or to propose more trials.
    pub(crate) due: BTreeSet<StepIndex>,
    pub(crate) open_steps: usize,
    pub(crate) tasks: usize,
}

/// What has changed in this turn.
#[derive(Clone, Default)]
pub(crate) struct Unsaved {
    pub(crate) verdicts: BTreeSet<StepIndex>,
    pub(crate) expansions: Vec<(StepIndex, Arc<Expansion>)>,
    /// Each with the size that its result had before.
    pub(crate) tasks: BTreeMap<TaskAt, usize>,
    pub(crate) started: Vec<AttemptStart>,
    pub(crate) ended: Vec<AttemptEnd>,
    pub(crate) events: Vec<Event>,
    pub(crate) cache: Vec<CacheEntry>,
    pub(crate) launched: Vec<Launched>,
    pub(crate) dismissed: Vec<ExecutorId>,
}

impl Unsaved {
    /// Whatever else changes in a run comes with one of these.
    pub(crate) fn is_empty(&self) -> bool {
        self.verdicts.is_empty()
            && self.expansions.is_empty()
            && self.tasks.is_empty()
            && self.events.is_empty()
    }
}

impl Run {
    pub fn new(spec: RunSpec, owner: Option<ExecutorId>) -> Self {
        let mut run = Self::restore(Arc::new(spec), Stored::default());
        run.status.owner = owner;
        run.status.held = run.spec.queue.is_some();
        run.emit(EventKind::RunSubmitted, run.spec.created_at);
        run
    }

    pub fn restore(spec: Arc<RunSpec>, stored: Stored) -> Self {
        let mut run = Self {
            status: RunStatus::default(),
            graph: Graph::of(&spec.plan),

            steps: vec![StepSlot::default(); spec.plan.steps.len()],
            index: Index::default(),
            unsaved: Unsaved::default(),
            json_requests: Vec::new(),
            spec,
        };
        run.catch_up(stored);
        run
    }

    /// Takes in what another server has stored since. Safe to repeat.
    pub fn catch_up(&mut self, stored: Stored) {
        self.status = stored.status;
        for (step, verdict) in stored.verdicts {
            self.steps[step].verdict = verdict;
        }
        for (step, expansion) in stored.expansions {
            if self.steps[step].tasks.is_empty() {
                self.steps[step].tasks = expansion.tasks(step);
            }
        }
        for (at, task) in stored.tasks {
            let known = &mut self.steps[at.step].tasks;
            match known.get_mut(at.item) {
                Some(slot) => *slot = task,
                None => known.push(task),
            }
        }
        self.reindex();
    }

    /// The plan's step.
    pub(crate) fn step(&self, step: StepIndex) -> &Step {
        &self.spec.plan.steps[step]
    }

    pub fn tasks(&self, step: StepIndex) -> &[Task] {
        &self.steps[step].tasks
    }

    pub fn task(&self, at: TaskAt) -> &Task {
        &self.steps[at.step].tasks[at.item]
    }

    pub fn verdict(&self, step: StepIndex) -> Option<&Verdict> {
        self.steps[step].verdict.as_ref()
    }

    /// Whether the step has a sweep, or runs once for each task of one.
    pub fn is_fanned(&self, step: StepIndex) -> bool {
        self.graph.fanned[step]
    }

    pub fn dependencies(&self, step: StepIndex) -> &[StepIndex] {
        &self.graph.dependencies[step]
    }

    pub fn step_state(&self, step: StepIndex) -> StepState {
        let slot = &self.steps[step];
        match slot.ended {
            Some(state) => state,
            None if slot.running_tasks > 0 => StepState::Running,
            None if self.has_task(step, TaskState::Ready) => StepState::Queued,
            None => StepState::Waiting,
        }
    }

    fn has_task(&self, step: StepIndex, state: TaskState) -> bool {
        self.tasks(step).iter().any(|task| task.state == state)
    }

    /// The attempts that have not ended, each with its task and executor. A gang has one for each
    /// rank.
    pub fn running(&self) -> impl Iterator<Item = (TaskAt, AttemptId, ExecutorId)> + '_ {
        self.index.running.iter().flat_map(|&at| {
            let seats = self.seats(at);
            seats.map(move |(attempt, executor)| (at, attempt, executor))
        })
    }

    /// A gang counts once.
    pub fn running_tasks(&self) -> usize {
        self.index.running.len()
    }

    /// The tasks that need an executor.
    pub fn ready(&self) -> impl Iterator<Item = &Task> {
        self.index.ready.iter().map(|&at| self.task(at))
    }

    /// Of each step that has ready tasks, the first.
    pub fn first_ready_of_each_step(&self) -> impl Iterator<Item = TaskAt> + '_ {
        let ready = &self.index.ready;
        iter::successors(ready.first(), |at| ready.range(at.next_step()..).next()).copied()
    }

    pub(crate) fn next_retry(&self) -> Option<Timestamp> {
        self.index.delayed.first().map(|(until, _)| *until)
    }
}

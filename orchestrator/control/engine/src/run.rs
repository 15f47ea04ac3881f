//! One run's state, and the bookkeeping that every change to it goes through.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use millrace_contract::{Digest, Failure, Output};
use serde::{Deserialize, Serialize};

use super::{
    AttemptEnd, AttemptStart, CacheEntry, Event, EventKind, Expansion, JsonRequest, Launched,
    LongJson, RunChanges, RunState, StepState, Task, TaskAt, TaskState, graph::Graph,
    placement::Queues,
};
use crate::trace::RunTrace;
use millrace_pipeline::{
    ids::{AttemptId, ExecutorId, RunId, StoreId},
    plan::{Files, Plan, StepIndex},
    run_limits::size_of,
};

/// What a task takes in memory, beside its swept values and its result.
const TASK_BYTES: usize = 512;

/// A run of more than this takes long enough to load or to copy that others must not wait for it.
const LARGE_RUN_BYTES: usize = 2 << 20;

#[derive(Clone)]
pub struct Run {
    pub spec: Arc<RunSpec>,
    pub status: RunStatus,
    pub(crate) graph: Graph,
    pub(crate) queues: Queues,
    pub(crate) steps: Vec<StepSlot>,
    pub(crate) index: Index,
    pub(crate) unsaved: Unsaved,
    pub(crate) json_requests: Vec<JsonRequest>,
}

/// What never changes after submission. It is stored as JSON, so a field may be added only with a default.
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunStatus {
    pub state: RunState,
    /// The state that the run will end in, whatever its steps do. Once it is set nothing more starts.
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
    /// It is being retried, and not all that failed has been reopened yet. Nothing starts meanwhile.
    pub reopening: bool,
    /// Of its tasks with their results, as [`size_of`] counts.
    pub bytes: usize,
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

/// How a step ended without having any task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// By a condition, its own or an earlier step's.
    Skipped {
        reason: String,
    },
    /// Shown as skipped, but because something before it went wrong.
    Blocked {
        reason: String,
    },
    /// Its condition or its sweep could not be worked out.
    Failed(Failure),
    /// It swept an empty list.
    Empty,
    Cancelled,
}

#[derive(Clone, Default)]
pub(crate) struct StepSlot {
    pub(crate) verdict: Option<Verdict>,
    pub(crate) tasks: Vec<Task>,
    pub(crate) ended: Option<StepState>,
    pub(crate) open_tasks: usize,
    pub(crate) running_tasks: usize,
    /// How many of its first dependencies are known to have ended, so that a wide join is not rescanned.
    pub(crate) ended_dependencies: usize,
    /// What was last brought for it.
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
    /// Steps that may now be able to start.
    pub(crate) due: BTreeSet<StepIndex>,
    pub(crate) open_steps: usize,
    pub(crate) tasks: usize,
}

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

impl RunStatus {
    pub fn is_large(&self) -> bool {
        self.bytes > LARGE_RUN_BYTES
    }
}

impl RunSpec {
    /// The uploads and plugins that the run needs from the store.
    pub fn objects(&self) -> BTreeSet<Digest> {
        self.plan.plugins().chain(self.files.uploaded()).collect()
    }
}

impl Run {
    pub fn new(spec: RunSpec, owner: Option<ExecutorId>) -> Self {
        let (created_at, held) = (spec.created_at, spec.queue.is_some());
        let status = RunStatus {
            owner,
            held,
            ..RunStatus::default()
        };
        let mut run = Self::restore(
            Arc::new(spec),
            Stored {
                status,
                ..Stored::default()
            },
        );
        run.emit(EventKind::RunSubmitted, created_at);
        run
    }

    pub fn restore(spec: Arc<RunSpec>, stored: Stored) -> Self {
        let mut run = Self {
            status: RunStatus::default(),
            graph: Graph::of(&spec.plan),
            queues: Queues::of(&spec.plan),
            steps: spec
                .plan
                .steps
                .iter()
                .map(|_| StepSlot::default())
                .collect(),
            index: Index::default(),
            unsaved: Unsaved::default(),
            json_requests: Vec::new(),
            spec,
        };
        run.catch_up(stored);
        run
    }

    /// Takes in what another server has stored since. Safe to repeat.
    pub fn catch_up(
        &mut self,
        Stored {
            status,
            verdicts,
            expansions,
            tasks,
        }: Stored,
    ) {
        self.status = status;
        for (step, verdict) in verdicts {
            self.steps[step].verdict = verdict;
        }
        for (step, expansion) in expansions {
            if self.steps[step].tasks.is_empty() {
                self.steps[step].tasks = expansion.tasks(step);
            }
        }
        for (at, task) in tasks {
            let known = &mut self.steps[at.step].tasks;
            match known.get_mut(at.item) {
                Some(slot) => *slot = task,
                None => known.push(task),
            }
        }
        self.reindex();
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
        slot.ended.unwrap_or_else(|| match &slot.tasks[..] {
            _ if slot.running_tasks > 0 => StepState::Running,
            tasks if tasks.iter().any(|task| task.state == TaskState::Ready) => StepState::Queued,
            _ => StepState::Waiting,
        })
    }

    /// The attempts that have not ended, each with its task and executor. A gang has one for each rank.
    pub fn running(&self) -> impl Iterator<Item = (TaskAt, AttemptId, ExecutorId)> + '_ {
        let seats = |&at| {
            self.seats(at)
                .map(move |(attempt, executor)| (at, attempt, executor))
        };
        self.index.running.iter().flat_map(seats)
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
        let next = |at: &TaskAt| {
            self.index
                .ready
                .range(
                    TaskAt {
                        step: at.step + 1,
                        item: 0,
                    }..,
                )
                .next()
                .copied()
        };
        std::iter::successors(self.index.ready.first().copied(), next)
    }

    pub(crate) fn next_retry(&self) -> Option<Timestamp> {
        self.index.delayed.first().map(|(until, _)| *until)
    }

    /// For any change to a task but that of its state.
    pub(crate) fn task_mut(&mut self, at: TaskAt) -> &mut Task {
        let task = &mut self.steps[at.step].tasks[at.item];
        self.unsaved
            .tasks
            .entry(at)
            .or_insert_with(|| task.result_size());
        task
    }

    pub(crate) fn add_task(&mut self, step: StepIndex, task: Task) {
        self.status.bytes += size_of(&task.swept);
        let at = self.push_task(step, task);
        self.unsaved.tasks.insert(at, 0);
    }

    /// Gives a step all its tasks at the cost of one row, so that a turn can take a sweep of any size.
    pub(crate) fn add_expansion(&mut self, step: StepIndex, expansion: Expansion) {
        self.status.bytes += expansion.size();
        let tasks = expansion.tasks(step);
        self.steps[step].tasks.reserve_exact(tasks.len());
        for task in tasks {
            self.push_task(step, task);
        }
        self.unsaved.expansions.push((step, Arc::new(expansion)));
    }

    fn push_task(&mut self, step: StepIndex, task: Task) -> TaskAt {
        let at = TaskAt {
            step,
            item: self.steps[step].tasks.len(),
        };
        self.track(at, task.state);
        self.index.tasks += 1;
        self.status.bytes += TASK_BYTES;
        self.steps[step].tasks.push(task);
        at
    }

    pub(crate) fn set_state(&mut self, at: TaskAt, state: TaskState, now: Timestamp) {
        let task = self.task_mut(at);
        let before = std::mem::replace(&mut task.state, state);
        task.finished_at = state.has_ended().then_some(now);
        task.queued_at = (state == TaskState::Ready)
            .then_some(now)
            .or(task.queued_at);
        if !matches!(state, TaskState::Running { .. }) {
            (task.gang, task.preempted) = (None, false);
            self.dismiss(at);
        }
        self.untrack(at, before);
        self.track(at, state);
        self.settle(at.step, now);
    }

    pub(crate) fn set_verdict(
        &mut self,
        step: StepIndex,
        verdict: Option<Verdict>,
        now: Timestamp,
    ) {
        self.steps[step].verdict = verdict;
        self.unsaved.verdicts.insert(step);
        self.settle(step, now);
    }

    pub(crate) fn mark_started(&mut self, now: Timestamp) {
        self.status.state = RunState::Running;
        self.status.started_at.get_or_insert(now);
    }

    /// Adds an event, for the caller to fill in.
    pub(crate) fn emit(&mut self, kind: EventKind, at: Timestamp) -> &mut Event {
        self.status.last_event += 1;
        let id = self.status.last_event;
        let event = Event {
            id,
            at,
            kind,
            step: None,
            item: None,
            attempt: None,
            state: None,
            message: None,
        };
        self.unsaved.events.push_mut(event)
    }

    pub(crate) fn emit_for_attempt(
        &mut self,
        kind: EventKind,
        at: TaskAt,
        now: Timestamp,
    ) -> &mut Event {
        let (step, attempt) = (
            self.spec.plan.steps[at.step].name.clone(),
            self.task(at).attempts,
        );
        let event = self.emit(kind, now);
        (event.step, event.item, event.attempt) = (Some(step), Some(at.item), Some(attempt));
        event
    }

    /// The tasks that have changed, for the caller to store. The run counts them as stored.
    pub fn take_changed_tasks(&mut self) -> Vec<(TaskAt, Task)> {
        let mut tasks = Vec::new();
        for (at, size_before) in std::mem::take(&mut self.unsaved.tasks) {
            let task = self.task(at).clone();
            self.status.bytes =
                (self.status.bytes + task.result_size()).saturating_sub(size_before);
            tasks.push((at, task));
        }
        tasks
    }

    pub(crate) fn take_changes(&mut self) -> RunChanges {
        let tasks = self.take_changed_tasks();
        let Unsaved {
            verdicts,
            expansions,
            started,
            ended,
            events,
            cache,
            launched,
            ..
        } = std::mem::take(&mut self.unsaved);
        RunChanges {
            spec: self.spec.clone(),
            status: self.status.clone(),
            verdicts: verdicts
                .into_iter()
                .map(|step| (step, self.steps[step].verdict.clone()))
                .collect(),
            expansions,
            tasks,
            started,
            ended,
            events,
            cache,
            launched,
        }
    }

    /// Notes that a step has ended, or that it is open again.
    pub(crate) fn settle(&mut self, step: StepIndex, now: Timestamp) {
        let ended = self.end_of(step);
        match (std::mem::replace(&mut self.steps[step].ended, ended), ended) {
            (None, Some(state)) => {
                self.index.open_steps -= 1;
                self.steps[step].long_json = None;
                self.index.due.extend(&self.graph.dependents[step]);
                let (name, message) = (self.spec.plan.steps[step].name.clone(), self.cause(step));
                let event = self.emit(EventKind::StepEnded, now);
                (event.step, event.state, event.message) =
                    (Some(name), Some(state.name().to_owned()), message);
            }
            (Some(_), None) => {
                self.index.open_steps += 1;
                self.index.due.insert(step);
                for &dependent in &self.graph.dependents[step] {
                    self.steps[dependent].ended_dependencies = 0;
                }
            }
            _ => {}
        }
    }

    fn end_of(&self, step: StepIndex) -> Option<StepState> {
        let slot = &self.steps[step];
        let any = |state| slot.tasks.iter().any(|task| task.state == state);
        Some(match &slot.verdict {
            Some(Verdict::Skipped { .. } | Verdict::Blocked { .. }) => StepState::Skipped,
            Some(Verdict::Failed(_)) => StepState::Failed,
            Some(Verdict::Empty) => StepState::Succeeded,
            Some(Verdict::Cancelled) => StepState::Cancelled,
            None if slot.tasks.is_empty() || slot.open_tasks > 0 => return None,
            None if any(TaskState::Cancelled) => StepState::Cancelled,
            None if self.graph.trials[step] && any(TaskState::Succeeded) => StepState::Succeeded,
            None if any(TaskState::Failed) => StepState::Failed,
            None if any(TaskState::Rejected) => StepState::Rejected,
            None => StepState::Succeeded,
        })
    }

    pub(crate) fn reindex(&mut self) {
        self.index = Index::default();
        for step in 0..self.steps.len() {
            let slot = &mut self.steps[step];
            (slot.open_tasks, slot.running_tasks, slot.ended_dependencies) = (0, 0, 0);
            self.index.tasks += slot.tasks.len();
            for item in 0..slot.tasks.len() {
                let at = TaskAt { step, item };
                self.track(at, self.task(at).state);
                if !self.task(at).launches.is_empty() {
                    self.index.launched.insert(at);
                }
            }
            self.steps[step].ended = self.end_of(step);
            if self.steps[step].ended.is_some() {
                self.steps[step].long_json = None;
            } else {
                self.index.open_steps += 1;
                self.index.due.insert(step);
            }
        }
    }

    fn track(&mut self, at: TaskAt, state: TaskState) {
        let (slot, index) = (&mut self.steps[at.step], &mut self.index);
        slot.open_tasks += usize::from(!state.has_ended());
        slot.running_tasks += usize::from(matches!(state, TaskState::Running { .. }));
        match state {
            TaskState::Running { .. } => index.running.insert(at),
            TaskState::Succeeded
            | TaskState::Failed
            | TaskState::Rejected
            | TaskState::Cancelled => return,
            _ if self.status.ending.is_some() => index.unwanted.insert(at),
            TaskState::Admitting => index.admitting.insert(at),
            TaskState::Ready => index.ready.insert(at),
            TaskState::Delayed { until } => index.delayed.insert((until, at)),
            TaskState::Mending { .. } => index.mending.insert(at),
        };
    }

    fn untrack(&mut self, at: TaskAt, state: TaskState) {
        let (slot, index) = (&mut self.steps[at.step], &mut self.index);
        slot.open_tasks -= usize::from(!state.has_ended());
        slot.running_tasks -= usize::from(matches!(state, TaskState::Running { .. }));
        if let TaskState::Delayed { until } = state {
            index.delayed.remove(&(until, at));
        }
        for set in [
            &mut index.admitting,
            &mut index.ready,
            &mut index.mending,
            &mut index.running,
            &mut index.unwanted,
        ] {
            set.remove(&at);
        }
    }
}

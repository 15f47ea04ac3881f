//! Every change to a run goes through here, which keeps its index right and notes what to store.

use std::{mem, sync::Arc};

use jiff::Timestamp;
use millrace_pipeline::{plan::StepIndex, run_limits::size_of};

use super::{Index, Run};
use crate::{
    Event, EventKind, Expansion, RunChanges, RunState, StepState, Task, TaskAt, TaskState, Verdict,
};

/// What a task takes in memory, beside its swept values and its result.
const TASK_BYTES: usize = 512;

impl Run {
    /// For any change to a task but that of its state.
    pub(crate) fn task_mut(&mut self, at: TaskAt) -> &mut Task {
        let task = &mut self.steps[at.step].tasks[at.item];
        let sizes_before = &mut self.unsaved.tasks;
        sizes_before.entry(at).or_insert_with(|| task.result_size());
        task
    }

    pub(crate) fn add_task(&mut self, step: StepIndex, task: Task) {
        self.status.bytes += size_of(&task.swept);
        let at = self.push_task(step, task);
        self.unsaved.tasks.insert(at, 0);
    }

    /// Gives a step all its tasks at the cost of one row, so that a turn can take a sweep of any
    /// size.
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
        let at = TaskAt::new(step, self.tasks(step).len());
        self.track(at, task.state);
        self.index.tasks += 1;
        self.status.bytes += TASK_BYTES;
        self.steps[step].tasks.push(task);
        at
    }

    pub(crate) fn set_state(&mut self, at: TaskAt, state: TaskState, now: Timestamp) {
        let task = self.task_mut(at);
        let before = mem::replace(&mut task.state, state);
        task.finished_at = state.has_ended().then_some(now);
        if state == TaskState::Ready {
            task.queued_at = Some(now);
        }
        if !state.is_running() {
            task.gang = None;
            task.preempted = false;
            self.dismiss(at);
        }
        self.untrack(at, before);
        self.track(at, state);
        if state.has_ended() && self.step(at.step).search.is_some() {
            self.index.due.insert(at.step);
        }
        self.settle(at.step, now);
    }

    /// Gives up a task's dedicated executors. The engine ends their leases with its next changes.
    pub(crate) fn dismiss(&mut self, at: TaskAt) {
        if self.index.launched.remove(&at) {
            let launches = mem::take(&mut self.task_mut(at).launches);
            let executors = launches.iter().map(|launched| launched.executor);
            self.unsaved.dismissed.extend(executors);
        }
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
        self.unsaved.events.push_mut(Event {
            id: self.status.last_event,
            at,
            kind,
            step: None,
            item: None,
            attempt: None,
            state: None,
            message: None,
        })
    }

    pub(crate) fn emit_for_attempt(
        &mut self,
        kind: EventKind,
        at: TaskAt,
        now: Timestamp,
    ) -> &mut Event {
        let name = self.step(at.step).name.clone();
        let attempt = self.task(at).attempts;
        let event = self.emit(kind, now);
        event.step = Some(name);
        event.item = Some(at.item);
        event.attempt = Some(attempt);
        event
    }

    /// The tasks that have changed, for the caller to store. The run counts them as stored.
    pub fn take_changed_tasks(&mut self) -> Vec<(TaskAt, Task)> {
        let mut tasks = Vec::new();
        for (at, size_before) in mem::take(&mut self.unsaved.tasks) {
            let task = self.task(at).clone();
            self.status.bytes =
                (self.status.bytes + task.result_size()).saturating_sub(size_before);
            tasks.push((at, task));
        }
        tasks
    }

    pub(crate) fn take_changes(&mut self) -> RunChanges {
        let tasks = self.take_changed_tasks();
        let unsaved = mem::take(&mut self.unsaved);
        let steps = unsaved.verdicts.into_iter();
        let verdicts = steps.map(|step| (step, self.verdict(step).cloned()));
        RunChanges {
            spec: self.spec.clone(),
            status: self.status.clone(),
            verdicts: verdicts.collect(),
            expansions: unsaved.expansions,
            tasks,
            started: unsaved.started,
            ended: unsaved.ended,
            events: unsaved.events,
            cache: unsaved.cache,
            launched: unsaved.launched,
        }
    }

    /// Notes that a step has ended, or that it is open again.
    pub(crate) fn settle(&mut self, step: StepIndex, now: Timestamp) {
        let ended = self.end_of(step);
        match (mem::replace(&mut self.steps[step].ended, ended), ended) {
            (None, Some(state)) => {
                self.index.open_steps -= 1;
                self.steps[step].long_json = None;
                self.index.due.extend(&self.graph.dependents[step]);
                let name = self.step(step).name.clone();
                let cause = self.cause(step);
                let event = self.emit(EventKind::StepEnded, now);
                event.step = Some(name);
                event.state = Some(state.name().to_owned());
                event.message = cause;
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
        let any = |state| self.has_task(step, state);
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
            slot.open_tasks = 0;
            slot.running_tasks = 0;
            slot.ended_dependencies = 0;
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
        let slot = &mut self.steps[at.step];
        slot.open_tasks += usize::from(!state.has_ended());
        slot.running_tasks += usize::from(state.is_running());
        let index = &mut self.index;
        match state {
            TaskState::Running { .. } => index.running.insert(at),
            TaskState::Succeeded
            | TaskState::Failed
            | TaskState::Rejected
            | TaskState::Cancelled => return,
            _ if self.status.ending.is_some() => index.unwanted.insert(at),
            TaskState::Unproposed => return,
            TaskState::Admitting => index.admitting.insert(at),
            TaskState::Ready => index.ready.insert(at),
            TaskState::Delayed { until } => index.delayed.insert((until, at)),
            TaskState::Mending { .. } => index.mending.insert(at),
        };
    }

    fn untrack(&mut self, at: TaskAt, state: TaskState) {
        let slot = &mut self.steps[at.step];
        slot.open_tasks -= usize::from(!state.has_ended());
        slot.running_tasks -= usize::from(state.is_running());
        if let TaskState::Delayed { until } = state {
            self.index.delayed.remove(&(until, at));
        }
        self.index.admitting.remove(&at);
        self.index.ready.remove(&at);
        self.index.mending.remove(&at);
        self.index.running.remove(&at);
        self.index.unwanted.remove(&at);
    }
}

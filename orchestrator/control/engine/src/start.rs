//! Starting a task on the executors that were chosen for it, and asking for its place back.

use jiff::Timestamp;

use super::{AttemptStart, Engine, EventKind, Gang, Run, Seat, TaskAt, TaskRef, TaskState};
use millrace_pipeline::ids::{AttemptId, ExecutorId};

/// An event names this many of a gang's executors.
const NAMED: usize = 8;

/// What an executor is to do about an attempt that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    Run,
    /// Save a checkpoint, then hand the task back.
    Yield,
    Stop,
}

impl Engine {
    /// Starts a ready task, with one rank on each of `executors`. They must have room for it.
    pub(crate) fn start(
        &mut self,
        task: TaskRef,
        executors: &[ExecutorId],
        mut new_id: impl FnMut() -> AttemptId,
        now: Timestamp,
    ) {
        let run = self
            .runs
            .get_mut(&task.run)
            .expect("only a live run has ready tasks");
        let seat = |id: &ExecutorId| {
            let (attempt, executor) = (
                new_id(),
                self.executors.get_mut(id).expect("it was just chosen"),
            );
            executor.take(attempt, run.needs(task.at));
            self.attempts.insert(attempt, task);
            Seat::new(attempt, *id, executor.spec.name.clone())
        };
        let seats = executors.iter().map(seat).collect();
        run.start(task.at, seats, now);
        self.touched.insert(task.run);
    }

    /// Has a running task save a checkpoint and give up its place. That costs it no retry.
    pub(crate) fn preempt(&mut self, task: TaskRef, now: Timestamp) {
        let is_due = |run: &&mut Run| {
            let task = run.task(task.at);
            matches!(task.state, TaskState::Running { .. }) && !task.preempted
        };
        if let Some(run) = self.touch(task.run).filter(is_due) {
            run.task_mut(task.at).preempted = true;
            run.emit_for_attempt(EventKind::AttemptPreempted, task.at, now);
        }
    }
}

impl Run {
    /// The attempts of a task that have not ended, each with its executor: one, or one for each rank.
    pub fn seats(&self, at: TaskAt) -> impl Iterator<Item = (AttemptId, ExecutorId)> + '_ {
        let task = self.task(at);
        let alone = match task.state {
            TaskState::Running { attempt, executor } if task.gang.is_none() => {
                Some((attempt, executor))
            }
            _ => None,
        };
        let ranks = task
            .gang
            .iter()
            .flat_map(|gang| &gang.seats)
            .filter(|seat| !seat.ended);
        alone
            .into_iter()
            .chain(ranks.map(|seat| (seat.attempt, seat.executor)))
    }

    /// What the executor of one of a running task's attempts is to do.
    pub fn wish(&self, at: TaskAt, attempt: AttemptId) -> Wish {
        let task = self.task(at);
        // Rank 0 saves the checkpoint, and needs the others until it has.
        let leads =
            matches!(task.state, TaskState::Running { attempt: first, .. } if first == attempt);
        if self.status.ending.is_some() || task.gang.as_deref().is_some_and(Gang::is_broken) {
            Wish::Stop
        } else if task.preempted && leads {
            Wish::Yield
        } else {
            Wish::Run
        }
    }

    fn start(&mut self, at: TaskAt, seats: Vec<Seat>, now: Timestamp) {
        self.mark_started(now);
        self.status.served_at = Some(now);
        let is_gang = self.spec.plan.steps[at.step].workers.is_some();
        let task = self.task_mut(at);
        task.attempts += 1;
        task.started_at.get_or_insert(now);
        task.ran_on = seats.iter().map(|seat| seat.executor).collect();
        let number = task.attempts;
        self.unsaved
            .started
            .extend(seats.iter().zip(0..).map(|(seat, rank)| AttemptStart {
                id: seat.attempt,
                at,
                number,
                rank: is_gang.then_some(rank),
                executor: seat.executor,
                executor_name: seat.executor_name.clone(),
            }));

        let mut names: Vec<&str> = seats
            .iter()
            .take(NAMED)
            .map(|seat| &*seat.executor_name)
            .collect();
        names.extend((seats.len() > NAMED).then_some("…"));
        self.emit_for_attempt(EventKind::AttemptStarted, at, now)
            .message = Some(names.join(", "));
        let state = TaskState::Running {
            attempt: seats[0].attempt,
            executor: seats[0].executor,
        };
        self.task_mut(at).gang = is_gang.then(|| Box::new(Gang::new(seats)));
        self.set_state(at, state, now);
    }
}

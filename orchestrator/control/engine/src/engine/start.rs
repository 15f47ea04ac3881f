//! Starting a task on the executors that were chosen for it, and asking for its place back.

use jiff::Timestamp;
use millrace_pipeline::ids::{AttemptId, ExecutorId};

use super::Engine;
use crate::{AttemptStart, EventKind, Gang, Run, Seat, TaskAt, TaskRef, TaskState};

/// An event names this many of a gang's executors.
const NAMED: usize = 8;

impl Engine {
    /// Starts a ready task, with one rank on each of `executors`. They must have room for it.
    pub(crate) fn start(
        &mut self,
        task: TaskRef,
        executors: &[ExecutorId],
        mut new_id: impl FnMut() -> AttemptId,
        now: Timestamp,
    ) {
        let run = self.runs.get_mut(&task.run).expect("it has a ready task");
        let mut seats = Vec::with_capacity(executors.len());
        for id in executors {
            let attempt = new_id();
            let executor = self.executors.get_mut(id).expect("it was just chosen");
            executor.take(attempt, run.needs(task.at));
            self.attempts.insert(attempt, task);
            seats.push(Seat::new(attempt, *id, executor.spec.name.clone()));
        }
        run.start(task.at, seats, now);
        self.touched.insert(task.run);
    }

    /// Has a running task save a checkpoint and give up its place. That costs it no retry.
    /// Its room is given out only once it has reported, so nothing is ever oversubscribed.
    pub(crate) fn preempt(&mut self, task: TaskRef, now: Timestamp) {
        if let Some(run) = self.touch(task.run)
            && run.task(task.at).state.is_running()
            && !run.task(task.at).preempted
        {
            run.task_mut(task.at).preempted = true;
            run.emit_for_attempt(EventKind::AttemptPreempted, task.at, now);
        }
    }
}

impl Run {
    fn start(&mut self, at: TaskAt, seats: Vec<Seat>, now: Timestamp) {
        self.mark_started(now);
        self.status.served_at = Some(now);
        let is_gang = self.step(at.step).workers.is_some();
        let task = self.task_mut(at);
        task.attempts += 1;
        task.started_at.get_or_insert(now);
        task.ran_on = seats.iter().map(|seat| seat.executor).collect();
        let number = task.attempts;
        for (seat, rank) in seats.iter().zip(0..) {
            self.unsaved.started.push(AttemptStart {
                id: seat.attempt,
                at,
                number,
                rank: is_gang.then_some(rank),
                executor: seat.executor,
                executor_name: seat.executor_name.clone(),
            });
        }

        let named = seats.iter().take(NAMED);
        let mut names: Vec<&str> = named.map(|seat| &*seat.executor_name).collect();
        if seats.len() > NAMED {
            names.push("…");
        }
        let event = self.emit_for_attempt(EventKind::AttemptStarted, at, now);
        event.message = Some(names.join(", "));
        let state = TaskState::Running {
            attempt: seats[0].attempt,
            executor: seats[0].executor,
        };
        self.task_mut(at).gang = is_gang.then(|| Box::new(Gang::new(seats)));
        self.set_state(at, state, now);
    }
}

//! Every live run and executor as one state machine.
//!
//! The server takes a lock in Postgres, tells the [`Engine`] what happened and when, answers its
//! [`Question`]s, and stores its [`Changes`] in the same transaction. If that fails, it drops the engine and
//! restores another from the database.

mod admission;
mod attempt;
mod changes;
mod event;
mod executor;
mod graph;
mod outcome;
mod placement;
mod reason;
mod release;
mod rerun;
mod run;
#[cfg(test)]
mod simulation;
mod state;
mod sweep;
mod task;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use millrace_step::{Failure, FailureKind};

pub use self::{
    admission::{Answer, Question},
    attempt::{Assignment, Outcome, Report, Usage},
    changes::{AttemptEnd, AttemptStart, CacheEntry, Changes, RunChanges},
    event::{Event, EventKind},
    executor::{Executor, ExecutorSpec},
    outcome::MAX_LOSSES,
    run::{Run, RunSpec, RunStatus, Verdict},
    state::{RunState, StepState},
    task::{FailureReport, Task, TaskAt, TaskRef, TaskState},
};
use crate::ids::{AttemptId, ExecutorId, RunId};

#[derive(Default)]
pub struct Engine {
    runs: BTreeMap<RunId, Run>,
    executors: BTreeMap<ExecutorId, Executor>,
    attempts: HashMap<AttemptId, TaskRef>,
    /// Runs with something to store or still to be advanced.
    touched: BTreeSet<RunId>,
    /// Executors that joined, began to drain or left.
    touched_executors: BTreeSet<ExecutorId>,
}

impl Engine {
    /// An engine in the state that was stored. Tasks that run on no listed executor must not be among them.
    pub fn restore(
        runs: impl IntoIterator<Item = Run>,
        executors: impl IntoIterator<Item = Executor>,
    ) -> Self {
        let executors = executors.into_iter().map(|executor| (executor.id, executor.emptied())).collect();
        let mut engine = Self { executors, ..Self::default() };
        for run in runs {
            for (at, attempt, executor) in run.running() {
                let task = TaskRef { run: run.spec.id, at };
                engine.attempts.insert(attempt, task);
                if let Some(executor) = engine.executors.get_mut(&executor) {
                    executor.take(attempt, run.needs(at));
                }
            }
            engine.runs.insert(run.spec.id, run);
        }
        engine
    }

    /// Gives up the runs, to be brought up to date and [restored](Engine::restore).
    pub fn into_runs(self) -> BTreeMap<RunId, Run> {
        self.runs
    }

    pub fn run(&self, id: RunId) -> Option<&Run> {
        self.runs.get(&id)
    }

    pub fn runs(&self) -> impl ExactSizeIterator<Item = &Run> {
        self.runs.values()
    }

    pub fn executor_count(&self) -> usize {
        self.executors.len()
    }

    pub fn executor(&self, id: ExecutorId) -> Option<&Executor> {
        self.executors.get(&id)
    }

    /// The run and task of an attempt that is still live.
    pub fn attempt(&self, id: AttemptId) -> Option<(&Run, TaskAt)> {
        let task = self.attempts.get(&id)?;
        Some((self.runs.get(&task.run)?, task.at))
    }

    /// Takes on a run from [`Run::new`], [`Run::fork`] or [`Run::retry`].
    pub fn admit(&mut self, run: Run) {
        self.touched.insert(run.spec.id);
        self.runs.insert(run.spec.id, run);
    }

    /// Stops a run. It ends as `cancelled` once its executors have confirmed that its work is dead.
    pub fn cancel(&mut self, id: RunId, now: Timestamp) {
        if let Some(run) = self.touch(id) {
            run.wind_down(RunState::Cancelled, now);
        }
    }

    /// Safe to repeat.
    pub fn join(&mut self, executor: Executor) {
        self.touched_executors.insert(executor.id);
        self.executors.entry(executor.id).or_insert(executor);
    }

    /// Gives the executor no more work.
    pub fn drain(&mut self, id: ExecutorId) {
        if let Some(executor) = self.executors.get_mut(&id).filter(|executor| !executor.draining) {
            executor.draining = true;
            self.touched_executors.insert(id);
        }
    }

    /// Ends an executor's lease for good. `why` follows its name: "stopped sending heartbeats".
    pub fn revoke(&mut self, id: ExecutorId, why: &str, now: Timestamp) {
        let owned: Vec<RunId> =
            self.runs.values().filter(|run| run.status.owner == Some(id)).map(|run| run.spec.id).collect();
        for run in owned {
            if let Some(run) = self.touch(run) {
                run.abandon(now);
            }
        }
        let Some(executor) = self.executors.get(&id) else { return };
        let failure =
            Failure::new(FailureKind::ExecutorLost, format!("executor {} {why}", executor.spec.name));
        for attempt in executor.attempts().collect::<Vec<_>>() {
            self.finish(id, Report::new(attempt, Outcome::Failed(failure.clone())), now);
        }
        self.executors.remove(&id);
        self.touched_executors.insert(id);
    }

    /// Accepts an attempt's result, unless `from` does not hold that attempt: because the result was accepted
    /// before, or because its lease has ended.
    pub fn finish(&mut self, from: ExecutorId, report: Report, now: Timestamp) -> bool {
        let largest = self.executors.values().filter_map(|executor| executor.spec.capacity.memory);
        let largest_memory = if report.ran_out_of_memory() { largest.max() } else { None };
        let Some(executor) = self.executors.get_mut(&from) else { return false };
        if !executor.release(report.attempt) {
            return false;
        }
        let name = executor.spec.name.clone();
        let task = self.attempts.remove(&report.attempt).expect("a held attempt is indexed");
        let run = self.touch(task.run).expect("a run is live while it has attempts");
        run.finish(task.at, report, &name, largest_memory, now);
        true
    }

    /// Does all that follows from what has happened and from the time. Answer each question and call again,
    /// until there are none.
    pub fn advance(&mut self, now: Timestamp) -> Vec<(TaskRef, Question)> {
        let due = self.runs.values().filter(|run| run.next_retry().is_some_and(|time| time <= now));
        self.touched.extend(due.map(|run| run.spec.id));
        let mut questions = Vec::new();
        loop {
            for id in &self.touched {
                if let Some(run) = self.runs.get_mut(id) {
                    let asked = run.advance(now).into_iter();
                    questions.extend(asked.map(|(at, question)| (TaskRef { run: *id, at }, question)));
                }
            }
            if !self.release_queued_runs() {
                return questions;
            }
        }
    }

    pub fn answer(&mut self, task: TaskRef, answer: Answer, now: Timestamp) {
        if let Some(run) = self.touch(task.run) {
            run.answer(task.at, answer, now);
        }
    }

    /// When [`Engine::advance`] next has something to do though nothing has happened.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.runs.values().filter_map(Run::next_retry).min()
    }

    /// What to store. Runs that have ended leave the engine with it.
    pub fn take_changes(&mut self) -> Changes {
        let mut changes = Changes::default();
        for id in std::mem::take(&mut self.touched) {
            let Some(run) = self.runs.get_mut(&id) else { continue };
            changes.runs.push(run.take_changes());
            if run.status.state.has_ended() {
                self.runs.remove(&id);
            }
        }
        for id in std::mem::take(&mut self.touched_executors) {
            match self.executors.get(&id) {
                Some(executor) => changes.executors.push(executor.emptied()),
                None => changes.revoked.push(id),
            }
        }
        changes
    }

    fn touch(&mut self, id: RunId) -> Option<&mut Run> {
        let run = self.runs.get_mut(&id).filter(|run| !run.status.state.has_ended())?;
        self.touched.insert(id);
        Some(run)
    }

    /// Starts the oldest held run of each queue that has none going. Returns whether it started any.
    fn release_queued_runs(&mut self) -> bool {
        let mut firsts: BTreeMap<&str, &Run> = BTreeMap::new();
        let order = |run: &Run| (run.status.held, run.spec.created_at, run.spec.scheduled_for);
        for run in self.runs.values().filter(|run| !run.status.state.has_ended()) {
            if let Some(queue) = &run.spec.queue {
                let first = firsts.entry(queue).or_insert(run);
                if order(run) < order(first) {
                    *first = run;
                }
            }
        }
        let released: Vec<RunId> =
            firsts.values().filter(|run| run.status.held).map(|run| run.spec.id).collect();
        for &id in &released {
            if let Some(run) = self.touch(id) {
                run.status.held = false;
            }
        }
        !released.is_empty()
    }
}

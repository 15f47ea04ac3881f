//! Executors coming and going, and what operators may change about them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use millrace_contract::{Failure, FailureKind};
use millrace_pipeline::ids::{AttemptId, ExecutorId, RunId};

use super::Engine;
use crate::{Executor, Outcome, Report, Run, TaskRef, TaskState};

impl Engine {
    /// Safe to repeat.
    pub fn join(&mut self, executor: Executor) {
        self.touched_executors.insert(executor.id);
        self.executors.entry(executor.id).or_insert(executor);
    }

    /// The executor is shutting down, so it gets no more work.
    pub fn drain(&mut self, id: ExecutorId) {
        if self.executor(id).is_some_and(|it| !it.draining) {
            self.change_executor(id, |executor| executor.draining = true);
        }
    }

    /// A cordoned executor finishes what it has and gets no more.
    pub fn cordon(&mut self, id: ExecutorId, cordoned: bool) {
        self.change_executor(id, |executor| executor.cordoned = cordoned);
    }

    /// Cordons an executor and preempts its tasks, which then go on elsewhere.
    pub fn evacuate(&mut self, id: ExecutorId, now: Timestamp) {
        self.cordon(id, true);
        for attempt in self.attempts_on(id) {
            self.preempt(self.attempts[&attempt], now);
        }
    }

    /// Labels decide only where a task starts, so running ones are left alone.
    pub fn relabel(&mut self, id: ExecutorId, labels: BTreeMap<String, String>) {
        self.change_executor(id, |executor| executor.spec.labels = labels);
    }

    /// Ends an executor's lease for good. `why` follows its name: "stopped sending heartbeats".
    pub fn revoke(&mut self, id: ExecutorId, why: &str, now: Timestamp) {
        let owned = self.runs().filter(|run| run.status.owner == Some(id));
        for run in owned.map(|run| run.spec.id).collect::<Vec<RunId>>() {
            if let Some(run) = self.touch(run) {
                run.abandon(now);
            }
        }
        if let Some(executor) = self.executors.get(&id) {
            let message = format!("executor {} {why}", executor.spec.name);
            self.lose(id, Failure::new(FailureKind::ExecutorLost, message), now);
        }
    }

    /// A local run has one executor, so ranks that ask for no `cpu` share its cores rather than not
    /// fit.
    pub(crate) fn make_room_for_gangs(&mut self, run: &Run) {
        let steps = run.spec.plan.steps.iter();
        let sharing = steps.filter(|step| step.resources.cpu.is_none());
        let widest = sharing.filter_map(|step| Some(step.workers?.wanted)).max();
        if let Some(owner) = run.status.owner
            && widest.is_some()
        {
            self.change_executor(owner, |it| {
                it.spec.capacity.cpu = it.spec.capacity.cpu.max(widest);
            });
        }
    }

    /// Fails all that an executor holds or was launched for, whether or not it ever joined.
    pub(crate) fn lose(&mut self, id: ExecutorId, failure: Failure, now: Timestamp) {
        if let Some(TaskRef { run, at }) = self.launched_for(id)
            && let Some(run) = self.touch(run)
            && run.task(at).state == TaskState::Ready
        {
            run.fail_to_start(at, failure.clone(), id, now);
        }
        for attempt in self.attempts_on(id) {
            let report = Report::new(attempt, Outcome::Failed(failure.clone()));
            self.finish(id, report, now);
        }
        if self.executors.remove(&id).is_some() {
            self.touched_executors.insert(id);
        }
    }

    fn attempts_on(&self, id: ExecutorId) -> Vec<AttemptId> {
        let executor = self.executor(id).into_iter();
        executor.flat_map(Executor::attempts).collect()
    }

    fn change_executor(&mut self, id: ExecutorId, change: impl FnOnce(&mut Executor)) {
        if let Some(executor) = self.executors.get_mut(&id) {
            change(executor);
            self.touched_executors.insert(id);
        }
    }
}

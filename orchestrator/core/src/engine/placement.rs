//! Giving ready tasks to executors.

use std::{cmp::Reverse, collections::BinaryHeap};

use jiff::Timestamp;
use millrace_step::Failure;

use super::{AttemptStart, Engine, EventKind, Executor, Run, TaskAt, TaskRef, TaskState, executor::Needs};
use crate::ids::{AttemptId, ExecutorId};

/// How many lost executors make a task a suspect. One is no evidence: all its neighbours have as many.
const SUSPECT_LOSSES: u32 = 2;

impl Engine {
    /// Places what fits. The run with the fewest tasks going is served first, so a small run never waits
    /// behind a big sweep, and each task goes to the executor with the most free cpu.
    ///
    /// A local run's task that its one executor can never take fails, so call [`Engine::advance`] again if
    /// this returns true.
    pub fn place(&mut self, now: Timestamp, mut new_id: impl FnMut() -> AttemptId) -> bool {
        let open = self.executors.values().filter(|executor| !executor.draining);
        let mut free_cpu: u64 = open.map(Executor::free_cpu).sum();
        let turn =
            |run: &Run, from| Reverse((run.index.running.len(), run.spec.created_at, run.spec.id, from));
        let waiting = self.runs.values().filter(|run| !run.index.ready.is_empty());
        let mut turns: BinaryHeap<_> = waiting.map(|run| turn(run, TaskAt { step: 0, item: 0 })).collect();
        let mut failed_any = false;

        while free_cpu > 0
            && let Some(Reverse((_, _, id, from))) = turns.pop()
        {
            let run = self.runs.get_mut(&id).expect("only live runs take turns");
            let Some(&at) = run.index.ready.range(from..).next() else { continue };
            let needs = run.needs(at);
            let has_room = |executor: &&mut Executor| run.may_use(executor) && executor.has_room_for(&needs);
            let executor =
                self.executors.values_mut().filter(has_room).max_by_key(|executor| executor.free_cpu());
            let next_step = TaskAt { step: at.step + 1, item: 0 };
            let next = match executor {
                _ if run.is_at_max_parallel(at.step) => next_step,
                Some(executor) => {
                    let attempt = new_id();
                    free_cpu -= executor.free_cpu();
                    executor.take(attempt, needs);
                    free_cpu += executor.free_cpu();
                    run.start(at, attempt, executor.id, &executor.spec.name, now);
                    self.attempts.insert(attempt, TaskRef { run: id, at });
                    self.touched.insert(id);
                    at
                }
                None => {
                    match run.status.owner.and_then(|owner| self.executors.get(&owner)?.shortfall(&needs)) {
                        Some(shortfall) => {
                            run.task_mut(at).note_failure(Failure::bad_input(shortfall), None, Vec::new());
                            run.set_state(at, TaskState::Failed, now);
                            self.touched.insert(id);
                            failed_any = true;
                            at
                        }
                        // A step's tasks all need the same, unless this one's history sets it apart.
                        None if needs.suspect || run.task(at).memory.is_some() => {
                            TaskAt { item: at.item + 1, ..at }
                        }
                        None => next_step,
                    }
                }
            };
            turns.push(turn(run, next));
        }
        failed_any
    }
}

impl Run {
    pub(super) fn needs(&self, at: TaskAt) -> Needs {
        let (step, task) = (&self.spec.plan.steps[at.step], self.task(at));
        let mut resources = step.resources.clone();
        resources.memory = task.memory.or(resources.memory);
        Needs {
            resources,
            exec: step.work().is_some_and(|work| work.is_exec()),
            suspect: task.losses >= SUSPECT_LOSSES,
        }
    }

    pub(super) fn may_use(&self, executor: &Executor) -> bool {
        !executor.draining
            && match self.status.owner {
                Some(owner) => owner == executor.id,
                None => !executor.spec.private && executor.store == self.spec.store,
            }
    }

    pub(super) fn is_at_max_parallel(&self, step: usize) -> bool {
        self.spec.plan.steps[step]
            .max_parallel
            .is_some_and(|most| self.steps[step].running_tasks >= most as usize)
    }

    fn start(&mut self, at: TaskAt, attempt: AttemptId, executor: ExecutorId, name: &str, now: Timestamp) {
        self.mark_started(now);
        let task = self.task_mut(at);
        task.attempts += 1;
        task.started_at.get_or_insert(now);
        let number = task.attempts;
        self.unsaved.started.push(AttemptStart {
            id: attempt,
            at,
            number,
            executor,
            executor_name: name.to_owned(),
        });
        self.emit_for_attempt(EventKind::AttemptStarted, at, now).message = Some(name.to_owned());
        self.set_state(at, TaskState::Running { attempt, executor }, now);
    }
}

//! Giving ready tasks to executors.
//!
//! Nothing is remembered from one round to the next: reservations follow from how long each task has waited,
//! so any server comes to the same ones.

mod fit;
mod queues;
mod round;
mod shortage;
#[cfg(test)]
mod tests;
mod throttle;

use jiff::Timestamp;
use millrace_contract::Failure;

pub(super) use self::queues::Queues;
use self::round::Round;
use super::{Engine, TaskState};
use millrace_pipeline::ids::AttemptId;

impl Engine {
    /// Starts what fits, and preempts for what has the right to.
    ///
    /// A local run's task that its one executor can never take fails, so call [`Engine::advance`] again if
    /// this returns true.
    pub fn place(&mut self, now: Timestamp, mut new_id: impl FnMut() -> AttemptId) -> bool {
        let mut failed_any = false;
        while self.runs.values().any(|run| !run.index.ready.is_empty()) {
            let decisions = Round::play(self);
            for (task, executors) in decisions.starts {
                self.start(task, &executors, &mut new_id, now);
            }
            for (task, shortfall) in decisions.failures {
                let run = self.touch(task.run).expect("it has a ready task");
                run.task_mut(task.at)
                    .note_failure(Failure::bad_input(shortfall), None, Vec::new());
                run.set_state(task.at, TaskState::Failed, now);
                failed_any = true;
            }
            if decisions.is_final {
                decisions
                    .victims
                    .into_iter()
                    .for_each(|victim| self.preempt(victim, now));
                break;
            }
        }
        failed_any
    }
}

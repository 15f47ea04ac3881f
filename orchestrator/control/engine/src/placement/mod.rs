//! Giving ready tasks to executors. `queue` decides who is next, and `packing` decides where.
//!
//! Nothing is remembered from one round to the next: reservations follow from how long each task
//! has waited, so any server comes to the same ones, and none can leak.

mod fit;
mod packing;
mod queue;
mod round;
mod shortage;
#[cfg(test)]
mod tests;
mod throttle;

use jiff::Timestamp;
use millrace_contract::Failure;
use millrace_pipeline::ids::AttemptId;

use self::round::Round;
use crate::{Engine, TaskState};

impl Engine {
    /// Starts what fits, and preempts for what has the right to.
    ///
    /// A local run's task that its one executor can never take fails, so call [`Engine::advance`]
    /// again if this returns true.
    pub fn place(&mut self, now: Timestamp, mut new_id: impl FnMut() -> AttemptId) -> bool {
        let mut failed_any = false;
        while self.runs.values().any(|run| !run.index.ready.is_empty()) {
            let decisions = Round::schedule(self);
            for (task, executors) in decisions.starts {
                self.start(task, &executors, &mut new_id, now);
            }
            for (task, shortfall) in decisions.failures {
                let run = self.touch(task.run).expect("it has a ready task");
                let failure = Failure::bad_input(shortfall);
                run.fail_without_attempt(task.at, failure, TaskState::Failed, now);
                failed_any = true;
            }
            if decisions.is_final {
                for victim in decisions.victims {
                    self.preempt(victim, now);
                }
                break;
            }
        }
        failed_any
    }
}

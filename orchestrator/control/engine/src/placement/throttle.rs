//! `max_parallel` and pools. Both count tasks, so a gang is one.

use millrace_pipeline::plan::StepIndex;

use crate::{Engine, Run, TaskAt, TaskState};

/// A misspelt pool then slows its tasks and says why, rather than lifting their limit in silence.
pub(super) const UNSET_POOL_LIMIT: u32 = 1;

impl Engine {
    /// Whether the task's `max_parallel` or pool is full.
    pub(crate) fn is_throttled(&self, run: &Run, at: TaskAt) -> bool {
        let pool = run.step(at.step).pool.as_deref();
        run.parallel_places(at.step) == Some(0)
            || pool.is_some_and(|pool| self.pool_places(pool) == 0)
    }

    /// How many more tasks the pool can take.
    pub(super) fn pool_places(&self, pool: &str) -> usize {
        let mut active = 0;
        for run in self.runs() {
            for &step in run.graph.pools.get(pool).into_iter().flatten() {
                active += run.active_tasks(step);
            }
        }
        let limit = self.pools.get(pool).copied().unwrap_or(UNSET_POOL_LIMIT);
        (limit as usize).saturating_sub(active)
    }
}

impl Run {
    /// How many more of the step's tasks its `max_parallel` allows.
    pub(super) fn parallel_places(&self, step: StepIndex) -> Option<usize> {
        let most = self.step(step).max_parallel?;
        Some((most as usize).saturating_sub(self.active_tasks(step)))
    }

    /// The step's tasks that are running, or whose executors are being started.
    fn active_tasks(&self, step: StepIndex) -> usize {
        let launched = self.index.launched.range(TaskAt::all_of(step));
        let starting = launched.filter(|&&at| self.task(at).state == TaskState::Ready);
        self.steps[step].running_tasks + starting.count()
    }
}

//! `max_parallel` and pools. Both count tasks, so a gang is one.

use crate::{Engine, Run, TaskAt, TaskState};
use millrace_pipeline::plan::StepIndex;

/// A misspelt pool then slows its tasks and says why, rather than lifting their limit in silence.
pub(super) const UNSET_POOL_LIMIT: u32 = 1;

impl Engine {
    /// Whether the task's `max_parallel` or pool is full.
    pub(crate) fn is_throttled(&self, run: &Run, at: TaskAt) -> bool {
        let pool = run.spec.plan.steps[at.step].pool.as_deref();
        run.parallel_places(at.step) == Some(0)
            || pool.is_some_and(|pool| self.pool_places(pool) == 0)
    }

    /// How many more tasks the pool can take.
    pub(super) fn pool_places(&self, pool: &str) -> usize {
        let in_run = |run: &Run| {
            run.queues
                .in_pool(pool)
                .iter()
                .map(|&step| run.going(step))
                .sum::<usize>()
        };
        let limit = self.pools.get(pool).copied().unwrap_or(UNSET_POOL_LIMIT);
        (limit as usize).saturating_sub(self.runs.values().map(in_run).sum())
    }
}

impl Run {
    /// How many more of the step's tasks its `max_parallel` allows.
    pub(super) fn parallel_places(&self, step: StepIndex) -> Option<usize> {
        let most = self.spec.plan.steps[step].max_parallel?;
        Some((most as usize).saturating_sub(self.going(step)))
    }

    /// The step's tasks that are running, or whose executors are being started.
    fn going(&self, step: StepIndex) -> usize {
        let launched = self.index.launched.range(
            TaskAt { step, item: 0 }..TaskAt {
                step: step + 1,
                item: 0,
            },
        );
        self.steps[step].running_tasks
            + launched
                .filter(|&&at| self.task(at).state == TaskState::Ready)
                .count()
    }
}

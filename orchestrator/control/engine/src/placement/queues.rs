//! The order in which ready tasks get room.

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::Timestamp;

use crate::{Run, TaskAt};
use millrace_pipeline::{
    ids::RunId,
    plan::{Plan, Step, StepIndex},
};

pub(super) const START: TaskAt = TaskAt { step: 0, item: 0 };

/// A plan's steps as placement looks them up, so that a round need not scan those that it has no room for.
#[derive(Clone)]
pub(crate) struct Queues {
    /// The highest priority first.
    levels: Vec<Level>,
    pools: BTreeMap<String, Vec<StepIndex>>,
}

#[derive(Clone, Default)]
struct Level {
    priority: i32,
    steps: Vec<StepIndex>,
    /// Those that need more than one cpu's place, and so could be overtaken for ever by smaller tasks.
    large: Vec<StepIndex>,
}

/// A run's next task, and its claim to be next of all. The least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    pub(super) priority: Reverse<i32>,
    pub(super) standing: Standing,
    created_at: Timestamp,
    pub(super) run: RunId,
    pub(super) at: TaskAt,
    pub(super) level: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    /// Its run has nothing running, or it is large and its step has nothing running. It reserves the room that
    /// it lacks. A run has one such turn for each priority.
    Unserved { since: Timestamp },
    /// It shares what is left with the other runs.
    Sharing { going: usize },
}

impl Queues {
    pub(crate) fn of(plan: &Plan) -> Self {
        let (mut levels, mut pools) = (BTreeMap::<i32, Level>::new(), BTreeMap::<_, Vec<_>>::new());
        for (index, step) in plan
            .steps
            .iter()
            .enumerate()
            .filter(|(_, step)| step.work().is_some())
        {
            let level = levels.entry(step.priority).or_default();
            level.priority = step.priority;
            level.steps.push(index);
            level.large.extend(is_large(step).then_some(index));
            if let Some(pool) = &step.pool {
                pools.entry(pool.clone()).or_default().push(index);
            }
        }
        Self {
            levels: levels.into_values().rev().collect(),
            pools,
        }
    }

    pub(super) fn in_pool(&self, pool: &str) -> &[StepIndex] {
        self.pools.get(pool).map_or(&[], Vec::as_slice)
    }
}

fn is_large(
    Step {
        resources, workers, ..
    }: &Step,
) -> bool {
    resources.cpu > Some(1)
        || resources.memory.is_some()
        || !resources.other.is_empty()
        || workers.is_some_and(|workers| workers.wanted > 1)
}

/// In these, `going` counts the run's tasks that are running or have been given room in this round.
impl Run {
    /// The first turn at `level` or below.
    pub(super) fn first_turn(&self, level: usize, going: usize) -> Option<Turn> {
        let has_ready = |level: &usize| {
            self.next_ready(&self.queues.levels[*level].steps, START)
                .is_some()
        };
        let level = (level..self.queues.levels.len()).find(has_ready)?;
        self.unserved_turn(level, START, going)
    }

    /// The turn of the first unserved task from `from` on, or else the level's first shared turn.
    pub(super) fn unserved_turn(
        &self,
        level: usize,
        mut from: TaskAt,
        going: usize,
    ) -> Option<Turn> {
        let Level { steps, large, .. } = &self.queues.levels[level];
        while let Some(at) = self.next_ready(if going == 0 { steps } else { large }, from) {
            if self.steps[at.step].running_tasks == 0 {
                return Some(self.turn(
                    level,
                    at,
                    Standing::Unserved {
                        since: self.waiting_since(at),
                    },
                ));
            }
            from = TaskAt {
                step: at.step + 1,
                item: 0,
            };
        }
        self.shared_turn(level, START, going)
    }

    /// The shared turn of the first task from `from` on, or else the first turn of the next level.
    pub(super) fn shared_turn(&self, level: usize, from: TaskAt, going: usize) -> Option<Turn> {
        match self.next_ready(&self.queues.levels[level].steps, from) {
            Some(at) => Some(self.turn(level, at, Standing::Sharing { going })),
            None => self.first_turn(level + 1, going),
        }
    }

    /// Older runs go first, but one that has been served since this task became ready goes to the back, so a
    /// backlog never keeps a later run waiting.
    fn waiting_since(&self, at: TaskAt) -> Timestamp {
        let passed_over = |served_at: &Timestamp| self.task(at).queued_at <= Some(*served_at);
        self.status
            .served_at
            .filter(passed_over)
            .unwrap_or(self.spec.created_at)
    }

    fn turn(&self, level: usize, at: TaskAt, standing: Standing) -> Turn {
        let priority = Reverse(self.queues.levels[level].priority);
        Turn {
            priority,
            standing,
            created_at: self.spec.created_at,
            run: self.spec.id,
            at,
            level,
        }
    }

    /// The first ready task from `from` on, among those of `steps`.
    fn next_ready(&self, steps: &[StepIndex], mut from: TaskAt) -> Option<TaskAt> {
        loop {
            let &at = self.index.ready.range(from..).next()?;
            match steps.binary_search(&at.step) {
                Ok(_) => return Some(at),
                Err(later) => {
                    from = TaskAt {
                        step: *steps.get(later)?,
                        item: 0,
                    }
                }
            }
        }
    }
}

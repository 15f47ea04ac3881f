//! The order in which ready tasks get room. Each run offers one [`Candidate`] at a time.

use std::cmp::Reverse;

use jiff::Timestamp;
use millrace_pipeline::{ids::RunId, plan::StepIndex};

use crate::{Run, TaskAt, graph::Level};

pub(super) const START: TaskAt = TaskAt::new(0, 0);

/// A run's next task, and its claim to be next of all. The least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    pub(super) priority: Reverse<i32>,
    pub(super) standing: Standing,
    created_at: Timestamp,
    pub(super) run: RunId,
    pub(super) at: TaskAt,
    /// A position among the run's priority levels.
    pub(super) level: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    /// Its run has nothing running, or it is large and its step has nothing running. It reserves
    /// the room that it lacks. A run gets room for one such task at each priority.
    Starved { since: Timestamp },
    /// It shares what is left with the other runs.
    Sharing { active: usize },
}

/// In these, `active` counts the run's tasks that are running or have got room in this round.
impl Run {
    /// The first candidate at `level` or below.
    pub(super) fn first_candidate(&self, level: usize, active: usize) -> Option<Candidate> {
        let levels = &self.graph.levels;
        let level = (level..levels.len())
            .find(|&level| self.next_ready(&levels[level].steps, START).is_some())?;
        self.next_starved(level, START, active)
    }

    /// The first starved task from `from` on, or else the level's first that shares.
    pub(super) fn next_starved(
        &self,
        level: usize,
        mut from: TaskAt,
        active: usize,
    ) -> Option<Candidate> {
        let Level { steps, large, .. } = &self.graph.levels[level];
        let steps = if active == 0 { steps } else { large };
        while let Some(at) = self.next_ready(steps, from) {
            if self.steps[at.step].running_tasks == 0 {
                let since = self.waiting_since(at);
                return Some(self.candidate(level, at, Standing::Starved { since }));
            }
            from = at.next_step();
        }
        self.next_sharing(level, START, active)
    }

    /// The first task from `from` on, or else the next level's first candidate.
    pub(super) fn next_sharing(
        &self,
        level: usize,
        from: TaskAt,
        active: usize,
    ) -> Option<Candidate> {
        match self.next_ready(&self.graph.levels[level].steps, from) {
            Some(at) => Some(self.candidate(level, at, Standing::Sharing { active })),
            None => self.first_candidate(level + 1, active),
        }
    }

    /// Older runs go first, but one that has been served since this task became ready goes to the
    /// back, so a backlog never keeps a later run waiting.
    fn waiting_since(&self, at: TaskAt) -> Timestamp {
        match self.status.served_at {
            Some(served_at) if self.task(at).queued_at <= Some(served_at) => served_at,
            _ => self.spec.created_at,
        }
    }

    fn candidate(&self, level: usize, at: TaskAt, standing: Standing) -> Candidate {
        Candidate {
            priority: Reverse(self.graph.levels[level].priority),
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
                Err(later) => from = TaskAt::new(*steps.get(later)?, 0),
            }
        }
    }
}

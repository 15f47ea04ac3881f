//! How much one turn may do. Every request waits for the turn before it, so large jobs are spread over many.

use super::{Run, TaskAt};
use millrace_pipeline::run_limits::size_of;

/// What it costs to store one row, as the bytes that would take as long to hash or to store.
pub(crate) const ROW: usize = 512;

/// Work is counted in bytes. A piece of work may overdraw it, so that even the largest gets done.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    size: usize,
    spent: usize,
    /// On cached results, whose sizes are not known when they are asked for.
    spent_on_hits: usize,
}

impl Default for Budget {
    /// About two thousand small tasks.
    fn default() -> Self {
        Self::new(4096 * ROW)
    }
}

impl Budget {
    pub(crate) fn new(size: usize) -> Self {
        Self {
            size,
            spent: 0,
            spent_on_hits: 0,
        }
    }

    pub(crate) fn renew(&mut self) {
        *self = Self::new(self.size);
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.spent >= self.size
    }

    pub(crate) fn spend(&mut self, bytes: usize) {
        self.spent = self.spent.saturating_add(bytes);
    }

    /// Returns false, and spends nothing, if the turn has taken as many cached results as it can.
    pub(crate) fn try_spend_on_hit(&mut self, bytes: usize) -> bool {
        let has_room = self.spent_on_hits < self.size;
        if has_room {
            self.spent_on_hits = self.spent_on_hits.saturating_add(bytes);
        }
        has_room
    }
}

impl Run {
    /// Of a task's options and inputs, all of which are hashed for its cache key and sent to its executor.
    pub fn invocation_size(&self, at: TaskAt) -> usize {
        let options =
            size_of(&self.spec.plan.steps[at.step].options) + size_of(&self.task(at).swept);
        let inputs = self
            .sources(at)
            .map(|(_, source)| ROW + self.task(source).result_size());
        options + inputs.sum::<usize>()
    }

    pub(crate) fn admission_cost(&self, at: TaskAt) -> usize {
        // The server's own steps may take several statements each.
        let rows = if self.spec.plan.steps[at.step].work().is_some() {
            2
        } else {
            32
        };
        rows * ROW + self.invocation_size(at)
    }
}

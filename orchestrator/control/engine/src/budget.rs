//! How much one turn may do.
//!
//! Admitting, cancelling and reopening a large run's tasks take many short turns. What is left
//! follows from stored state, so any server can go on with it.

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

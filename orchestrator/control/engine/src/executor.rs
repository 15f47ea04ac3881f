//! An executor, and what it has left to give.

use std::collections::{BTreeMap, BTreeSet};

use millrace_pipeline::{
    ids::{AttemptId, ExecutorId, StoreId},
    plan::Resources,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::amount::Amount;

/// A suspect takes all of an executor's quarantine. A suspect gang takes a share for each rank, so
/// that its ranks can still be together.
const QUARANTINE: u64 = 1 << 16;

/// What an executor says of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ExecutorSpec {
    /// For people: by default the host's name and the process id.
    pub name: String,
    pub capacity: Resources,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// It takes only steps that tolerate every one of these.
    #[serde(default)]
    pub taints: BTreeSet<String>,
    #[serde(default)]
    pub allow_exec: bool,
    /// It belongs to a local command, and takes only the runs that it owns.
    #[serde(default)]
    pub private: bool,
    /// It was launched for one task, and takes no other.
    #[serde(default)]
    pub dedicated: bool,
}

/// An executor with a live lease.
#[derive(Clone, Debug)]
pub struct Executor {
    pub id: ExecutorId,
    pub spec: ExecutorSpec,
    /// That of the server it joined. It can take only runs whose objects are there.
    pub store: StoreId,
    /// It is on its way out, and takes no more work.
    pub draining: bool,
    /// It takes no more work until it is uncordoned.
    pub cordoned: bool,
    holding: BTreeMap<AttemptId, Needs>,
    used: Amount,
    /// How many of its attempts have each priority.
    priorities: BTreeMap<i32, usize>,
}

/// What one attempt takes of an executor.
#[derive(Clone, Debug)]
pub(crate) struct Needs {
    pub(crate) resources: Resources,
    pub(crate) priority: i32,
    /// Executors have died under it more than once. Suspects are kept apart, so a task that kills
    /// executors cannot use up its neighbours' budget too.
    pub(crate) suspect: bool,
    pub(crate) in_gang: bool,
}

impl Executor {
    pub fn new(id: ExecutorId, spec: ExecutorSpec, store: StoreId, draining: bool) -> Self {
        Self {
            id,
            spec,
            store,
            draining,
            cordoned: false,
            holding: BTreeMap::new(),
            used: Amount::default(),
            priorities: BTreeMap::new(),
        }
    }

    pub fn attempts(&self) -> impl Iterator<Item = AttemptId> + '_ {
        self.holding.keys().copied()
    }

    pub fn holds(&self, attempt: AttemptId) -> bool {
        self.holding.contains_key(&attempt)
    }

    /// A copy that holds no attempts.
    pub(crate) fn emptied(&self) -> Self {
        Self {
            cordoned: self.cordoned,
            ..Self::new(self.id, self.spec.clone(), self.store, self.draining)
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.draining && !self.cordoned
    }

    pub(crate) fn capacity(&self) -> Amount {
        amount(&self.spec.capacity, QUARANTINE)
    }

    pub(crate) fn free(&self) -> Amount {
        let mut free = self.capacity();
        free.remove(&self.used);
        free
    }

    pub(crate) fn lowest_priority(&self) -> Option<i32> {
        self.priorities.keys().next().copied()
    }

    pub(crate) fn take(&mut self, attempt: AttemptId, needs: Needs) {
        self.used.add(&needs.amount());
        *self.priorities.entry(needs.priority).or_default() += 1;
        self.holding.insert(attempt, needs);
    }

    /// Returns whether it held the attempt.
    pub(crate) fn release(&mut self, attempt: AttemptId) -> bool {
        let Some(needs) = self.holding.remove(&attempt) else {
            return false;
        };
        self.used.remove(&needs.amount());
        *self.priorities.entry(needs.priority).or_default() -= 1;
        self.priorities.retain(|_, attempts| *attempts > 0);
        true
    }
}

impl Needs {
    pub(crate) fn amount(&self) -> Amount {
        let share = if self.in_gang { 1 } else { QUARANTINE };
        amount(&self.resources, if self.suspect { share } else { 0 })
    }
}

fn amount(Resources { cpu, memory, other }: &Resources, quarantine: u64) -> Amount {
    Amount {
        cpu: cpu.unwrap_or(1).max(1).into(),
        memory: memory.unwrap_or(0),
        other: other.clone(),
        quarantine,
    }
}

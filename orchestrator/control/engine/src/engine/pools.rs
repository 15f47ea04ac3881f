//! Setting the limits of named pools, and counting what is in them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Engine;
use crate::TaskAt;

/// A named limit on the tasks that run at once, across all runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Pool {
    pub name: String,
    /// Null if nobody has set it, and then its tasks run one at a time.
    pub limit: Option<u32>,
    pub running: usize,
    pub queued: usize,
}

impl Engine {
    /// With the limits that were stored.
    #[must_use]
    pub fn with_pools(self, pools: BTreeMap<String, u32>) -> Self {
        Self { pools, ..self }
    }

    /// `None` unsets it. Lowering a limit stops nothing that is running.
    pub fn set_pool(&mut self, name: &str, limit: Option<u32>) {
        match limit {
            Some(limit) => self.pools.insert(name.to_owned(), limit),
            None => self.pools.remove(name),
        };
        self.touched_pools.insert(name.to_owned(), limit);
    }

    /// The pools that have a limit, or that a live run names.
    pub fn pools(&self) -> Vec<Pool> {
        let new = |name: &String| Pool {
            name: name.clone(),
            limit: self.pools.get(name).copied(),
            ..Pool::default()
        };
        let mut pools: BTreeMap<&String, Pool> =
            self.pools.keys().map(|name| (name, new(name))).collect();
        for run in self.runs.values() {
            for step in 0..run.steps.len() {
                let Some(name) = &run.step(step).pool else {
                    continue;
                };
                let pool = pools.entry(name).or_insert_with(|| new(name));
                pool.running += run.steps[step].running_tasks;
                pool.queued += run.index.ready.range(TaskAt::all_of(step)).count();
            }
        }
        pools.into_values().collect()
    }
}

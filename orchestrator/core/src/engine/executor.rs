use std::collections::BTreeMap;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    ids::{AttemptId, ExecutorId, StoreId},
    plan::Resources,
};

/// What an executor says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ExecutorSpec {
    /// For people: by default the host's name and the process id.
    pub name: String,
    pub capacity: Resources,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    pub allow_exec: bool,
    /// It belongs to a local command, and takes only the runs that it owns.
    #[serde(default)]
    pub private: bool,
}

/// An executor with a live lease.
#[derive(Clone, Debug)]
pub struct Executor {
    pub id: ExecutorId,
    pub spec: ExecutorSpec,
    /// That of the server it joined. It can take only runs whose objects are there.
    pub store: StoreId,
    pub draining: bool,
    holding: BTreeMap<AttemptId, Needs>,
    used_cpu: u64,
    used_memory: u64,
    used_other: BTreeMap<String, u64>,
    suspects: usize,
}

/// What one task asks of an executor.
#[derive(Clone, Debug)]
pub(super) struct Needs {
    pub(super) resources: Resources,
    pub(super) exec: bool,
    /// Executors have died under it more than once. Two suspects never share an executor, so a task that
    /// kills executors cannot use up its neighbours' budget too.
    pub(super) suspect: bool,
}

impl Executor {
    pub fn new(id: ExecutorId, spec: ExecutorSpec, store: StoreId, draining: bool) -> Self {
        let (holding, used_other) = Default::default();
        Self { id, spec, store, draining, holding, used_cpu: 0, used_memory: 0, used_other, suspects: 0 }
    }

    pub fn attempts(&self) -> impl Iterator<Item = AttemptId> + '_ {
        self.holding.keys().copied()
    }

    pub fn holds(&self, attempt: AttemptId) -> bool {
        self.holding.contains_key(&attempt)
    }

    pub(super) fn emptied(&self) -> Self {
        Self::new(self.id, self.spec.clone(), self.store, self.draining)
    }

    pub(super) fn free_cpu(&self) -> u64 {
        u64::from(self.spec.capacity.cpu.unwrap_or(1)).saturating_sub(self.used_cpu)
    }

    pub(super) fn has_room_for(&self, needs: &Needs) -> bool {
        let capacity = &self.spec.capacity;
        let memory_left = capacity.memory.unwrap_or(0).saturating_sub(self.used_memory);
        let left = |name| {
            capacity.other.get(name).unwrap_or(&0).saturating_sub(*self.used_other.get(name).unwrap_or(&0))
        };
        needs.cpu() <= self.free_cpu()
            && needs.resources.memory.unwrap_or(0) <= memory_left
            && needs.resources.other.iter().all(|(name, count)| *count <= left(name))
            && (self.spec.allow_exec || !needs.exec)
            && (self.suspects == 0 || !needs.suspect)
    }

    /// What keeps this executor from ever taking the task, even when idle.
    pub(super) fn shortfall(&self, needs: &Needs) -> Option<String> {
        let (name, capacity) = (&self.spec.name, &self.spec.capacity);
        let (cpu, memory) = (capacity.cpu.unwrap_or(1), capacity.memory.unwrap_or(0));
        if needs.exec && !self.spec.allow_exec {
            return Some("needs an executor started with --allow-exec".to_owned());
        }
        if needs.cpu() > u64::from(cpu) {
            return Some(format!("needs {} cpu, but executor {name} has {cpu}", needs.cpu()));
        }
        if let Some(wanted) = needs.resources.memory.filter(|wanted| *wanted > memory) {
            let (wanted, memory) = (ByteSize(wanted), ByteSize(memory));
            return Some(format!("needs {wanted} of memory, but executor {name} has {memory}"));
        }
        needs.resources.other.iter().find_map(|(resource, wanted)| {
            let has = capacity.other.get(resource).unwrap_or(&0);
            (wanted > has).then(|| format!("needs {wanted} {resource}, but executor {name} has {has}"))
        })
    }

    pub(super) fn take(&mut self, attempt: AttemptId, needs: Needs) {
        self.used_cpu += needs.cpu();
        self.used_memory += needs.resources.memory.unwrap_or(0);
        for (name, count) in &needs.resources.other {
            *self.used_other.entry(name.clone()).or_default() += count;
        }
        self.suspects += usize::from(needs.suspect);
        self.holding.insert(attempt, needs);
    }

    /// Returns whether it held the attempt.
    pub(super) fn release(&mut self, attempt: AttemptId) -> bool {
        let Some(needs) = self.holding.remove(&attempt) else { return false };
        self.used_cpu -= needs.cpu();
        self.used_memory -= needs.resources.memory.unwrap_or(0);
        for (name, count) in needs.resources.other {
            *self.used_other.entry(name).or_default() -= count;
        }
        self.suspects -= usize::from(needs.suspect);
        true
    }
}

impl Needs {
    fn cpu(&self) -> u64 {
        self.resources.cpu.unwrap_or(1).max(1).into()
    }
}

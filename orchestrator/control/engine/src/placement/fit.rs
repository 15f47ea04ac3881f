//! Which executors a task may use, and how many ranks they could give it.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter,
};

use millrace_pipeline::{
    ids::{ExecutorId, StoreId},
    plan::{EdgeKind, Placement, Workers},
};

use crate::{Engine, Executor, Run, TaskAt, executor::Needs};

/// How many lost executors make a task a suspect. One is no evidence: all its neighbours have as
/// many.
const SUSPECT_LOSSES: u32 = 2;

static ANYWHERE: Placement = Placement {
    require: BTreeMap::new(),
    prefer: BTreeMap::new(),
    tolerate: BTreeSet::new(),
};

/// All that a task asks of an executor, apart from room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Terms<'a> {
    owner: Option<ExecutorId>,
    store: StoreId,
    pub(super) exec: bool,
    pub(super) require: &'a BTreeMap<String, String>,
    prefer: &'a BTreeMap<String, String>,
    pub(super) tolerate: &'a BTreeSet<String>,
    shunned: &'a [ExecutorId],
}

impl Terms<'_> {
    /// Whether the executor works for such runs at all.
    pub(super) fn reaches(&self, executor: &Executor) -> bool {
        let spec = &executor.spec;
        match self.owner {
            Some(owner) => owner == executor.id,
            None => !spec.private && !spec.dedicated && executor.store == self.store,
        }
    }

    pub(super) fn admits(&self, executor: &Executor) -> bool {
        executor.is_open() && self.suits(executor)
    }

    /// Whether the executor meets them, even if it takes no new work just now.
    fn suits(&self, executor: &Executor) -> bool {
        let spec = &executor.spec;
        self.reaches(executor)
            && (spec.allow_exec || !self.exec)
            && missing(self.require, executor) == 0
            && spec.taints.is_subset(self.tolerate)
            && !self.shunned.contains(&executor.id)
    }

    pub(super) fn missed_preferences(&self, executor: &Executor) -> u32 {
        missing(self.prefer, executor)
    }
}

fn missing(labels: &BTreeMap<String, String>, executor: &Executor) -> u32 {
    let labels = labels.iter();
    let missed = labels.filter(|(key, value)| executor.spec.labels.get(*key) != Some(value));
    missed.count() as u32
}

impl Engine {
    /// Whether the standing executors could hold all the ranks that a task wants, if they were
    /// idle. After a setback its fewest will do, since the cluster may have no room for the Jobs
    /// either.
    pub(crate) fn could_ever_place(&self, run: &Run, at: TaskAt) -> bool {
        let Workers { wanted, fewest } = run.workers(at);
        let had_setback = run.task(at).losses + run.task(at).failures > 0;
        let enough = if had_setback { fewest } else { wanted };
        self.idle_ranks(&run.terms(at), &run.needs(at), wanted) >= enough
    }

    /// The terms on which a task is to run and its number of ranks, unless even idle executors
    /// could not hold it. A gang never shrinks because executors are busy, but it does to avoid
    /// those that it shuns.
    pub(super) fn fit<'a>(&self, run: &'a Run, at: TaskAt) -> Option<(Terms<'a>, u32)> {
        let Workers { wanted, fewest } = run.workers(at);
        let needs = run.needs(at);
        let mut terms = run.terms(at);
        terms.shunned = &run.task(at).shunned;
        let mut ranks = self.idle_ranks(&terms, &needs, wanted);
        if ranks < fewest && !terms.shunned.is_empty() {
            terms.shunned = &[];
            ranks = self.idle_ranks(&terms, &needs, wanted);
        }
        (ranks >= fewest).then_some((terms, ranks))
    }

    /// How many ranks, up to `most`, the executors that meet `terms` could hold if they were idle.
    pub(super) fn idle_ranks(&self, terms: &Terms<'_>, needs: &Needs, most: u32) -> u32 {
        let each = needs.amount();
        let mut ranks = 0;
        for executor in self.executors().filter(|executor| terms.admits(executor)) {
            ranks += executor.capacity().holds(&each);
            if ranks >= most.into() {
                return most;
            }
        }
        ranks as u32
    }
}

impl Run {
    pub(crate) fn needs(&self, at: TaskAt) -> Needs {
        let step = self.step(at.step);
        let task = self.task(at);
        let mut resources = step.resources.clone();
        resources.memory = task.memory.or(resources.memory);
        Needs {
            resources,
            priority: step.priority,
            suspect: task.losses >= SUSPECT_LOSSES,
            in_gang: self.workers(at).wanted > 1,
        }
    }

    /// The most memory of any executor that could take the task, and so the most that is worth
    /// retrying with.
    pub(crate) fn largest_memory<'a>(
        &self,
        at: TaskAt,
        executors: impl Iterator<Item = &'a Executor>,
    ) -> Option<u64> {
        let terms = self.terms(at);
        let each = self.needs(at).amount();
        let suitable = executors.filter(|it| terms.suits(it) && it.capacity().holds(&each) > 0);
        suitable.filter_map(|it| it.spec.capacity.memory).max()
    }

    /// A local run ignores `placement`, so that a cluster's pipeline runs on a laptop.
    pub(super) fn terms(&self, at: TaskAt) -> Terms<'_> {
        let step = self.step(at.step);
        let placement = match self.status.owner {
            Some(_) => &ANYWHERE,
            None => &step.placement,
        };
        Terms {
            owner: self.status.owner,
            store: self.spec.store,
            exec: self.needs_exec(at),
            require: &placement.require,
            prefer: &placement.prefer,
            tolerate: &placement.tolerate,
            shunned: &[],
        }
    }

    /// Whether the task runs code that no sandbox holds: its own, or that of a model which it takes.
    pub(crate) fn needs_exec(&self, at: TaskAt) -> bool {
        let step = self.step(at.step);
        let edges = iter::zip(&step.inputs, &self.task(at).sources);
        let mut inputs = edges
            .filter(|(edge, _)| edge.kind != EdgeKind::Gather)
            .filter_map(|(edge, &item)| {
                self.tasks(edge.from)
                    .get(item)?
                    .output
                    .as_ref()?
                    .artifact
                    .as_ref()
            });
        step.runs_command() || inputs.any(|artifact| artifact.runs_code)
    }

    pub(crate) fn workers(&self, at: TaskAt) -> Workers {
        self.step(at.step).workers.unwrap_or(Workers {
            wanted: 1,
            fewest: 1,
        })
    }

    /// Whether only a pod of its own can run the task. A local run ignores `image` too.
    pub(super) fn needs_image(&self, at: TaskAt) -> bool {
        self.status.owner.is_none() && self.step(at.step).image.is_some()
    }
}

//! The invariants of placement.

use std::collections::{BTreeMap, BTreeSet};

use millrace_pipeline::{
    ids::{AttemptId, ExecutorId, RunId},
    plan::{Step, Workers},
};

use super::{Ledger, StoredAttempt};
use crate::{Engine, TaskAt};

impl Ledger {
    pub(super) fn check_room(&self) {
        let mut used = BTreeMap::<ExecutorId, (u32, u64)>::new();
        for attempt in self.live() {
            let resources = &self.step_of(attempt).resources;
            let (cpu, memory) = used.entry(attempt.executor).or_default();
            *cpu += resources.cpu.unwrap_or(1);
            *memory += self.runs[&attempt.run].tasks[&attempt.at]
                .memory
                .or(resources.memory)
                .unwrap_or(0);
            invariant!(
                self,
                self.executors.contains_key(&attempt.executor),
                "an attempt outlived its lease"
            );
            let capacity = &self.executors[&attempt.executor].spec.capacity;
            invariant!(
                self,
                *cpu <= capacity.cpu.unwrap_or(1) && *memory <= capacity.memory.unwrap_or(0),
                "an executor is oversubscribed"
            );
        }
    }

    /// For an attempt that has just started. Labels and limits may change under it afterwards.
    pub(super) fn check_start(&mut self, id: AttemptId) {
        let attempt = &self.attempts[&id];
        let step = self.step_of(attempt);
        let executor = &self.executors[&attempt.executor];
        let spec = &executor.spec;
        let launches = &self.runs[&attempt.run].tasks[&attempt.at].launches;
        invariant!(
            self,
            !executor.draining,
            "a draining executor was given work"
        );
        if spec.dedicated {
            invariant!(
                self,
                launches.iter().any(|it| it.executor == executor.id),
                "a pod took another's task"
            );
        } else {
            let has_labels = step
                .placement
                .require
                .iter()
                .all(|(key, value)| spec.labels.get(key) == Some(value));
            invariant!(
                self,
                has_labels && spec.taints.is_subset(&step.placement.tolerate),
                "a task is misplaced"
            );
            invariant!(
                self,
                !executor.cordoned,
                "a cordoned executor was given work"
            );
            invariant!(
                self,
                step.image.is_none() && launches.is_empty(),
                "a task did not wait for its pod"
            );
            // A pod's task took its place in the pool when the pod was asked for.
            let limit = step
                .pool
                .as_ref()
                .map(|pool| self.pools.get(pool).copied().unwrap_or(1));
            let in_pool = self.tasks_going(|other| self.step_of(other).pool == step.pool);
            invariant!(
                self,
                limit.is_none_or(|limit| in_pool <= limit),
                "a pool is over its limit"
            );
        }
        let in_step =
            self.tasks_going(|other| (other.run, other.at.step) == (attempt.run, attempt.at.step));
        invariant!(
            self,
            step.max_parallel.is_none_or(|most| in_step <= most),
            "a sweep is over its max_parallel"
        );

        let ranks: Vec<_> = self
            .live()
            .filter(|other| (other.run, other.at) == (attempt.run, attempt.at))
            .collect();
        let Workers { wanted, fewest } = step.workers.unwrap_or(Workers {
            wanted: 1,
            fewest: 1,
        });
        let size = ranks.len() as u32;
        invariant!(
            self,
            (fewest..=wanted).contains(&size),
            "a gang started in part"
        );
        invariant!(
            self,
            ranks.iter().all(|rank| rank.number == attempt.number),
            "an old rank is still alive"
        );
        self.note([("gang", size > 1), ("shrunk", size < wanted)]);
    }

    /// Room is kept only for a task that something else is in the way of, so no wait is a deadlock.
    pub(super) fn check_waits(&mut self, engine: &Engine) {
        for run in engine.runs() {
            for at in run
                .first_ready_of_each_step()
                .filter(|&at| run.task(at).launches.is_empty())
            {
                let shortage = engine.shortage(run, at);
                let is_busy = self.live().next().is_some();
                invariant!(
                    self,
                    is_busy || !shortage.contains("ahead of it"),
                    "a task waits on idle executors"
                );
                self.note([
                    ("kept", shortage.contains("ahead of it")),
                    ("pool", shortage.contains("in pool")),
                ]);
            }
        }
    }

    fn note(&mut self, happenings: [(&str, bool); 2]) {
        let happened = happenings.into_iter().filter(|(_, happened)| *happened);
        self.happenings
            .extend(happened.map(|(what, _)| what.to_owned()));
    }

    fn live(&self) -> impl Iterator<Item = &StoredAttempt> {
        self.attempts.values().filter(|attempt| !attempt.ended)
    }

    fn step_of(&self, attempt: &StoredAttempt) -> &Step {
        &self.runs[&attempt.run].spec.plan.steps[attempt.at.step]
    }

    fn tasks_going(&self, counts: impl Fn(&StoredAttempt) -> bool) -> u32 {
        let tasks: BTreeSet<(RunId, TaskAt)> = self
            .live()
            .filter(|it| counts(it))
            .map(|it| (it.run, it.at))
            .collect();
        tasks.len() as u32
    }
}

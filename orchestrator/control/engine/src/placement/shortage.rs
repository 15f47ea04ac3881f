//! Saying what a ready task lacks.

use bytesize::ByteSize;

use super::{fit::Terms, throttle::UNSET_POOL_LIMIT};
use crate::{Engine, Executor, ExecutorSpec, Run, TaskAt, amount::Amount};

impl Engine {
    /// Why a ready task has not started.
    pub fn shortage(&self, run: &Run, at: TaskAt) -> String {
        if run.parallel_places(at.step) == Some(0) {
            return "waiting for one of the step's `max_parallel` places".to_owned();
        }
        if let Some(pool) = &run.step(at.step).pool
            && self.pool_places(pool) == 0
        {
            let limit = match self.pools.get(pool) {
                Some(limit) => limit.to_string(),
                None => format!(
                    "{UNSET_POOL_LIMIT} until `millrace pool set {pool} N` gives it another"
                ),
            };
            return format!("waiting for a place in pool `{pool}`, whose limit is {limit}");
        }
        if run.task(at).launches.is_empty() && self.waits_to_launch(run, at) {
            return "waiting for another gang's pods to start".to_owned();
        }
        let fit = self.fit(run, at);
        if (fit.is_none() || run.needs_image(at))
            && let Some(limited) = self.launch_shortage(run, at)
        {
            return limited;
        }
        if run.needs_image(at) {
            let reason = "its `image` needs a Kubernetes Job: waiting for a server with \
                          --kubernetes to start one";
            return reason.to_owned();
        }
        match fit {
            Some((terms, ranks)) => self.lack_of_room(&terms, ranks, &run.needs(at).amount()),
            None => self.shortfall(run, at),
        }
    }

    /// Why a task waits that the executors could take if they were idle.
    fn lack_of_room(&self, terms: &Terms<'_>, ranks: u32, each: &Amount) -> String {
        let usable = self.executors().filter(|executor| terms.admits(executor));
        let free: u64 = usable.map(|executor| executor.free().holds(each)).sum();
        if free >= ranks.into() {
            return "the room that it needs is kept for a task that is ahead of it".to_owned();
        }
        let needs = describe(each);
        match ranks {
            1 if each.quarantine > 0 => format!(
                "waiting for room on an executor: it needs {needs}, away from other tasks that \
                 have lost executors"
            ),
            1 => format!("waiting for room on an executor: it needs {needs}"),
            _ => format!(
                "waiting for room for {ranks} workers of {needs} each; there is room for {free}"
            ),
        }
    }

    /// Why the executors could not take a task even if they were idle. It asks one thing after
    /// another of them, and names the first that leaves too few.
    pub(super) fn shortfall(&self, run: &Run, at: TaskAt) -> String {
        let terms = run.terms(at);
        let needs = run.needs(at);
        let executors = match self.suitable(&terms, &needs.amount()) {
            Ok(executors) => executors,
            Err(shortfall) => return shortfall,
        };
        let closed = executors.iter().find(|it| !it.is_open());
        let hint = match closed {
            Some(it) if it.draining => format!("executor {} is shutting down", it.spec.name),
            Some(it) => format!("executor {} is cordoned", it.spec.name),
            None => "`min_workers` lets it run with fewer".to_owned(),
        };
        let fewest = run.workers(at).fewest;
        let room = self.idle_ranks(&terms, &needs, fewest);
        if closed.is_some() && room == 0 {
            return format!("no executor that could take it is open to new work: {hint}");
        }
        format!(
            "needs {fewest} workers of {} each, but even idle executors would have room for \
             {room}; {hint}",
            describe(&needs.amount()),
        )
    }

    /// The executors that could hold one rank, whether or not they are open to work.
    fn suitable(&self, terms: &Terms<'_>, each: &Amount) -> Result<Vec<&Executor>, String> {
        let mut executors: Vec<_> = self.executors().filter(|it| terms.reaches(it)).collect();
        if executors.is_empty() {
            return Err("no executor is connected".to_owned());
        }
        if !narrow(&mut executors, |it| it.spec.allow_exec || !terms.exec) {
            return Err("needs an executor started with --allow-exec".to_owned());
        }
        let mut labels = Vec::new();
        for (key, value) in terms.require {
            labels.push(format!("`{key}={value}`"));
            if !narrow(&mut executors, |it| it.spec.labels.get(key) == Some(value)) {
                let labels = labels.join(" and ");
                return Err(format!("needs an executor labelled {labels}"));
            }
        }
        if !narrow(&mut executors, |it| it.capacity().holds(each) > 0) {
            return Err(too_small(&executors, each));
        }
        let tolerated = terms.tolerate;
        if !narrow(&mut executors, |it| it.spec.taints.is_subset(tolerated)) {
            let ExecutorSpec { name, taints, .. } = &executors[0].spec;
            let taints = Vec::from_iter(taints - tolerated).join(", ");
            return Err(format!(
                "executor {name} could take it with `placement: {{tolerate: [{taints}]}}`"
            ));
        }
        Ok(executors)
    }
}

/// Keeps the executors that pass. If none does, it keeps them all and returns false.
fn narrow(executors: &mut Vec<&Executor>, passes: impl Fn(&Executor) -> bool) -> bool {
    let any_passes = executors.iter().any(|executor| passes(executor));
    if any_passes {
        executors.retain(|executor| passes(executor));
    }
    any_passes
}

/// Compares `each` with the executor that comes nearest to holding it.
fn too_small(executors: &[&Executor], each: &Amount) -> String {
    let nearest = executors
        .iter()
        .min_by_key(|it| it.capacity().lack(each, 1));
    let nearest = nearest.expect("at least one was too small");
    let name = &nearest.spec.name;
    let has = nearest.capacity();
    for (resource, wanted) in &each.other {
        let has = has.other.get(resource).unwrap_or(&0);
        if wanted > has {
            return format!("needs {wanted} {resource}, but executor {name} has {has}");
        }
    }
    if each.cpu > has.cpu {
        return format!(
            "needs {} cpu, but executor {name} has {}",
            each.cpu, has.cpu
        );
    }
    let [wanted, has] = [each.memory, has.memory].map(ByteSize);
    format!("needs {wanted} of memory, but executor {name} has {has}")
}

fn describe(each: &Amount) -> String {
    let mut parts = vec![format!("{} cpu", each.cpu)];
    if each.memory > 0 {
        parts.push(format!("{} of memory", ByteSize(each.memory)));
    }
    for (resource, count) in &each.other {
        parts.push(format!("{count} {resource}"));
    }
    parts.join(", ")
}

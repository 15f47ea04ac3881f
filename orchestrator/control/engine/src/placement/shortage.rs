//! Saying what a ready task lacks.

use bytesize::ByteSize;

use super::{fit::Terms, throttle::UNSET_POOL_LIMIT};
use crate::{Engine, Executor, Run, TaskAt, packing::Amount};

impl Engine {
    /// Why a ready task has not started.
    pub fn shortage(&self, run: &Run, at: TaskAt) -> String {
        let step = &run.spec.plan.steps[at.step];
        if run.parallel_places(at.step) == Some(0) {
            return "waiting for one of the step's `max_parallel` places".to_owned();
        }
        if let Some(pool) = step
            .pool
            .as_deref()
            .filter(|pool| self.pool_places(pool) == 0)
        {
            return match self.pools.get(pool) {
                Some(limit) => {
                    format!("waiting for a place in pool `{pool}`, whose limit is {limit}")
                }
                None => format!(
                    "waiting for a place in pool `{pool}`, whose limit is {UNSET_POOL_LIMIT} until \
                     `millrace pool set {pool} N` gives it another"
                ),
            };
        }
        if run.task(at).launches.is_empty() && self.waits_to_launch(run, at) {
            return "waiting for another gang's pods to start".to_owned();
        }
        let fit = self.fit(run, at).filter(|_| !run.needs_image(at));
        if let Some(limited) = self.launch_shortage(run, at).filter(|_| fit.is_none()) {
            return limited;
        }
        if run.needs_image(at) {
            return "its `image` needs a Kubernetes Job: waiting for a server with --kubernetes to start one"
                .to_owned();
        }
        let Some((terms, ranks)) = fit else {
            return self.shortfall(run, at);
        };
        let each = run.needs(at).amount();
        let admitted = || self.executors().filter(|executor| terms.admits(executor));
        let free: u64 = admitted()
            .map(|executor| executor.free().holds(&each))
            .sum();
        match ranks {
            _ if free >= ranks.into() => {
                "the room that it needs is kept for a task that is ahead of it".to_owned()
            }
            1 if each.quarantine > 0 => format!(
                "waiting for room on an executor: it needs {}, away from other tasks that have lost executors",
                describe(&each)
            ),
            1 => format!(
                "waiting for room on an executor: it needs {}",
                describe(&each)
            ),
            _ => format!(
                "waiting for room for {ranks} workers of {} each; there is room for {free}",
                describe(&each)
            ),
        }
    }

    /// Why the executors could not take a task even if they were idle. It asks one thing after another of them,
    /// and names the first that leaves too few.
    pub(super) fn shortfall(&self, run: &Run, at: TaskAt) -> String {
        let (terms, needs, fewest) = (run.terms(at), run.needs(at), run.workers(at).fewest);
        let each = needs.amount();
        let executors = match self.suitable(&terms, &each) {
            Ok(executors) => executors,
            Err(shortfall) => return shortfall,
        };
        let closed = executors
            .iter()
            .find(|executor| !executor.is_open())
            .map(|executor| {
                let state = if executor.draining {
                    "shutting down"
                } else {
                    "cordoned"
                };
                format!("executor {} is {state}", executor.spec.name)
            });
        let room = self.idle_ranks(&terms, &needs, fewest);
        match closed {
            Some(closed) if room == 0 => {
                format!("no executor that could take it is open to new work: {closed}")
            }
            _ => format!(
                "needs {fewest} workers of {} each, but even idle executors would have room for {room}; {}",
                describe(&each),
                closed
                    .as_deref()
                    .unwrap_or("`min_workers` lets it run with fewer"),
            ),
        }
    }

    /// The executors that could hold one rank, whether or not they are open to work.
    fn suitable(&self, terms: &Terms<'_>, each: &Amount) -> Result<Vec<&Executor>, String> {
        let mut executors: Vec<_> = self
            .executors()
            .filter(|executor| terms.reaches(executor))
            .collect();
        if executors.is_empty() {
            return Err("no executor is connected".to_owned());
        }
        narrow(&mut executors, |it| it.spec.allow_exec || !terms.exec)
            .map_err(|_| "needs an executor started with --allow-exec".to_owned())?;
        let mut labels = Vec::new();
        for (key, value) in terms.require {
            labels.push(format!("`{key}={value}`"));
            narrow(&mut executors, |it| it.spec.labels.get(key) == Some(value))
                .map_err(|_| format!("needs an executor labelled {}", labels.join(" and ")))?;
        }
        narrow(&mut executors, |it| it.capacity().holds(each) > 0)
            .map_err(|all| too_small(&all, each))?;
        narrow(&mut executors, |it| {
            it.spec.taints.is_subset(terms.tolerate)
        })
        .map_err(|all| {
            let spec = &all[0].spec;
            let taints: Vec<_> = spec
                .taints
                .difference(terms.tolerate)
                .map(String::as_str)
                .collect();
            format!(
                "executor {} could take it with `placement: {{tolerate: [{}]}}`",
                spec.name,
                taints.join(", ")
            )
        })?;
        Ok(executors)
    }
}

/// Keeps the executors that pass. If none does, the error has them all.
fn narrow<'a>(
    executors: &mut Vec<&'a Executor>,
    passes: impl Fn(&Executor) -> bool,
) -> Result<(), Vec<&'a Executor>> {
    if !executors.iter().any(|executor| passes(executor)) {
        return Err(std::mem::take(executors));
    }
    executors.retain(|executor| passes(executor));
    Ok(())
}

/// Compares `each` with the executor that comes nearest to holding it.
fn too_small(executors: &[&Executor], each: &Amount) -> String {
    let nearest = executors
        .iter()
        .min_by_key(|executor| executor.capacity().lack(each, 1));
    let nearest = nearest.expect("at least one was too small");
    let (name, capacity) = (&nearest.spec.name, nearest.capacity());
    let has = |resource| capacity.other.get(resource).unwrap_or(&0);
    let (wanted, has) = match each
        .other
        .iter()
        .find(|(resource, wanted)| *wanted > has(*resource))
    {
        Some((resource, wanted)) => (format!("{wanted} {resource}"), has(resource).to_string()),
        None if each.cpu > capacity.cpu => (format!("{} cpu", each.cpu), capacity.cpu.to_string()),
        None => (
            format!("{} of memory", ByteSize(each.memory)),
            ByteSize(capacity.memory).to_string(),
        ),
    };
    format!("needs {wanted}, but executor {name} has {has}")
}

fn describe(each: &Amount) -> String {
    let mut parts = vec![format!("{} cpu", each.cpu)];
    parts.extend((each.memory > 0).then(|| format!("{} of memory", ByteSize(each.memory))));
    parts.extend(
        each.other
            .iter()
            .map(|(resource, count)| format!("{count} {resource}")),
    );
    parts.join(", ")
}

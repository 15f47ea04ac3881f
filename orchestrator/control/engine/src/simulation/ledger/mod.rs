//! What a database would hold after each commit, and the invariants, judged from that alone.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use millrace_contract::{Digest, FailureKind, Output};
use millrace_pipeline::ids::{AttemptId, ExecutorId, RunId};

use crate::*;

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) seed: u64,
    /// The kinds of thing that this history got to.
    pub(super) happenings: BTreeSet<String>,
    runs: BTreeMap<RunId, StoredRun>,
    executors: BTreeMap<ExecutorId, Executor>,
    pools: BTreeMap<String, u32>,
    attempts: BTreeMap<AttemptId, StoredAttempt>,
    cache: HashMap<Digest, Arc<Output>>,
}

struct StoredRun {
    spec: Arc<RunSpec>,
    status: RunStatus,
    verdicts: BTreeMap<usize, Option<Verdict>>,
    expansions: Vec<(usize, Expansion)>,
    tasks: BTreeMap<TaskAt, Task>,
    accepted: BTreeMap<TaskAt, u32>,
    /// Since the run was last retried.
    crashes: BTreeMap<TaskAt, u32>,
}

struct StoredAttempt {
    run: RunId,
    at: TaskAt,
    /// Shared by the ranks of a gang.
    number: u32,
    executor: ExecutorId,
    ended: bool,
}

macro_rules! invariant {
    ($ledger:expr, $holds:expr, $what:literal) => {
        assert!($holds, "seed {}: {}", $ledger.seed, $what)
    };
}

mod seating;

impl Ledger {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            seed,
            ..Self::default()
        }
    }

    pub(super) fn run_ids(&self) -> impl Iterator<Item = RunId> + '_ {
        self.runs.keys().copied()
    }

    pub(super) fn live_attempts(&self) -> impl Iterator<Item = (AttemptId, ExecutorId)> + '_ {
        self.attempts
            .iter()
            .filter(|(_, attempt)| !attempt.ended)
            .map(|(id, attempt)| (*id, attempt.executor))
    }

    pub(super) fn ended_attempts(&self) -> impl Iterator<Item = (AttemptId, ExecutorId)> + '_ {
        self.attempts
            .iter()
            .filter(|(_, attempt)| attempt.ended)
            .map(|(id, attempt)| (*id, attempt.executor))
    }

    pub(super) fn cached(&self, key: Digest) -> Option<Arc<Output>> {
        self.cache.get(&key).cloned()
    }

    pub(super) fn restore_run(&self, id: RunId) -> Run {
        let run = &self.runs[&id];
        let stored = Stored {
            status: run.status.clone(),
            verdicts: run.verdicts.clone().into_iter().collect(),
            expansions: run.expansions.clone(),
            tasks: run.tasks.clone().into_iter().collect(),
        };
        Run::restore(run.spec.clone(), stored)
    }

    pub(super) fn restore(&self) -> Engine {
        let live = self
            .runs
            .iter()
            .filter(|(_, run)| !run.status.state.has_ended());
        Engine::restore(
            live.map(|(id, _)| self.restore_run(*id)),
            self.executors.values().cloned(),
        )
        .with_pools(self.pools.clone())
    }

    /// Stores a turn's changes. `engine` is the one that made them.
    pub(super) fn record(&mut self, changes: Changes, engine: &Engine) {
        self.executors.extend(
            changes
                .executors
                .into_iter()
                .map(|executor| (executor.id, executor)),
        );
        self.executors.retain(|id, _| !changes.revoked.contains(id));
        self.pools
            .retain(|name, _| !changes.pools.contains_key(name));
        self.pools.extend(
            changes
                .pools
                .into_iter()
                .filter_map(|(name, limit)| Some((name, limit?))),
        );
        let started: Vec<_> = changes
            .runs
            .iter()
            .flat_map(|run| &run.started)
            .map(|start| start.id)
            .collect();
        for run in changes.runs {
            let id = run.spec.id;
            self.record_run(run);
            self.check_run(id, engine);
        }
        self.check_room();
        for attempt in started {
            self.check_start(attempt);
        }
        self.check_waits(engine);
        let going = self
            .runs
            .values()
            .filter(|run| run.spec.queue.is_some() && run.status.state == RunState::Running);
        invariant!(self, going.count() <= 1, "two runs of one queue go at once");
    }

    fn record_run(&mut self, changes: RunChanges) {
        let spec = changes.spec;
        let id = spec.id;
        let (status, verdicts, expansions, tasks, accepted, crashes) = Default::default();
        let run = self.runs.entry(id).or_insert_with(|| StoredRun {
            spec,
            status,
            verdicts,
            expansions,
            tasks,
            accepted,
            crashes,
        });

        let numbers = changes.events.iter().map(|event| event.id);
        invariant!(
            self,
            numbers.eq(run.status.last_event + 1..=changes.status.last_event),
            "events have a gap"
        );
        if changes
            .events
            .iter()
            .any(|event| event.kind == EventKind::RunRetried)
        {
            run.crashes.clear();
            self.happenings.insert("retried".to_owned());
        } else {
            invariant!(
                self,
                !run.status.state.has_ended(),
                "a run changed after its end"
            );
        }
        for event in &changes.events {
            if event.kind == EventKind::AttemptEnded && event.state.as_deref() == Some("succeeded")
            {
                let step = run.spec.plan.find(event.step.as_ref().unwrap()).unwrap();
                *run.accepted
                    .entry(TaskAt {
                        step,
                        item: event.item.unwrap(),
                    })
                    .or_default() += 1;
            }
        }
        run.status = changes.status;
        run.verdicts.extend(changes.verdicts);
        run.expansions.extend(
            changes
                .expansions
                .into_iter()
                .map(|(step, it)| (step, Expansion::clone(&it))),
        );
        run.tasks.extend(changes.tasks);
        self.cache.extend(
            changes
                .cache
                .into_iter()
                .map(|entry| (entry.key, entry.output)),
        );

        for end in changes.ended {
            let attempt = self.attempts.get_mut(&end.id).unwrap();
            invariant!(
                self,
                !std::mem::replace(&mut attempt.ended, true),
                "an attempt ended twice"
            );
            if end
                .failure
                .is_some_and(|it| matches!(it.kind, FailureKind::Crash | FailureKind::OutOfMemory))
            {
                *run.crashes.entry(attempt.at).or_default() += 1;
            }
        }
        for AttemptStart {
            id: attempt,
            at,
            number,
            executor,
            ..
        } in changes.started
        {
            invariant!(
                self,
                run.status.ending.is_none() && !run.status.held,
                "a run that must wait or stop started work"
            );
            let has_inputs = run.spec.plan.steps[at.step]
                .inputs
                .iter()
                .zip(&run.tasks[&at].sources)
                .all(|(edge, &item)| {
                    edge.kind == millrace_pipeline::plan::EdgeKind::Gather
                        || run.tasks[&TaskAt {
                            step: edge.from,
                            item,
                        }]
                            .output
                            .is_some()
                });
            invariant!(self, has_inputs, "a task started before its inputs existed");
            self.attempts.insert(
                attempt,
                StoredAttempt {
                    run: id,
                    at,
                    number,
                    executor,
                    ended: false,
                },
            );
        }
    }

    fn check_run(&mut self, id: RunId, engine: &Engine) {
        let stored = &self.runs[&id];
        let run = self.restore_run(id);
        let states = |run: &Run| {
            (0..run.spec.plan.steps.len())
                .map(|step| run.step_state(step))
                .collect::<Vec<_>>()
        };
        let has_same_tasks =
            |live: &Run| (0..run.steps.len()).all(|step| live.tasks(step) == run.tasks(step));
        invariant!(
            self,
            engine
                .run(id)
                .is_none_or(|live| states(live) == states(&run) && has_same_tasks(live)),
            "what is stored is not what is in memory"
        );

        let has_backlog = engine.run(id).is_some_and(|live| live.backlog() > 0);
        let mut happenings = vec![
            (run.status.state.name(), true),
            ("held", run.status.held),
            ("backlog", has_backlog),
            ("reopening", run.status.reopening),
        ];
        for (at, task) in &stored.tasks {
            let live = self
                .attempts
                .values()
                .filter(|attempt| !attempt.ended && (attempt.run, attempt.at) == (id, *at))
                .count();
            invariant!(
                self,
                live == run.seats(*at).count()
                    && (live > 0) == matches!(task.state, TaskState::Running { .. }),
                "a task's attempts are not as its state says"
            );
            invariant!(
                self,
                task.state != TaskState::Admitting || run.status.held || has_backlog,
                "a question was forgotten"
            );
            happenings.push(("proposed", task.to_beat.is_some()));
            // A task that replaces a damaged object is the one exception.
            invariant!(
                self,
                stored
                    .accepted
                    .get(at)
                    .is_none_or(|results| *results <= 1 + u32::from(task.remade)),
                "a task has two results"
            );
            let step = &stored.spec.plan.steps[at.step];
            // A rank's crash does not count if it may have been an echo.
            let counted = if step.workers.is_some() {
                Some(&task.failures)
            } else {
                stored.crashes.get(at)
            };
            invariant!(
                self,
                counted.is_none_or(|crashes| *crashes <= step.retries.count + 1),
                "a task was retried too often"
            );
            invariant!(
                self,
                task.failures <= stored.crashes.get(at).copied().unwrap_or(0)
                    || task.state.has_ended()
                    || task.remade,
                "a loss cost a retry"
            );
            invariant!(
                self,
                task.losses <= MAX_LOSSES,
                "a task lost too many executors"
            );
            happenings.extend([
                ("cached", task.cached),
                ("remade", task.remade),
                ("grown", task.memory.is_some()),
                ("preempted", task.preempted),
                ("shunned", !task.shunned.is_empty()),
                ("launched", live > 0 && !task.launches.is_empty()),
            ]);
        }
        let states = states(&run);
        happenings.push(("skipped", states.contains(&StepState::Skipped)));
        let all_ended = states.iter().all(|state| state.has_ended());
        let is_due =
            all_ended && !run.status.reopening && (!run.status.held || run.status.ending.is_some());
        invariant!(
            self,
            run.status.state.has_ended() == is_due,
            "a run's end is not its steps' end"
        );
        let is_clean = states
            .iter()
            .all(|state| matches!(state, StepState::Succeeded | StepState::Skipped));
        invariant!(
            self,
            run.status.state != RunState::Succeeded || is_clean,
            "a run succeeded though a step did not"
        );
        self.happenings.extend(
            happenings
                .into_iter()
                .filter(|(_, happened)| *happened)
                .map(|(what, _)| what.to_owned()),
        );
    }
}

//! Seeded random histories: submissions, results, failures, duplicates, lost executors and ranks,
//! preemptions, cancels, retries, commits that fail and servers that restart.
//!
//! After every turn the invariants must hold, and once the faults stop every run must end.

mod fleet;
mod ledger;
mod plans;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use millrace_contract::{Artifact, ArtifactKind, Digest, Failure, FailureKind, Output};
use millrace_pipeline::ids::{AttemptId, ExecutorId, StoreId};
use proptest::{
    prelude::*,
    test_runner::{RngAlgorithm, TestRng},
};
use uuid::Uuid;

use self::ledger::Ledger;
use super::*;

const HISTORIES: u64 = 2000;
const TURNS: usize = 40;
const STORE: StoreId = StoreId(Uuid::nil());
const POOL: &str = "pool";
const TAINT: &str = "spot";

struct Dice(TestRng);

impl Dice {
    fn new(seed: u64) -> Self {
        let seed = Digest::of(&seed.to_le_bytes());
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, seed.as_bytes()))
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound)
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }

    fn id(&mut self) -> Uuid {
        Uuid::from_u128(self.0.random())
    }
}

struct History {
    dice: Dice,
    now: Timestamp,
    engine: Engine,
    ledger: Ledger,
    launches: Option<LaunchPolicy>,
    /// Of a turn. A small one stops expansions, cancels and retries midway.
    budget: usize,
}

impl History {
    fn play(seed: u64) -> Ledger {
        let budget = if seed % 4 == 1 {
            2 * budget::ROW
        } else {
            usize::MAX
        };
        let mut history = Self {
            budget,
            dice: Dice::new(seed),
            now: Timestamp::UNIX_EPOCH,
            engine: Engine::default().with_budget(budget),
            ledger: Ledger::new(seed),
            launches: seed.is_multiple_of(3).then_some(fleet::LAUNCHES),
        };
        history.join(2, false);
        for _ in 0..TURNS {
            for _ in 0..history.dice.below(4) {
                history.something_happens();
            }
            history.end_turn(true);
        }
        history.calm_down();
        history.ledger
    }

    fn something_happens(&mut self) {
        let run = self.dice.pick(self.ledger.run_ids());
        let executor = self.dice.pick(self.engine.executors.keys().copied());
        match (self.dice.below(38), run, executor) {
            (0..=1, ..) if self.ledger.run_ids().count() < 4 => {
                let spec = plans::random(&mut self.dice, self.now);
                self.engine.admit(Run::new(spec, None));
            }
            (2..=3, ..) => {
                let cpu = 1 + self.dice.below(3) as u32;
                let is_tainted = self.dice.one_in(5);
                self.join(cpu, is_tainted);
            }
            (4..=5, _, Some(executor)) => self.engine.revoke(executor, "died", self.now),
            (6, _, Some(executor)) => self.engine.drain(executor),
            (7, Some(run), _) if self.dice.one_in(2) => self.engine.cancel(run, self.now),
            (8, Some(run), _) if self.engine.run(run).is_none() => {
                let mut run = self.ledger.restore_run(run);
                if run.retry(None, self.now).is_ok() {
                    self.engine.admit(run);
                }
            }
            (9..=10, ..) => self.now += Duration::from_secs(self.dice.below(5) as u64),
            (11..=12, ..) => self.repeat_an_old_report(),
            (13..=14, _, Some(executor)) => self.an_operator_steps_in(executor),
            (15..=18, ..) => self.a_pod_changes(),
            _ => {
                if let Some((attempt, executor)) = self.dice.pick(self.ledger.live_attempts()) {
                    let outcome = self.random_outcome(attempt);
                    self.engine
                        .finish(executor, Report::new(attempt, outcome), self.now);
                }
            }
        }
    }

    /// A duplicate, a result from a revoked lease, or one from an executor that never held the
    /// attempt.
    fn repeat_an_old_report(&mut self) {
        let foreign = self
            .dice
            .pick(self.ledger.live_attempts())
            .map(|(attempt, _)| (attempt, ExecutorId(Uuid::max())));
        for (attempt, executor) in self
            .dice
            .pick(self.ledger.ended_attempts())
            .into_iter()
            .chain(foreign)
        {
            assert!(!self.engine.finish(
                executor,
                Report::new(attempt, self.success(attempt)),
                self.now
            ));
        }
    }

    fn random_outcome(&mut self, attempt: AttemptId) -> Outcome {
        if let Some((run, at)) = self.engine.attempt(attempt) {
            let ranks = run
                .task(at)
                .gang
                .as_ref()
                .map_or(0, |gang| gang.seats.len());
            match (run.wish(at, attempt), self.dice.below(8)) {
                (_, 0) if ranks > 1 => {
                    return Outcome::Failed(Failure::rank_lost(
                        self.dice.below(ranks),
                        "is silent",
                    ));
                }
                (Wish::Yield, 2..) => return Outcome::Returned,
                (Wish::Stop, 4..) => {
                    return Outcome::Failed(Failure::new(FailureKind::Cancelled, "stopped"));
                }
                _ => {}
            }
        }
        let inputs = self
            .engine
            .attempt(attempt)
            .and_then(|(run, at)| run.assignment(at))
            .map(|assignment| assignment.objects());
        let kind = match (
            self.dice.below(24),
            self.dice.pick(inputs.unwrap_or_default()),
        ) {
            (0, _) => FailureKind::BadInput,
            (1..=2, _) => FailureKind::Crash,
            (3, _) => FailureKind::OutOfMemory,
            (4, _) => return Outcome::Returned,
            (5..=7, Some(object)) => {
                return Outcome::Failed(Failure::corrupt(object, "is missing"));
            }
            _ => return self.success(attempt),
        };
        Outcome::Failed(Failure::new(kind, "simulated"))
    }

    /// The same work gives the same output, which refers to its inputs' objects as a derived table
    /// does.
    fn success(&self, attempt: AttemptId) -> Outcome {
        let mut output = Output::default();
        if let Some((run, at)) = self.engine.attempt(attempt) {
            let digest: Digest = run.task(at).key.unwrap();
            let parts = run
                .assignment(at)
                .unwrap()
                .objects()
                .into_iter()
                .take(4)
                .collect();
            output.artifact = Some(Artifact {
                kind: ArtifactKind::Model,
                digest,
                parts,
                runs_code: false,
            });
            output.json = Some((0..digest.as_bytes()[0] % 3).collect());
            output.set_metric("score", digest.as_bytes()[1].into());
        }
        Outcome::Succeeded {
            output: Arc::new(output),
            fingerprint: None,
            cached: false,
        }
    }

    fn end_turn(&mut self, may_fail: bool) {
        loop {
            let questions = self.engine.advance(self.now);
            if questions.is_empty() {
                self.engine
                    .launch(self.launches, self.now, || self.dice.id());
            }
            if questions.is_empty() && !self.engine.place(self.now, || AttemptId(self.dice.id())) {
                break;
            }
            for (task, question) in questions {
                let Question::Cached(key) = question else {
                    unreachable!("no plan here uses the registry")
                };
                self.engine
                    .answer(task, Ok(self.ledger.cached(key)), self.now);
            }
        }
        let changes = self.engine.take_changes();
        let commit_fails = may_fail && self.dice.one_in(12);
        if !commit_fails {
            self.ledger.record(changes, &self.engine);
        }
        if commit_fails || self.dice.one_in(8) {
            self.engine = self.ledger.restore().with_budget(self.budget);
        }
    }

    fn calm_down(&mut self) {
        for id in Vec::from_iter(
            self.engine
                .executors()
                .filter(|it| it.draining)
                .map(|it| it.id),
        ) {
            self.engine.revoke(id, "shut down", self.now);
        }
        self.end_turn(false);
        self.join(8, false);
        self.launches = Some(fleet::LAUNCHES);
        self.engine.set_pool(POOL, Some(2));
        for _ in 0..1000 {
            for launch in self.engine.launches() {
                self.start_pod(&launch);
            }
            for (attempt, executor) in self.ledger.live_attempts().collect::<Vec<_>>() {
                assert!(self.engine.finish(
                    executor,
                    Report::new(attempt, self.success(attempt)),
                    self.now
                ));
            }
            self.now = self
                .engine
                .next_deadline()
                .unwrap_or(self.now)
                .max(self.now);
            self.end_turn(false);
            if self.engine.runs().len() == 0 {
                return;
            }
        }
        let reasons = |run: &Run| {
            let reason = |step| run.reason(step, &|at| self.engine.shortage(run, at), self.now);
            Vec::from_iter((0..run.steps.len()).map(|step| {
                (
                    run.step_state(step),
                    run.steps[step].open_tasks,
                    reason(step),
                )
            }))
        };
        panic!(
            "seed {}: a run never ended: {:?}",
            self.ledger.seed,
            Vec::from_iter(self.engine.runs().map(reasons))
        );
    }
}

#[test]
fn no_history_breaks_an_invariant_and_every_run_ends() {
    let mut seen = BTreeMap::<String, usize>::new();
    for seed in 0..HISTORIES {
        for happening in History::play(seed).happenings {
            *seen.entry(happening).or_default() += 1;
        }
    }
    // The histories would prove little if they never got to these.
    for happening in [
        "succeeded",
        "failed",
        "rejected",
        "cancelled",
        "retried",
        "cached",
        "remade",
        "grown",
        "skipped",
        "held",
        "preempted",
        "shunned",
        "launched",
        "gang",
        "shrunk",
        "pool",
        "kept",
        "backlog",
        "reopening",
        "proposed",
    ] {
        assert!(
            seen.get(happening)
                .is_some_and(|histories| *histories >= 10),
            "{happening}: {seen:?}"
        );
    }
}

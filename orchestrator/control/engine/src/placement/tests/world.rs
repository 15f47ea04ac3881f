//! An engine with named executors and steps, which tests drive a turn at a time.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use millrace_contract::Implementation;
use millrace_pipeline::{
    ids::{AttemptId, ExecutorId, RunId, StoreId},
    plan::Files,
};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::*;

const STORE: StoreId = StoreId(Uuid::nil());

#[derive(Default)]
pub(super) struct World {
    pub(super) engine: Engine,
    pub(super) now: Timestamp,
    /// Of the runs to come.
    pub(super) owner: Option<ExecutorId>,
    /// As on a server with a launcher.
    pub(super) launch_limit: Option<usize>,
    ids: u128,
}

/// A step's keys for `count` tasks.
pub(super) fn sweep(count: usize) -> Value {
    json!([{"option": "n", "values": {"list": Vec::from_iter(0..count)}}])
}

fn merged(mut base: Value, more: &Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    base
}

impl World {
    /// Executors `e0`, `e1` and so on, with these cpu.
    pub(super) fn with_cpu(cpus: &[u32]) -> Self {
        let mut world = Self::default();
        for (index, cpu) in cpus.iter().enumerate() {
            world.join(&format!("e{index}"), json!({"capacity": {"cpu": cpu}}));
        }
        world
    }

    pub(super) fn join(&mut self, name: &str, spec: Value) -> ExecutorId {
        let spec =
            serde_json::from_value(merged(json!({"name": name, "capacity": {}}), &spec)).unwrap();
        let id = ExecutorId(self.id());
        self.engine.join(Executor::new(id, spec, STORE, false));
        id
    }

    /// Every executor that has been launched joins, and a turn is played.
    pub(super) fn join_launched(&mut self) {
        for Launch {
            executor,
            resources,
            ..
        } in self.engine.launches()
        {
            let spec = ExecutorSpec {
                name: "pod".into(),
                capacity: resources,
                dedicated: true,
                ..Default::default()
            };
            self.engine
                .join(Executor::new(executor, spec, STORE, false));
        }
        self.turn();
    }

    pub(super) fn executor(&self, name: &str) -> ExecutorId {
        self.engine
            .executors()
            .find(|executor| executor.spec.name == name)
            .unwrap()
            .id
    }

    /// Submits a run, and plays a turn. Each step is its name, and its keys as a plan has them.
    pub(super) fn submit(&mut self, steps: &[(&str, Value)]) {
        let work = json!({"implementation": Implementation::Builtin("noop".to_owned()), "version": "1", "cache": "off"});
        let step = |(name, keys): &(&str, Value)| {
            merged(
                json!({"name": name, "uses": "", "action": {"worker": work}}),
                keys,
            )
        };
        let plan = json!({"name": "test", "params": {}, "steps": steps.iter().map(step).collect::<Vec<_>>()});
        let spec = RunSpec {
            id: RunId(self.id()),
            plan: serde_json::from_value(plan).unwrap(),
            store: STORE,
            files: Arc::new(Files::Local {
                base: String::new(),
            }),
            no_cache: true,
            fresh: BTreeSet::new(),
            queue: None,
            created_at: self.now,
            scheduled_for: self.now,
            trace: None,
        };
        self.engine.admit(Run::new(spec, self.owner));
        self.turn();
    }

    /// A second passes with each. Ended runs stay in the engine.
    pub(super) fn turn(&mut self) {
        let mut placing = true;
        while placing {
            assert!(self.engine.advance(self.now).is_empty());
            let policy = self.launch_limit.map(|limit| LaunchPolicy {
                store: STORE,
                limit,
            });
            self.engine.launch(policy, self.now, || {
                self.ids += 1;
                Uuid::from_u128(self.ids)
            });
            placing = self.engine.place(self.now, || {
                self.ids += 1;
                AttemptId(Uuid::from_u128(self.ids))
            });
        }
        self.now += Duration::from_secs(1);
    }

    /// Every live attempt, the oldest first, with its step's name.
    pub(super) fn attempts(&self) -> Vec<(AttemptId, ExecutorId, String)> {
        let of_run = |run: &Run| {
            let name = |at: TaskAt| run.spec.plan.steps[at.step].name.clone();
            run.running()
                .map(|(at, attempt, executor)| (attempt, executor, name(at)))
                .collect::<Vec<_>>()
        };
        let mut attempts: Vec<_> = self.engine.runs().flat_map(of_run).collect();
        attempts.sort();
        attempts
    }

    /// `step@executor` for every live attempt, sorted, with `!` after those that are preempted.
    pub(super) fn running(&self) -> String {
        let show = |(attempt, executor, step): (AttemptId, ExecutorId, String)| {
            let (run, at) = self.engine.attempt(attempt).unwrap();
            let mark = if run.task(at).preempted { "!" } else { "" };
            format!(
                "{step}@{}{mark}",
                self.engine.executor(executor).unwrap().spec.name
            )
        };
        let mut shown: Vec<_> = self.attempts().into_iter().map(show).collect();
        shown.sort();
        shown.join(" ")
    }

    /// Ends the step's oldest live attempt, and plays a turn.
    pub(super) fn end(&mut self, step: &str, outcome: Outcome) {
        let (attempt, executor, _) = self
            .attempts()
            .into_iter()
            .find(|(.., name)| name == step)
            .unwrap();
        assert!(
            self.engine
                .finish(executor, Report::new(attempt, outcome), self.now)
        );
        self.turn();
    }

    pub(super) fn succeed(&mut self, step: &str) {
        self.end(
            step,
            Outcome::Succeeded {
                output: Arc::default(),
                fingerprint: None,
                cached: false,
            },
        );
    }

    /// Why the step waits, or why it failed.
    pub(super) fn reason(&self, step: &str) -> String {
        let (run, step) = self
            .engine
            .runs()
            .find_map(|run| Some((run, run.spec.plan.find(step)?)))
            .unwrap();
        run.reason(step, &|at| self.engine.shortage(run, at), self.now)
            .or_else(|| run.cause(step))
            .unwrap()
    }

    fn id(&mut self) -> Uuid {
        self.ids += 1;
        Uuid::from_u128(self.ids)
    }
}

//! Executors with three labels, and tasks that each prefer some of them and have three inputs here
//! and there.

use std::{
    array,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use millrace_contract::Digest;
use millrace_engine::{
    Engine, Executor, ExecutorSpec, Run, RunSpec, Stored, Task, TaskAt, TaskState,
};
use millrace_pipeline::{
    ids::{ExecutorId, RunId, StoreId},
    plan::Files,
};
use serde_json::{Value, json};
use uuid::Uuid;

/// Each with the number of its values.
const LABELS: [(&str, usize); 3] = [("zone", 4), ("model", 6), ("rack", 50)];
const INPUTS: usize = 3;

/// The costs that docs/reference/placement.md gives. No executor here is crowded, since each is
/// idle until it is full.
const MISSED_LABEL: usize = 128;
const REMOTE_INPUT: usize = 12 / INPUTS;

const STORE: StoreId = StoreId(Uuid::nil());

type Labels = BTreeMap<String, String>;

#[derive(Default)]
pub(crate) struct Cluster {
    executors: Vec<Labels>,
    preferences: Vec<Labels>,
    inputs: Vec<[usize; INPUTS]>,
}

impl Cluster {
    pub(crate) fn new(size: usize) -> Self {
        let mut cluster = Self::default();
        for index in 0..size {
            let mut preferred = draw_labels("task", index);
            preferred.retain(|key, _| draw(&format!("{index} cares {key}"), 3) > 0);
            let inputs = array::from_fn(|part| draw(&format!("{index} input {part}"), size));
            cluster.executors.push(draw_labels("executor", index));
            cluster.preferences.push(preferred);
            cluster.inputs.push(inputs);
        }
        cluster
    }

    pub(crate) fn size(&self) -> usize {
        self.executors.len()
    }

    pub(crate) fn missed_labels(&self, task: usize, executor: usize) -> usize {
        let has = &self.executors[executor];
        let preferred = self.preferences[task].iter();
        preferred.filter(|&(key, value)| has[key] != *value).count()
    }

    pub(crate) fn remote_inputs(&self, task: usize, executor: usize) -> usize {
        let holders = self.inputs[task].iter();
        holders.filter(|&&holder| holder != executor).count()
    }

    pub(crate) fn cost(&self, task: usize, executor: usize) -> usize {
        MISSED_LABEL * self.missed_labels(task, executor)
            + REMOTE_INPUT * self.remote_inputs(task, executor)
    }

    /// With one run, in which every task is a step of its own that is ready, after a step that made
    /// its inputs.
    pub(crate) fn engine(&self) -> Engine {
        let mut steps = Vec::new();
        let mut stored = Stored::default();
        for (prefer, inputs) in self.preferences.iter().zip(&self.inputs) {
            let made = Task {
                state: TaskState::Succeeded,
                output: Some(Arc::default()),
                ran_on: inputs.map(executor_id).to_vec(),
                ..Task::default()
            };
            let ready = Task {
                state: TaskState::Ready,
                sources: vec![0],
                ..Task::default()
            };
            let source = steps.len();
            for (step, task) in (source..).zip([made, ready]) {
                steps.push(noop(step));
                stored.tasks.push((TaskAt { step, item: 0 }, task));
            }
            steps[source + 1]["inputs"] = json!([{"port": "input", "from": source}]);
            steps[source + 1]["placement"] = json!({"prefer": prefer});
        }
        let plan = json!({"name": "batch", "params": {}, "steps": steps});
        let spec = RunSpec {
            id: RunId(Uuid::nil()),
            plan: serde_json::from_value(plan).unwrap(),
            store: STORE,
            files: Arc::new(Files::Local { base: "".into() }),
            no_cache: true,
            fresh: BTreeSet::new(),
            queue: None,
            created_at: Timestamp::UNIX_EPOCH,
            scheduled_for: Timestamp::UNIX_EPOCH,
            trace: None,
        };
        let executors = self.executors.iter().enumerate().map(|(index, labels)| {
            let spec = ExecutorSpec {
                labels: labels.clone(),
                ..ExecutorSpec::default()
            };
            Executor::new(executor_id(index), spec, STORE, false)
        });
        Engine::restore([Run::restore(Arc::new(spec), stored)], executors)
    }
}

fn executor_id(executor: usize) -> ExecutorId {
    ExecutorId(Uuid::from_u128(executor as u128))
}

fn noop(step: usize) -> Value {
    let work = json!({"implementation": {"builtin": "noop"}, "version": "1", "cache": "off"});
    json!({"name": step.to_string(), "uses": "noop", "action": {"worker": work}})
}

fn draw_labels(whose: &str, index: usize) -> Labels {
    let labels = LABELS.map(|(key, values)| {
        let value = draw(&format!("{whose} {index} {key}"), values);
        (key.to_owned(), value.to_string())
    });
    labels.into()
}

/// The same number below `bound` for the same `what`.
fn draw(what: &str, bound: usize) -> usize {
    let digest = Digest::of(what.as_bytes());
    u32::from_le_bytes(*digest.as_bytes().first_chunk().unwrap()) as usize % bound
}

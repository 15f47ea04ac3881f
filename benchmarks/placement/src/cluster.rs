//! Executors with three labels, and tasks that each prefer some of them and have three inputs here and there.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use millrace_contract::{Digest, Implementation};
use millrace_engine::{
    Engine, Executor, ExecutorSpec, Run, RunSpec, Stored, Task, TaskAt, TaskState,
};
use millrace_pipeline::{
    ids::{ExecutorId, RunId, StoreId},
    plan::Files,
};
use serde_json::json;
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

pub(crate) struct Cluster {
    executors: Vec<Labels>,
    preferences: Vec<Labels>,
    inputs: Vec<[usize; INPUTS]>,
}

impl Cluster {
    pub(crate) fn new(size: usize) -> Self {
        let labels = |whose: &str, index: usize| {
            LABELS.map(|(key, values)| {
                (
                    key.to_owned(),
                    draw(&format!("{whose} {index} {key}"), values).to_string(),
                )
            })
        };
        let preferences = |task| {
            labels("task", task)
                .into_iter()
                .filter(|(key, _)| draw(&format!("{task} cares {key}"), 3) > 0)
                .collect()
        };
        let inputs = |task| std::array::from_fn(|part| draw(&format!("{task} input {part}"), size));
        Self {
            executors: (0..size)
                .map(|executor| labels("executor", executor).into())
                .collect(),
            preferences: (0..size).map(preferences).collect(),
            inputs: (0..size).map(inputs).collect(),
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.executors.len()
    }

    pub(crate) fn missed_labels(&self, task: usize, executor: usize) -> usize {
        self.preferences[task]
            .iter()
            .filter(|(key, value)| self.executors[executor][*key] != **value)
            .count()
    }

    pub(crate) fn remote_inputs(&self, task: usize, executor: usize) -> usize {
        self.inputs[task]
            .iter()
            .filter(|&&holder| holder != executor)
            .count()
    }

    pub(crate) fn cost(&self, task: usize, executor: usize) -> usize {
        MISSED_LABEL * self.missed_labels(task, executor)
            + REMOTE_INPUT * self.remote_inputs(task, executor)
    }

    /// With one run, in which every task is a step of its own that is ready, after a step that made its inputs.
    pub(crate) fn engine(&self) -> Engine {
        let id = |executor: usize| ExecutorId(Uuid::from_u128(executor as u128));
        let work = json!({"implementation": Implementation::Builtin("noop".to_owned()), "version": "1", "cache": "off"});
        let (mut steps, mut tasks) = (Vec::new(), Vec::new());
        for (prefer, inputs) in self.preferences.iter().zip(&self.inputs) {
            let source = steps.len();
            let step = |index: usize| json!({"name": index.to_string(), "uses": "noop", "action": {"worker": work}});
            let mut consumer = step(source + 1);
            consumer["inputs"] = json!([{"port": "input", "from": source}]);
            consumer["placement"] = json!({"prefer": prefer});
            steps.extend([step(source), consumer]);
            let (output, ran_on) = (Some(Arc::default()), inputs.map(id).to_vec());
            tasks.push(Task {
                state: TaskState::Succeeded,
                output,
                ran_on,
                ..Task::default()
            });
            tasks.push(Task {
                state: TaskState::Ready,
                sources: vec![0],
                ..Task::default()
            });
        }
        let spec = RunSpec {
            id: RunId(Uuid::nil()),
            plan: serde_json::from_value(json!({"name": "batch", "params": {}, "steps": steps}))
                .unwrap(),
            store: STORE,
            files: Arc::new(Files::Local {
                base: String::new(),
            }),
            no_cache: true,
            fresh: BTreeSet::new(),
            queue: None,
            created_at: Timestamp::UNIX_EPOCH,
            scheduled_for: Timestamp::UNIX_EPOCH,
            trace: None,
        };
        let tasks = tasks
            .into_iter()
            .enumerate()
            .map(|(step, task)| (TaskAt { step, item: 0 }, task));
        let executor = |(index, labels): (usize, &Labels)| {
            Executor::new(
                id(index),
                ExecutorSpec {
                    labels: labels.clone(),
                    ..ExecutorSpec::default()
                },
                STORE,
                false,
            )
        };
        let run = Run::restore(
            Arc::new(spec),
            Stored {
                tasks: tasks.collect(),
                ..Stored::default()
            },
        );
        Engine::restore([run], self.executors.iter().enumerate().map(executor))
    }
}

/// The same number below `bound` for the same `what`.
fn draw(what: &str, bound: usize) -> usize {
    let digest = Digest::of(what.as_bytes());
    u32::from_le_bytes(*digest.as_bytes().first_chunk().unwrap()) as usize % bound
}

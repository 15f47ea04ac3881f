//! A step's tasks in brief. It is stored as one row, and a task gets its own once it changes, so a
//! step gets all its tasks in one commit, without a quarter of a million inserts.

use millrace_contract::Options;
use millrace_pipeline::{plan::StepIndex, run_limits::size_per_task};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Task, TaskAt, TaskState};

/// One task for each pairing and each combination of the axes, the last varying fastest.
///
/// It is stored as JSON, so a field may be added only with a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expansion {
    pub(crate) pairings: Vec<Pairing>,
    pub(crate) axes: Vec<(String, Vec<Value>)>,
    /// A search has no axes, but so many tasks for each pairing, whose options come later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trials: Option<usize>,
}

/// One way to take a result from each input. These become the task's fields of the same names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pairing {
    pub(crate) sources: Vec<usize>,
    pub(crate) origin: Vec<TaskAt>,
}

impl Expansion {
    pub(crate) fn count(&self) -> usize {
        let lengths = self.axes.iter().map(|(_, values)| values.len());
        lengths
            .chain(self.trials)
            .fold(self.pairings.len(), usize::saturating_mul)
    }

    /// How many tasks each pairing has.
    pub(crate) fn combinations(&self) -> usize {
        self.count() / self.pairings.len().max(1)
    }

    /// What the sweep gives `option`, if anything.
    pub(crate) fn values(&self, option: &str) -> &[Value] {
        let axis = self.axes.iter().find(|(name, _)| name == option);
        axis.map_or(&[], |(_, values)| values)
    }

    /// The size of what sets its tasks apart.
    pub(crate) fn size(&self) -> usize {
        let mut each = self.pairings.first().map_or(0, Pairing::size);
        for (option, values) in &self.axes {
            each += size_per_task(option, values);
        }
        self.count().saturating_mul(each)
    }

    pub(crate) fn tasks(&self, step: StepIndex) -> Vec<Task> {
        let combinations = self.combinations();
        let state = match self.trials {
            Some(_) => TaskState::Unproposed,
            None => TaskState::Admitting,
        };
        let mut tasks = Vec::with_capacity(self.count());
        for item in 0..self.count() {
            let mut pairing = self.pairings[item / combinations].clone();
            if !self.axes.is_empty() || self.trials.is_some() {
                pairing.origin.push(TaskAt { step, item });
            }
            tasks.push(Task {
                state,
                swept: self.combination(item % combinations, combinations),
                sources: pairing.sources,
                origin: pairing.origin,
                ..Task::default()
            });
        }
        tasks
    }

    fn combination(&self, position: usize, combinations: usize) -> Options {
        let mut stride = combinations;
        let mut swept = Options::new();
        for (option, values) in &self.axes {
            stride /= values.len();
            let value = &values[position / stride % values.len()];
            swept.insert(option.clone(), value.clone());
        }
        swept
    }
}

impl Pairing {
    pub(crate) fn size(&self) -> usize {
        size_of_val(&self.sources[..]) + size_of_val(&self.origin[..])
    }
}

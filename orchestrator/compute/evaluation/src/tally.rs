use millrace_contract::Failure;
use millrace_sdk::stats::top_class;

use crate::{
    block::Block,
    rows::Rows,
    scored::{Columns, Scored},
    task::Task,
};

/// The AUC of many classes needs a probability for each row and class. Beyond this many, it is left
/// undefined.
const MAX_PROBABILITIES: usize = 20_000_000;

/// Gathers blocks of rows, and keeps what the metrics need of them.
pub struct Tally {
    task: Task,
    columns: Columns,
    weights: Vec<f64>,
    clusters: Vec<u64>,
    keeps_probabilities: bool,
}

impl Tally {
    /// Takes the number of rows to come.
    pub fn new(task: Task, rows: usize) -> Self {
        let probabilities = task.classes().unwrap_or(0).saturating_mul(rows);
        Self {
            task,
            columns: Columns {
                labels: Vec::with_capacity(rows),
                predictions: Vec::with_capacity(rows),
                ..Columns::default()
            },
            weights: Vec::new(),
            clusters: Vec::new(),
            keeps_probabilities: probabilities <= MAX_PROBABILITIES,
        }
    }

    /// Fails if a ranking's label has no gain.
    pub fn add(&mut self, block: &Block) -> Result<(), Failure> {
        let width = block.predictions.len() / block.labels.len().max(1);
        for row in block.counted_rows() {
            let mut label = block.labels[row];
            let outputs = &block.predictions[row * width..][..width];
            // Of two classes, the positive one comes last.
            let mut prediction = outputs[width - 1];
            match &self.task {
                Task::Binary { .. } | Task::Values { .. } => {}
                Task::Multiclass { .. } => prediction = self.add_classes(label as usize, outputs),
                Task::Ranking { gain, .. } => {
                    let gain = gain.of(label);
                    label = gain.map_err(|error| Failure::bad_input(error.to_string()))?;
                    self.columns.groups.push(block.groups[row]);
                }
            }
            self.columns.labels.push(label);
            self.columns.predictions.push(prediction);
            self.weights
                .extend(block.weights.as_ref().map(|all| all[row]));
            self.clusters.extend(block.clusters.get(row));
        }
        Ok(())
    }

    pub fn finish(self) -> Scored {
        let rows = Rows::new(self.columns.labels.len(), self.weights, self.clusters);
        Scored::new(self.task, rows, self.columns)
    }

    /// Returns the highest of the probabilities.
    fn add_classes(&mut self, label: usize, probabilities: &[f64]) -> f64 {
        let guess = top_class(probabilities.len(), |class| probabilities[class]);
        let likelihood = probabilities.get(label).copied().unwrap_or(0.0);
        self.columns.guesses.push(guess as u32);
        self.columns.likelihoods.push(likelihood);
        if self.keeps_probabilities {
            self.columns.probabilities.extend_from_slice(probabilities);
        }
        probabilities[guess]
    }
}

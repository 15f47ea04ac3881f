use std::{
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering},
};

use arrow_array::RecordBatch;
use rayon::prelude::*;

use crate::{Collective, Error, Input, Inputs, Model, Monitor, Objective, block::Block};

/// Gives a trainer its features a block at a time, so that they never have to be in memory together.
pub trait Source: Sync {
    /// A column for each of the dataset's inputs, in order, of at most 65,536 rows. An array that
    /// nothing else holds is converted in place.
    ///
    /// Called from many threads, and more than once for a block. Each rank numbers its own blocks
    /// from 0.
    fn read(&self, block: usize) -> Result<RecordBatch, Error>;
}

/// All that a trainer learns from. In a gang each rank has one run of whole blocks, which may be empty, and the
/// runs are in rank order.
pub struct Dataset<'a> {
    pub gang: &'a dyn Collective,
    pub inputs: Inputs,
    pub source: &'a dyn Source,
    pub objective: Objective,
    /// The name of each class, for metrics; none when the label is a quantity.
    pub classes: Vec<String>,
    pub train: Subset,
    /// May have no rows, but has as many blocks as `train`.
    pub valid: Subset,
}

/// Some rows of each of this rank's blocks, with their labels and weights.
///
/// A method that takes the gang covers the rows of all ranks, and all must call it.
#[derive(Clone, Debug)]
pub struct Subset {
    /// A class's index, or the quantity.
    pub labels: Vec<f64>,
    /// One for each row, or none at all. Finite and not negative.
    pub weights: Option<Vec<f32>>,
    /// Each row's place in its block.
    places: Vec<u16>,
    /// Each block's first row, then the number of rows.
    starts: Vec<usize>,
    /// The rows that the lower and the higher ranks have.
    before: usize,
    after: usize,
}

impl Default for Subset {
    fn default() -> Self {
        Self {
            labels: Vec::new(),
            weights: None,
            places: Vec::new(),
            starts: vec![0],
            before: 0,
            after: 0,
        }
    }
}

impl Subset {
    /// Adds a row of the current block. Places ascend, and either every row has a weight or none has.
    ///
    /// A row of weight 0 is left out, or it would still count towards bins, levels, leaf sizes and batches.
    pub fn push(&mut self, place: u16, label: f64, weight: Option<f32>) {
        if let Some(weight) = weight {
            let weights = self.weights.get_or_insert_default();
            if weight == 0.0 {
                return;
            }
            weights.push(weight);
        }
        self.places.push(place);
        self.labels.push(label);
    }

    pub fn end_block(&mut self) {
        self.starts.push(self.places.len());
    }

    /// Learns where these rows lie among the gang's, once the last block has ended.
    pub fn join(&mut self, gang: &dyn Collective) -> Result<(), Error> {
        let ranks = gang.all_gather_json((self.len(), self.weights.is_some()))?;
        let rows = |ranks: &[(usize, bool)]| {
            ranks
                .iter()
                .map(|rank| rank.0.min(Dataset::MAX_ROWS + 1))
                .sum()
        };
        (self.before, self.after) = (rows(&ranks[..gang.rank()]), rows(&ranks[gang.rank() + 1..]));
        if ranks.iter().any(|rank| rank.1) {
            self.weights.get_or_insert_default();
        }
        Ok(())
    }

    /// The index of this rank's first row among those of all ranks.
    pub fn first_row(&self) -> usize {
        self.before
    }

    /// The rows of all ranks.
    pub fn total_rows(&self) -> usize {
        self.before + self.len() + self.after
    }

    /// This rank's rows.
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    /// The places in `block` of this subset's rows.
    pub fn places(&self, block: usize) -> &[u16] {
        &self.places[self.rows_of(block)]
    }

    /// The rows that come from `block`, numbered within this subset.
    pub(crate) fn rows_of(&self, block: usize) -> Range<usize> {
        self.starts[block]..self.starts[block + 1]
    }

    #[inline(always)]
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights
            .as_ref()
            .map_or(1.0, |weights| weights[row].into())
    }

    pub(crate) fn blocks(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn total_weight(&self, gang: &dyn Collective) -> Result<f64, Error> {
        self.sum(gang, |row| self.weight(row))
    }

    pub(crate) fn mean_label(&self, gang: &dyn Collective) -> Result<f64, Error> {
        Ok(self.sum(gang, |row| self.labels[row] * self.weight(row))? / self.total_weight(gang)?)
    }

    fn sum(&self, gang: &dyn Collective, term: impl Fn(usize) -> f64) -> Result<f64, Error> {
        let add =
            |sum: &mut [f64]| sum[0] = (0..self.len()).fold(sum[0], |sum, row| sum + term(row));
        Ok(gang.fold_in_order(vec![0.0], add)?[0])
    }

    /// The weight of each class's rows.
    pub fn class_totals(&self, gang: &dyn Collective, classes: usize) -> Result<Vec<f64>, Error> {
        gang.fold_in_order(vec![0.0; classes], |totals| {
            self.labels
                .iter()
                .enumerate()
                .for_each(|(row, &label)| totals[label as usize] += self.weight(row));
        })
    }

    /// Multiplies each row's weight by its class's factor.
    pub fn weigh_classes(&mut self, factors: &[f64]) {
        let weighed =
            |(row, &label): (usize, &f64)| (self.weight(row) * factors[label as usize]) as f32;
        self.weights = Some(self.labels.iter().enumerate().map(weighed).collect());
    }
}

impl Dataset<'_> {
    /// Rows are numbered in 32 bits.
    pub const MAX_ROWS: usize = u32::MAX as usize;
    /// Gradients are single-precision, and must survive being weighted.
    pub const MAX_LABEL: f64 = 1e30;

    pub(crate) fn blocks(&self) -> usize {
        self.train.blocks()
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let refuse = |message: String| Err(Error::Data(message));
        let features: usize = self.inputs.iter().map(Input::width).sum();
        if self.train.total_rows() == 0 && self.train.weights.is_none() {
            return refuse("there are no training rows".into());
        } else if features == 0 {
            return refuse("there are no feature columns: every column has a role".into());
        } else if features > Model::MAX_FEATURES {
            return refuse(format!(
                "there are {features} features, and the limit is {}",
                Model::MAX_FEATURES
            ));
        } else if self.train.total_rows().max(self.valid.total_rows()) > Self::MAX_ROWS {
            return refuse(format!("there are more than {} rows", Self::MAX_ROWS));
        } else if self.train.total_weight(self.gang)? <= 0.0 {
            return refuse("every training row has a weight of 0".into());
        }
        let (least, most) = match (self.objective, self.objective.classes()) {
            (_, Some(classes)) => (0.0, (classes - 1) as f64),
            (Objective::Poisson, _) => (0.0, Self::MAX_LABEL),
            _ => (-Self::MAX_LABEL, Self::MAX_LABEL),
        };
        match self
            .train
            .labels
            .iter()
            .chain(&self.valid.labels)
            .find(|label| !(least..=most).contains(*label))
        {
            Some(label) => refuse(format!(
                "a `{}` label must be between {least:?} and {most:?}, but one is {label:?}",
                self.objective.name()
            )),
            None => Ok(()),
        }
    }

    /// Reads a block, and checks it against the inputs and the subsets.
    pub(crate) fn read(&self, index: usize) -> Result<Block, Error> {
        let block = self.inputs.view(self.source.read(index)?, |_| true)?;
        let last = [&self.train, &self.valid].map(|subset| subset.places(index).last().copied());
        if last
            .into_iter()
            .flatten()
            .any(|place| usize::from(place) >= block.rows)
        {
            return Err(Error::Data(format!(
                "block {index} has fewer rows than labels"
            )));
        }
        Ok(block)
    }

    /// Runs `visit` on every block in parallel, and returns the results in order.
    pub(crate) fn map_blocks<T: Send>(
        &self,
        monitor: &dyn Monitor,
        phase: &str,
        visit: impl Fn(usize, &Block) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let done = AtomicUsize::new(0);
        let visit = |index| {
            let result = visit(index, &self.read(index)?);
            monitor.progress(
                phase,
                done.fetch_add(1, Ordering::Relaxed) + 1,
                self.blocks(),
            );
            result
        };
        (0..self.blocks()).into_par_iter().map(visit).collect()
    }

    /// A model's raw scores for the training and the validation rows, output after output.
    pub(crate) fn raw_scores(
        &self,
        model: &Model,
        monitor: &dyn Monitor,
    ) -> Result<[Vec<f64>; 2], Error> {
        let outputs = model.objective().outputs();
        let blocks = self.map_blocks(monitor, "scoring", |_, block| Ok(model.score(block)))?;
        Ok([&self.train, &self.valid].map(|subset| {
            let mut scores = Vec::with_capacity(subset.len() * outputs);
            for output in 0..outputs {
                for (index, block) in blocks.iter().enumerate() {
                    scores.extend(
                        subset
                            .places(index)
                            .iter()
                            .map(|&at| block[usize::from(at) * outputs + output]),
                    );
                }
            }
            scores
        }))
    }
}

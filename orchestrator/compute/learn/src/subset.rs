use std::ops::Range;

use bytemuck::Pod;

use crate::{Collective, Error, Objective, math};

pub(crate) const MAX_ROWS: usize = u32::MAX as usize;

/// Some rows of each of this rank's blocks, with their labels and weights.
///
/// A method that takes the gang covers the rows of all ranks, and all must call it.
#[derive(Clone, Debug, Default)]
pub struct Subset {
    /// A class's index, or the quantity.
    pub labels: Vec<f64>,
    /// One for each row, or none at all. Finite and not negative.
    pub weights: Option<Vec<f32>>,
    /// For ranking, each row's key, which it shares with the rows of its group. Otherwise empty.
    pub groups: Vec<u64>,
    /// Each row's place in its block.
    places: Vec<u16>,
    /// For each block, the number of rows up to its end.
    ends: Vec<usize>,
    /// The rows that the lower and the higher ranks have.
    before: usize,
    after: usize,
}

impl Subset {
    /// Adds a row of the current block. Places ascend, and either every row has a weight or none
    /// has.
    ///
    /// A row of weight 0 is left out, or it would still count towards bins, levels, leaf sizes and
    /// batches.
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
        self.ends.push(self.places.len());
    }

    /// Learns where these rows lie among the gang's, once the last block has ended.
    pub fn join(&mut self, gang: &dyn Collective) -> Result<(), Error> {
        let ranks = gang.all_gather_json((self.len(), self.weights.is_some()))?;
        let rows = ranks.iter().map(|&(rows, _)| rows.min(MAX_ROWS + 1));
        self.before = rows.clone().take(gang.rank()).sum();
        self.after = rows.skip(gang.rank() + 1).sum();
        if ranks.iter().any(|&(_, has_weights)| has_weights) {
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
        self.ends[..block].last().copied().unwrap_or(0)..self.ends[block]
    }

    #[inline(always)]
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |all| all[row].into())
    }

    pub(crate) fn blocks(&self) -> usize {
        self.ends.len()
    }

    /// A value for each row of all ranks, given those of this rank's.
    pub(crate) fn gather<T: Pod>(&self, gang: &dyn Collective, own: &[T]) -> Result<Vec<T>, Error> {
        let all = gang.all_gather_values(own)?.concat();
        if all.len() != self.total_rows() {
            return Err(Error::Caller("the ranks disagree about their rows".into()));
        }
        Ok(all)
    }

    pub(crate) fn total_weight(&self, gang: &dyn Collective) -> Result<f64, Error> {
        gang.sum_in_order((0..self.len()).map(|row| self.weight(row)))
    }

    pub(crate) fn mean_label(&self, gang: &dyn Collective) -> Result<f64, Error> {
        let weighted = (0..self.len()).map(|row| self.labels[row] * self.weight(row));
        Ok(gang.sum_in_order(weighted)? / self.total_weight(gang)?)
    }

    /// For each output, the raw score that predicts the mean label. A probability or an expected
    /// count is taken to be at least `least`.
    pub(crate) fn mean_scores(
        &self,
        gang: &dyn Collective,
        objective: Objective,
        least: f64,
    ) -> Result<Vec<f64>, Error> {
        let log = |x: f64| math::ln(x.max(least));
        if let Objective::Multiclass { classes } = objective {
            let total = self.total_weight(gang)?;
            let by_class = self.class_totals(gang, classes as usize)?;
            return Ok(by_class.iter().map(|weight| log(weight / total)).collect());
        }
        let mean = self.mean_label(gang)?;
        Ok(match objective {
            Objective::Binary => vec![log(mean) - log(1.0 - mean)],
            _ if objective.has_log_link() => vec![log(mean)],
            _ => vec![mean],
        })
    }

    /// The weight of each class's rows.
    pub fn class_totals(&self, gang: &dyn Collective, classes: usize) -> Result<Vec<f64>, Error> {
        gang.fold_in_order(vec![0.0; classes], |totals| {
            for (row, &label) in self.labels.iter().enumerate() {
                totals[label as usize] += self.weight(row);
            }
        })
    }

    /// Multiplies each row's weight by its class's factor.
    pub fn weigh_classes(&mut self, factors: &[f64]) {
        let rows = self.labels.iter().enumerate();
        let weights = rows.map(|(row, &label)| (self.weight(row) * factors[label as usize]) as f32);
        self.weights = Some(weights.collect());
    }
}

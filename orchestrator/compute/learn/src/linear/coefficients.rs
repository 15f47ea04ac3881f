use std::iter::zip;

use serde::{Deserialize, Serialize};

use crate::{
    Input, InputKind,
    block::{Block, Column},
};

/// A linear model's weights, in the units of its inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coefficients {
    /// One for each output.
    pub intercepts: Vec<f64>,
    /// One for each input.
    pub terms: Vec<Terms>,
}

/// What one input adds to the score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// A weight for each output: once for a number, and for each level or slot in turn otherwise.
    pub weights: Vec<f64>,
    /// What a number that is null or infinite counts as: the weighted mean of the training rows.
    #[serde(default)]
    pub fill: f64,
}

/// How many weights an input has for each output.
pub(super) fn term_count(input: &Input) -> usize {
    match &input.kind {
        InputKind::Category { levels } => levels.len(),
        InputKind::Number | InputKind::Sparse { .. } => input.width(),
    }
}

impl Coefficients {
    pub(crate) fn check(&self, outputs: usize, inputs: &[Input]) -> Result<(), String> {
        let sizes = self.terms.iter().map(|terms| terms.weights.len());
        let expected = inputs.iter().map(|input| term_count(input) * outputs);
        if self.intercepts.len() != outputs || !sizes.eq(expected) {
            return Err("its weights do not match its columns".to_owned());
        }
        Ok(())
    }

    /// Raw scores, row after row. A null or unseen level adds nothing.
    pub(crate) fn score(&self, block: &Block) -> Vec<f64> {
        let outputs = self.intercepts.len();
        let mut scores = self.intercepts.repeat(block.rows);
        for (terms, column) in self.terms.iter().zip(&block.columns) {
            let add = |scores: &mut [f64], term: usize, value: f64| {
                let value = if value.is_finite() { value } else { terms.fill };
                if let Some(weights) = terms.weights.get(term * outputs..(term + 1) * outputs) {
                    for (score, weight) in zip(scores, weights) {
                        *score += weight * value;
                    }
                }
            };
            let rows = scores.chunks_exact_mut(outputs);
            match column {
                Column::F32(all) => zip(rows, all).for_each(|(row, &x)| add(row, 0, x.into())),
                Column::F64(all) => zip(rows, all).for_each(|(row, &x)| add(row, 0, x)),
                Column::Codes(all) => {
                    zip(rows, all).for_each(|(row, &x)| add(row, x as usize, 1.0))
                }
                Column::Sparse(sparse) => {
                    for (index, row) in rows.enumerate() {
                        for (slot, value) in sparse.row(index) {
                            add(row, slot, value.into());
                        }
                    }
                }
                Column::Unread => {}
            }
        }
        scores
    }
}

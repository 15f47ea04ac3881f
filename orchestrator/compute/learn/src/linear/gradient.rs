//! A mini-batch's gradient, in whole units, so that its sums do not depend on who adds which rows.

use super::{
    batches::Row,
    problem::{Problem, target},
};
use crate::{Error, Objective};

/// A residual is clipped at this many times the furthest that a label lies from the mean, since the
/// unit needs a bound.
const RESIDUAL_ROOM: f64 = 1024.0;

/// Zero outside the terms that it has `touched`.
pub(super) struct Gradient {
    /// The rows that it comes from.
    pub rows: u32,
    pub touched: Vec<u32>,
    /// How many of the rows have each term.
    pub counts: Vec<u32>,
    /// Output after output.
    pub sums: Vec<i64>,
}

/// How slopes become whole numbers. The same at every rank.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    /// Units to a slope of 1.
    pub units: f64,
    max_residual: f64,
}

impl Scale {
    /// The finest under which no sum over `batch_rows` rows can overflow.
    pub(super) fn new(problem: &Problem<'_>, batch_rows: usize) -> Result<Self, Error> {
        let Problem { train, gang, .. } = *problem;
        let mean = train.mean_label(gang)?;
        let weights = (0..train.len()).map(|row| train.weight(row));
        let gaps = train.labels.iter().map(|label| (label - mean).abs());
        let mut largest = [weights.fold(0.0, f64::max), gaps.fold(0.0, f64::max)];
        gang.combine(&mut largest, f64::max)?;
        let [weight, gap] = largest;
        let max_residual = match problem.objective {
            Objective::Regression => RESIDUAL_ROOM * gap.max(1e-9 * mean.abs()).max(1e-100),
            _ => 1.0,
        };
        // A sparse value is below 2, and a standardised column's squares add up to its rows. So a
        // cell is below 2√rows, and a batch's cells of one term add up to less than √batch_rows
        // times that.
        let max_cell = weight * max_residual * 2.0 * (train.total_rows() as f64).sqrt();
        let room = ((1u64 << 62) as f64 / (batch_rows as f64).sqrt()).min((1u64 << 50) as f64);
        Ok(Self {
            units: room / max_cell,
            max_residual,
        })
    }
}

impl Gradient {
    pub(super) fn new(terms: usize, outputs: usize) -> Self {
        Self {
            rows: 0,
            touched: Vec::new(),
            counts: vec![0; terms],
            sums: vec![0; terms * outputs],
        }
    }

    /// Notes that `rows` more rows, at least one, have `term`.
    #[inline(always)]
    pub(super) fn count(&mut self, term: u32, rows: u32) {
        let count = &mut self.counts[term as usize];
        if *count == 0 {
            self.touched.push(term);
        }
        *count = count.saturating_add(rows);
    }

    /// Finds the terms of a batch, whose weights are all that [`Gradient::add`] will read.
    pub(super) fn touch(&mut self, problem: &Problem<'_>, rows: &[Row]) {
        let Some(&(run, _)) = rows.first() else {
            return;
        };
        self.rows = rows.len() as u32;
        for term in 0..problem.runs[run as usize].dense_width as u32 {
            self.count(term, rows.len() as u32);
        }
        for &(run, row) in rows {
            for &term in problem.runs[run as usize].sparse_terms(row as usize) {
                self.count(term, 1);
            }
        }
    }

    /// Adds the slopes of the rows that were touched. Returns how many residuals had to be clipped.
    pub(super) fn add(
        &mut self,
        problem: &Problem<'_>,
        rows: &[Row],
        weights: &[f64],
        scale: Scale,
    ) -> u64 {
        let Problem { train, terms, .. } = *problem;
        let objective = problem.objective;
        let mut predictions = vec![0.0; objective.outputs()];
        let mut clipped = 0;
        problem.simd.run(
            #[inline(always)]
            || {
                for &(run, row) in rows {
                    let run = &problem.runs[run as usize];
                    let row = row as usize;
                    for (prediction, weights) in predictions.iter_mut().zip(weights.chunks(terms)) {
                        *prediction = run.dot(row, weights);
                    }
                    objective.apply_link(&mut predictions);
                    let label = train.labels[run.rows.start + row];
                    let units = scale.units * train.weight(run.rows.start + row);
                    for (output, sums) in self.sums.chunks_mut(terms).enumerate() {
                        let residual = predictions[output] - target(objective, output, label);
                        let kept = residual.min(scale.max_residual).max(-scale.max_residual);
                        clipped += u64::from(kept != residual);
                        run.add_rounded(row, units * kept, sums);
                    }
                }
            },
        );
        clipped
    }
}

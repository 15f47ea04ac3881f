//! What standardising needs to know of a column's training rows.

use millrace_sdk::stats::Precision;

use crate::{Collective, Error, Subset, block::Column};

/// How many floats a [`Moments`] is between ranks.
const FLOATS: usize = 6;

/// Of some finite numbers, each counted by its row's weight.
#[derive(Clone, Copy, Default)]
pub(super) struct Moments {
    weight: f64,
    pub mean: f64,
    /// The summed squared deviations from the mean.
    pub squares: f64,
    least: f64,
    greatest: f64,
    /// The weight of those that came in double precision.
    doubles: f64,
}

impl Moments {
    /// Of the rows that `train` has in one block.
    pub(super) fn of(column: &Column, train: &Subset, block: usize) -> Self {
        let rows = train.places(block).iter().zip(train.rows_of(block));
        let cells = rows.map(|(&place, row)| (column.number(place.into(), 0), train.weight(row)));
        let cells = Vec::from_iter(cells.filter(|&(x, weight)| x.is_finite() && weight > 0.0));
        if cells.is_empty() {
            return Self::default();
        }
        let sum = |term: &dyn Fn(f64) -> f64| -> f64 {
            cells.iter().map(|&(x, weight)| weight * term(x)).sum()
        };
        let values = cells.iter().map(|&(value, _)| value);
        let least = values.clone().fold(f64::INFINITY, f64::min);
        let greatest = values.fold(f64::NEG_INFINITY, f64::max);
        let weight = sum(&|_| 1.0);
        // The second pass takes back what a large offset has cost the first.
        let rough = sum(&|value| value) / weight;
        let mean = (rough + sum(&|value| value - rough) / weight).clamp(least, greatest);
        let squares = sum(&|value| (value - mean) * (value - mean));
        let is_single = matches!(column, Column::F32(_));
        let doubles = if is_single { 0.0 } else { weight };
        Self {
            weight,
            mean,
            squares,
            least,
            greatest,
            doubles,
        }
    }

    /// Each of `columns` over all ranks' rows. `blocks` has this rank's, column by column.
    pub(super) fn of_all(
        gang: &dyn Collective,
        columns: usize,
        blocks: &[Vec<Self>],
    ) -> Result<Vec<Self>, Error> {
        let merged = gang.fold_in_order(vec![0.0; FLOATS * columns], |merged| {
            for block in blocks {
                for (all, &more) in merged.as_chunks_mut().0.iter_mut().zip(block) {
                    *all = Self::from_floats(*all).merge(more).to_floats();
                }
            }
        })?;
        let (merged, _) = merged.as_chunks();
        Ok(merged.iter().copied().map(Self::from_floats).collect())
    }

    fn from_floats([weight, mean, squares, least, greatest, doubles]: [f64; FLOATS]) -> Self {
        Self {
            weight,
            mean,
            squares,
            least,
            greatest,
            doubles,
        }
    }

    fn to_floats(self) -> [f64; FLOATS] {
        [
            self.weight,
            self.mean,
            self.squares,
            self.least,
            self.greatest,
            self.doubles,
        ]
    }

    fn merge(self, other: Self) -> Self {
        if other.weight == 0.0 {
            return self;
        } else if self.weight == 0.0 {
            return other;
        }
        let share = other.weight / (self.weight + other.weight);
        let gap = other.mean - self.mean;
        Self {
            weight: self.weight + other.weight,
            mean: self.mean + gap * share,
            squares: self.squares + other.squares + gap * self.weight * gap * share,
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
            doubles: self.doubles + other.doubles,
        }
    }

    /// The standard deviation, unless the numbers are all the same but for rounding.
    pub(super) fn deviation(&self) -> Option<f64> {
        let precision = if self.doubles > 0.0 {
            Precision::Double
        } else {
            Precision::Single
        };
        let variance = self.squares / self.weight;
        // A penalty is divided by the variance, and must stay finite.
        let varies = variance > 1e-200 && !precision.are_alike(self.least, self.greatest);
        varies.then(|| variance.sqrt())
    }
}

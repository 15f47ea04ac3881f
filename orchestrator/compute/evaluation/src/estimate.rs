//! A metric with its uncertainty.
//!
//! A row's influence is how the metric would move if the row weighed a little more: the derivative
//! by the logarithm of its weight. Influences add up to 0, and the sum of their squares estimates the
//! metric's variance. For a mean that is the usual standard error, and for AUC it is DeLong's. Rows
//! that belong together add up their influences first.

use std::iter::zip;

use millrace_contract::{Difference, Finding};

use crate::{
    interval::{Spread, Z, student, wilson},
    rows::Rows,
};

/// A share or a margin below this is taken for 0.
const ROUNDING: f64 = 1e-12;

pub(crate) struct Estimate {
    pub name: &'static str,
    pub scale: Scale,
    /// NaN if it is undefined.
    pub value: f64,
    /// By row.
    pub influence: Vec<f64>,
    /// How many independent clusters it rests on.
    pub support: f64,
}

/// The values that a metric can take, which decide the shape of its interval.
#[derive(Clone, Copy)]
pub(crate) enum Scale {
    /// The share of so many rows that came out right. It is never surer than that many would be.
    Proportion {
        trials: f64,
    },
    /// Anything else from 0 to 1.
    Unit,
    /// From 0 up, and lower is better.
    Loss,
    /// A loss that only mistakes have, each of at most `dearest`.
    Cost {
        dearest: f64,
    },
    /// One less a loss.
    Skill,
    Unbounded,
}

impl Estimate {
    /// The weighted mean of a value of each row.
    pub(crate) fn mean(
        name: &'static str,
        scale: Scale,
        rows: &Rows,
        of_row: impl Fn(usize) -> f64,
    ) -> Self {
        let mut influence = Vec::from_iter((0..rows.len()).map(of_row));
        let total = rows.total_weight();
        let weighted = influence.iter().enumerate();
        let sum: f64 = weighted.map(|(row, own)| rows.weight(row) * own).sum();
        let value = sum / total;
        for (row, own) in influence.iter_mut().enumerate() {
            *own = (*own - value) * rows.weight(row) / total;
        }
        Self {
            name,
            scale,
            value,
            influence,
            support: rows.support(|_| true),
        }
    }

    /// The weighted share of the rows for which something `holds`.
    pub(crate) fn proportion(
        name: &'static str,
        rows: &Rows,
        holds: impl Fn(usize) -> bool,
    ) -> Self {
        let trials = rows.effective_rows();
        let scale = Scale::Proportion { trials };
        Self::mean(name, scale, rows, |row| holds(row).into())
    }

    pub(crate) fn undefined(name: &'static str) -> Self {
        Self {
            name,
            scale: Scale::Unbounded,
            value: f64::NAN,
            influence: Vec::new(),
            support: 0.0,
        }
    }

    pub(crate) fn defined(&self) -> Option<f64> {
        self.value.is_finite().then_some(self.value)
    }

    /// The 95% interval. `None` if the metric is undefined, or rests on one row or cluster.
    pub(crate) fn interval(&self, rows: &Rows) -> Option<[f64; 2]> {
        let value = self.defined()?;
        let spread = Spread::of(&rows.by_cluster(&self.influence), self.support)?;
        let ends = match self.scale {
            Scale::Proportion { trials } if rows.clusters().is_some() => {
                self.as_share(spread.variance, trials, student(self.support - 1.0))
            }
            // Wilson's interval already allows for a few independent rows.
            Scale::Proportion { trials } => {
                let squares = self.influence.iter().map(|own| own * own);
                self.as_share(squares.sum(), trials, Z)
            }
            Scale::Unit => self.as_share(spread.variance, f64::INFINITY, spread.reach()),
            // That there was no mistake may be luck.
            Scale::Cost { dearest } if value == 0.0 => {
                let [_, most] = wilson(0.0, self.support.min(rows.effective_rows()), Z);
                [0.0, most * dearest]
            }
            Scale::Loss | Scale::Cost { .. } => as_loss(value, spread.margin()),
            Scale::Skill => {
                let [least, most] = as_loss(1.0 - value, spread.margin());
                [1.0 - most, 1.0 - least]
            }
            Scale::Unbounded => [value - spread.margin(), value + spread.margin()],
        };
        ends.iter().all(|end| end.is_finite()).then_some(ends)
    }

    /// The paired test against the same metric of another model on the same rows. `None` unless
    /// both are defined.
    pub(crate) fn less(&self, theirs: &Self, rows: &Rows) -> Option<Difference> {
        let value = self.defined()? - theirs.defined()?;
        let interval = self.interval_of_difference(theirs, rows);
        let interval = interval.filter(|ends| ends.iter().all(|end| end.is_finite()));
        let lower_is_better = matches!(self.scale, Scale::Loss | Scale::Cost { .. });
        let verdict = match interval {
            Some([low, high]) if low > 0.0 || high < 0.0 => {
                if (value < 0.0) == lower_is_better {
                    Finding::Better
                } else {
                    Finding::Worse
                }
            }
            _ => Finding::WithinNoise,
        };
        Some(Difference {
            value,
            interval,
            verdict,
        })
    }

    fn interval_of_difference(&self, theirs: &Self, rows: &Rows) -> Option<[f64; 2]> {
        let value = self.value - theirs.value;
        let pairs = zip(&self.influence, &theirs.influence);
        let influence = Vec::from_iter(pairs.map(|(own, theirs)| own - theirs));
        let support = self.support.min(theirs.support);
        let margin = Spread::of(&rows.by_cluster(&influence), support)?.margin();
        if let Scale::Proportion { trials } = self.scale
            && value == 0.0
            && margin < ROUNDING
        {
            // The models disagree on none of these rows, but may on others.
            let [_, most] = wilson(0.0, support.min(trials), Z);
            return Some([-most, most]);
        }
        if value == 0.0 || margin > ROUNDING * value.abs() {
            return Some([value - margin, value + margin]);
        }
        // Every row agrees, as a handful may by chance, so the pairs say nothing of the spread.
        let [own_low, own_high] = self.interval(rows)?;
        let [their_low, their_high] = theirs.interval(rows)?;
        Some([own_low - their_high, own_high - their_low])
    }

    /// Wilson's interval, for as many trials as would give this variance, but `at_most` so many.
    fn as_share(&self, variance: f64, at_most: f64, reach: f64) -> [f64; 2] {
        let share = self.value.clamp(0.0, 1.0);
        let of_one_trial = share * (1.0 - share);
        // A perfect score has no variance, yet may be luck.
        if of_one_trial < ROUNDING || variance == 0.0 {
            return wilson(share, self.support.min(at_most), Z);
        }
        wilson(share, (of_one_trial / variance).min(at_most), reach)
    }
}

/// Losses are skewed, so their interval is even in the logarithm.
fn as_loss(loss: f64, margin: f64) -> [f64; 2] {
    if loss == 0.0 {
        return [0.0, 0.0];
    }
    let factor = libm::exp(margin / loss);
    [loss / factor, loss * factor]
}

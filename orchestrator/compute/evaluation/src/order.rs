//! Rows in the order of their scores for one class.

use millrace_sdk::stats::ClassTotals;
use rayon::prelude::*;

use crate::rows::Rows;

/// The highest score first.
pub(crate) struct Order(Vec<Entry>);

pub(crate) struct Entry {
    score: f64,
    pub row: u32,
    pub is_positive: bool,
}

/// The rows that share one score.
pub(crate) struct Tie<'a> {
    pub score: f64,
    pub entries: &'a [Entry],
    pub own: Weights,
    /// With all the rows of higher scores.
    pub so_far: Weights,
}

/// The summed weights of some rows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Weights {
    pub positive: f64,
    pub negative: f64,
}

impl Order {
    /// `of_row` gives a row's score, and whether it is of the class.
    pub(crate) fn new(rows: usize, of_row: impl Fn(usize) -> (f64, bool)) -> Self {
        let mut entries = Vec::with_capacity(rows);
        for row in 0..rows as u32 {
            let (score, is_positive) = of_row(row as usize);
            entries.push(Entry {
                score,
                row,
                is_positive,
            });
        }
        // The row's number fixes the order of additions among ties.
        entries.par_sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then(a.row.cmp(&b.row)));
        Self(entries)
    }

    pub(crate) fn ties<'a>(&'a self, rows: &'a Rows) -> impl Iterator<Item = Tie<'a>> {
        let mut so_far = Weights::default();
        let ties = self.0.chunk_by(|a, b| a.score == b.score);
        ties.map(move |entries| {
            let own = Weights::of(entries, rows);
            so_far.positive += own.positive;
            so_far.negative += own.negative;
            Tie {
                score: entries[0].score,
                entries,
                own,
                so_far,
            }
        })
    }

    /// `None` unless there are both positive and negative rows.
    pub(crate) fn totals(&self, rows: &Rows) -> Option<Weights> {
        let all = self.ties(rows).last()?.so_far;
        (all.positive > 0.0 && all.negative > 0.0).then_some(all)
    }
}

impl Weights {
    fn of(entries: &[Entry], rows: &Rows) -> Self {
        let mut sums = Self::default();
        for entry in entries {
            let weight = rows.weight(entry.row as usize);
            sums.positive += weight * f64::from(entry.is_positive);
            sums.negative += weight * f64::from(!entry.is_positive);
        }
        sums
    }

    pub(crate) fn both(self) -> f64 {
        self.positive + self.negative
    }

    /// How the class fares if these rows, out of `all`, are predicted to be of it.
    pub(crate) fn as_predicted(self, all: Self) -> ClassTotals {
        ClassTotals {
            actual: all.positive,
            predicted: self.both(),
            right: self.positive,
        }
    }
}

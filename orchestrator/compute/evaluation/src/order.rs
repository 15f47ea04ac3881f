//! Rows in the order of their scores for one class.

use millrace_sdk::stats::ClassTotals;

use crate::rows::Rows;

const ROWS_WORTH_SHARING: usize = 1 << 14;

/// The highest score first.
pub(crate) struct Order(Vec<Entry>);

/// A row's score, its number, and whether it is of the class, packed so that entries sort as plain
/// integers. The number fixes the order of additions among ties.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry(u128);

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
        let entries = (0..rows).map(|row| {
            let (score, is_positive) = of_row(row);
            Entry::new(score, row, is_positive)
        });
        let mut entries = Vec::from_iter(entries);
        sort(&mut entries, rayon::current_num_threads());
        Self(entries)
    }

    pub(crate) fn ties<'a>(&'a self, rows: &'a Rows) -> impl Iterator<Item = Tie<'a>> {
        let mut so_far = Weights::default();
        let ties = self.0.chunk_by(|a, b| a.key() == b.key());
        ties.map(move |entries| {
            let own = Weights::of(entries, rows);
            so_far.positive += own.positive;
            so_far.negative += own.negative;
            Tie {
                score: entries[0].score(),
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

impl Entry {
    #[inline]
    fn new(score: f64, row: usize, is_positive: bool) -> Self {
        // Adding zero turns -0 into 0.
        let key = descending((score + 0.0).to_bits());
        Self(u128::from(key) << 64 | (row as u128) << 1 | u128::from(is_positive))
    }

    #[inline]
    fn key(self) -> u64 {
        (self.0 >> 64) as u64
    }

    #[inline]
    fn score(self) -> f64 {
        f64::from_bits(descending(self.key()))
    }

    #[inline]
    pub(crate) fn row(self) -> usize {
        (self.0 as u64 >> 1) as usize
    }

    #[inline]
    pub(crate) fn is_positive(self) -> bool {
        self.0 & 1 == 1
    }
}

impl Weights {
    #[inline]
    fn of(entries: &[Entry], rows: &Rows) -> Self {
        let mut sums = Self::default();
        for entry in entries {
            let weight = rows.weight(entry.row());
            sums.positive += weight * f64::from(entry.is_positive());
            sums.negative += weight * f64::from(!entry.is_positive());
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

/// Turns a float's bits into an integer that is lower for a higher float, and back again.
#[inline]
fn descending(bits: u64) -> u64 {
    let is_negative = bits >> 63 == 1;
    if is_negative {
        bits
    } else {
        bits ^ (u64::MAX >> 1)
    }
}

/// Gives each thread a range of values for the standard sort, which is faster than rayon's.
fn sort(entries: &mut [Entry], threads: usize) {
    if threads < 2 || entries.len() < ROWS_WORTH_SHARING {
        return entries.sort_unstable();
    }
    let (high, _, low) = entries.select_nth_unstable(entries.len() / 2);
    let threads = threads.div_ceil(2);
    rayon::join(|| sort(high, threads), || sort(low, threads));
}

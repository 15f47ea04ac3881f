//! A set of rows, such as those of a leaf. They always come in ascending order, so that memory is
//! read upwards.
//!
//! A large share of the rows is kept as a bit for each, which one instruction divides dozens of. A
//! small share is kept as a list.

mod kernels;
mod loops;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::{iter::zip, ops::Range};

use rayon::prelude::*;

pub(super) use self::{kernels::select, loops::ByteSet};
use crate::Simd;

pub(super) const WORD_ROWS: usize = 64;
/// The most rows that [`Run::for_each_tile`] gives at once.
pub(super) const TILE_ROWS: usize = 1024;
/// With less than one row in so many, a list is both smaller and faster.
const SPARSEST_MARKS: usize = 32;
/// The fewest words worth handing to another thread.
const TASK_WORDS: usize = 1024;

#[derive(Clone, Debug)]
pub(super) enum Rows {
    Marked(Marks),
    Listed(Vec<u32>),
}

#[derive(Clone, Debug)]
pub(super) struct Marks {
    /// The row of the first word's lowest bit, which is a multiple of [`WORD_ROWS`].
    first: usize,
    words: Vec<u64>,
    count: usize,
}

/// Those of a set's rows that lie in some range.
#[derive(Clone, Copy)]
pub(super) enum Run<'a> {
    Marked { first: usize, words: &'a [u64] },
    Listed(&'a [u32]),
}

impl Default for Rows {
    fn default() -> Self {
        Self::Listed(Vec::new())
    }
}

impl Rows {
    /// The first `count` rows.
    pub(super) fn all(count: usize) -> Self {
        let mut words = vec![u64::MAX; count / WORD_ROWS];
        if !count.is_multiple_of(WORD_ROWS) {
            words.push((1 << (count % WORD_ROWS)) - 1);
        }
        Self::Marked(Marks {
            first: 0,
            words,
            count,
        })
    }

    /// Of the first `count` rows, those of which something `holds`, and the others.
    pub(super) fn by(simd: Simd, count: usize, holds: impl Fn(usize) -> bool + Sync) -> [Self; 2] {
        let words = (0..count.div_ceil(WORD_ROWS)).into_par_iter();
        let words = words.with_min_len(TASK_WORDS / 4).map(|word| {
            let rows = word * WORD_ROWS..count.min((word + 1) * WORD_ROWS);
            let bits = rows.map(|row| u64::from(holds(row)) << (row % WORD_ROWS));
            let present = u64::MAX >> (WORD_ROWS - bits.len());
            let held = bits.fold(0, |word, bit| word | bit);
            (held, present & !held)
        });
        <[Vec<u64>; 2]>::from(words.unzip()).map(|words| Marks::new(simd, 0, words).settle(simd))
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Marked(marks) => marks.count,
            Self::Listed(rows) => rows.len(),
        }
    }

    pub(super) fn whole(&self) -> Run<'_> {
        match self {
            Self::Marked(Marks { first, words, .. }) => Run::Marked {
                first: *first,
                words,
            },
            Self::Listed(rows) => Run::Listed(rows),
        }
    }

    /// The `range` starts at a multiple of [`WORD_ROWS`], and ends at one or after the last row.
    pub(super) fn within(&self, range: &Range<usize>) -> Run<'_> {
        match self.whole() {
            Run::Marked { first, words } => {
                let place = |row: usize| row.saturating_sub(first).div_ceil(WORD_ROWS);
                let [start, end] = [range.start, range.end].map(|row| place(row).min(words.len()));
                Run::Marked {
                    first: first + start * WORD_ROWS,
                    words: &words[start..end],
                }
            }
            Run::Listed(rows) => {
                let place = |bound: usize| rows.partition_point(|&row| (row as usize) < bound);
                Run::Listed(&rows[place(range.start)..place(range.end)])
            }
        }
    }

    /// Cuts the rows into so many runs, of about the same length.
    pub(super) fn runs(&self, simd: Simd, count: usize) -> Vec<Run<'_>> {
        const STEP_WORDS: usize = 32;
        let end_of = |run: usize| self.len() * run / count;
        let (mut first, mut rest) = match self.whole() {
            Run::Marked { first, words } => (first, words),
            Run::Listed(rows) => {
                let runs = (0..count).map(|run| Run::Listed(&rows[end_of(run)..end_of(run + 1)]));
                return runs.collect();
            }
        };
        let mut runs = Vec::with_capacity(count);
        let mut passed = 0;
        for run in 1..count {
            let mut taken = 0;
            while passed < end_of(run) {
                let end = rest.len().min(taken + STEP_WORDS);
                passed += count_bits(simd, &rest[taken..end]);
                taken = end;
            }
            let words;
            (words, rest) = rest.split_at(taken);
            runs.push(Run::Marked { first, words });
            first += taken * WORD_ROWS;
        }
        runs.push(Run::Marked { first, words: rest });
        runs
    }

    pub(super) fn into_list(self, simd: Simd) -> Vec<u32> {
        if let Self::Listed(rows) = self {
            return rows;
        }
        let mut list = Vec::with_capacity(self.len());
        let whole = self.whole();
        whole.for_each_tile(simd, |rows| list.extend_from_slice(rows));
        list
    }
}

impl Marks {
    fn new(simd: Simd, first: usize, words: Vec<u64>) -> Self {
        Self {
            first,
            count: count_bits(simd, &words),
            words,
        }
    }

    /// The rows whose byte is in `left`, and the others. There are `bytes` for whole words of rows,
    /// from row 0 on.
    pub(super) fn divide(mut self, simd: Simd, bytes: &[u8], left: &ByteSet) -> [Rows; 2] {
        let bytes = &bytes[self.first..].as_chunks().0[..self.words.len()];
        let mut words = vec![0; bytes.len()];
        let tasks = (bytes.len() / TASK_WORDS).clamp(1, rayon::current_num_threads());
        let count = if tasks == 1 {
            kernels::take(simd, left, bytes, &mut self.words, &mut words)
        } else {
            let share = bytes.len().div_ceil(tasks);
            let from = self.words.par_chunks_mut(share);
            let tasks = (bytes.par_chunks(share), from, words.par_chunks_mut(share));
            let take = |(bytes, from, to)| kernels::take(simd, left, bytes, from, to);
            tasks.into_par_iter().map(take).sum()
        };
        self.count -= count;
        let first = self.first;
        let taken = Self {
            first,
            words,
            count,
        };
        [taken.settle(simd), self.settle(simd)]
    }

    /// In whichever form suits so many rows.
    fn settle(self, simd: Simd) -> Rows {
        if self.count * SPARSEST_MARKS >= self.words.len() * WORD_ROWS {
            Rows::Marked(self)
        } else {
            Rows::Listed(Rows::Marked(self).into_list(simd))
        }
    }
}

impl Run<'_> {
    pub(super) fn to_rows(self, simd: Simd) -> Rows {
        match self {
            Self::Marked { first, words } => Marks::new(simd, first, words.to_vec()).settle(simd),
            Self::Listed(rows) => Rows::Listed(rows.to_vec()),
        }
    }

    /// Visits the rows in lists of between one and [`TILE_ROWS`].
    #[inline]
    pub(super) fn for_each_tile(self, simd: Simd, mut visit: impl FnMut(&[u32])) {
        let (mut first, mut words) = match self {
            Self::Marked { first, words } => (first, words),
            Self::Listed(rows) => return rows.chunks(TILE_ROWS).for_each(visit),
        };
        let mut tile = [0; TILE_ROWS];
        while !words.is_empty() {
            let (done, filled) = kernels::list(simd, first, words, &mut tile);
            if filled > 0 {
                visit(&tile[..filled]);
            }
            first += done * WORD_ROWS;
            words = &words[done..];
        }
    }

    /// Adds `value` to these rows' scores. The first of `scores` is that of row `start`.
    #[inline(always)]
    pub(super) fn add(self, value: f64, start: usize, scores: &mut [f64]) {
        match self {
            Self::Listed(rows) => {
                for &row in rows {
                    scores[row as usize - start] += value;
                }
            }
            Self::Marked { words: [], .. } => {}
            Self::Marked { first, words } => {
                let (whole, rest) = scores[first - start..].as_chunks_mut::<WORD_ROWS>();
                if let Some(&last) = words.get(whole.len()) {
                    add_marked(last, value, rest);
                }
                for (&word, scores) in zip(words, whole) {
                    add_marked(word, value, scores);
                }
            }
        }
    }
}

#[inline(always)]
fn add_marked(word: u64, value: f64, scores: &mut [f64]) {
    for (bit, score) in scores.iter_mut().enumerate() {
        // Adding -0 changes nothing, not even the sign of a zero.
        *score += if word & (1 << bit) == 0 { -0.0 } else { value };
    }
}

#[inline]
fn count_bits(simd: Simd, words: &[u64]) -> usize {
    simd.run(
        #[inline(always)]
        || words.iter().map(|word| word.count_ones() as usize).sum(),
    )
}

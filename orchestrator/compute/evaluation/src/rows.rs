//! How much each row counts, and which rows belong together.

use std::{borrow::Cow, iter::zip};

use rayon::prelude::*;

pub(crate) struct Rows {
    len: usize,
    /// Empty if every row weighs 1.
    weights: Vec<f64>,
    /// `None` if every row stands alone.
    clusters: Option<Clusters>,
}

struct Clusters {
    of_row: Vec<u32>,
    count: usize,
}

impl Rows {
    /// `keys` are as [`Block::clusters`](crate::Block::clusters).
    pub(crate) fn new(len: usize, weights: Vec<f64>, keys: Vec<u64>) -> Self {
        Self {
            len,
            weights,
            clusters: Clusters::of(keys),
        }
    }

    pub(crate) fn with_weights(self, weights: Vec<f64>) -> Self {
        Self { weights, ..self }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    pub(crate) fn total_weight(&self) -> f64 {
        (0..self.len).map(|row| self.weight(row)).sum()
    }

    /// How many clusters there are, unless every row stands alone.
    pub(crate) fn clusters(&self) -> Option<usize> {
        self.clusters.as_ref().map(|clusters| clusters.count)
    }

    /// Adds up a value of each row within its cluster.
    pub(crate) fn by_cluster<'a>(&self, values: &'a [f64]) -> Cow<'a, [f64]> {
        match &self.clusters {
            Some(clusters) => Cow::Owned(clusters.sums(values.iter().copied())),
            None => Cow::Borrowed(values),
        }
    }

    /// How many rows of equal weight these are worth.
    pub(crate) fn effective_rows(&self) -> f64 {
        effective_count((0..self.len).map(|row| self.weight(row)))
    }

    /// How many independent clusters of equal weight the rows that `count` are worth.
    pub(crate) fn support(&self, counts: impl Fn(usize) -> bool) -> f64 {
        let weights = (0..self.len).map(|row| f64::from(counts(row)) * self.weight(row));
        match &self.clusters {
            Some(clusters) => effective_count(clusters.sums(weights).into_iter()),
            None => effective_count(weights),
        }
    }

    pub(crate) fn take(&self, chosen: &[u32]) -> Self {
        let mut keys = Vec::new();
        if let Some(Clusters { of_row, .. }) = &self.clusters {
            let clusters = chosen.iter().map(|&row| of_row[row as usize]);
            keys.extend(clusters.map(|cluster| u64::from(cluster) + 1));
        }
        Self::new(chosen.len(), take(&self.weights, chosen), keys)
    }
}

impl Clusters {
    fn of(keys: Vec<u64>) -> Option<Self> {
        let mut sorted: Vec<(u64, u32)> = keys.into_iter().zip(0..).collect();
        sorted.par_sort_unstable();
        let clusters = || sorted.chunk_by(|a, b| a.0 == b.0 && a.0 != 0);
        let count = clusters().count();
        if count == sorted.len() {
            return None;
        }
        let mut of_row = vec![0; sorted.len()];
        for (cluster, members) in (0..).zip(clusters()) {
            for &(_, row) in members {
                of_row[row as usize] = cluster;
            }
        }
        Some(Self { of_row, count })
    }

    fn sums(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut sums = vec![0.0; self.count];
        for (&cluster, value) in zip(&self.of_row, values) {
            sums[cluster as usize] += value;
        }
        sums
    }
}

/// Kish's effective sample size.
fn effective_count(weights: impl Iterator<Item = f64>) -> f64 {
    let mut sum = 0.0;
    let mut squares = 0.0;
    for weight in weights {
        sum += weight;
        squares += weight * weight;
    }
    sum * sum / f64::max(squares, f64::MIN_POSITIVE)
}

/// The `chosen` rows of a column. One that is empty because it does not apply stays so.
pub(crate) fn take<T: Copy>(column: &[T], chosen: &[u32]) -> Vec<T> {
    if column.is_empty() {
        return Vec::new();
    }
    chosen.iter().map(|&row| column[row as usize]).collect()
}

//! The rows in memory, and the two products that every solver is made of.

use std::{array::from_fn, iter::zip, ops::Range};

use crate::math;

/// Rows that are stored and worked on together: few enough to stay in cache between the two
/// products.
pub(super) const RUN_ROWS: usize = 512;

/// Some adjacent rows of a subset. Terms are numbered from the dense ones, of which the first is
/// the intercept.
pub(super) struct Run {
    pub rows: Range<usize>,
    /// Row after row.
    pub dense: Vec<f32>,
    pub dense_width: usize,
    pub offsets: Vec<usize>,
    pub terms: Vec<u32>,
    /// Empty when every sparse value is 1, as it is for categories and sets.
    pub values: Vec<f32>,
}

impl Run {
    #[inline(always)]
    fn dense_row(&self, row: usize) -> &[f32] {
        &self.dense[row * self.dense_width..][..self.dense_width]
    }

    #[inline(always)]
    pub(super) fn sparse_terms(&self, row: usize) -> &[u32] {
        &self.terms[self.offsets[row]..self.offsets[row + 1]]
    }

    #[inline(always)]
    fn sparse_values(&self, row: usize) -> &[f32] {
        &self.values[self.offsets[row]..self.offsets[row + 1]]
    }

    /// A row times one output's weights. `row` counts from the start of the run.
    #[inline(always)]
    pub(super) fn dot(&self, row: usize, weights: &[f64]) -> f64 {
        // Four sums, so that an addition need not wait for the one before.
        let (quads, rest) = self.sparse_terms(row).as_chunks::<4>();
        let mut sums = [0.0; 4];
        let weight = |term: u32| weights[term as usize];
        if self.values.is_empty() {
            for quad in quads {
                sums = from_fn(|lane| sums[lane] + weight(quad[lane]));
            }
            for &term in rest {
                sums[0] += weight(term);
            }
        } else {
            let (value_quads, value_rest) = self.sparse_values(row).as_chunks::<4>();
            for (quad, values) in zip(quads, value_quads) {
                sums = from_fn(|lane| sums[lane] + weight(quad[lane]) * f64::from(values[lane]));
            }
            for (&term, &value) in zip(rest, value_rest) {
                sums[0] += weight(term) * f64::from(value);
            }
        }
        math::dot(self.dense_row(row), weights) + ((sums[0] + sums[1]) + (sums[2] + sums[3]))
    }

    /// Adds `factor` times a row, or times its squares, to `totals`.
    #[inline(always)]
    pub(super) fn add<const SQUARED: bool>(&self, row: usize, factor: f64, totals: &mut [f64]) {
        let scaled = |value: f32| {
            let once = factor * f64::from(value);
            if SQUARED {
                once * f64::from(value)
            } else {
                once
            }
        };
        for (total, &value) in totals.iter_mut().zip(self.dense_row(row)) {
            *total += scaled(value);
        }
        if self.values.is_empty() {
            for &term in self.sparse_terms(row) {
                totals[term as usize] += factor;
            }
        } else {
            for (&term, &value) in self.sparse_terms(row).iter().zip(self.sparse_values(row)) {
                totals[term as usize] += scaled(value);
            }
        }
    }

    /// As [`Run::add`], with each product rounded to a whole number. They must be below 2⁵¹.
    #[inline(always)]
    pub(super) fn add_rounded(&self, row: usize, factor: f64, totals: &mut [i64]) {
        // Adding this leaves the whole number in the low bits. Unlike a cast, it vectorises.
        const SHIFT: f64 = (3u64 << 51) as f64;
        let add = |total: &mut i64, value: f32| {
            let shifted = (factor * f64::from(value) + SHIFT).to_bits();
            *total = total.wrapping_add(shifted.wrapping_sub(SHIFT.to_bits()) as i64);
        };
        for (total, &value) in totals.iter_mut().zip(self.dense_row(row)) {
            add(total, value);
        }
        if self.values.is_empty() {
            for &term in self.sparse_terms(row) {
                add(&mut totals[term as usize], 1.0);
            }
        } else {
            for (&term, &value) in self.sparse_terms(row).iter().zip(self.sparse_values(row)) {
                add(&mut totals[term as usize], value);
            }
        }
    }

    /// Every row times every output's weights, output after output.
    #[inline(always)]
    pub(super) fn multiply(&self, weights: &[f64], terms: usize, products: &mut [f64]) {
        for (weights, products) in zip(weights.chunks(terms), products.chunks_mut(self.rows.len()))
        {
            for (row, product) in products.iter_mut().enumerate() {
                *product = self.dot(row, weights);
            }
        }
    }

    /// The transpose of [`Run::multiply`], added to `totals`.
    #[inline(always)]
    pub(super) fn add_all<const SQUARED: bool>(
        &self,
        factors: &[f64],
        terms: usize,
        totals: &mut [f64],
    ) {
        for (totals, factors) in zip(totals.chunks_mut(terms), factors.chunks(self.rows.len())) {
            for (row, &factor) in factors.iter().enumerate() {
                self.add::<SQUARED>(row, factor, totals);
            }
        }
    }
}

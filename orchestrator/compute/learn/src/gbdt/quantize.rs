//! Rounds gradients and hessians to integers, whose sums do not depend on the order of addition.
//!
//! Nearly all rows fit 16 bits each, and are added to a histogram cell in one 64-bit addition. The
//! units are chosen for the bulk of the rows, so that one huge gradient cannot round the rest away;
//! the few *heavy* rows that then do not fit are added on their own, at full width.

use std::{
    iter::zip,
    ops::{Add, AddAssign, Sub},
};

use rayon::prelude::*;

use super::{gradients::Derivatives, rows::Rows};
use crate::{Collective, Error, Simd, Subset, pages, random::Stream};

/// Sums of gradients and hessians, in a tree's [`Units`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sums {
    pub gradient: i64,
    pub hessian: i64,
}

/// What 1 stands for. Powers of two, so that scaling is exact.
#[derive(Clone, Copy, Debug)]
pub(super) struct Units {
    pub gradient: f64,
    pub hessian: f64,
}

pub(super) struct Quantized<'a> {
    /// By row: a signed gradient in the high half and a hessian in the low half, or [`HEAVY`].
    pub narrow: &'a [u32],
    pub units: Units,
    pub has_heavy_rows: bool,
    exact: &'a Derivatives,
}

pub(super) const HEAVY: u32 = 0x8000_0000;
/// How many rows can be added to a packed cell before one of its halves might overflow.
pub(super) const PACKED_ROWS: usize = 1 << 16;

/// Magnitudes below 2 to this power fit, with room for rounding up.
const GRADIENT_BITS: i32 = 14;
const HESSIAN_BITS: i32 = 15;
/// The bits below the unit that decide the chance of rounding up.
const FRACTION_BITS: i32 = 14;
/// A row is heavy only if it is 2 to this power times larger than all but one in `HEAVY_ONE_IN`.
const HEADROOM_BITS: i32 = 6;
const HEAVY_ONE_IN: usize = 64;
const EXPONENTS: usize = 256;
const TASK_ROWS: usize = 1 << 15;

impl<'a> Quantized<'a> {
    /// Rounds up or down at random, in proportion, so that sums of small values stay right on
    /// average.
    pub(super) fn new(
        gang: &dyn Collective,
        train: &Subset,
        exact: &'a Derivatives,
        narrow: &'a mut Vec<u32>,
        stream: Stream,
        simd: Simd,
    ) -> Result<Self, Error> {
        let mut magnitudes = magnitudes(train, exact, simd);
        gang.combine(magnitudes.as_flattened_mut(), u16::saturating_add)?;
        let rows = train.total_rows();
        let (gradient_power, heavy_gradients) = unit_power(&magnitudes[0], rows, GRADIENT_BITS)?;
        let (hessian_power, heavy_hessians) = unit_power(&magnitudes[1], rows, HESSIAN_BITS)?;
        let scales =
            [gradient_power, hessian_power].map(|power| two_to(FRACTION_BITS - power) as f32);
        pages::resize(narrow, exact.gradients.len());
        let first_row = train.first_row();
        let gradients = exact.gradients.par_chunks(TASK_ROWS);
        let hessians = exact.hessians.par_chunks(TASK_ROWS);
        let tasks = (narrow.par_chunks_mut(TASK_ROWS), gradients, hessians).into_par_iter();
        tasks
            .enumerate()
            .for_each(|(task, (narrow, gradients, hessians))| {
                simd.run(
                    #[inline(always)]
                    || {
                        let first = (first_row + task * TASK_ROWS) as u32;
                        round_all(gradients, hessians, scales, stream, first, narrow);
                    },
                );
            });
        let units = Units {
            gradient: two_to(gradient_power),
            hessian: two_to(hessian_power),
        };
        Ok(Self {
            narrow,
            units,
            has_heavy_rows: heavy_gradients || heavy_hessians,
            exact,
        })
    }

    /// One row's values, heavy or not.
    #[inline]
    pub(super) fn row(&self, row: usize) -> Sums {
        if self.narrow[row] != HEAVY {
            return unpack(pack(self.narrow[row]));
        }
        Sums {
            gradient: (f64::from(self.exact.gradients[row]) / self.units.gradient).round() as i64,
            hessian: (f64::from(self.exact.hessians[row]) / self.units.hessian).round() as i64,
        }
    }

    pub(super) fn total(&self, simd: Simd, rows: &Rows) -> Sums {
        if rows.len() == self.narrow.len() && !self.has_heavy_rows {
            let sums = self.narrow.par_chunks(PACKED_ROWS).map(|run| {
                simd.run(
                    #[inline(always)]
                    || unpack(run.iter().map(|&it| pack(it)).fold(0, u64::wrapping_add)),
                )
            });
            return sums.reduce(Sums::default, Sums::add);
        }
        let runs = rows.runs(simd, rows.len() / TASK_ROWS + 1);
        let sums = runs.into_par_iter().map(|run| {
            let mut sum = Sums::default();
            run.for_each_tile(simd, |rows| {
                rows.iter().for_each(|&row| sum += self.row(row as usize));
            });
            sum
        });
        sums.reduce(Sums::default, Sums::add)
    }
}

/// A function of its own, since the compiler vectorises only once it knows the slices to be apart.
#[inline(always)]
fn round_all(
    gradients: &[f32],
    hessians: &[f32],
    scales: [f32; 2],
    stream: Stream,
    first_row: u32,
    narrow: &mut [u32],
) {
    let mut row = first_row;
    for (narrow, (gradient, hessian)) in zip(narrow, zip(gradients, hessians)) {
        *narrow = round(gradient * scales[0], hessian * scales[1], stream.noise(row));
        row = row.wrapping_add(1);
    }
}

/// Both values are in units of 2 to the power of `-FRACTION_BITS`.
#[inline(always)]
fn round(gradient: f32, hessian: f32, noise: u32) -> u32 {
    const MASK: u32 = (1 << FRACTION_BITS) - 1;
    let fits = (gradient.abs() < (1 << (GRADIENT_BITS + FRACTION_BITS)) as f32)
        & (hessian.abs() < (1 << (HESSIAN_BITS + FRACTION_BITS)) as f32);
    // All ones or none. A branch here would keep the loop from being vectorised.
    let kept = u32::from(fits).wrapping_neg();
    let whole = |value: f32, noise: u32| {
        // SAFETY: this is 0 unless it `fits`, which rules out NaN and anything beyond 2²⁹. The
        // checked cast does not vectorise.
        let fixed: i32 = unsafe { f32::from_bits(value.to_bits() & kept).to_int_unchecked() };
        ((fixed + (noise & MASK) as i32) >> FRACTION_BITS) as u32
    };
    // Zeros round to zeros.
    whole(gradient, noise) << 16 | whole(hessian, noise >> 16) | (HEAVY & !kept)
}

/// Two counts for each exponent of an `f32`, which add up over ranks: first of the ranks whose
/// largest value has it, and then of the values in an even sample that do.
type Magnitudes = [u16; 2 * EXPONENTS];

/// Of the gradients, and of the hessians.
fn magnitudes(train: &Subset, exact: &Derivatives, simd: Simd) -> [Magnitudes; 2] {
    // Fewer than 8,192 rows, the same ones however the ranks divide them.
    let step = (train.total_rows() / 4096) | 1;
    let tasks = (0..train.len().div_ceil(TASK_ROWS))
        .into_par_iter()
        .map(|task| {
            let rows = task * TASK_ROWS..train.len().min((task + 1) * TASK_ROWS);
            let first = train.first_row() + rows.start;
            [&exact.gradients, &exact.hessians].map(|values| {
                let values = &values[rows.clone()];
                let exponent = |value: &f32| value.abs().to_bits() >> 23;
                let largest = simd.run(
                    #[inline(always)]
                    || values.iter().map(exponent).fold(0, u32::max),
                );
                let sample = values.iter().skip(first.next_multiple_of(step) - first);
                let sample = sample.step_by(step).filter(|value| **value != 0.0);
                (largest, Vec::from_iter(sample.map(|it| exponent(it) as u8)))
            })
        });
    let tasks: Vec<_> = tasks.collect();
    [0, 1].map(|kind| {
        let mut magnitudes = [0; 2 * EXPONENTS];
        let largest = tasks.iter().map(|task| task[kind].0).max();
        magnitudes[largest.unwrap_or(0) as usize] = 1;
        for &exponent in tasks.iter().flat_map(|task| &task[kind].1) {
            magnitudes[EXPONENTS + usize::from(exponent)] += 1;
        }
        magnitudes
    })
}

/// The power of two to use as the unit, and whether any value is then too large for `bits`.
fn unit_power(magnitudes: &Magnitudes, rows: usize, bits: i32) -> Result<(i32, bool), Error> {
    let (largest, counts) = magnitudes.split_at(EXPONENTS);
    let largest = largest.iter().rposition(|&ranks| ranks > 0).unwrap_or(0);
    if largest == EXPONENTS - 1 {
        let problem =
            "the gradients overflowed: scale the label or weights down, or lower `learning_rate`";
        return Err(Error::Data(problem.into()));
    }
    // The power of two just above a magnitude, from its exponent field.
    let above = |exponent: usize| exponent as i32 - 126;
    let top = above(largest);

    let sampled: usize = counts.iter().copied().map(usize::from).sum();
    let mut spare = (sampled / HEAVY_ONE_IN).max(1) as isize;
    let bulk = (0..counts.len()).rev().find(|&exponent| {
        spare -= counts[exponent] as isize;
        spare < 0
    });
    let covered = bulk.map_or(top, |bulk| top.min(above(bulk) + HEADROOM_BITS));
    // Even the heavy rows must add up within 63 bits, and the scale must be a normal `f32`.
    let least = (top + rows.ilog2() as i32 - 60).max(-100);
    let power = (covered - bits).max(least);
    Ok((power, top > power + bits))
}

fn two_to(power: i32) -> f64 {
    f64::from_bits(((1023 + power) as u64) << 52)
}

/// Spreads a row's two halves over 64 bits, where sums of many rows have room.
#[inline(always)]
pub(super) fn pack(narrow: u32) -> u64 {
    (i64::from(narrow as i32 >> 16) << 32) as u64 | u64::from(narrow & 0xffff)
}

#[inline(always)]
pub(super) fn unpack(packed: u64) -> Sums {
    Sums {
        gradient: i64::from((packed >> 32) as i32),
        hessian: i64::from(packed as u32),
    }
}

impl Units {
    /// The gradient and the hessian that `sums` stand for.
    #[inline(always)]
    pub(super) fn of(self, sums: Sums) -> (f64, f64) {
        let gradient = sums.gradient as f64 * self.gradient;
        (gradient, sums.hessian as f64 * self.hessian)
    }
}

impl Add for Sums {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            gradient: self.gradient + other.gradient,
            hessian: self.hessian + other.hessian,
        }
    }
}

impl Sub for Sums {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self {
            gradient: self.gradient - other.gradient,
            hessian: self.hessian - other.hessian,
        }
    }
}

impl AddAssign for Sums {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Purpose;

    fn total(gradients: Vec<f32>, rows: std::ops::Range<u32>) -> (f64, f64) {
        let exact = Derivatives {
            hessians: vec![1.0; gradients.len()],
            gradients,
        };
        let (mut train, mut narrow) = (Subset::default(), Vec::new());
        exact
            .gradients
            .iter()
            .for_each(|_| train.push(0, 0.0, None));
        let quantized = Quantized::new(
            &crate::Solo,
            &train,
            &exact,
            &mut narrow,
            Stream::new(0, Purpose::Rounding),
            Simd::detect(),
        )
        .unwrap();
        let rows = Rows::Listed(rows.collect());
        quantized.units.of(quantized.total(Simd::detect(), &rows))
    }

    #[test]
    fn one_huge_gradient_does_not_round_the_rest_away() {
        let gradients = [vec![1e9], vec![-0.3; 999]].concat();
        assert_eq!(total(gradients.clone(), 0..1), (1e9, 1.0));
        let (gradient, hessian) = total(gradients, 1..21);
        assert!((gradient + 6.0).abs() < 0.02, "{gradient}");
        assert_eq!(hessian, 20.0);
    }

    #[test]
    fn values_far_below_the_unit_still_add_up() {
        let (gradient, _) = total(
            [vec![1.0; 10_000], vec![1e-5; 100_000]].concat(),
            10_000..110_000,
        );
        assert!((gradient - 1.0).abs() < 0.05, "{gradient}");
    }
}

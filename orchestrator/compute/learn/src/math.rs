//! `exp` and `ln` from additions and multiplications in one fixed order.
//!
//! The C library's versions vary with the machine and do not vectorise. These have no branches, and
//! give the same bits whatever instructions they are compiled to, since Rust never fuses or
//! reorders arithmetic.

use std::iter::zip;

/// ln 2 in two parts. The first has trailing zeros, so that small multiples of it are exact.
const LN_2_HIGH: f64 = f64::from_bits(std::f64::consts::LN_2.to_bits() & !0xffff_ffff);
const LN_2_LOW: f64 = (std::f64::consts::LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

/// Adding this to a small number rounds it to an integer, which lands in the sum's low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// eˣ to a few units in the last place. Saturates beyond ±708.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    const INVERSE_FACTORIALS: [f64; 13] = {
        let mut terms = [1.0; 13];
        let mut n = 1;
        while n < terms.len() {
            terms[n] = terms[n - 1] / n as f64;
            n += 1;
        }
        terms
    };
    let x = x.clamp(-708.0, 708.0);
    let shifted = x * std::f64::consts::LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    let rest = (x - twos * LN_2_HIGH) - twos * LN_2_LOW;
    let terms = INVERSE_FACTORIALS.iter().rev();
    let series = terms.fold(0.0, |sum, term| sum * rest + term);
    series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// eˣ to about one part in five million. Saturates beyond ±80.
#[inline(always)]
pub(crate) fn exp_f32(x: f32) -> f32 {
    const ROUNDER: f32 = 1.5 * (1u32 << 23) as f32;
    const HIGH: f32 = 355.0 / 512.0;
    const LOW: f32 = (std::f64::consts::LN_2 - HIGH as f64) as f32;
    let x = x.clamp(-80.0, 80.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    let rest = (x - twos * HIGH) - twos * LOW;
    let terms = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0].iter();
    let series = terms.fold(1.0 / 720.0, |sum, term| sum * rest + term);
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// The natural logarithm of a positive, normal number.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // Splits x into 2ᵏ·m with m between √½ and √2, where the series for 2·atanh converges fastest.
    let offset = 1f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits();
    let biased = x.to_bits().wrapping_add(offset) >> 52;
    let twos = f64::from_bits(ROUNDER.to_bits() | biased) - (ROUNDER + 1023.0);
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub(biased.wrapping_sub(1023) << 52));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let odd = [19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0];
    let series = odd.iter().fold(0.0, |sum, n| sum * square + 2.0 / n);
    twos * LN_2_HIGH + (ratio * series + twos * LN_2_LOW)
}

#[inline(always)]
pub(crate) fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + exp(-x))
}

/// ln(1 + eˣ), without overflow.
#[inline(always)]
pub fn softplus(x: f64) -> f64 {
    x.max(0.0) + ln(1.0 + exp(-x.abs()))
}

/// Turns scores into probabilities, and returns the log of the sum of their exponentials.
#[inline(always)]
pub fn softmax(scores: &mut [f64]) -> f64 {
    let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    for score in scores.iter_mut() {
        *score = exp(*score - top);
    }
    let total: f64 = scores.iter().sum();
    for score in scores {
        *score /= total;
    }
    top + ln(total)
}

/// The largest `f32` that is at most `x`, so that `v <= result` exactly when `f64::from(v) <= x`.
pub fn floor_to_f32(x: f64) -> f32 {
    let nearest = x as f32;
    if f64::from(nearest) > x {
        nearest.next_down()
    } else {
        nearest
    }
}

/// The nearest `f32`. Of a sum of two of them, it is what adding them as `f32` gives.
#[inline(always)]
pub(crate) fn to_single(x: f64) -> f64 {
    f64::from(x as f32)
}

/// An integer that orders as `x` does, with both zeros alike.
#[inline(always)]
pub(crate) fn sort_key_f32(x: f32) -> u32 {
    let bits = (x + 0.0).to_bits();
    bits ^ (((bits as i32) >> 31) as u32 | 1 << 31)
}

#[inline(always)]
pub(crate) fn from_sort_key_f32(key: u32) -> f32 {
    f32::from_bits(key ^ (((!key as i32) >> 31) as u32 | 1 << 31))
}

/// How many running sums [`sum`] and its like keep. The order of additions, and so the result, is
/// the same whether they are the lanes of vector registers or not.
pub(crate) const LANES: usize = 8;

#[inline(always)]
pub(crate) fn sum(values: &[f64]) -> f64 {
    let (whole, rest) = values.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for chunk in whole {
        lanes = std::array::from_fn(|lane| lanes[lane] + chunk[lane]);
    }
    lanes.iter().chain(rest).sum()
}

/// The sum of products, added in the order of [`sum`].
#[inline(always)]
pub(crate) fn dot<T: Copy + Into<f64>>(a: &[T], b: &[f64]) -> f64 {
    let (b, b_rest) = b[..a.len()].as_chunks::<LANES>();
    let (a, a_rest) = a.as_chunks::<LANES>();
    let rest = zip(a_rest, b_rest).fold(0.0, |sum, (&a, b)| sum + a.into() * b);
    if a.is_empty() {
        return rest;
    }
    let mut lanes = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        lanes = std::array::from_fn(|lane| lanes[lane] + a[lane].into() * b[lane]);
    }
    lanes.iter().fold(rest, |sum, lane| sum + lane)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_agree_with_the_standard_library() {
        for step in -7000..=7000 {
            let x = f64::from(step) * 0.100_37;
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-15, "exp({x})");
            assert!(
                (ln(x.exp()) - x.exp().ln()).abs() <= 1e-15 * x.abs(),
                "ln(exp({x}))"
            );
            let small = (x / 10.0) as f32;
            assert!(
                (exp_f32(small) / small.exp() - 1.0).abs() < 4e-7,
                "exp_f32({small})"
            );
        }
    }

    #[test]
    fn extreme_scores_give_finite_probabilities() {
        assert_eq!(sigmoid(f64::INFINITY), 1.0);
        assert!((0.0..1e-300).contains(&sigmoid(f64::NEG_INFINITY)));
        assert_eq!(softplus(1e6), 1e6);
    }

    #[test]
    fn narrowed_thresholds_keep_every_comparison() {
        for threshold in [0.1, -0.1, 1e300, -1e300, 1e-60, 0.0, f64::INFINITY] {
            let narrow = floor_to_f32(threshold);
            for value in [narrow.next_down(), narrow, narrow.next_up()] {
                assert_eq!(
                    value <= narrow,
                    f64::from(value) <= threshold,
                    "{value} <= {threshold}"
                );
            }
        }
    }
}

//! Numbers of eight bytes in fewer, as their distances from the least of them.
//!
//! Ids, prices and times seldom need more than three. A table's bytes are hashed and written to
//! disk, which costs several times as much as packing them.
//!
//! Each `pack_` function appends the scale, the width, the least value and the distances. It gives
//! `None` if the values cannot be packed exactly, and `out` is then of no use.

use super::vectorised::vectorised;

/// Any wider, and the bytes saved would not pay for the work.
const MAX_WIDTH: usize = 5;
const MICROS_PER_SECOND: i64 = 1_000_000;
/// Each is exact, so dividing a whole number by it rounds just as parsing the decimal does.
const POWERS_OF_TEN: [f64; 7] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6];
/// Adding this to a smaller float rounds it, and leaves the whole number in the low bits. Unlike a
/// cast, that vectorises.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// How many values tell which scale is worth trying on all.
const SAMPLE: usize = 64;

/// How whole numbers were scaled to be packed.
const AS_THEY_ARE: u8 = 0;
const IN_SECONDS: u8 = 1;

pub(super) fn pack_integers(values: &[i64], out: &mut Vec<u8>) -> Option<()> {
    pack_scaled(values, AS_THEY_ARE, out)
}

pub(super) fn pack_times(micros: &[i64], out: &mut Vec<u8>) -> Option<()> {
    let mut seconds = vec![0; micros.len()];
    for (second, time) in seconds.iter_mut().zip(micros) {
        if time % MICROS_PER_SECOND != 0 {
            return pack_integers(micros, out);
        }
        *second = time / MICROS_PER_SECOND;
    }
    pack_scaled(&seconds, IN_SECONDS, out)
}

pub(super) fn pack_decimals(values: &[f64], out: &mut Vec<u8>) -> Option<()> {
    let sample = &values[..values.len().min(SAMPLE)];
    let mut powers = (0..).zip(POWERS_OF_TEN);
    let (decimals, power) = powers.find(|&(_, power)| exact_digits(sample, power).is_some())?;
    pack_scaled(&exact_digits(values, power)?, decimals, out)
}

/// The values as whole numbers, if dividing those by `power` gives every one back.
fn exact_digits(values: &[f64], power: f64) -> Option<Vec<i64>> {
    let mut all = vec![0; values.len()];
    let differences = vectorised(
        #[inline(always)]
        || {
            // By their bits, since -0 equals 0. Without a short cut, the loop vectorises.
            let mut differences = 0;
            for (digits, &value) in all.iter_mut().zip(values) {
                *digits = to_digits(value, power);
                differences |= from_digits(*digits, power).to_bits() ^ value.to_bits();
            }
            differences
        },
    );
    (differences == 0).then_some(all)
}

#[inline]
fn to_digits(value: f64, power: f64) -> i64 {
    let rounded = value * power + ROUNDER;
    rounded.to_bits().wrapping_sub(ROUNDER.to_bits()) as i64
}

#[inline]
fn from_digits(digits: i64, power: f64) -> f64 {
    let rounded = f64::from_bits(ROUNDER.to_bits().wrapping_add_signed(digits));
    (rounded - ROUNDER) / power
}

fn pack_scaled(values: &[i64], scale: u8, out: &mut Vec<u8>) -> Option<()> {
    let first = *values.first()?;
    let (least, greatest) = vectorised(
        #[inline(always)]
        || {
            let mut least = first;
            let mut greatest = first;
            for &value in values {
                least = least.min(value);
                greatest = greatest.max(value);
            }
            (least, greatest)
        },
    );
    let width = greatest.abs_diff(least).max(1).ilog2() as usize / 8 + 1;
    if width > MAX_WIDTH {
        return None;
    }
    out.extend([scale, width as u8]);
    out.extend(least.to_le_bytes());
    // Each distance is written as a whole word, whose top is zero and is overwritten by the next.
    let start = out.len();
    out.resize(start + packed_len(values.len(), width), 0);
    let packed = &mut out[start..];
    for (at, value) in values.iter().enumerate() {
        let distance = value.wrapping_sub(least);
        packed[at * width..][..8].copy_from_slice(&distance.to_le_bytes());
    }
    Some(())
}

/// With padding, so that the last distance too can be taken as a whole word.
fn packed_len(len: usize, width: usize) -> usize {
    len * width + (8 - width)
}

/// Takes `len` whole numbers or times off the front of `bytes`.
pub(super) fn unpack_integers(bytes: &mut &[u8], len: usize) -> Option<Vec<i64>> {
    let factor = match *bytes.split_off_first()? {
        AS_THEY_ARE => 1,
        IN_SECONDS => MICROS_PER_SECOND,
        _ => return None,
    };
    unpack(bytes, len, |scaled| scaled.wrapping_mul(factor))
}

/// Takes `len` floats off the front of `bytes`.
pub(super) fn unpack_decimals(bytes: &mut &[u8], len: usize) -> Option<Vec<f64>> {
    let power = *POWERS_OF_TEN.get(usize::from(*bytes.split_off_first()?))?;
    unpack(bytes, len, |digits| from_digits(digits, power))
}

fn unpack<T>(bytes: &mut &[u8], len: usize, unscale: impl Fn(i64) -> T) -> Option<Vec<T>> {
    let width = usize::from(*bytes.split_off_first()?);
    if !(1..=MAX_WIDTH).contains(&width) {
        return None;
    }
    let least = i64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?);
    let packed = bytes.split_off(..packed_len(len, width))?;
    let mask = (1 << (8 * width)) - 1;
    let values = (0..len).map(|at| {
        let word: i64 = bytemuck::pod_read_unaligned(&packed[at * width..][..8]);
        unscale(least.wrapping_add(word & mask))
    });
    Some(values.collect())
}

#[cfg(test)]
mod tests {
    use bytemuck::Pod;

    use super::*;

    /// The bytes that each value took, after checking that it comes back bit for bit.
    fn width<T: Pod>(
        values: &[T],
        pack: fn(&[T], &mut Vec<u8>) -> Option<()>,
        unpack: fn(&mut &[u8], usize) -> Option<Vec<T>>,
    ) -> Option<usize> {
        let mut bytes = Vec::new();
        pack(values, &mut bytes)?;
        let rest = &mut &bytes[..];
        let unpacked = unpack(rest, values.len()).unwrap();
        assert_eq!(
            bytemuck::cast_slice::<T, u64>(&unpacked),
            bytemuck::cast_slice::<T, u64>(values)
        );
        assert!(rest.is_empty());
        Some(bytes[1].into())
    }

    #[test]
    fn whole_numbers_take_the_bytes_that_their_range_needs() {
        let of = |values: [i64; 2]| width(&values, pack_integers, unpack_integers);
        assert_eq!(of([-7, -7]), Some(1));
        assert_eq!(of([i64::MAX - 255, i64::MAX]), Some(1));
        assert_eq!(of([i64::MIN + 256, i64::MIN]), Some(2));
        assert_eq!(of([-1, (1 << 40) - 2]), Some(5));
        assert_eq!(of([-1, (1 << 40) - 1]), None);
        assert_eq!(of([i64::MIN, i64::MAX]), None);
    }

    #[test]
    fn times_are_counted_in_seconds_if_they_are_whole() {
        let of = |micros: [i64; 2]| width(&micros, pack_times, unpack_integers);
        assert_eq!(of([-1_000_000, 60_000_000]), Some(1));
        assert_eq!(of([-1_000_000, 60_000_001]), Some(4));
    }

    #[test]
    fn decimals_are_packed_only_if_every_one_keeps_its_bits() {
        let ending_in = |last: f64| {
            let prices = (0..1000).map(|cents| f64::from(cents * 7 - 300) / 100.0);
            let prices = Vec::from_iter(prices.chain([last]));
            width(&prices, pack_decimals, unpack_decimals)
        };
        assert_eq!(ending_in(0.29), Some(2));
        assert_eq!(ending_in(123_456.78), Some(3));
        for odd in [-0.0, 0.001, 0.1 + 0.2, 1e17, -1e300, 5e-324, f64::INFINITY] {
            assert_eq!(ending_in(odd), None, "{odd}");
        }
    }

    #[test]
    fn bytes_that_are_cut_short_are_refused() {
        let mut bytes = Vec::new();
        pack_integers(&[70_000, 1, 2], &mut bytes).unwrap();
        for len in 0..bytes.len() {
            assert_eq!(unpack_integers(&mut &bytes[..len], 3), None);
        }
    }
}

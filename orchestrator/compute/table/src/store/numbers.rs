//! Arrays of numbers as bytes: plain, narrowed to small unsigned integers, or sparse.
//!
//! The choice depends on the values alone, and is made by a few vectorised passes and not by trial.
//! There is no general compression, which would be paid for on every pass over a table.

use arrow_buffer::{bit_chunk_iterator::UnalignedBitChunk, bit_iterator::BitIndexIterator};
use bytemuck::Pod;

use super::vectorised::vectorised;

const _: () = assert!(
    cfg!(target_endian = "little"),
    "stored tables are little-endian"
);

pub(super) const PLAIN: u8 = 0;
const ONE_BYTE: u8 = 1;
const TWO_BYTES: u8 = 2;
/// A bitmap of the values that are not zero, then those values in another encoding.
const SPARSE: u8 = 3;

/// A pass that may end early asks whether to after so many values. Between the questions, it
/// vectorises.
const RUN: usize = 256;

pub(crate) trait Number: Pod {
    /// The value if it is a whole number in `0..=u16::MAX`, and otherwise anything larger.
    fn narrowed(self) -> u32;
    fn widened(narrow: u16) -> Self;
    /// Whether every bit is zero, so not for -0.
    fn is_zero(self) -> bool;
}

macro_rules! integer {
    ($($type:ty),*) => {$(
        impl Number for $type {
            #[inline]
            fn narrowed(self) -> u32 {
                // A negative number becomes a very large one.
                (self as u64).min(u32::MAX.into()) as u32
            }
            #[inline]
            fn widened(narrow: u16) -> Self {
                narrow as Self
            }
            #[inline]
            fn is_zero(self) -> bool {
                self == 0
            }
        }
    )*};
}
integer!(u8, u32, i64);

macro_rules! float {
    ($($type:ty),*) => {$(
        impl Number for $type {
            #[inline]
            fn narrowed(self) -> u32 {
                // Adding this leaves the rounded value in the low bits. A cast would not vectorise.
                const SHIFT: $type = (1u64 << (<$type>::MANTISSA_DIGITS - 1)) as $type;
                let low = (self + SHIFT).to_bits() as u32 & 0xffff;
                let exact = (low as i32 as $type).to_bits() == self.to_bits();
                low | u32::from(!exact) << 16
            }
            #[inline]
            fn widened(narrow: u16) -> Self {
                narrow.into()
            }
            #[inline]
            fn is_zero(self) -> bool {
                self.to_bits() == 0
            }
        }
    )*};
}
float!(f32, f64);

/// How some numbers are stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// Just as they lie in memory.
    Plain,
    OneByte,
    TwoBytes,
    Sparse,
}

impl Layout {
    pub(super) fn of<T: Number>(values: &[T]) -> Self {
        if are_mostly_zero(values) {
            Self::Sparse
        } else {
            Self::dense(values)
        }
    }

    fn dense<T: Number>(values: &[T]) -> Self {
        vectorised(
            #[inline(always)]
            || {
                let mut bits = 0;
                for some in values.chunks(RUN) {
                    for value in some {
                        bits |= value.narrowed();
                    }
                    if bits > 0xffff {
                        return Self::Plain;
                    }
                }
                if bits > 0xff {
                    Self::TwoBytes
                } else {
                    Self::OneByte
                }
            },
        )
    }

    /// For the `values` that this layout was chosen for.
    pub(super) fn encode<T: Number>(self, values: &[T], out: &mut Vec<u8>) {
        match self {
            Self::Plain => {
                out.push(PLAIN);
                out.extend_from_slice(bytemuck::cast_slice(values));
            }
            Self::OneByte => {
                out.push(ONE_BYTE);
                narrow(values, out, |narrowed| [narrowed as u8]);
            }
            Self::TwoBytes => {
                out.push(TWO_BYTES);
                narrow(values, out, |narrowed| (narrowed as u16).to_le_bytes());
            }
            Self::Sparse => {
                let bits = nonzero_bitmap(values);
                let mut kept = Vec::with_capacity(values.len() / 4);
                kept.extend(BitIndexIterator::new(&bits, 0, values.len()).map(|at| values[at]));
                out.push(SPARSE);
                out.extend_from_slice(&bits);
                Self::dense(&kept).encode(&kept, out);
            }
        }
    }
}

pub(super) fn encode<T: Number>(values: &[T], out: &mut Vec<u8>) {
    Layout::of(values).encode(values, out);
}

fn are_mostly_zero<T: Number>(values: &[T]) -> bool {
    vectorised(
        #[inline(always)]
        || {
            let mut filled = 0;
            for some in values.chunks(RUN) {
                for value in some {
                    filled += u32::from(!value.is_zero());
                }
                if filled as usize > values.len() / 4 {
                    return false;
                }
            }
            values.len() >= 64
        },
    )
}

/// Appends `WIDTH` bytes for each value.
fn narrow<T: Number, const WIDTH: usize>(
    values: &[T],
    out: &mut Vec<u8>,
    to_bytes: impl Fn(u32) -> [u8; WIDTH],
) {
    let start = out.len();
    out.resize(start + values.len() * WIDTH, 0);
    let slots = out[start..].as_chunks_mut().0;
    vectorised(
        #[inline(always)]
        || {
            for (slot, value) in slots.iter_mut().zip(values) {
                *slot = to_bytes(value.narrowed());
            }
        },
    );
}

/// A bit for each value that is not zero.
pub(super) fn nonzero_bitmap<T: Number>(values: &[T]) -> Vec<u8> {
    let mut flags = vec![0; values.len().next_multiple_of(8)];
    vectorised(
        #[inline(always)]
        || {
            for (flag, value) in flags.iter_mut().zip(values) {
                *flag = u8::from(!value.is_zero());
            }
        },
    );
    flags.as_chunks().0.iter().map(pack_bits).collect()
}

/// The product gathers the low bit of each of eight bytes in the top byte.
#[inline]
fn pack_bits(flags: &[u8; 8]) -> u8 {
    (u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
}

/// Takes `len` numbers off the front of `bytes`.
pub(super) fn decode<T: Number>(bytes: &mut &[u8], len: usize) -> Option<Vec<T>> {
    let Some(mut rest) = bytes.strip_prefix(&[SPARSE]) else {
        return decode_dense(bytes, len);
    };
    let bits = rest.split_off(..len.div_ceil(8))?;
    let filled = UnalignedBitChunk::new(bits, 0, len).count_ones();
    let kept: Vec<T> = decode_dense(&mut rest, filled)?;
    *bytes = rest;
    let mut values = vec![T::zeroed(); len];
    for (at, value) in BitIndexIterator::new(bits, 0, len).zip(kept) {
        values[at] = value;
    }
    Some(values)
}

fn decode_dense<T: Number>(bytes: &mut &[u8], len: usize) -> Option<Vec<T>> {
    Some(match *bytes.split_off_first()? {
        PLAIN => {
            let plain = bytes.split_off(..len * size_of::<T>())?;
            let values = plain.chunks_exact(size_of::<T>());
            values.map(bytemuck::pod_read_unaligned).collect()
        }
        ONE_BYTE => {
            let narrow = bytes.split_off(..len)?.iter();
            narrow.map(|&byte| T::widened(byte.into())).collect()
        }
        TWO_BYTES => {
            let pairs = bytes.split_off(..len * 2)?.as_chunks().0.iter();
            let narrow = pairs.map(|&pair| u16::from_le_bytes(pair));
            narrow.map(T::widened).collect()
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the encoded length.
    fn round_trip<T: Number>(values: &[T]) -> usize {
        let mut bytes = Vec::new();
        encode(values, &mut bytes);
        let mut rest = &bytes[..];
        let decoded: Vec<T> = decode(&mut rest, values.len()).unwrap();
        assert_eq!(
            bytemuck::cast_slice::<T, u8>(&decoded),
            bytemuck::cast_slice::<T, u8>(values)
        );
        assert!(rest.is_empty());
        bytes.len()
    }

    #[test]
    fn values_at_the_edge_of_each_encoding_keep_their_bits() {
        for edge in [
            -0.0,
            0.5,
            -1.0,
            255.0,
            256.0,
            65_535.0,
            65_536.0,
            8_388_608.0,
            1e-40,
            f64::INFINITY,
        ] {
            round_trip(&[1.0, edge]);
            round_trip(&[1.0, edge as f32]);
            round_trip(&[1, edge as i64]);
        }
    }

    #[test]
    fn small_and_mostly_zero_numbers_take_less_room() {
        let column = |value: fn(u16) -> f32| (0..1000).map(value).collect::<Vec<_>>();
        assert_eq!(round_trip(&column(|row| f32::from(row) + 0.5)), 4001);
        assert_eq!(round_trip(&column(f32::from)), 2001);
        assert_eq!(round_trip(&column(|row| f32::from(row % 200))), 1001);
        assert_eq!(round_trip(&column(|row| f32::from(row % 10 == 3))), 227);
    }
}

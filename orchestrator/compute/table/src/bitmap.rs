//! Bitmaps in Arrow's layout: bit `i % 8` of byte `i / 8`.

#[inline]
pub(crate) fn get(bits: &[u8], at: usize) -> bool {
    bits[at / 8] >> (at % 8) & 1 == 1
}

#[inline]
pub(crate) fn clear(bits: &mut [u8], at: usize) {
    bits[at / 8] &= !(1 << (at % 8));
}

pub(crate) fn from_fn(len: usize, mut bit: impl FnMut(usize) -> bool) -> Vec<u8> {
    let mut bits = vec![0; len.div_ceil(8)];
    for at in 0..len {
        bits[at / 8] |= u8::from(bit(at)) << (at % 8);
    }
    bits
}

/// Calls `visit` with the position of each of the first `len` bits that equals `wanted`.
#[inline]
pub(crate) fn for_each(bits: &[u8], len: usize, wanted: bool, mut visit: impl FnMut(usize)) {
    for (index, mut word) in words(bits, len, wanted).enumerate() {
        while word != 0 {
            visit(index * 64 + word.trailing_zeros() as usize);
            word &= word - 1;
        }
    }
}

/// How many of the first `len` bits equal `wanted`.
pub(crate) fn count(bits: &[u8], len: usize, wanted: bool) -> usize {
    words(bits, len, wanted)
        .map(|word| word.count_ones() as usize)
        .sum()
}

#[inline]
fn words(bits: &[u8], len: usize, wanted: bool) -> impl Iterator<Item = u64> {
    bits[..len.div_ceil(8)]
        .chunks(8)
        .enumerate()
        .map(move |(index, bytes)| {
            let word = match bytes.try_into() {
                Ok(whole) => u64::from_le_bytes(whole),
                Err(_) => bytes
                    .iter()
                    .rfold(0, |word, &byte| word << 8 | u64::from(byte)),
            };
            let in_range = u64::MAX >> (64 - (len - index * 64).min(64));
            (if wanted { word } else { !word }) & in_range
        })
}

/// A bit for each of the bytes that equals `wanted`.
#[inline]
pub(crate) fn of_equal(bytes: &[u8; 64], wanted: u8) -> u64 {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__m128i, _mm_cmpeq_epi8, _mm_movemask_epi8};
        let (lanes, wanted): ([__m128i; 4], __m128i) =
            (bytemuck::cast(*bytes), bytemuck::cast([wanted; 16]));
        // SAFETY: every x86-64 processor has SSE2.
        let bits =
            lanes.map(|lane| unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(lane, wanted)) } as u16);
        bytemuck::cast(bits)
    }
    #[cfg(not(target_arch = "x86_64"))]
    of_equal_portable(bytes, wanted)
}

#[cfg(any(test, not(target_arch = "x86_64")))]
fn of_equal_portable(bytes: &[u8; 64], wanted: u8) -> u64 {
    bytes
        .iter()
        .rfold(0, |bits, &byte| bits << 1 | u64::from(byte == wanted))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_vector_comparison_agrees_with_the_portable_one() {
        let bytes = std::array::from_fn(|at| (at * at % 7 * 40) as u8);
        for wanted in 0..=u8::MAX {
            assert_eq!(
                super::of_equal(&bytes, wanted),
                super::of_equal_portable(&bytes, wanted)
            );
        }
    }
}

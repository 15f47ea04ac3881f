//! Up to sixteen characters as a number, all at once.

/// The last `len` bytes of `window` as a whole number, and how many of its digits follow the `mark`.
/// `None` unless they are digits with at most one mark among them.
#[inline(always)]
pub(super) fn read(window: &[u8; 16], len: usize, mark: Option<u8>) -> Option<(u64, usize)> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2.
    return unsafe { read_sse2(window, len, mark) };
    #[cfg(not(target_arch = "x86_64"))]
    read_portable(window, len, mark)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "sse2")]
#[inline]
fn read_sse2(window: &[u8; 16], len: usize, mark: Option<u8>) -> Option<(u64, usize)> {
    use std::arch::x86_64::*;

    /// Ones in the last `count` bytes.
    #[inline(always)]
    fn last(count: usize) -> __m128i {
        const STEP: [[u8; 16]; 2] = [[0; 16], [0xff; 16]];
        bytemuck::pod_read_unaligned(&STEP.as_flattened()[count..count + 16])
    }

    // Each digit's value in its byte, and zeros before them.
    let values = _mm_xor_si128(bytemuck::cast(*window), _mm_set1_epi8(b'0' as i8));
    let mut values = _mm_and_si128(values, last(len));
    let mut decimals = 0;
    if let Some(mark) = mark {
        let marks = _mm_cmpeq_epi8(values, _mm_set1_epi8((mark ^ b'0') as i8));
        let first_mark = (_mm_movemask_epi8(marks) | 1 << 16).trailing_zeros() as usize;
        // Those after the mark stay, or all 16 if there is none. The others move up over it.
        let staying = 15usize.wrapping_sub(first_mark).min(16);
        let moved = _mm_andnot_si128(last(staying), _mm_slli_si128::<1>(values));
        values = _mm_or_si128(_mm_and_si128(values, last(staying)), moved);
        decimals = staying % 16;
    }
    // This sets the top bit of anything over 9.
    if _mm_movemask_epi8(_mm_adds_epu8(values, _mm_set1_epi8(0x7f - 9))) != 0 {
        return None;
    }
    let pairs = _mm_srli_epi16::<8>(_mm_mullo_epi16(values, _mm_set1_epi16(10 << 8 | 1)));
    let fours = _mm_madd_epi16(pairs, _mm_set1_epi32(1 << 16 | 100));
    let fours = _mm_packs_epi32(fours, fours);
    let eights = _mm_cvtsi128_si64(_mm_madd_epi16(fours, _mm_set1_epi32(1 << 16 | 10_000))) as u64;
    Some((
        (eights & 0xffff_ffff) * 100_000_000 + (eights >> 32),
        decimals,
    ))
}

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
fn read_portable(window: &[u8; 16], len: usize, mark: Option<u8>) -> Option<(u64, usize)> {
    const ONES: u128 = u128::from_ne_bytes([1; 16]);

    /// The first byte is the most significant digit.
    fn eight_digits(word: u64) -> u64 {
        let pairs = (word * 10 + (word >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        (fours * 10_000 + (fours >> 32)) & 0xffff_ffff
    }

    // Each digit's value in its byte, and zeros before them.
    let values = u128::from_le_bytes(*window) ^ (ONES * u128::from(b'0'));
    let mut word = values & (u128::MAX << (8 * (16 - len)));
    let mut decimals = 0;
    if let Some(mark) = mark {
        let others = word ^ (ONES * u128::from(mark ^ b'0'));
        let marks = others.wrapping_sub(ONES) & !others & (ONES << 7);
        let found = u128::from(marks != 0).wrapping_neg();
        // The digits before the mark move up over it.
        let through_mark = (marks ^ marks.wrapping_sub(1)) & found;
        word = (word & !through_mark) | ((word << 8) & through_mark);
        decimals = (15 - (marks.trailing_zeros() as usize / 8).min(15)) & found as usize;
    }
    if (word | word.wrapping_add(ONES * 6)) & (ONES * 0xf0) != 0 {
        return None;
    }
    let digits = eight_digits(word as u64) * 100_000_000 + eight_digits((word >> 64) as u64);
    Some((digits, decimals))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    proptest! {
        #![proptest_config(crate::tests::config(5000))]

        #[test]
        fn the_vector_reading_agrees_with_the_portable_one(
            window in vec(select(b"00123456789123456789123456789..,/:\xb0".as_slice()), 16),
            len in 1..=16usize,
            mark in select([None, Some(b'.'), Some(b',')].as_slice()),
        ) {
            let window = window.first_chunk().unwrap();
            prop_assert_eq!(super::read(window, len, mark), super::read_portable(window, len, mark));
        }
    }
}

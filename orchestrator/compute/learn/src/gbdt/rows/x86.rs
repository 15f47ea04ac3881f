//! The AVX2 and AVX-512 forms of the [`kernels`](super::kernels).

use std::{arch::x86_64::*, iter::zip};

use bytemuck::cast;

use super::{
    TILE_ROWS, WORD_ROWS,
    loops::{BITS, ByteSet, SET_BITS, list_by, select_by, take_by},
};

#[target_feature(enable = "avx2,popcnt")]
pub(super) fn take_avx2(
    set: &ByteSet,
    bytes: &[[u8; WORD_ROWS]],
    from: &mut [u64],
    to: &mut [u64],
) -> usize {
    let [low, high, bits]: [__m256i; 3] = cast([[set.0[0]; 2], [set.0[1]; 2], [BITS; 2]]);
    let members = |bytes: __m256i| {
        // A look-up gives 0 for a byte whose top bit is set.
        let flipped = _mm256_xor_si256(bytes, _mm256_set1_epi8(i8::MIN));
        let entries = _mm256_or_si256(
            _mm256_shuffle_epi8(low, bytes),
            _mm256_shuffle_epi8(high, flipped),
        );
        let places = _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), _mm256_set1_epi8(15));
        let bit = _mm256_shuffle_epi8(bits, places);
        let is_set = _mm256_cmpeq_epi8(_mm256_and_si256(entries, bit), bit);
        u64::from(_mm256_movemask_epi8(is_set) as u32)
    };
    take_by(bytes, from, to, |bytes, _| {
        let [first, second]: [__m256i; 2] = cast(*bytes);
        members(first) | members(second) << 32
    })
}

#[target_feature(enable = "avx512bw,popcnt")]
pub(super) fn take_avx512(
    set: &ByteSet,
    bytes: &[[u8; WORD_ROWS]],
    from: &mut [u64],
    to: &mut [u64],
) -> usize {
    let [low, high, bits]: [__m512i; 3] = cast([[set.0[0]; 4], [set.0[1]; 4], [BITS; 4]]);
    take_by(bytes, from, to, |bytes, _| {
        let bytes: __m512i = cast(*bytes);
        let flipped = _mm512_xor_si512(bytes, _mm512_set1_epi8(i8::MIN));
        let entries = _mm512_or_si512(
            _mm512_shuffle_epi8(low, bytes),
            _mm512_shuffle_epi8(high, flipped),
        );
        let places = _mm512_and_si512(_mm512_srli_epi16::<4>(bytes), _mm512_set1_epi8(15));
        _mm512_test_epi8_mask(entries, _mm512_shuffle_epi8(bits, places))
    })
}

#[target_feature(enable = "avx512bw,avx512vbmi2,popcnt")]
pub(super) fn list_avx512(
    first: usize,
    words: &[u64],
    tile: &mut [u32; TILE_ROWS],
) -> (usize, usize) {
    let bits: __m512i = cast(std::array::from_fn::<u8, WORD_ROWS, _>(|bit| bit as u8));
    list_by(first, words, tile, |first, word, places| {
        let [some, more @ ..]: [__m128i; 4] = cast(_mm512_maskz_compress_epi8(word, bits));
        let first = _mm512_set1_epi32(first as i32);
        let rows = |bits| cast(_mm512_add_epi32(_mm512_cvtepu8_epi32(bits), first));
        let places = places.as_chunks_mut::<16>().0;
        places[0] = rows(some);
        if word.count_ones() > 16 {
            zip(&mut places[1..], more).for_each(|(places, bits)| *places = rows(bits));
        }
    })
}

#[target_feature(enable = "avx2,popcnt")]
pub(super) fn select_avx2(rows: &[u32], marks: &[u8], flip: u8, out: &mut [u32]) -> (usize, usize) {
    select_by(rows, marks, flip, out, |group, mark, places| {
        let lanes = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(SET_BITS[usize::from(mark)] as i64));
        *places = cast(_mm256_permutevar8x32_epi32(cast(*group), lanes));
    })
}

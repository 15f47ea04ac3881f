//! The inner loops on sets of rows, each with the portable twin of its vector forms.

#[cfg(target_arch = "aarch64")]
use super::neon;
#[cfg(target_arch = "x86_64")]
use super::x86;
use super::{
    TILE_ROWS, WORD_ROWS,
    loops::{ByteSet, list_by, take_by},
};
use crate::{Simd, simd::Level};

/// Moves the bits of the rows whose bytes are in `set` from some words to others, and counts them.
pub(super) fn take(
    simd: Simd,
    set: &ByteSet,
    bytes: &[[u8; WORD_ROWS]],
    from: &mut [u64],
    to: &mut [u64],
) -> usize {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the processor has this level's features.
        Level::Avx512 => unsafe { x86::take_avx512(set, bytes, from, to) },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: as above.
        Level::Avx2 => unsafe { x86::take_avx2(set, bytes, from, to) },
        #[cfg(target_arch = "aarch64")]
        // SAFETY: as above.
        Level::Neon => unsafe { neon::take(set, bytes, from, to) },
        Level::Portable => take_by(bytes, from, to, |bytes, mut word| {
            let mut members = 0;
            while word != 0 {
                let bit = word.trailing_zeros() as usize;
                members |= u64::from(set.contains(bytes[bit])) << bit;
                word &= word - 1;
            }
            members
        }),
    }
}

/// Lists the rows of as many `words` as surely fit. Returns how many words and rows that is.
pub(super) fn list(
    simd: Simd,
    first: usize,
    words: &[u64],
    tile: &mut [u32; TILE_ROWS],
) -> (usize, usize) {
    #[cfg(target_arch = "x86_64")]
    if simd.level() == Level::Avx512 {
        // SAFETY: the processor has this level's features.
        return unsafe { x86::list_avx512(first, words, tile) };
    }
    simd.run(
        #[inline(always)]
        || list_by(first, words, tile, list_word),
    )
}

/// Eight at a time, so that the loop's end is seldom mispredicted.
#[inline(always)]
fn list_word(first: u32, mut word: u64, places: &mut [u32; WORD_ROWS]) {
    if word == u64::MAX {
        *places = std::array::from_fn(|bit| first + bit as u32);
        return;
    }
    for places in places.as_chunks_mut::<8>().0 {
        for place in places {
            *place = first.wrapping_add(word.trailing_zeros());
            word &= word.wrapping_sub(1);
        }
        if word == 0 {
            break;
        }
    }
}

/// Fills `out` with the `rows` whose bits in `marks`, after `flip`, are set.
pub(in crate::gbdt) fn select(simd: Simd, rows: &[u32], marks: &[u8], flip: u8, out: &mut [u32]) {
    let (done, filled) = match simd.level() {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: both levels have AVX2.
        Level::Avx2 | Level::Avx512 => unsafe { x86::select_avx2(rows, marks, flip, out) },
        #[cfg(target_arch = "aarch64")]
        // SAFETY: the processor has this level's features.
        Level::Neon => unsafe { neon::select(rows, marks, flip, out) },
        Level::Portable => (0, 0),
    };
    select_each(&rows[8 * done..], &marks[done..], flip, &mut out[filled..]);
}

fn select_each(rows: &[u32], marks: &[u8], flip: u8, out: &mut [u32]) {
    let mut filled = 0;
    for (rows, mark) in rows.chunks(8).zip(marks).filter(|(_, mark)| **mark != flip) {
        for (bit, &row) in rows.iter().enumerate() {
            let Some(place) = out.get_mut(filled) else {
                return;
            };
            *place = row;
            filled += usize::from((mark ^ flip) >> bit & 1);
        }
    }
}

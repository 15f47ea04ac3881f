//! The inner loops on sets of rows, each with the portable twin of its vector forms.

use std::iter::zip;

#[cfg(target_arch = "aarch64")]
use super::neon;
#[cfg(target_arch = "x86_64")]
use super::x86;
use super::{TILE_ROWS, WORD_ROWS};
use crate::{Simd, simd::Level};

/// A set of bytes, laid out for a vector's table look-up. A byte's top bit picks the table, its low
/// half the entry, and its other three bits the bit there.
pub(in crate::gbdt) struct ByteSet(pub(super) [[u8; 16]; 2]);

/// Entry `n` has bit `n % 8`.
pub(super) const BITS: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128];

impl ByteSet {
    /// By byte, `members` has 1 or 0.
    pub(in crate::gbdt) fn new(members: &[u8; 256]) -> Self {
        let mut tables = [[0; 16]; 2];
        for (high, members) in members.as_chunks::<16>().0.iter().enumerate() {
            for (entry, member) in zip(&mut tables[high / 8], members) {
                *entry |= member << (high % 8);
            }
        }
        Self(tables)
    }

    fn contains(&self, byte: u8) -> bool {
        let byte = usize::from(byte);
        self.0[byte / 128][byte % 16] & BITS[byte / 16] != 0
    }
}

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

/// `members` has a bit for each of a word's bytes that is in the set. It is also told which matter.
#[inline(always)]
pub(super) fn take_by(
    bytes: &[[u8; WORD_ROWS]],
    from: &mut [u64],
    to: &mut [u64],
    members: impl Fn(&[u8; WORD_ROWS], u64) -> u64,
) -> usize {
    let mut count = 0;
    for (bytes, (from, to)) in zip(bytes, zip(from, to)) {
        *to = *from & members(bytes, *from);
        *from ^= *to;
        count += to.count_ones() as usize;
    }
    count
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

/// `write` puts a word's rows first in some places, and anything in the rest.
#[inline(always)]
pub(super) fn list_by(
    first: usize,
    words: &[u64],
    tile: &mut [u32; TILE_ROWS],
    write: impl Fn(u32, u64, &mut [u32; WORD_ROWS]),
) -> (usize, usize) {
    let mut filled = 0;
    for (done, &word) in words.iter().enumerate() {
        let Some(places) = tile[filled..].first_chunk_mut() else {
            return (done, filled);
        };
        write((first + done * WORD_ROWS) as u32, word, places);
        filled += word.count_ones() as usize;
    }
    (words.len(), filled)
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

/// For as long as there are eight rows and eight places, `write` puts the marked ones first.
/// Returns how many marks and places that has dealt with.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
pub(super) fn select_by(
    rows: &[u32],
    marks: &[u8],
    flip: u8,
    out: &mut [u32],
    write: impl Fn(&[u32; 8], u8, &mut [u32; 8]),
) -> (usize, usize) {
    let mut done = 0;
    let mut filled = 0;
    for (group, mark) in zip(rows.as_chunks().0, marks) {
        let Some(places) = out[filled..].first_chunk_mut() else {
            break;
        };
        write(group, mark ^ flip, places);
        filled += (mark ^ flip).count_ones() as usize;
        done += 1;
    }
    (done, filled)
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

/// For each byte, the places of its set bits, one to a byte and the lowest first.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) static SET_BITS: [u64; 256] = {
    let mut places = [0; 256];
    let mut byte: usize = 1;
    while byte < 256 {
        places[byte] = places[byte & (byte - 1)] << 8 | byte.trailing_zeros() as u64;
        byte += 1;
    }
    places
};

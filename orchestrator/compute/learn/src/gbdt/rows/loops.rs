//! The loops and tables that each instruction set's kernels share.

use std::iter::zip;

use super::{TILE_ROWS, WORD_ROWS};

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

    pub(super) fn contains(&self, byte: u8) -> bool {
        let byte = usize::from(byte);
        self.0[byte / 128][byte % 16] & BITS[byte / 16] != 0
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

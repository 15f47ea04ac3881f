//! Numbers the distinct strings of an array in order of first appearance.
//!
//! Every text cell that is stored goes through this. A general map takes three times as long, mostly
//! to grow and to compare bytes.

use std::hash::BuildHasher;

use arrow_array::{StringArray, cast::AsArray};
use foldhash::fast::RandomState;

use super::take;

/// A string of fewer bytes is its own key.
const KEY_BYTES: usize = size_of::<u128>();
/// Where a key has its string's length, or all ones for a long string's hash.
const LENGTH_SHIFT: usize = 8 * (KEY_BYTES - 1);

pub(super) struct Interner<'a> {
    source: &'a StringArray,
    hasher: RandomState,
    /// One more than a code, or 0. A key lies at or after the slot that it hashes to.
    slots: Vec<u32>,
    /// By code.
    keys: Vec<u128>,
    /// By code, where in the source it first appeared.
    firsts: Vec<u32>,
}

impl<'a> Interner<'a> {
    /// For at most so many distinct strings.
    pub(super) fn new(source: &'a StringArray, most: usize) -> Self {
        Self {
            source,
            hasher: RandomState::default(),
            slots: vec![0; (3 * most).next_power_of_two()],
            keys: Vec::with_capacity(most),
            firsts: Vec::with_capacity(most),
        }
    }

    /// The code of the source's string number `at`.
    #[inline(always)]
    pub(super) fn code(&mut self, at: usize) -> u32 {
        let text = self.source.value(at);
        let key = self.key(at, text);
        let last_slot = self.slots.len() - 1;
        let mut slot = self.hasher.hash_one(key) as usize & last_slot;
        while let Some(code) = self.slots[slot].checked_sub(1) {
            let first = || self.source.value(self.firsts[code as usize] as usize);
            if self.keys[code as usize] == key && (text.len() < KEY_BYTES || first() == text) {
                return code;
            }
            slot = (slot + 1) & last_slot;
        }
        self.keys.push(key);
        self.firsts.push(at as u32);
        self.slots[slot] = self.keys.len() as u32;
        self.slots[slot] - 1
    }

    #[inline(always)]
    fn key(&self, at: usize, text: &str) -> u128 {
        if text.len() >= KEY_BYTES {
            return u128::MAX << LENGTH_SHIFT | u128::from(self.hasher.hash_one(text));
        }
        /// From place `KEY_BYTES - n`, ones in the first `n` bytes.
        const MASKS: [[u8; KEY_BYTES]; 2] = [[u8::MAX; KEY_BYTES], [0; KEY_BYTES]];
        let rest = &self.source.value_data()[self.source.value_offsets()[at] as usize..];
        let window = match rest.first_chunk() {
            Some(window) => *window,
            None => std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)),
        };
        let mask = &MASKS.as_flattened()[KEY_BYTES - text.len()..][..KEY_BYTES];
        let mask: u128 = bytemuck::pod_read_unaligned(mask);
        u128::from_le_bytes(window) & mask | (text.len() as u128) << LENGTH_SHIFT
    }

    pub(super) fn count(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn into_levels(self) -> StringArray {
        take(self.source, &self.firsts).as_string().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_that_differ_only_in_length_or_at_their_end_get_codes_of_their_own() {
        let ends = ["", "\0", "a"];
        let texts = (0..40).flat_map(|len| ends.map(|end| format!("{}{end}", "x".repeat(len))));
        let texts = Vec::from_iter(texts);
        let source = StringArray::from([texts.clone(), texts.clone()].concat());
        let mut interner = Interner::new(&source, texts.len());
        for at in 0..2 * texts.len() {
            assert_eq!(interner.code(at) as usize, at % texts.len());
        }
        assert_eq!(interner.into_levels(), StringArray::from(texts));
    }
}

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
    words(bits, len, wanted).map(|word| word.count_ones() as usize).sum()
}

#[inline]
fn words(bits: &[u8], len: usize, wanted: bool) -> impl Iterator<Item = u64> {
    bits[..len.div_ceil(8)].chunks(8).enumerate().map(move |(index, bytes)| {
        let word = match bytes.try_into() {
            Ok(whole) => u64::from_le_bytes(whole),
            Err(_) => bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let in_range = u64::MAX >> (64 - (len - index * 64).min(64));
        (if wanted { word } else { !word }) & in_range
    })
}

use crate::{Error, Result};

/// One bit for each row.
///
/// ```
/// let bits: millrace_sdk::Bits = [true, false, true].into_iter().collect();
/// assert_eq!(bits.zeros().collect::<Vec<_>>(), [1]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bits {
    /// The padding in the last byte is clear.
    bytes: Vec<u8>,
    len: usize,
}

impl Bits {
    /// `len` bits, the lowest of each byte first.
    pub fn from_bytes(mut bytes: Vec<u8>, len: usize) -> Result<Self> {
        let got = bytes.len();
        let wanted = len.div_ceil(8);
        if got != wanted {
            return Err(Error::invalid(format!(
                "a bitmap has {got} bytes, but {len} rows need {wanted}"
            )));
        }
        if let Some(last) = bytes.last_mut() {
            *last &= u8::MAX >> (wanted * 8 - len);
        }
        Ok(Self { bytes, len })
    }

    /// The reverse of [`Bits::from_bytes`].
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// The number of bits.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bits.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bit for `row`.
    #[inline]
    pub fn get(&self, row: usize) -> bool {
        self.bytes[row / 8] >> (row % 8) & 1 == 1
    }

    /// How many bits are clear.
    pub fn count_zeros(&self) -> usize {
        let ones = self.bytes.iter().map(|byte| byte.count_ones() as usize);
        self.len - ones.sum::<usize>()
    }

    /// The rows whose bit is clear, in order.
    pub fn zeros(&self) -> impl Iterator<Item = usize> {
        let words = self.bytes.chunks(8).enumerate().flat_map(|(index, bytes)| {
            let mut word = !match bytes.first_chunk() {
                Some(whole) => u64::from_le_bytes(*whole),
                None => (bytes.iter().rev()).fold(0, |word, byte| word << 8 | u64::from(*byte)),
            };
            std::iter::from_fn(move || {
                let bit = (word != 0).then(|| word.trailing_zeros())?;
                word &= word - 1;
                Some(index * 64 + bit as usize)
            })
        });
        words.take_while(|row| *row < self.len)
    }

    /// Adds a bit at the end.
    #[inline]
    pub fn push(&mut self, bit: bool) {
        if self.len.is_multiple_of(8) {
            self.bytes.push(0);
        }
        self.bytes[self.len / 8] |= u8::from(bit) << (self.len % 8);
        self.len += 1;
    }

    pub(super) fn take(&self, rows: &[u32]) -> Self {
        let bytes = rows.chunks(8).map(|rows| {
            let bits = rows.iter().map(|&row| u8::from(self.get(row as usize)));
            bits.rev().fold(0, |byte, bit| byte << 1 | bit)
        });
        Self {
            bytes: bytes.collect(),
            len: rows.len(),
        }
    }
}

impl FromIterator<bool> for Bits {
    fn from_iter<I: IntoIterator<Item = bool>>(items: I) -> Self {
        let mut bits = Self::default();
        for bit in items {
            bits.push(bit);
        }
        bits
    }
}

#[cfg(test)]
mod tests {
    use super::Bits;

    #[test]
    fn zeros_are_found_around_every_word_boundary() {
        for len in 0..=130 {
            let bits: Bits = (0..len).map(|row| row % 3 != 0).collect();
            let expected: Vec<usize> = (0..len).step_by(3).collect();
            assert_eq!(bits.zeros().collect::<Vec<_>>(), expected, "len = {len}");
            assert_eq!(bits.count_zeros(), expected.len());
        }
    }

    #[test]
    fn padding_is_ignored() {
        assert_eq!(Bits::from_bytes(vec![0xff], 3).unwrap().count_zeros(), 0);
    }
}

//! The fast path for the numbers that fill most files.

/// A cell within a longer text, which lets it be loaded as one word whatever its length.
#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    pub source: &'a str,
    pub start: usize,
    pub len: usize,
}

/// A number that is `digits / 10^decimals`.
pub(super) struct Decimal {
    negative: bool,
    digits: u64,
    decimals: usize,
}

const ONES: u128 = u128::from_ne_bytes([1; 16]);

impl<'a> Cell<'a> {
    #[inline]
    pub(crate) fn text(self) -> &'a str {
        &self.source[self.start..self.start + self.len]
    }

    /// Reads an optional minus and up to 16 characters: digits without a leading zero, and at most
    /// one `mark` between them. No branch depends on the length, which varies too much to predict.
    #[inline(always)]
    pub(super) fn decimal(self, mark: Option<u8>) -> Option<Decimal> {
        let rest = self.source.as_bytes().get(self.start..)?;
        let bytes = rest.first_chunk::<17>()?;
        let negative = bytes[0] == b'-';
        let len = self.len.wrapping_sub(usize::from(negative));
        let bytes = bytes[usize::from(negative)..].first_chunk::<16>()?;
        let leading_zero = (bytes[0] == b'0') & bytes[1].is_ascii_digit() & (len > 1);
        if !(1..=16).contains(&len) | leading_zero | !bytes[0].is_ascii_digit() {
            return None;
        }
        // The cell moves to the top of the word: each digit's value in its byte, and zeros below.
        let mut word =
            (u128::from_le_bytes(*bytes) ^ (ONES * u128::from(b'0'))) << (8 * (16 - len));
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
        Some(Decimal {
            negative,
            digits,
            decimals,
        })
    }
}

impl Decimal {
    /// Correctly rounded: with decimals there are at most 15 digits, so both operands are exact.
    #[inline]
    pub(super) fn float(&self) -> f64 {
        const POWERS: [f64; 16] = [
            1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
        ];
        let size = self.digits as i64 as f64 / POWERS[self.decimals];
        f64::from_bits(size.to_bits() | u64::from(self.negative) << 63)
    }

    /// For one that was read without a mark.
    #[inline]
    pub(super) fn int(&self) -> i64 {
        self.digits as i64 * (1 - 2 * i64::from(self.negative))
    }
}

/// The first byte is the most significant digit.
#[inline]
fn eight_digits(word: u64) -> u64 {
    let pairs = (word * 10 + (word >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (fours * 10_000 + (fours >> 32)) & 0xffff_ffff
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::Cell;

    fn cell<T>(text: &str, read: impl Fn(Cell<'_>) -> T) -> T {
        read(Cell {
            source: &format!("{text}7.7,77777777777777777"),
            start: 0,
            len: text.len(),
        })
    }

    #[test]
    fn plain_numbers_take_the_fast_path() {
        for text in [
            "0",
            "-0.0",
            "7",
            "-12.5",
            "0.00000000000001",
            "9999999999999999",
        ] {
            let read = cell(text, |cell| cell.decimal(Some(b'.')))
                .map(|decimal| decimal.float().to_bits());
            assert_eq!(read, text.parse().ok().map(f64::to_bits), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::tests::config(5000))]

        #[test]
        fn whatever_the_fast_path_reads_the_standard_library_reads_alike(
            text in vec(select(b"00123456789123456789123456789..-/:e".as_slice()), 0..19),
        ) {
            let text = str::from_utf8(&text).unwrap();
            if let Some(decimal) = cell(text, |cell| cell.decimal(Some(b'.'))) {
                prop_assert_eq!(Ok(decimal.float().to_bits()), text.parse().map(f64::to_bits));
            }
            if let Some(decimal) = cell(text, |cell| cell.decimal(None)) {
                prop_assert_eq!(Ok(decimal.int()), text.parse());
            }
        }
    }
}

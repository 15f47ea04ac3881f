//! The fast path for the numbers that fill most files.

use super::digits;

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

impl<'a> Cell<'a> {
    #[inline]
    pub(crate) fn text(self) -> &'a str {
        &self.source[self.start..self.start + self.len]
    }

    /// Reads an optional minus and up to 16 characters: digits without a leading zero, and at most
    /// one `mark` between them. No branch depends on the length, which varies too much to predict.
    #[inline(always)]
    pub(super) fn decimal(self, mark: Option<u8>) -> Option<Decimal> {
        let source = self.source.as_bytes();
        let start = source.get(self.start..)?.first_chunk::<3>()?;
        let window = source.get(..self.start + self.len)?.last_chunk::<16>()?;
        let negative = start[0] == b'-';
        let len = self.len.wrapping_sub(usize::from(negative));
        let first = start[usize::from(negative)];
        let second = start[usize::from(negative) + 1];
        let leading_zero = (first == b'0') & second.is_ascii_digit() & (len > 1);
        if !(1..=16).contains(&len) | leading_zero | !first.is_ascii_digit() {
            return None;
        }
        let (digits, decimals) = digits::read(window, len, mark)?;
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

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::Cell;

    fn cell<T>(text: &str, read: impl Fn(Cell<'_>) -> T) -> T {
        read(Cell {
            source: &format!("77777777777777.7{text}7.7"),
            start: 16,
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

//! Splits one record into cells.

use std::borrow::Cow;

use crate::read::{is_padding, quoted_len};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Syntax {
    pub delimiter: u8,
    pub quotes: bool,
}

/// A quoted cell that goes on after its closing quote, and could end in more than one place.
#[derive(Debug)]
pub(super) struct StrayQuote;

impl Syntax {
    pub(super) fn quoting(self) -> Option<u8> {
        self.quotes.then_some(self.delimiter)
    }

    /// The cells without their quotes, and without the spaces outside them.
    #[inline]
    pub(super) fn cells(self, record: &str) -> Cells<'_> {
        Cells {
            rest: Some(record),
            syntax: self,
        }
    }

    /// Whether the record has nothing but delimiters and spaces. Control-Z ends some files from
    /// Windows, and a fence those that were copied from Markdown.
    #[inline]
    pub(super) fn is_blank(self, record: &[u8]) -> bool {
        record
            .iter()
            .all(|&byte| byte == self.delimiter || is_padding(byte) || byte == 0x1a)
            || matches!(record, b"```" | b"```csv" | b"```tsv")
    }
}

pub(super) struct Cells<'a> {
    rest: Option<&'a str>,
    syntax: Syntax,
}

impl<'a> Iterator for Cells<'a> {
    type Item = Result<Cow<'a, str>, StrayQuote>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let mut rest = self.rest.take()?;
        // One comparison sets the common cell apart from padded and quoted ones.
        if rest.as_bytes().first().is_some_and(|&first| first <= b'"') {
            rest = self.unpadded(rest);
            if self.syntax.quotes
                && let Some(inside) = rest.strip_prefix('"')
                && let Some(cell) = self.quoted(inside)
            {
                return Some(cell);
            }
        }
        let mut cell = rest;
        if let Some(end) = find(rest.as_bytes(), self.syntax.delimiter) {
            (cell, self.rest) = (&rest[..end], Some(&rest[end + 1..]));
        }
        if cell.as_bytes().last().is_some_and(|&last| last <= b' ') {
            cell = cell.trim_end_matches([' ', '\t']);
        }
        Some(Ok(Cow::Borrowed(cell)))
    }
}

impl<'a> Cells<'a> {
    /// Where spaces delimit, a run of them counts as one.
    #[inline]
    fn unpadded(&self, text: &'a str) -> &'a str {
        let pads = |&byte: &u8| byte == b' ' || byte == b'\t' && self.syntax.delimiter != b'\t';
        &text[text.bytes().take_while(pads).count()..]
    }

    /// `None` when the quotes are part of the text, as in `"Weird Al" Yankovic`.
    fn quoted(&mut self, inside: &'a str) -> Option<Result<Cow<'a, str>, StrayQuote>> {
        let delimiter = self.syntax.delimiter;
        let Some(len) = quoted_len(inside.as_bytes()) else {
            return Some(Err(StrayQuote));
        };
        let (cell, after) = (&inside[..len], &inside[len + 1..]);
        let after = if delimiter == b' ' {
            after
        } else {
            self.unpadded(after)
        };
        match after.as_bytes().first() {
            None => {}
            Some(&next) if next == delimiter => self.rest = Some(&after[1..]),
            Some(_) if cell.contains([char::from(delimiter), '\n', '\r']) => {
                return Some(Err(StrayQuote));
            }
            Some(_) => return None,
        }
        if find(cell.as_bytes(), b'"').is_some() {
            return Some(Ok(cell.replace("\"\"", "\"").into()));
        }
        Some(Ok(cell.into()))
    }
}

/// `memchr` for a byte that is usually so near that the function's set-up would dominate.
#[inline(always)]
fn find(bytes: &[u8], wanted: u8) -> Option<usize> {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let differences = u64::from_le_bytes(*word) ^ (ONES * u64::from(wanted));
        let zeros = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        if zeros != 0 {
            return Some(index * 8 + zeros.trailing_zeros() as usize / 8);
        }
    }
    let in_tail = tail.iter().position(|&byte| byte == wanted)?;
    Some(words.len() * 8 + in_tail)
}

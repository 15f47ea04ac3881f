//! The cells of a few rows, found row by row and then converted column by column.
//!
//! That keeps each loop to one type, which the processor predicts far better.

use std::ops::Range;

use super::cells::Syntax;
use crate::{parse::Cell, read::is_padding};

#[derive(Default)]
pub(super) struct Grid<'a> {
    text: &'a str,
    /// Cells that are not in the text as they are. Their spans count on from the text's end.
    unescaped: String,
    columns: usize,
    /// Row by row.
    spans: Vec<(u32, u32)>,
    /// Where each cell of the current record ends.
    ends: Vec<u32>,
}

impl<'a> Grid<'a> {
    /// Every record given later must be a part of `text`.
    pub(super) fn new(text: &'a str, columns: usize) -> Self {
        Self {
            text,
            columns,
            ..Self::default()
        }
    }

    pub(super) fn reset(&mut self, rows: usize) {
        self.unescaped.clear();
        self.spans.resize(rows * self.columns, (0, 0));
    }

    pub(super) fn set(&mut self, row: usize, column: usize, cell: &str) {
        let start = self.offset_of(cell).unwrap_or_else(|| {
            self.unescaped.push_str(cell);
            self.text.len() + self.unescaped.len() - cell.len()
        });
        self.spans[row * self.columns + column] = (start as u32, (start + cell.len()) as u32);
    }

    /// Sets a whole row, if it has no quotes and one cell for each of `columns`, its destinations.
    #[inline]
    pub(super) fn set_plain(
        &mut self,
        row: usize,
        record: &str,
        syntax: Syntax,
        columns: &[Option<usize>],
    ) -> Option<()> {
        let start = self.offset_of(record)?;
        let may_be_padded = self.find_ends(start..start + record.len(), syntax.delimiter)?;
        if syntax.delimiter == b' ' || self.ends.len() != columns.len() {
            return None;
        }
        let mut next = start as u32;
        let spans = &mut self.spans[row * self.columns..][..self.columns];
        for (&end, column) in self.ends.iter().zip(columns) {
            if let Some(column) = *column {
                spans[column] = (next, end);
            }
            next = end + 1;
        }
        if may_be_padded {
            for &column in columns.iter().flatten() {
                spans[column] = unpadded(self.text.as_bytes(), spans[column]);
            }
        }
        Some(())
    }

    /// Looks at 64 bytes at once. `None` if there is a quote, and else whether a cell may have
    /// padding at either end.
    #[inline]
    fn find_ends(&mut self, record: Range<usize>, delimiter: u8) -> Option<bool> {
        self.ends.clear();
        let mut padded_edges = 0;
        for start in record.clone().step_by(64) {
            let window = self.text.as_bytes()[start..].first_chunk::<64>()?;
            let in_record = u64::MAX >> (64 - (record.end - start).min(64));
            if bits_of_equal(window, b'"') & in_record != 0 {
                return None;
            }
            let mut delimiters = bits_of_equal(window, delimiter) & in_record;
            // The window's own first and last byte count as edges too.
            let edges = delimiters << 1 | delimiters >> 1 | 1 | (in_record ^ in_record >> 1);
            let padding = bits_of_equal(window, b' ') | bits_of_equal(window, b'\t');
            padded_edges |= padding & !delimiters & edges & in_record;
            while delimiters != 0 {
                self.ends.push(start as u32 + delimiters.trailing_zeros());
                delimiters &= delimiters - 1;
            }
        }
        self.ends.push(record.end as u32);
        Some(padded_edges != 0)
    }

    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = Cell<'_>> {
        let spans = self.spans[column..].iter().step_by(self.columns);
        spans.map(|&(start, end)| {
            let len = (end - start) as usize;
            let (source, start) = match (start as usize).checked_sub(self.text.len()) {
                None => (self.text, start as usize),
                Some(start) => (&*self.unescaped, start),
            };
            Cell { source, start, len }
        })
    }

    #[inline]
    fn offset_of(&self, part: &str) -> Option<usize> {
        let text = self.text.as_ptr().addr();
        let offset = part.as_ptr().addr().checked_sub(text)?;
        (offset < self.text.len()).then_some(offset)
    }
}

fn unpadded(text: &[u8], (mut start, mut end): (u32, u32)) -> (u32, u32) {
    while start < end && is_padding(text[start as usize]) {
        start += 1;
    }
    while start < end && is_padding(text[end as usize - 1]) {
        end -= 1;
    }
    (start, end)
}

/// A bit for each of the bytes that equals `wanted`.
#[inline]
fn bits_of_equal(bytes: &[u8; 64], wanted: u8) -> u64 {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__m128i, _mm_cmpeq_epi8, _mm_movemask_epi8};
        let lanes: [__m128i; 4] = bytemuck::cast(*bytes);
        let wanted: __m128i = bytemuck::cast([wanted; 16]);
        // SAFETY: every x86-64 processor has SSE2.
        let bits = lanes.map(|lane| unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(lane, wanted)) });
        bytemuck::cast(bits.map(|bits| bits as u16))
    }
    #[cfg(not(target_arch = "x86_64"))]
    bits_of_equal_portable(bytes, wanted)
}

#[cfg(any(test, not(target_arch = "x86_64")))]
fn bits_of_equal_portable(bytes: &[u8; 64], wanted: u8) -> u64 {
    let equal = bytes.iter().map(|&byte| u64::from(byte == wanted));
    equal.rfold(0, |bits, bit| bits << 1 | bit)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_vector_comparison_agrees_with_the_portable_one() {
        let bytes = std::array::from_fn(|at| (at * at % 7 * 40) as u8);
        for wanted in 0..=u8::MAX {
            assert_eq!(
                super::bits_of_equal(&bytes, wanted),
                super::bits_of_equal_portable(&bytes, wanted)
            );
        }
    }
}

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

/// The cells of a record that are still to be found.
pub(super) struct Rest<'a> {
    pub cells_before: usize,
    pub text: &'a str,
}

impl<'a> Rest<'a> {
    pub(super) fn whole(record: &'a str) -> Self {
        Self {
            cells_before: 0,
            text: record,
        }
    }
}

/// What the search for a record's delimiters met.
#[derive(Default)]
struct Scan {
    /// It reached the record's end.
    is_complete: bool,
    /// A cell may start or end with padding.
    may_be_padded: bool,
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

    /// Sets the cells of a row up to the first with a quote, and gives what is left. `columns` are
    /// the cells' destinations. A row with another number of cells is left whole.
    #[inline]
    pub(super) fn set_plain<'r>(
        &mut self,
        row: usize,
        record: &'r str,
        syntax: Syntax,
        columns: &[Option<usize>],
    ) -> Option<Rest<'r>> {
        let whole = Some(Rest::whole(record));
        let Some(start) = self.offset_of(record).filter(|_| syntax.delimiter != b' ') else {
            return whole;
        };
        let scan = self.find_ends(start..start + record.len(), syntax.delimiter);
        let cells = self.ends.len();
        if cells > columns.len() || scan.is_complete && cells < columns.len() {
            return whole;
        }
        let mut next = start as u32;
        let spans = &mut self.spans[row * self.columns..][..self.columns];
        for (&end, column) in self.ends.iter().zip(columns) {
            if let Some(column) = *column {
                spans[column] = (next, end);
            }
            next = end + 1;
        }
        if scan.may_be_padded {
            for &column in columns[..cells].iter().flatten() {
                spans[column] = unpadded(self.text.as_bytes(), spans[column]);
            }
        }
        (!scan.is_complete).then(|| Rest {
            cells_before: cells,
            text: &record[next as usize - start..],
        })
    }

    /// Looks at 64 bytes at once, until there is a quote or the text has no more.
    #[inline]
    fn find_ends(&mut self, record: Range<usize>, delimiter: u8) -> Scan {
        self.ends.clear();
        let mut scan = Scan::default();
        for start in record.clone().step_by(64) {
            let Some(window) = self.text.as_bytes()[start..].first_chunk::<64>() else {
                return scan;
            };
            let in_record = u64::MAX >> (64 - (record.end - start).min(64));
            let quotes = bits_of_equal(window, b'"') & in_record;
            let before_quotes = quotes.wrapping_sub(1) & !quotes;
            let mut delimiters = bits_of_equal(window, delimiter) & in_record & before_quotes;

            // The window's own first and last byte count as edges too.
            let edges = (delimiters << 1) | (delimiters >> 1) | 1 | (in_record ^ (in_record >> 1));
            let padding = bits_of_equal(window, b' ') | bits_of_equal(window, b'\t');
            scan.may_be_padded |= padding & !delimiters & edges & in_record != 0;

            while delimiters != 0 {
                self.ends.push(start as u32 + delimiters.trailing_zeros());
                delimiters &= delimiters - 1;
            }
            if quotes != 0 {
                return scan;
            }
        }
        self.ends.push(record.end as u32);
        scan.is_complete = true;
        scan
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
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::{Grid, Syntax};

    proptest! {
        #![proptest_config(crate::tests::config(2000))]

        #[test]
        fn the_plain_cells_and_the_rest_are_the_cells_of_the_record(
            cells in vec(select(["", "1", " a b", "c\t ", "12345678901", "é", " \"q,;\" "].as_slice()), 1..30),
            delimiter in select([",", "\t"].as_slice()),
            room_after in 0..80usize,
        ) {
            let syntax = Syntax { delimiter: delimiter.as_bytes()[0], quotes: true };
            let record = cells.join(delimiter);
            let text = format!("{record}\n{}", " ".repeat(room_after));
            let record = &text[..record.len()];
            let expected: Vec<_> = syntax.cells(record).map(Result::unwrap).collect();

            let columns = Vec::from_iter((0..expected.len()).map(Some));
            let mut grid = Grid::new(&text, columns.len());
            grid.reset(1);
            if let Some(rest) = grid.set_plain(0, record, syntax, &columns) {
                for (at, cell) in syntax.cells(rest.text).enumerate() {
                    grid.set(0, rest.cells_before + at, &cell.unwrap());
                }
            }
            for (at, cell) in expected.iter().enumerate() {
                prop_assert_eq!(grid.column(at).next().unwrap().text(), cell);
            }
        }
    }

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

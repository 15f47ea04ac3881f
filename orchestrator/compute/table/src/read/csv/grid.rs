//! The cells of a few rows, found row by row and then converted column by column.
//!
//! Taking one column at a time keeps each loop to one type, which the processor predicts far better.

use std::ops::Range;

use super::cells::Syntax;
use crate::{bitmap, parse::Cell, read::scanner::is_padding};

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
            unescaped: String::new(),
            columns,
            spans: Vec::new(),
            ends: Vec::new(),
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

    /// Sets a whole row, if the record has no quotes and one cell for each of `columns`, which says where it goes.
    #[inline]
    pub(super) fn set_plain(
        &mut self,
        row: usize,
        record: &str,
        syntax: Syntax,
        columns: &[Option<usize>],
    ) -> Option<()> {
        let start = self
            .offset_of(record)
            .filter(|_| syntax.delimiter != b' ')?;
        self.find_ends(start..start + record.len(), syntax.delimiter)
            .filter(|()| self.ends.len() == columns.len())?;
        let (bytes, spans) = (
            self.text.as_bytes(),
            &mut self.spans[row * self.columns..][..self.columns],
        );
        let mut next = start;
        for (&end, column) in self.ends.iter().zip(columns) {
            let (mut start, mut end) =
                (std::mem::replace(&mut next, end as usize + 1), end as usize);
            while is_padding(bytes[start]) && start < end {
                start += 1;
            }
            while is_padding(bytes[end.saturating_sub(1)]) && start < end {
                end -= 1;
            }
            if let Some(column) = *column {
                spans[column] = (start as u32, end as u32);
            }
        }
        Some(())
    }

    /// Looks at 64 bytes at once. `None` if there is a quote.
    #[inline]
    fn find_ends(&mut self, record: Range<usize>, delimiter: u8) -> Option<()> {
        self.ends.clear();
        for start in record.clone().step_by(64) {
            let window = self.text.as_bytes()[start..].first_chunk::<64>()?;
            let in_record = u64::MAX >> (64 - (record.end - start).min(64));
            if bitmap::of_equal(window, b'"') & in_record != 0 {
                return None;
            }
            let mut delimiters = bitmap::of_equal(window, delimiter) & in_record;
            while delimiters != 0 {
                self.ends.push(start as u32 + delimiters.trailing_zeros());
                delimiters &= delimiters - 1;
            }
        }
        self.ends.push(record.end as u32);
        Some(())
    }

    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = Cell<'_>> {
        self.spans[column..]
            .iter()
            .step_by(self.columns)
            .map(|&(start, end)| {
                let len = (end - start) as usize;
                match (start as usize).checked_sub(self.text.len()) {
                    None => Cell {
                        source: self.text,
                        start: start as usize,
                        len,
                    },
                    Some(start) => Cell {
                        source: &self.unescaped,
                        start,
                        len,
                    },
                }
            })
    }

    #[inline]
    fn offset_of(&self, part: &str) -> Option<usize> {
        part.as_ptr()
            .addr()
            .checked_sub(self.text.as_ptr().addr())
            .filter(|&offset| offset < self.text.len())
    }
}

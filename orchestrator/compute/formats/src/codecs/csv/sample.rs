//! The first rows of a file, from which its dialect is worked out.

use std::{borrow::Cow, io::Cursor};

use millrace_contract::Failure;
use millrace_table::limits;

use super::cells::{StrayQuote, Syntax};
use crate::{
    InputFile, ReadOptions,
    parse::{is_null_word, is_placeholder, parse_float, parse_timestamp, undecorate},
    read::{Record, Scanner},
};

const SAMPLE_BYTES: usize = 256 << 10;
const SAMPLE_ROWS: usize = 100;

/// The start of a file, in whole lines.
pub(super) struct Sample<'a> {
    pub file: &'a InputFile,
    pub options: &'a ReadOptions,
    /// The lines that an option or a `sep=` line says to pass over.
    pub skipped: u64,
    bytes: Vec<u8>,
}

pub(super) struct Row {
    pub line: u64,
    pub last_line: u64,
    /// The record as it is in the file.
    pub bytes: Vec<u8>,
    pub cells: Vec<String>,
    pub has_loose_quote: bool,
}

impl<'a> Sample<'a> {
    pub(super) fn read(file: &'a InputFile, options: &'a ReadOptions) -> Result<Self, Failure> {
        let mut stream = file.text(options)?;
        let skipped = options.skip_lines.unwrap_or(0);
        let mut len = SAMPLE_BYTES;
        let mut bytes;
        loop {
            (bytes, stream) = file.peek(stream, len)?;
            let lines = memchr::memchr2_iter(b'\n', b'\r', &bytes).count() as u64;
            if bytes.len() < len {
                break;
            } else if lines / 2 >= skipped.saturating_add(8) || len > limits::ROW_BYTES {
                bytes.truncate(memchr::memrchr2(b'\n', b'\r', &bytes).unwrap_or(len));
                break;
            }
            len *= 2;
        }
        Ok(Self {
            file,
            options,
            skipped,
            bytes,
        })
    }

    /// From Excel's `sep=;` line.
    pub(super) fn declared_delimiter(&self) -> Option<u8> {
        let line = self.bytes.strip_prefix(b"\"").unwrap_or(&self.bytes);
        let [key @ .., delimiter, end] = line.first_chunk::<6>()?;
        let is_declared = key.eq_ignore_ascii_case(b"sep=") && b"\r\n\"".contains(end);
        let is_allowed = delimiter.is_ascii() && !b"\r\n\"".contains(delimiter);
        (is_declared && is_allowed && self.skipped == 0).then_some(*delimiter)
    }

    pub(super) fn syntax(&self, delimiter: u8) -> Syntax {
        let quotes = self.options.quotes != Some(false);
        Syntax { delimiter, quotes }
    }

    /// The first rows that are not blank, and what stopped the scan, if anything did.
    pub(super) fn rows(&self, delimiter: u8) -> (Vec<Row>, Option<Failure>) {
        let mut rows = Vec::new();
        let failure = self.scan(self.syntax(delimiter), &mut rows).err();
        (rows, failure)
    }

    fn scan(&self, syntax: Syntax, rows: &mut Vec<Row>) -> Result<(), Failure> {
        let stream = Box::new(Cursor::new(self.bytes.clone()));
        let mut scanner = Scanner::new(self.file, stream, syntax.quoting());
        scanner.skip_lines(self.skipped)?;
        while rows.len() < SAMPLE_ROWS
            && let Some(record) = scanner.next()?
        {
            if !syntax.is_blank(record.bytes) {
                rows.push(Row::new(&record, syntax));
            }
        }
        Ok(())
    }
}

impl Row {
    fn new(record: &Record<'_>, syntax: Syntax) -> Self {
        let text = String::from_utf8_lossy(record.bytes);
        let cells: Vec<_> = syntax.cells(&text).take(limits::COLUMNS + 1).collect();
        let has_loose_quote = cells.iter().any(|cell| match cell {
            Ok(Cow::Borrowed(cell)) => cell.contains('"'),
            Ok(Cow::Owned(_)) => false,
            Err(StrayQuote) => true,
        });
        let cells = cells.into_iter().flatten();
        Self {
            line: record.line,
            last_line: record.last_line,
            bytes: record.bytes.to_vec(),
            cells: cells.map(|cell| cell.trim().to_owned()).collect(),
            has_loose_quote,
        }
    }

    /// Whether an option or the model asks for a column by one of the row's cells.
    pub(super) fn is_asked_for(&self, options: &ReadOptions) -> bool {
        self.cells.iter().any(|name| options.asks_for(name))
    }

    pub(super) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// Empty past the row's end.
    pub(super) fn cell(&self, at: usize) -> &str {
        self.cells.get(at).map_or("", String::as_str)
    }

    pub(super) fn is_comment(&self) -> bool {
        self.cell(0).starts_with('#')
    }

    /// Whether the row has a number where a header would have a name. Years do head columns.
    pub(super) fn is_data(&self) -> bool {
        self.cells.iter().any(|cell| {
            let is_number = cell.starts_with(|c: char| !c.is_alphabetic())
                && cell.replace(',', ".").parse::<f64>().is_ok();
            is_number && !matches!(cell.parse::<u32>(), Ok(1900..2200))
        })
    }

    /// Whether the row has a word above a column of numbers or dates, as a header does.
    pub(super) fn heads(&self, below: &[Self]) -> bool {
        let is_word = |cell: &str| !is_missing(cell) && !is_typed(cell);
        (0..self.cells.len()).any(|at| is_word(self.cell(at)) && is_typed_column(below, at))
    }
}

/// Whether most of the column's values are numbers or dates.
pub(super) fn is_typed_column(rows: &[Row], at: usize) -> bool {
    let cells = rows.iter().map(|row| row.cell(at));
    let values = cells.filter(|cell| !is_missing(cell));
    values.clone().filter(|cell| is_typed(cell)).count() * 2 > values.count()
}

pub(super) fn is_missing(cell: &str) -> bool {
    cell.is_empty() || is_null_word(cell) || is_placeholder(cell)
}

/// Whether the cell is a number or a date, in any notation.
pub(super) fn is_typed(cell: &str) -> bool {
    readings(cell) != [None; 2]
        || parse_timestamp(cell, false).is_some()
        || parse_timestamp(cell, true).is_some()
}

/// The cell as a finite number with a decimal point, and with a decimal comma.
pub(super) fn readings(cell: &str) -> [Option<f64>; 2] {
    match plain_readings(cell) {
        [None, None] => undecorate(cell).map_or([None; 2], |parts| plain_readings(&parts.number)),
        plain => plain,
    }
}

fn plain_readings(number: &str) -> [Option<f64>; 2] {
    let readings = [false, true].map(|comma| parse_float::<f64>(number, Some(comma)));
    readings.map(|reading| reading.filter(|value| value.is_finite()))
}

//! The names of a file's columns, and the rows that repeat or annotate them.

use millrace_contract::Failure;
use millrace_table::{find_name, repeated};

use super::{
    cells::Syntax,
    sample::{Row, Sample, is_missing, is_typed, is_typed_column},
};
use crate::{
    ReadOptions,
    parse::{Escaping, excerpt, is_known_unit, tidy},
    read::Remarks,
};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(super) struct Header {
    /// For each cell of a row, its column's name; `None` if that has neither name nor values.
    pub cells: Vec<Option<String>>,
    /// The columns without a name at the start of the row, where pandas and R put their index.
    pub indexes: Vec<String>,
    /// The row as it is in the file, and its cells.
    pub written: Option<(Vec<u8>, Vec<String>)>,
    /// The row of units beneath it.
    pub units: Option<Vec<u8>>,
}

/// A later row that is a header, as in files that were joined end to end.
pub(super) enum Repeat {
    Same,
    InAnotherOrder,
}

impl Header {
    pub(super) fn given(names: &[String], row: Option<&Row>) -> Self {
        Self {
            cells: names.iter().cloned().map(Some).collect(),
            indexes: Vec::new(),
            written: row.map(|row| (row.bytes.clone(), row.cells.clone())),
            units: None,
        }
    }

    pub(super) fn read(
        &Sample { file, options, .. }: &Sample<'_>,
        row: &Row,
        below: &[Row],
        remarks: &mut Remarks,
    ) -> Result<Self, Failure> {
        let is_text =
            |text: &str| !text.contains('\0') && options.first_undecodable(text).is_none();
        if !str::from_utf8(&row.bytes).is_ok_and(is_text) {
            return Err(file.undecodable(row.line, options));
        }
        let names = (0..row.cells.len()).map(|at| column_name(row, below, at));
        let cells: Vec<Option<String>> = names.collect();
        if options.skip_lines.is_none() && is_a_row_of_data(options, row, below) {
            let problem = format!(
                "this holds numbers, so it may not be a header; \
                 give `names` if it is a row, or set `skip_lines: {}` if it is the header",
                row.line - 1
            );
            return Err(file.refuse_line(row.line, problem));
        }
        if let Some(name) = repeated(cells.iter().flatten().map(String::as_str)) {
            let problem = format!(
                "two columns are named `{}`; rename one, \
                 or give `names` with `skip_lines` (without it if the file has no header)",
                excerpt(name)
            );
            return Err(file.refuse_line(row.line, problem));
        }

        let leading = row.cells.iter().take_while(|cell| cell.is_empty()).count();
        for (at, name) in cells.iter().enumerate().skip(leading) {
            if let (Some(name), "") = (name, row.cell(at)) {
                remarks.note(file.at(row.line, format!("a column has no name, so it is `{name}`")));
            }
        }
        let index_cells = leading.max(was_an_index(row, below).into());
        Ok(Self {
            indexes: cells[..index_cells].iter().flatten().cloned().collect(),
            cells,
            written: Some((row.bytes.clone(), row.cells.clone())),
            units: None,
        })
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.cells.iter().flatten().cloned().collect()
    }

    /// Every record is put to this, so it tells most by their length and first byte.
    #[inline]
    pub(super) fn repeat(&self, record: &[u8], syntax: Syntax) -> Option<Repeat> {
        if self.units.as_deref() == Some(record) {
            return Some(Repeat::Same);
        }
        let (bytes, names) = self.written.as_ref()?;
        let first_name = names.first()?.as_bytes();
        let may_be = match record.first() {
            Some(b'"') if bytes.first() != Some(&b'"') => record[1..].starts_with(first_name),
            Some(0xef) => record.starts_with(BYTE_ORDER_MARK.as_bytes()),
            _ if record.len() == bytes.len() => letter_sum(record) == letter_sum(bytes),
            _ => {
                bytes.first() == Some(&b'"')
                    && !first_name.is_empty()
                    && record.starts_with(first_name)
            }
        };
        if !may_be {
            return None;
        }
        repeat(record, syntax, names)
    }
}

/// `None` for a column with neither a name nor values.
fn column_name(header: &Row, below: &[Row], at: usize) -> Option<String> {
    match header.cell(at) {
        "" if below.iter().all(|row| row.cell(at).is_empty()) => None,
        "" => Some(format!("column_{}", at + 1)),
        name => Some(tidy(Escaping::Formulas.unescape(name)).into_owned()),
    }
}

/// The same for any order and case of the same letters.
fn letter_sum(bytes: &[u8]) -> u32 {
    let letters = bytes.iter().map(|&byte| u32::from(byte | 0x20));
    letters.fold(0, u32::wrapping_add)
}

#[cold]
fn repeat(record: &[u8], syntax: Syntax, names: &[String]) -> Option<Repeat> {
    let text = str::from_utf8(record).ok()?;
    let cells = syntax.cells(text.trim_start_matches(BYTE_ORDER_MARK));
    let cells: Vec<_> = cells.flatten().collect();
    // In one column, or under numbers, a value may well equal the name.
    if cells.len() != names.len()
        || names.len() == 1 && !text.starts_with(BYTE_ORDER_MARK)
        || names.iter().all(|name| name.is_empty() || is_typed(name))
    {
        return None;
    }
    if std::iter::zip(&cells, names).all(|(cell, name)| is_same_name(cell, name)) {
        return Some(Repeat::Same);
    }
    let mut positions = Vec::new();
    for cell in &cells {
        positions.push(find_name(cell, names.iter().map(String::as_str))?);
    }
    positions.sort_unstable();
    let has_each_name = positions.into_iter().eq(0..cells.len());
    has_each_name.then_some(Repeat::InAnotherOrder)
}

pub(super) fn is_same_name(one: &str, other: &str) -> bool {
    find_name(one, [other].into_iter()).is_some()
}

/// Whether nothing sets the first row apart from the numbers beneath it.
fn is_a_row_of_data(options: &ReadOptions, row: &Row, below: &[Row]) -> bool {
    // As pandas numbers the columns of an array, with or without its index before them.
    let filled = row.cells.iter().filter(|cell| !cell.is_empty());
    let counts_up = row.filled() > 2 && filled.zip(0u32..).all(|(cell, at)| cell.parse() == Ok(at));
    let is_header = counts_up || row.heads(below) || row.is_asked_for(options);
    row.is_data() && !is_header
}

/// Whether the first column is the row numbers that pandas' `reset_index` makes.
fn was_an_index(header: &Row, below: &[Row]) -> bool {
    let numbers = below.iter().map(|row| row.cell(0));
    ["index", "level_0"].contains(&header.cell(0))
        && below.len() > 2
        && numbers.clone().all(|cell| cell.parse::<u64>().is_ok())
        && repeated(numbers).is_none()
}

/// The first row beneath a header, if it has units such as `kg` and `-` over the others' numbers.
pub(super) fn units_row(rows: &[Row]) -> Option<&Row> {
    let (row, below) = rows.split_first()?;
    let mut typed_columns = 0;
    let mut over_numbers = Vec::new();
    let mut over_text = Vec::new();
    for (at, cell) in row.cells.iter().enumerate() {
        if is_typed_column(below, at) {
            typed_columns += 1;
            over_numbers.extend((!cell.is_empty()).then_some(cell.as_str()));
        } else if !is_missing(cell) {
            over_text.push(at);
        }
    }
    if over_numbers.iter().any(|cell| holds_a_number(cell)) {
        return None;
    }
    let has_unit = over_numbers.iter().any(|cell| is_unit(cell));
    let is_units = if over_text.is_empty() {
        // One word among numbers may be a flawed value, and dashes alone may be missing ones.
        let has_words = over_numbers.iter().any(|cell| !is_missing(cell));
        let has_dashes = over_numbers.contains(&"-") && typed_columns < row.cells.len();
        has_unit || has_words && typed_columns > 1 || has_dashes
    } else {
        let recurs = |at: usize| below.iter().any(|other| other.cell(at) == row.cell(at));
        has_unit && !over_text.into_iter().any(recurs)
    };
    is_units.then_some(row)
}

fn is_unit(cell: &str) -> bool {
    is_known_unit(cell) || cell.starts_with(['(', '[']) && cell.ends_with([')', ']'])
}

fn holds_a_number(cell: &str) -> bool {
    is_typed(cell) || cell.split_whitespace().any(is_typed)
}

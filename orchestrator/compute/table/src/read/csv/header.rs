//! The names of a file's columns, and the rows that repeat or annotate them.

use millrace_contract::Failure;

use super::{
    cells::Syntax,
    sample::{Row, is_missing, is_typed, is_typed_column},
};
use crate::{
    find_name,
    parse::{Escaping, excerpt, is_known_unit, tidy},
    read::{InputFile, ReadOptions, Remarks},
    schema::repeated,
};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(super) struct Header {
    /// For each cell of a row, its column's name; `None` where the column has neither name nor values.
    pub cells: Vec<Option<String>>,
    /// The columns without a name at the start of the row, where pandas and R put their index.
    pub indexes: Vec<String>,
    /// The row as it is in the file, and its cells.
    written: Option<(Vec<u8>, Vec<String>)>,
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
        file: &InputFile,
        options: &ReadOptions,
        row: &Row,
        below: &[Row],
        remarks: &mut Remarks,
    ) -> Result<Self, Failure> {
        let is_text =
            |text: &str| !text.contains('\0') && options.first_undecodable(text).is_none();
        if !str::from_utf8(&row.bytes).is_ok_and(is_text) {
            return Err(file.undecodable(row.line, options));
        }
        let name = |at: usize| match row.cell(at) {
            "" => below
                .iter()
                .any(|row| !row.cell(at).is_empty())
                .then(|| format!("column_{}", at + 1)),
            name => Some(tidy(Escaping::Formulas.unescape(name)).into_owned()),
        };
        let cells: Vec<Option<String>> = (0..row.cells.len()).map(name).collect();
        if options.skip_lines.is_none() && is_a_row_of_data(options, row, below) {
            let fix = format!(
                "give `names` if it is a row, or set `skip_lines: {}` if it is the header",
                row.line - 1
            );
            return Err(file.refuse_line(
                row.line,
                format!("this holds numbers, so it may not be a header; {fix}"),
            ));
        }
        if let Some(name) = repeated(cells.iter().flatten().map(String::as_str)) {
            let fix = "rename one, or give `names` with `skip_lines` (without it if the file has no header)";
            return Err(file.refuse_line(
                row.line,
                format!("two columns are named `{}`; {fix}", excerpt(name)),
            ));
        }

        let leading = row.cells.iter().take_while(|cell| cell.is_empty()).count();
        for (at, name) in cells.iter().enumerate().skip(leading) {
            if let (Some(name), "") = (name, row.cell(at)) {
                remarks.note(file.at(row.line, format!("a column has no name, so it is `{name}`")));
            }
        }
        let index_cells = if leading == 0 && was_an_index(row, below) {
            1
        } else {
            leading
        };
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
        if may_be {
            repeat(record, syntax, names)
        } else {
            None
        }
    }
}

/// The same for any order and case of the same letters.
fn letter_sum(bytes: &[u8]) -> u32 {
    bytes
        .iter()
        .fold(0, |sum, &byte| sum.wrapping_add(u32::from(byte | 0x20)))
}

#[cold]
fn repeat(record: &[u8], syntax: Syntax, names: &[String]) -> Option<Repeat> {
    let text = str::from_utf8(record)
        .ok()?
        .trim_start_matches(BYTE_ORDER_MARK);
    let cells: Vec<_> = syntax.cells(text).flatten().collect();
    // In one column, or under numbers, a value may well equal the name.
    if cells.len() != names.len()
        || names.len() == 1 && !record.starts_with(BYTE_ORDER_MARK.as_bytes())
    {
        return None;
    }
    if names.iter().all(|name| name.is_empty() || is_typed(name)) {
        return None;
    }
    let names = || names.iter().map(String::as_str);
    if cells
        .iter()
        .zip(names())
        .all(|(cell, name)| find_name(cell, [name].into_iter()).is_some())
    {
        return Some(Repeat::Same);
    }
    let mut positions = cells
        .iter()
        .map(|cell| find_name(cell, names()))
        .collect::<Option<Vec<_>>>()?;
    positions.sort_unstable();
    positions
        .into_iter()
        .eq(0..cells.len())
        .then_some(Repeat::InAnotherOrder)
}

/// Whether nothing sets the first row apart from the numbers beneath it.
fn is_a_row_of_data(options: &ReadOptions, row: &Row, below: &[Row]) -> bool {
    // As pandas numbers the columns of an array, with or without its index before them.
    let numbered = row.cells.iter().filter(|cell| cell.parse::<f64>().is_ok());
    let is_array = row
        .cells
        .iter()
        .all(|cell| cell.is_empty() || cell.parse::<u32>().is_ok());
    let counts_up = is_array
        && row.filled() > 2
        && numbered
            .zip(0..)
            .all(|(cell, at): (_, u32)| cell.parse() == Ok(at));
    let is_header =
        counts_up || row.heads(below) || row.cells.iter().any(|name| options.asks_for(name));
    row.is_data() && !is_header
}

/// Whether the first column is the row numbers that pandas' `reset_index` makes.
fn was_an_index(header: &Row, below: &[Row]) -> bool {
    let mut numbers = below.iter().map(|row| row.cell(0));
    ["index", "level_0"].contains(&header.cell(0))
        && below.len() > 2
        && numbers.clone().all(|cell| cell.parse::<u64>().is_ok())
        && repeated(numbers.by_ref()).is_none()
}

/// The first of the rows beneath a header, if it has units such as `kg` and `-` where the others have numbers.
pub(super) fn units_row(rows: &[Row]) -> Option<&Row> {
    let (row, below) = rows.split_first()?;
    let is_typed_at = |at: &usize| is_typed_column(below, *at);
    let filled = || (0..row.cells.len()).filter(|&at| !row.cell(at).is_empty());
    let over_numbers: Vec<&str> = filled()
        .filter(is_typed_at)
        .map(|at| row.cell(at))
        .collect();
    let is_bracketed = |cell: &str| cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
    let is_unit = |cell: &&str| is_known_unit(cell) || is_bracketed(cell);
    let holds_a_number = |cell: &&str| is_typed(cell) || cell.split_whitespace().any(is_typed);
    if over_numbers.iter().any(holds_a_number) {
        return None;
    }
    let mut over_text = filled()
        .filter(|at| !is_typed_at(at) && !is_missing(row.cell(*at)))
        .peekable();
    let is_units = if over_text.peek().is_some() {
        let recurs = |at: usize| below.iter().any(|other| other.cell(at) == row.cell(at));
        over_numbers.iter().any(is_unit) && !over_text.any(recurs)
    } else {
        // One word among numbers may be a flawed value, and dashes alone may be missing ones.
        let typed_columns = (0..row.cells.len()).filter(is_typed_at).count();
        let has_words = over_numbers.iter().any(|cell| !is_missing(cell));
        let has_dashes = over_numbers.contains(&"-") && typed_columns < row.cells.len();
        over_numbers.iter().any(is_unit) || has_words && typed_columns > 1 || has_dashes
    };
    is_units.then_some(row)
}

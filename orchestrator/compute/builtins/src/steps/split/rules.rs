//! The splits that need no random draw. Each gives the part of every row.

use millrace_contract::Failure;
use millrace_table::{DataType, Part, Scalar, Spellings, Table, arrays};

use super::options::{Bound, Time};
use crate::cells::{Cells, TimeColumn, for_each_block};

pub(super) fn by_index(table: &Table, valid: u64, test: Option<u64>) -> Vec<Part> {
    let parts = (0..table.rows()).map(|index| {
        if index.is_multiple_of(valid) {
            Part::Valid
        } else if test.is_some_and(|test| index % test == 1) {
            Part::Test
        } else {
            Part::Train
        }
    });
    parts.collect()
}

pub(super) fn by_columns(
    table: &Table,
    valid: Option<&str>,
    test: Option<&str>,
) -> Result<Vec<Part>, Failure> {
    let mut markers = Vec::new();
    for (name, part) in [(valid, Part::Valid), (test, Part::Test)] {
        if let Some(name) = name {
            markers.push((table.schema().require(name)?, part));
        }
    }
    for_each_block(table, |block| {
        let mut parts = vec![Part::Train; table.block_rows(block)];
        for &(column, marked) in &markers {
            let cells = Cells(table, block, column);
            let flags = cells.read_as(&DataType::Bool, &Spellings::default())?;
            for (row, part) in parts.iter_mut().enumerate() {
                match arrays::number(&flags, row) {
                    None => return Err(cells.refuse(row, "it is null, but must be true or false")),
                    Some(0.0) => {}
                    Some(_) if *part == Part::Train => *part = marked,
                    Some(_) => {
                        let problem = "the row is marked for both validation and test";
                        return Err(cells.refuse(row, problem));
                    }
                }
            }
        }
        Ok(parts)
    })
}

/// Without `from`, no row is a training row.
pub(super) fn by_time(
    table: &Table,
    time: &Time,
    test: Option<&Bound>,
) -> Result<Vec<Part>, Failure> {
    let column = TimeColumn::find(table, &time.column)?;
    let valid_from = bound_in(&column, time.from.as_ref())?;
    let test_from = bound_in(&column, test)?;
    column.map(|time| {
        if test_from.as_ref().is_some_and(|from| time >= *from) {
            Part::Test
        } else if valid_from.as_ref().is_none_or(|from| time >= *from) {
            Part::Valid
        } else {
            Part::Train
        }
    })
}

/// The rows from `since` on and before `until`.
pub(super) fn in_window(table: &Table, time: &Time) -> Result<Vec<usize>, Failure> {
    let column = TimeColumn::find(table, &time.column)?;
    let since = bound_in(&column, time.since.as_ref())?;
    let until = bound_in(&column, time.until.as_ref())?;
    let is_inside = column.map(|time| {
        since.as_ref().is_none_or(|since| time >= *since)
            && until.as_ref().is_none_or(|until| time < *until)
    })?;
    Ok((0..is_inside.len()).filter(|&row| is_inside[row]).collect())
}

fn bound_in(column: &TimeColumn<'_>, bound: Option<&Bound>) -> Result<Option<Scalar>, Failure> {
    let bound = bound.map(|bound| bound.for_column(column.name, column.data_type));
    bound.transpose().map_err(Failure::bad_input)
}

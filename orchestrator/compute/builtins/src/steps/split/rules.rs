//! The splits that need no random draw. Each gives the part of every row.

use arrow_array::{ArrayRef, cast::AsArray, types::TimestampMicrosecondType};
use millrace_contract::Failure;
use millrace_formats::{cast, parse_timestamp};
use millrace_table::{BLOCK_ROWS, DataType, Part, Scalar, Spellings, Table, arrays};
use rayon::prelude::*;

use super::options::{Bound, Time};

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

pub(super) fn by_time(
    table: &Table,
    time: &Time,
    test: Option<&Bound>,
) -> Result<Vec<Part>, Failure> {
    let schema = table.schema();
    let column = schema.require(&time.column)?;
    let field = &schema.fields[column];
    let data_type = match &field.data_type {
        // A date that is an id is kept as it was written.
        DataType::Text if schema.roles.id.contains(&field.name) => &DataType::Timestamp,
        own => own,
    };
    let valid_from = parse_bound(&time.from, &time.column, data_type)?;
    let test_from = test.map(|test| parse_bound(test, &time.column, data_type));
    let test_from = test_from.transpose()?;
    if test_from.as_ref().is_some_and(|test| *test <= valid_from) {
        return Err(Failure::bad_input("`test` must be later than `time.from`"));
    }
    for_each_block(table, |block| {
        let cells = Cells(table, block, column);
        let times = cells.read_as(data_type, table.spellings())?;
        let parts = (0..times.len()).map(|row| match time_at(&times, row) {
            None => Err(cells.refuse(row, "it is null, so the row has no place in time")),
            Some(time) if test_from.as_ref().is_some_and(|from| time >= *from) => Ok(Part::Test),
            Some(time) if time >= valid_from => Ok(Part::Valid),
            Some(_) => Ok(Part::Train),
        });
        parts.collect()
    })
}

/// As a value that compares with [`time_at`]'s.
fn parse_bound(bound: &Bound, column: &str, data_type: &DataType) -> Result<Scalar, Failure> {
    let problem = match (bound, data_type) {
        (Bound::Number(number), _) if data_type.is_numeric() => return Ok(Scalar::Float(*number)),
        (Bound::Text(_), _) if data_type.is_numeric() => {
            format!("column `{column}` holds numbers, so the split must start at one")
        }
        // It must be the same time whether the day or the month comes first.
        (Bound::Text(text), DataType::Timestamp)
            if parse_timestamp(text, true) == parse_timestamp(text, false) =>
        {
            match parse_timestamp(text, false) {
                Some(micros) => return Ok(Scalar::Int(micros)),
                None => format!("`{text}` is not a time, such as 2027-03-04"),
            }
        }
        (_, DataType::Timestamp) => {
            format!("column `{column}` holds times, so give one such as 2027-03-04")
        }
        _ => format!(
            "column `{column}` is {data_type}; make it a `timestamp` with the `types` option of \
             `read`"
        ),
    };
    Err(Failure::bad_input(problem))
}

fn time_at(times: &ArrayRef, row: usize) -> Option<Scalar> {
    match times.as_primitive_opt::<TimestampMicrosecondType>() {
        Some(micros) if times.is_valid(row) => Some(Scalar::Int(micros.value(row))),
        _ => arrays::scalar(times, row),
    }
}

fn for_each_block(
    table: &Table,
    parts: impl Fn(usize) -> Result<Vec<Part>, Failure> + Send + Sync,
) -> Result<Vec<Part>, Failure> {
    // Gathered first, so that of several bad rows the first is always named.
    let by_block: Vec<_> = (0..table.blocks()).into_par_iter().map(parts).collect();
    let by_block: Result<Vec<_>, _> = by_block.into_iter().collect();
    Ok(by_block?.concat())
}

/// A table's block, and a column of it.
struct Cells<'a>(&'a Table, usize, usize);

impl Cells<'_> {
    fn read_as(&self, data_type: &DataType, spellings: &Spellings) -> Result<ArrayRef, Failure> {
        let Self(table, block, column) = *self;
        cast(&table.read_column(block, column)?, data_type, spellings)
            .map_err(|misfit| self.refuse(misfit.row, &misfit.to_string()))
    }

    fn refuse(&self, row: usize, problem: &str) -> Failure {
        let Self(table, block, column) = *self;
        let row = block * BLOCK_ROWS + row + 1;
        let name = &table.schema().fields[column].name;
        Failure::bad_input(format!("row {row}, column `{name}`: {problem}"))
    }
}

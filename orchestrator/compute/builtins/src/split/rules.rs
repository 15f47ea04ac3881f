//! The splits that need no random draw: by columns, by index and by time.

use millrace_contract::Failure;
use millrace_table::{
    BLOCK_ROWS, Column, DataType, Field, Part, Scalar, Spellings, Table, Values, parse_timestamp,
};

use super::options::{Bound, Time};

/// Gives the part of each row in a block.
pub(super) type Assign<'a> = Box<dyn Fn(usize) -> Result<Vec<Part>, Failure> + Sync + 'a>;

pub(super) fn by_columns<'a>(
    table: &'a Table,
    valid: Option<&str>,
    test: Option<&str>,
) -> Result<Assign<'a>, Failure> {
    let mut marks = Vec::new();
    for (name, part) in [(valid, Part::Valid), (test, Part::Test)] {
        marks.extend(
            name.map(|name| table.schema().require(name))
                .transpose()?
                .map(|column| (column, part)),
        );
    }
    Ok(Box::new(move |block| {
        let mut parts = vec![Part::Train; table.block_rows(block)];
        for &(column, part) in &marks {
            let flags = table
                .read_column(block, column)?
                .cast(&DataType::Bool, &Spellings::default());
            let flags = flags.map_err(|misfit| {
                refuse_cell(table, block, misfit.row, column, &misfit.to_string())
            })?;
            for (row, assigned) in parts.iter_mut().enumerate() {
                match (flags.number(row), *assigned) {
                    (None, _) => {
                        return Err(refuse_cell(
                            table,
                            block,
                            row,
                            column,
                            "it is null, but must be true or false",
                        ));
                    }
                    (Some(0.0), _) => {}
                    (_, Part::Train) => *assigned = part,
                    _ => {
                        return Err(refuse_cell(
                            table,
                            block,
                            row,
                            column,
                            "the row is marked for both validation and test",
                        ));
                    }
                }
            }
        }
        Ok(parts)
    }))
}

pub(super) fn by_index(table: &Table, valid: u64, test: Option<u64>) -> Assign<'_> {
    let part = move |index: usize| match index as u64 {
        index if index.is_multiple_of(valid) => Part::Valid,
        index if test.is_some_and(|test| index % test == 1) => Part::Test,
        _ => Part::Train,
    };
    Box::new(move |block| {
        Ok((block * BLOCK_ROWS..)
            .take(table.block_rows(block))
            .map(part)
            .collect())
    })
}

pub(super) fn by_time<'a>(
    table: &'a Table,
    time: &Time,
    test: Option<&Bound>,
) -> Result<Assign<'a>, Failure> {
    let column = table.schema().require(&time.column)?;
    // A date that is an id is kept as it was written.
    let data_type = match &table.schema().fields[column] {
        Field {
            name,
            data_type: DataType::Text,
        } if table.schema().roles.id.contains(name) => &DataType::Timestamp,
        field => &field.data_type,
    };
    let start = |bound: &Bound| match (bound, data_type) {
        (Bound::Number(number), _) if data_type.is_numeric() => Ok(Scalar::Float(*number)),
        (Bound::Text(text), DataType::Timestamp)
            if parse_timestamp(text, true) == parse_timestamp(text, false) =>
        {
            parse_timestamp(text, false)
                .map(Scalar::Int)
                .ok_or_else(|| format!("`{text}` is not a time, such as 2027-03-04"))
        }
        (_, DataType::Timestamp) => Err(format!(
            "column `{}` holds times, so give one such as 2027-03-04",
            time.column
        )),
        _ if data_type.is_numeric() => Err(format!(
            "column `{}` holds numbers, so the split must start at one",
            time.column
        )),
        _ => Err(format!(
            "column `{}` is {data_type}; make it a `timestamp` with the `types` option of `read`",
            time.column
        )),
    };
    let valid = start(&time.from).map_err(Failure::bad_input)?;
    let test = test.map(start).transpose().map_err(Failure::bad_input)?;
    if test.as_ref().is_some_and(|test| *test <= valid) {
        return Err(Failure::bad_input("`test` must be later than `time.from`"));
    }
    Ok(Box::new(move |block| {
        let times = table
            .read_column(block, column)?
            .cast(data_type, table.spellings());
        let times = times
            .map_err(|misfit| refuse_cell(table, block, misfit.row, column, &misfit.to_string()))?;
        let times = match times {
            Column {
                values: Values::Timestamp(micros),
                validity,
            } => Column {
                values: Values::Int(micros),
                validity,
            },
            numbers => numbers,
        };
        let part = |row| match times.scalar(row) {
            None => Err(refuse_cell(
                table,
                block,
                row,
                column,
                "it is null, so the row has no place in time",
            )),
            Some(time) if test.as_ref().is_some_and(|test| time >= *test) => Ok(Part::Test),
            Some(time) => Ok(if time >= valid {
                Part::Valid
            } else {
                Part::Train
            }),
        };
        (0..times.len()).map(part).collect()
    }))
}

fn refuse_cell(table: &Table, block: usize, row: usize, column: usize, problem: &str) -> Failure {
    let (row, name) = (
        block * BLOCK_ROWS + row + 1,
        &table.schema().fields[column].name,
    );
    Failure::bad_input(format!("row {row}, column `{name}`: {problem}"))
}

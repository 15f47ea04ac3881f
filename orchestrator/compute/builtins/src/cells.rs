//! Reading the cells that splits and folds go by, with errors that name the row.

use arrow_array::{ArrayRef, cast::AsArray, types::TimestampMicrosecondType};
use millrace_contract::Failure;
use millrace_formats::cast;
use millrace_table::{BLOCK_ROWS, DataType, Scalar, Spellings, Table, arrays, print_rows};
use rayon::prelude::*;

pub(crate) struct TimeColumn<'a> {
    table: &'a Table,
    position: usize,
    pub name: &'a str,
    pub data_type: &'a DataType,
}

impl<'a> TimeColumn<'a> {
    pub(crate) fn find(table: &'a Table, name: &'a str) -> Result<Self, Failure> {
        let schema = table.schema();
        let position = schema.require(name)?;
        let field = &schema.fields[position];
        let data_type = match &field.data_type {
            // A date that is an id is kept as it was written.
            DataType::Text if schema.roles.id.contains(&field.name) => &DataType::Timestamp,
            own => own,
        };
        if *data_type != DataType::Timestamp && !data_type.is_numeric() {
            return Err(Failure::bad_input(format!(
                "column `{name}` is {data_type}; make it a `timestamp` with the `types` option of \
                 `read`"
            )));
        }
        Ok(Self {
            table,
            position,
            name,
            data_type,
        })
    }

    /// What `judge` makes of each row's time.
    pub(crate) fn map<T: Clone + Send>(
        &self,
        judge: impl Fn(Scalar) -> T + Sync,
    ) -> Result<Vec<T>, Failure> {
        for_each_block(self.table, |block| {
            let cells = Cells(self.table, block, self.position);
            let times = cells.read_as(self.data_type, self.table.spellings())?;
            let judged = (0..times.len()).map(|row| match time_at(&times, row) {
                None => Err(cells.refuse(row, "it is null, so the row has no place in time")),
                Some(time) => Ok(judge(time)),
            });
            judged.collect()
        })
    }

    /// For each row, a number that compares as its time does.
    pub(crate) fn keys(&self) -> Result<Vec<i64>, Failure> {
        self.map(|time| match time {
            Scalar::Int(time) => time,
            other => {
                // A float's bits are its sign, then its size in rising order.
                let time = other.as_number().unwrap_or_default();
                let size = time.abs().to_bits().cast_signed();
                if time < 0.0 { -size } else { size }
            }
        })
    }
}

fn time_at(times: &ArrayRef, row: usize) -> Option<Scalar> {
    match times.as_primitive_opt::<TimestampMicrosecondType>() {
        Some(micros) if times.is_valid(row) => Some(Scalar::Int(micros.value(row))),
        _ => arrays::scalar(times, row),
    }
}

/// A hash of each row's value in the column that `group` or `stratify` names.
pub(crate) fn hashes(table: &Table, column: usize) -> Result<Vec<u64>, Failure> {
    let field = &table.schema().fields[column];
    if matches!(field.data_type, DataType::List | DataType::Vector { .. }) {
        return Err(Failure::bad_input(format!(
            "column `{}` holds several values in a row, but `group` and `stratify` need one",
            field.name
        )));
    }
    print_rows(table, &[column])
}

/// The `wanted` columns of these rows, which are in order.
pub(crate) fn gather(
    table: &Table,
    rows: &[usize],
    wanted: &[usize],
) -> Result<Vec<ArrayRef>, Failure> {
    let fields = wanted.iter().map(|&column| &table.schema().fields[column]);
    let mut pieces = vec![Vec::new(); wanted.len()];
    for of_one_block in rows.chunk_by(|a, b| a / BLOCK_ROWS == b / BLOCK_ROWS) {
        let batch = table.read(of_one_block[0] / BLOCK_ROWS, wanted)?;
        let inside = Vec::from_iter(of_one_block.iter().map(|row| (row % BLOCK_ROWS) as u32));
        for (pieces, column) in pieces.iter_mut().zip(batch.columns()) {
            pieces.push(arrays::take(column, &inside));
        }
    }
    let mut columns = Vec::new();
    for (pieces, field) in pieces.iter().zip(fields) {
        let Some(column) = arrays::concat(pieces) else {
            let message = format!("column `{}` has too much text in one block", field.name);
            return Err(Failure::bad_input(message));
        };
        columns.push(column);
    }
    Ok(columns)
}

pub(crate) fn for_each_block<T: Clone + Send>(
    table: &Table,
    of_rows: impl Fn(usize) -> Result<Vec<T>, Failure> + Send + Sync,
) -> Result<Vec<T>, Failure> {
    // Gathered first, so that of several bad rows the first is always named.
    let by_block: Vec<_> = (0..table.blocks()).into_par_iter().map(of_rows).collect();
    let by_block: Result<Vec<_>, _> = by_block.into_iter().collect();
    Ok(by_block?.concat())
}

/// A table's block, and a column of it.
pub(crate) struct Cells<'a>(pub &'a Table, pub usize, pub usize);

impl Cells<'_> {
    pub(crate) fn read_as(
        &self,
        data_type: &DataType,
        spellings: &Spellings,
    ) -> Result<ArrayRef, Failure> {
        let Self(table, block, column) = *self;
        cast(&table.read_column(block, column)?, data_type, spellings)
            .map_err(|misfit| self.refuse(misfit.row, &misfit.to_string()))
    }

    pub(crate) fn refuse(&self, row: usize, problem: &str) -> Failure {
        let Self(table, block, column) = *self;
        let row = block * BLOCK_ROWS + row + 1;
        let name = &table.schema().fields[column].name;
        Failure::bad_input(format!("row {row}, column `{name}`: {problem}"))
    }
}

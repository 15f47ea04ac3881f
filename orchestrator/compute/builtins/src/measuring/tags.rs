//! What the built-in metrics need of a row besides its label: whom it belongs with, and its slices.

use arrow_array::ArrayRef;
use millrace_contract::Failure;
use millrace_evaluation::{Block, Cells};
use millrace_table::{BLOCK_ROWS, Basis, DataType, KeyColumns, Table, arrays, print_block};

/// The default asks for nothing.
#[derive(Default)]
pub(crate) struct Tags {
    pub(super) clusters: bool,
    /// The column within whose values a ranking is measured.
    pub(super) group: Option<usize>,
    pub(super) slices: Vec<usize>,
}

impl Tags {
    /// Adds the tags of some `rows` of a table's block to `tagged`.
    pub(super) fn add(
        &self,
        table: &Table,
        block: usize,
        rows: &[u32],
        tagged: &mut Block,
    ) -> Result<(), Failure> {
        if self.clusters
            && let Some(keys) = cluster_keys(table, block, self.group)?
        {
            tagged.clusters = rows.iter().map(|&row| keys[row as usize]).collect();
        }
        if let Some(column) = self.group {
            tagged.groups = group_keys(table, column, block, rows)?;
        }
        for &column in &self.slices {
            let values = arrays::take(&table.read_column(block, column)?, rows);
            let data_type = &table.schema().fields[column].data_type;
            tagged.slices.push(cells(&values, data_type));
        }
        Ok(())
    }
}

/// Each row goes by the widest that it has: the split's group, a ranking's group, or its id.
/// `None` if the table has none of them.
pub(crate) fn cluster_keys(
    table: &Table,
    block: usize,
    group: Option<usize>,
) -> Result<Option<Vec<u64>>, Failure> {
    let mut choices = Vec::new();
    if let Some(Basis::Group(_)) = table.basis()
        && let Some(keys) = table.basis_keys_in(block)?
    {
        choices.push(keys.into_iter().map(i64::cast_unsigned).collect());
    }
    if let Some(group) = group.or(table.schema().group()) {
        choices.push(print_block(table, block, &[group])?);
    }
    if !table.schema().roles.id.is_empty() {
        let ids = KeyColumns::of(table.schema()).ids;
        choices.push(print_block(table, block, &ids)?);
    }
    Ok(choices.into_iter().reduce(fill_nulls))
}

fn fill_nulls(mut keys: Vec<u64>, others: Vec<u64>) -> Vec<u64> {
    for (key, other) in keys.iter_mut().zip(others) {
        if *key == 0 {
            *key = other;
        }
    }
    keys
}

fn group_keys(
    table: &Table,
    column: usize,
    block: usize,
    rows: &[u32],
) -> Result<Vec<u64>, Failure> {
    let keys = print_block(table, block, &[column])?;
    if let Some(&row) = rows.iter().find(|&&row| keys[row as usize] == 0) {
        let row = block * BLOCK_ROWS + row as usize + 1;
        let name = &table.schema().fields[column].name;
        return Err(Failure::bad_input(format!(
            "row {row}, column `{name}`: it is null, so the row has no group to be ranked in"
        )));
    }
    Ok(rows.iter().map(|&row| keys[row as usize]).collect())
}

fn cells(values: &ArrayRef, data_type: &DataType) -> Cells {
    match (data_type, arrays::to_f64(values)) {
        (DataType::Timestamp, Some(micros)) => Cells::Times(micros),
        (DataType::Int | DataType::F32 | DataType::F64, Some(numbers)) => Cells::Numbers(numbers),
        _ => {
            let scalars = (0..values.len()).map(|row| arrays::scalar(values, row));
            Cells::Texts(scalars.map(|it| Some(it?.to_string())).collect())
        }
    }
}

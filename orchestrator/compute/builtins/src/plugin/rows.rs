//! Picks the rows that a guest may learn from.
//!
//! Leaks are prevented by what a guest is shown. All fitting goes through here, which keeps
//! validation and test rows out of every plugin's reach. When a transform is applied, it gets a key
//! for each training row in place of its label, from which out-of-fold encoders derive a fold.

use arrow_array::ArrayRef;
use millrace_contract::Failure;
use millrace_sandbox::arrow::to_guest;
use millrace_sdk::{Batch, Column};
use millrace_table::{BLOCK_ROWS, KeyColumns, Part, Prints, Spread, Table, arrays};

use crate::labels;

pub(crate) struct TrainingRows<'a> {
    pub table: &'a Table,
    pub columns: &'a [usize],
    /// If given, rows without a label are left out.
    pub label: Option<usize>,
    pub keys: &'a Keys,
}

impl TrainingRows<'_> {
    /// One block's training rows. `encode` turns the block's labels into what the guest is to see.
    pub(crate) fn block(
        &self,
        block: usize,
        encode: impl FnOnce(ArrayRef) -> Result<ArrayRef, Failure>,
    ) -> Result<Batch, Failure> {
        let mut rows = labels::training_rows(self.table, block)?;
        let mut label = None;
        if let Some(column) = self.label {
            let labels = self.table.read_column(block, column)?;
            if let Some(nulls) = labels.nulls() {
                rows.retain(|&row| nulls.is_valid(row as usize));
            }
            label = Some(keep(encode(labels)?, &rows)?);
        }
        let (_, columns, _) = self.table.read(block, self.columns)?.into_parts();
        let columns = columns.into_iter().map(|column| keep(column, &rows));
        let keys = rows
            .iter()
            .map(|&row| self.keys.of_row(block, row as usize));
        let mut batch = Batch::new(columns.collect::<Result<_, _>>()?);
        batch.rows = rows.len();
        batch.label = label;
        batch.weights = labels::weights(self.table, block, &rows)?;
        batch.keys = keys.collect();
        Ok(batch)
    }

    /// Refuses a table with nothing to learn from, and warns of the rows that lack a label.
    pub(crate) fn check(&self, spread: &Spread) -> Result<Vec<String>, Failure> {
        let table = self.table;
        let training = table.split().map_or(table.rows(), |split| split.train);
        if training == 0 {
            return Err(Failure::bad_input("the table has no training rows"));
        }
        let Some(label) = self.label.filter(|&label| table.null_count(label) > 0) else {
            return Ok(Vec::new());
        };
        let mut unlabelled = 0;
        for block in spread.blocks(table.blocks()) {
            let parts = table.parts(block)?;
            arrays::for_each_null(&table.read_column(block, label)?, |row| {
                unlabelled += u64::from(parts[row] == Part::Train);
            });
        }
        match spread.all_gather(unlabelled)?.into_iter().sum::<u64>() {
            0 => Ok(Vec::new()),
            all if all == training => labels::refuse(table, "is null in every training row"),
            some => Ok(vec![format!(
                "{some} of {training} training rows have no label, and were left out"
            )]),
        }
    }
}

/// This also drops the levels of a dictionary that only other rows have.
fn keep(column: ArrayRef, rows: &[u32]) -> Result<Column, Failure> {
    let column = to_guest(column)?;
    if rows.len() == column.len() {
        return Ok(column);
    }
    Ok(column.take(rows))
}

/// Gives each training row the key from which a plugin derives its fold.
pub(crate) enum Keys {
    ByPlace,
    /// For a transform that learns from the label. Continued training can then give a row its fold
    /// again, without which the row's code would tell its label.
    ByContent(Vec<u64>),
}

impl Keys {
    pub(super) fn by_content(table: &Table, spread: &Spread) -> Result<Self, Failure> {
        let Some(raw) = table.raw() else {
            return Ok(Self::ByPlace);
        };
        let columns = KeyColumns::of(raw.schema());
        let prints = Prints::of(&raw, &columns, spread.blocks(raw.blocks()))?;
        prints.row_keys(spread).map(Self::ByContent)
    }

    /// For each row of the block, its key if it is a training row and else 0.
    pub(super) fn of_block(&self, table: &Table, block: usize) -> Result<Vec<u64>, Failure> {
        let parts = table.parts(block)?.into_iter().enumerate();
        let keys = parts.map(|(row, part)| match part {
            Part::Train => self.of_row(block, row),
            Part::Valid | Part::Test => 0,
        });
        Ok(keys.collect())
    }

    fn of_row(&self, block: usize, row: usize) -> u64 {
        let place = block * BLOCK_ROWS + row;
        match self {
            Self::ByPlace => Batch::key(place as u64),
            Self::ByContent(keys) => keys[place],
        }
    }
}

//! Picks the rows that a guest may learn from. All fitting goes through here, which is what keeps
//! validation and test rows out of every plugin's reach.

use millrace_contract::Failure;
use millrace_sdk::Batch;
use millrace_table::{BLOCK_ROWS, Column, KeyColumns, Part, Prints, Spread, Table};

use super::convert;
use crate::labels;

pub(super) struct TrainingRows<'a> {
    pub table: &'a Table,
    pub columns: &'a [usize],
    /// If given, rows without a label are left out.
    pub label: Option<usize>,
    pub keys: &'a Keys,
}

impl TrainingRows<'_> {
    /// One block's training rows. `encode` turns the block's labels into what the guest is to see.
    pub(super) fn block(
        &self,
        block: usize,
        encode: impl FnOnce(Column) -> Result<Column, Failure>,
    ) -> Result<Batch, Failure> {
        let mut rows = labels::training_rows(self.table, block)?;
        let label = self
            .label
            .map(|label| self.table.read_column(block, label))
            .transpose()?;
        if let Some(label) = label.as_ref().filter(|label| label.validity.is_some()) {
            rows.retain(|row| label.is_valid(*row as usize));
        }
        // This also drops the levels of a dictionary that only other rows have.
        let keep = |column: Column| {
            let column = convert::guest_column(column)?;
            Ok(if rows.len() == column.len() {
                column
            } else {
                column.take(&rows)
            })
        };
        let mut batch = Batch::new(
            self.table
                .read(block, self.columns)?
                .into_iter()
                .map(keep)
                .collect::<Result<_, Failure>>()?,
        );
        batch.rows = rows.len();
        batch.label = label.map(|label| keep(encode(label)?)).transpose()?;
        batch.weights = weights(self.table, block, &rows)?;
        batch.keys = rows
            .iter()
            .map(|row| self.keys.of_row(block, *row as usize))
            .collect();
        Ok(batch)
    }

    /// Refuses a table with nothing to learn from, and warns of the rows that lack a label.
    pub(super) fn check(&self, spread: &Spread) -> Result<Vec<String>, Failure> {
        let training = self
            .table
            .split()
            .map_or(self.table.rows(), |split| split.train);
        if training == 0 {
            return Err(Failure::bad_input("the table has no training rows"));
        }
        let Some(label) = self.label.filter(|label| self.table.null_count(*label) > 0) else {
            return Ok(Vec::new());
        };
        let mut unlabelled = 0;
        for block in spread.blocks(self.table.blocks()) {
            let parts = self.table.parts(block)?;
            self.table
                .read_column(block, label)?
                .for_each_null(|row| unlabelled += u64::from(parts[row] == Part::Train));
        }
        let unlabelled: u64 = spread.all_gather(unlabelled)?.into_iter().sum();
        let name = &self.table.schema().fields[label].name;
        match unlabelled {
            0 => Ok(Vec::new()),
            _ if unlabelled == training => Err(Failure::bad_input(format!(
                "label `{name}` is null in every training row"
            ))),
            _ => Ok(vec![format!(
                "{unlabelled} of {training} training rows have no label, and were left out"
            )]),
        }
    }
}

/// Gives each training row the key from which a plugin derives its fold.
pub(super) enum Keys {
    ByPlace,
    /// For a transform that learns from the label. Continued training can then give a row its fold again, without
    /// which the row's code would tell its label.
    ByContent(Vec<u64>),
}

impl Keys {
    pub(super) fn by_content(table: &Table, spread: &Spread) -> Result<Self, Failure> {
        let Some(raw) = table.raw() else {
            return Ok(Self::ByPlace);
        };
        let prints = Prints::of(
            &raw,
            &KeyColumns::of(raw.schema()),
            spread.blocks(raw.blocks()),
        )?;
        prints.row_keys(spread).map(Self::ByContent)
    }

    /// For each row of the block, its key if it is a training row and else 0.
    pub(super) fn of_block(&self, table: &Table, block: usize) -> Result<Vec<u64>, Failure> {
        let parts = table.parts(block)?.into_iter().enumerate();
        Ok(parts
            .map(|(row, part)| {
                if part == Part::Train {
                    self.of_row(block, row)
                } else {
                    0
                }
            })
            .collect())
    }

    fn of_row(&self, block: usize, row: usize) -> u64 {
        let place = block * BLOCK_ROWS + row;
        match self {
            Self::ByPlace => Batch::key(place as u64),
            Self::ByContent(keys) => keys[place],
        }
    }
}

/// The weights of the given rows, if the table has any.
pub(super) fn weights(
    table: &Table,
    block: usize,
    rows: &[u32],
) -> Result<Option<Vec<f64>>, Failure> {
    let Some(column) = table.schema().weight() else {
        return Ok(None);
    };
    let weights = table.read_column(block, column)?;
    let weight = |row: &u32| {
        weights
            .number(*row as usize)
            .filter(|weight| weight.is_finite() && *weight >= 0.0)
            .ok_or_else(|| {
                let (row, name) = (
                    block * BLOCK_ROWS + *row as usize + 1,
                    &table.schema().fields[column].name,
                );
                Failure::bad_input(format!(
                    "row {row}, column `{name}`: a weight must be a number of at least 0"
                ))
            })
    };
    rows.iter().map(weight).collect::<Result<_, _>>().map(Some)
}

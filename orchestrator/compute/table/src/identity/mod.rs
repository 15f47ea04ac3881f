//! Telling rows apart by what they hold, wherever they stand in a table.
//!
//! A row is known by its ids and by its features. Two rows with equal features are *copies*, and
//! count as one row, unless the table is so narrow that they may be *twins* by chance. Twins are
//! told apart by numbering them.
//!
//! Splits and stored records depend on these hashes, so they must never change.

mod prints;
mod record;
mod twins;
mod units;

use millrace_contract::{Blobs, Failure};

pub use self::prints::{KeyColumns, Prints, mix, print_block, print_rows};

use self::record::Record;
use crate::{StoredRecord, Table, arrays};

/// The identity of every row of a table of raw rows.
pub struct Identities {
    pub(crate) prints: Prints,
    /// For each row that may have twins by chance, its key among them.
    twins: Vec<Option<u64>>,
    id_names: Vec<String>,
    /// The ids are 1, 2, 3 and so on, which another file would use again for other rows.
    ids_number_the_rows: bool,
}

impl Identities {
    pub fn of(table: &Table, columns: &KeyColumns) -> Result<Self, Failure> {
        let prints = Prints::of(table, columns, 0..table.blocks())?;
        let ids = columns.ids.iter().map(|&id| &table.schema().fields[id]);
        Ok(Self {
            twins: twins::by_chance(table, &columns.features, &prints)?,
            id_names: ids.map(|id| id.name.clone()).collect(),
            ids_number_the_rows: numbers_the_rows(table, &columns.ids)?,
            prints,
        })
    }

    /// For each row, a hash that it shares with all the rows that must be on its side of a split:
    /// its copies, and those of its group, or else of its id. `groups` are the [`print_rows`] of a
    /// column.
    pub fn units(&self, groups: Option<&[u64]>) -> Vec<u64> {
        units::of(&self.prints, &self.twins, groups)
    }

    /// Stores a record of the `chosen` rows. With `by_id`, it stands for all rows of their ids.
    pub fn record(
        &self,
        blobs: &dyn Blobs,
        by_id: bool,
        chosen: impl Fn(usize) -> bool,
    ) -> Result<StoredRecord, Failure> {
        let mut record = Record::default();
        for row in (0..self.twins.len()).filter(|&row| chosen(row)) {
            let is_by_id = by_id && !self.ids_number_the_rows;
            record.add(&self.prints, row, self.twins[row], is_by_id);
        }
        record.store(blobs, self.id_names.clone())
    }
}

/// Whether the one id counts from 0 or 1, with few gaps and few repeats.
fn numbers_the_rows(table: &Table, ids: &[usize]) -> Result<bool, Failure> {
    let &[id] = ids else { return Ok(false) };
    let rows = table.rows() as usize;
    let mut taken = vec![false; rows + rows / 10 + 2];
    for block in 0..table.blocks() {
        let column = table.read_column(block, id)?;
        for row in 0..column.len() {
            let number =
                arrays::number(&column, row).or_else(|| arrays::text(&column, row)?.parse().ok());
            let whole = number.filter(|number| *number >= 0.0 && number.fract() == 0.0);
            let Some(slot) = whole.and_then(|number| taken.get_mut(number as usize)) else {
                return Ok(false);
            };
            *slot = true;
        }
    }
    Ok(taken.iter().filter(|taken| **taken).count() >= rows - rows / 100)
}

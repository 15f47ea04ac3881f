//! Folds that a trainer makes for its own use, which keep apart what the table's split keeps apart.

use millrace_contract::Failure;
use millrace_table::{Basis, Folds, Identities, KeyColumns, Part, Table};

use super::{shuffle::Shuffle, stretches};
use crate::{
    cells::{TimeColumn, hashes},
    labels, seen,
};

/// Which folds are wanted.
#[derive(Clone, Copy)]
pub(crate) struct Deal {
    pub count: usize,
    pub seed: u64,
    /// Each fold is to have its share of each class.
    pub stratify: bool,
}

impl Deal {
    /// Deals the training rows of a raw or an encoded table. If it was split by time, the folds go forward.
    /// Otherwise copies stay together, and so do the rows of a group or else of an id.
    ///
    /// There are fewer folds than were wanted if there are too few different rows, groups or times.
    pub(crate) fn folds(self, table: &Table) -> Result<Folds, Failure> {
        let dealt = Vec::from_iter(table.all_parts()?.into_iter().map(|it| it == Part::Train));
        let keys = table.basis_keys()?;
        if let (Some(Basis::Time(_)), Some(times)) = (table.basis(), &keys) {
            return Ok(stretches::after_a_first(times, &dealt, self.count));
        }

        let raw = seen::raw_rows(table)?;
        let groups = match (keys, raw.schema().group()) {
            (Some(keys), _) => Some(keys.into_iter().map(i64::cast_unsigned).collect()),
            (None, Some(column)) => Some(hashes(&raw, column)?),
            (None, None) => None,
        };
        let mut strata = None;
        if self.stratify {
            strata = Some(hashes(&raw, labels::column(&raw)?)?);
        }
        let identities = Identities::of(&raw, &KeyColumns::of(raw.schema()))?;
        let units = identities.units(groups.as_deref());
        let shuffle = Shuffle {
            count: self.count,
            seed: self.seed,
        };
        shuffle.folds(&units, strata.as_deref(), &dealt)
    }
}

/// Each row's key in a column that a split goes by.
pub(crate) fn basis_keys(table: &Table, basis: &Basis) -> Result<Vec<i64>, Failure> {
    match basis {
        Basis::Time(name) => TimeColumn::find(table, name)?.keys(),
        Basis::Group(name) => {
            let groups = hashes(table, table.schema().require(name)?)?;
            Ok(groups.into_iter().map(u64::cast_signed).collect())
        }
    }
}

//! A command or a query sees a table's split as a column. This turns that back into a split.

use millrace_contract::{Failure, FailureKind};
use millrace_formats::split_column_name;
use millrace_table::{Identities, KeyColumns, Part, Table, arrays};

use crate::folds::basis_keys;

/// What was `made` from `input`, with a split if it still has the column that showed it.
pub(crate) fn restore(input: &Table, made: Table) -> Result<Table, Failure> {
    let Some(name) = split_column_name(input) else {
        return Ok(made);
    };
    let Some(column) = made.schema().position(&name) else {
        return Ok(made);
    };
    made.with_split(std::slice::from_ref(&name), |block| {
        let marks = made.read_column(block, column)?;
        let parts = (0..marks.len()).map(|row| {
            let mark = arrays::text(&marks, row)?;
            Part::ALL.into_iter().find(|part| part.name() == mark)
        });
        let problem = format!("column `{name}` may hold only train, valid and test");
        parts
            .collect::<Option<_>>()
            .ok_or(Failure::bad_input(problem))
    })
}

/// Notes which rows are in each part, as `split` does, so that a model knows them again.
pub(crate) fn record_rows(input: &Table, made: Table) -> Result<Table, Failure> {
    if made.split().is_none() {
        return Ok(made);
    }
    let identities = Identities::of(&made, &KeyColumns::of(made.schema()))?;
    let made = made.with_identities(&identities, input.keeps_ids_together())?;
    let Some(basis) = input.basis() else {
        return Ok(made);
    };
    match basis_keys(&made, basis) {
        Ok(keys) => made.with_basis(basis.clone(), &keys),
        // The column was dropped, or no longer holds groups or times.
        Err(failure) if failure.kind == FailureKind::BadInput => Ok(made),
        Err(failure) => Err(failure),
    }
}

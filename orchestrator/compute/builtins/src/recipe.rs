//! Fitting a recipe again, on other training rows.

use std::collections::HashSet;

use millrace_contract::Failure;
use millrace_table::{Field, Operation, Stage, Table};

use crate::{job::Job, plugin, steps::derive};

/// Takes a `raw` table with a split through the steps that made `recipe`. Every rank does all of it.
///
/// `kept` are the features that the recipe's own table ended with.
pub(crate) fn fit_again(
    job: &Job<'_>,
    raw: Table,
    recipe: &[Stage],
    kept: &[Field],
) -> Result<Table, Failure> {
    let mut table = raw;
    for (position, stage) in recipe.iter().enumerate() {
        let made = match &stage.operation {
            Operation::Plugin(fitted) => plugin::fit_again(job, &table, stage, fitted),
            Operation::Derived { columns } => derive::apply_again(job, &table, stage, columns),
        };
        table = made.map_err(|failure| Failure {
            message: format!("`{}` could not be done again: {failure}", stage.name),
            ..failure
        })?;
        let markers = split_markers(&table, stage, &recipe[position + 1..], kept);
        if !markers.is_empty() {
            table = table.without_columns(&markers)?;
        }
    }
    Ok(table)
}

/// The outputs of a stage that went nowhere, because they marked a split.
fn split_markers(table: &Table, stage: &Stage, later: &[Stage], kept: &[Field]) -> Vec<String> {
    let taken = later.iter().flat_map(|stage| &stage.inputs);
    let used = HashSet::<&String>::from_iter(taken.chain(kept.iter().map(|field| &field.name)));
    let outputs = stage.outputs.iter().map(|field| &field.name);
    let unused =
        outputs.filter(|name| !used.contains(name) && table.schema().roles.of(name).is_none());
    unused.cloned().collect()
}

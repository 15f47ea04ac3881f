//! What a command's table still has of its input's, found by comparing their rows.

use std::{cmp::Ordering, slice};

use foldhash::HashMap;
use millrace_contract::{Digest, Failure};
use millrace_table::{BLOCK_ROWS, Command, Part, Table, find_name, print_rows};

use super::options::Options;
use crate::job::Job;

/// The columns of one name in two tables.
struct Shared {
    name: String,
    before: usize,
    after: usize,
}

/// `made`, with its input's split if it dropped that column, and with what a model must know of the
/// command.
pub(super) fn inherit(
    job: &Job<'_>,
    options: &Options,
    input: &Table,
    made: Table,
) -> Result<Table, Failure> {
    require_roles(input, &made)?;
    let made = match (input.split(), made.split()) {
        (Some(_), None) => with_parts_of(input, &made)?.unwrap_or(made),
        _ => made,
    };
    let fitted = input.recipe().iter().find(|stage| stage.fitted);
    let command = Command {
        step: job.context.step_name().unwrap_or("exec").to_owned(),
        digest: Digest::of_json(&options.words().into()),
        changed: changed_features(input.raw().as_ref().unwrap_or(input), &made)?,
        after_fit: fitted.map(|stage| stage.name.clone()),
        lost_split: input.split().is_some() && made.split().is_none(),
    };
    made.with_commands([input.commands(), &[command]].concat())
}

/// Whether the command gave back just what it got, so that the input and its recipe can stand in.
pub(super) fn is_unchanged(input: &Table, made: &Table) -> Result<bool, Failure> {
    let all: Vec<usize> = (0..input.schema().fields.len()).collect();
    if input.recipe().is_empty() || input.schema() != made.schema() || input.rows() != made.rows() {
        return Ok(false);
    }
    let keeps_parts = made.split().is_none() || made.all_parts()? == input.all_parts()?;
    Ok(keeps_parts && print_rows(input, &all)? == print_rows(made, &all)?)
}

/// Refuses the input's rows without their weights, or without ids that a split must keep together.
fn require_roles(input: &Table, made: &Table) -> Result<(), Failure> {
    let before = &input.schema().roles;
    let after = &made.schema().roles;
    if after.label.is_none() || input.rows() != made.rows() {
        return Ok(());
    }
    if let (Some(weight), None) = (&before.weight, &after.weight) {
        return Err(dropped(weight, "weight"));
    }
    if after.id.is_empty() && !before.id.is_empty() && input.split().is_none() {
        let ids = before
            .id
            .iter()
            .filter_map(|id| input.schema().position(id));
        let rows_by_id = tally(print_rows(input, &Vec::from_iter(ids))?);
        if rows_by_id.values().any(|&rows| rows > 1) {
            return Err(dropped(&before.id[0], "id"));
        }
    }
    Ok(())
}

fn dropped(column: &str, role: &str) -> Failure {
    Failure::bad_input(format!(
        "the command dropped `{column}`, which is the table's {role}; keep it, or name its new \
         column with `{role}`"
    ))
}

/// Gives each row the part of the input row that it came from, if the unchanged columns tell which.
fn with_parts_of(input: &Table, made: &Table) -> Result<Option<Table>, Failure> {
    let mut kept = Vec::new();
    for column in shared(input, made, 0..made.schema().fields.len()) {
        if holds_same(input, made, slice::from_ref(&column))? {
            kept.push(column);
        }
    }
    let (before, after) = prints(input, made, &kept)?;
    let old_parts = input.all_parts()?;
    let mut part_by_print = HashMap::<u64, Option<Part>>::default();
    for (&print, &part) in before.iter().zip(&old_parts) {
        let known = part_by_print.entry(print).or_insert(Some(part));
        *known = known.filter(|known| *known == part);
    }
    let matched: Option<Vec<Part>> = after
        .iter()
        .map(|print| *part_by_print.get(print)?)
        .collect();
    // Rows that look alike can still be told apart by their places, if nothing has moved.
    let label = made.schema().label();
    let is_in_place = before == after && kept.iter().any(|column| Some(column.after) != label);
    let Some(parts) = matched.or(is_in_place.then_some(old_parts)) else {
        return Ok(None);
    };
    made.with_split(&[], |block| {
        Ok(parts[block * BLOCK_ROWS..][..made.block_rows(block)].to_vec())
    })
    .map(Some)
}

/// The features that have a raw column's name but not its values, so that raw rows would be scored
/// wrongly.
fn changed_features(raw: &Table, made: &Table) -> Result<Vec<String>, Failure> {
    let features = shared(raw, made, made.schema().features());
    if holds_same(raw, made, &features)? {
        return Ok(Vec::new());
    }
    let mut changed = Vec::new();
    for column in &features {
        if !holds_same(raw, made, slice::from_ref(column))? {
            changed.push(column.name.clone());
        }
    }
    if changed.is_empty() {
        // Each column has only values that it had, but in other rows.
        changed.extend(features.into_iter().map(|column| column.name));
    }
    Ok(changed)
}

fn shared(before: &Table, after: &Table, columns: impl IntoIterator<Item = usize>) -> Vec<Shared> {
    let pair = |column: usize| {
        let name = after.schema().fields[column].name.clone();
        Some(Shared {
            before: find_name(&name, before.schema().names())?,
            after: column,
            name,
        })
    };
    columns.into_iter().filter_map(pair).collect()
}

/// Whether, in these columns, rows were at most sorted, taken away, repeated or added.
fn holds_same(before: &Table, after: &Table, columns: &[Shared]) -> Result<bool, Failure> {
    let (old, new) = prints(before, after, columns)?;
    if old == new {
        return Ok(true);
    }
    let [old, new] = [old, new].map(tally);
    let has_only_old = new.keys().all(|row| old.contains_key(row));
    Ok(match after.rows().cmp(&before.rows()) {
        Ordering::Equal => old == new,
        Ordering::Less => has_only_old,
        Ordering::Greater => has_only_old || old.keys().all(|row| new.contains_key(row)),
    })
}

fn prints(
    before: &Table,
    after: &Table,
    columns: &[Shared],
) -> Result<(Vec<u64>, Vec<u64>), Failure> {
    let old: Vec<_> = columns.iter().map(|column| column.before).collect();
    let new: Vec<_> = columns.iter().map(|column| column.after).collect();
    Ok((print_rows(before, &old)?, print_rows(after, &new)?))
}

fn tally(prints: Vec<u64>) -> HashMap<u64, u64> {
    let mut counts = HashMap::default();
    for print in prints {
        *counts.entry(print).or_default() += 1;
    }
    counts
}

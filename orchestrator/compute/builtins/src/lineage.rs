//! What the table of a command or a function still has of its inputs', found by comparing their
//! rows.

use std::{cmp::Ordering, slice};

use foldhash::HashMap;
use millrace_contract::{Digest, Failure};
use millrace_table::{BLOCK_ROWS, Command, Part, Table, find_name, print_rows};

use crate::split_column;

/// The columns of one name in two tables.
struct Shared {
    name: String,
    before: usize,
    after: usize,
}

/// What a step was found to have done. The fields are those of [`Command`].
#[derive(Default)]
pub(crate) struct Comparison {
    pub changed: Vec<String>,
    after_fit: Option<String>,
    lost_split: bool,
    lost_folds: bool,
}

impl Comparison {
    pub(crate) fn command(self, step: &str, digest: Digest) -> Command {
        Command {
            step: step.to_owned(),
            digest,
            changed: self.changed,
            after_fit: self.after_fit,
            lost_split: self.lost_split,
            lost_folds: self.lost_folds,
            function: None,
        }
    }
}

/// The main input is the one whose rows the result most likely has: it has a split, or a label.
pub(crate) fn main_first<'a>(inputs: impl Iterator<Item = &'a Table>) -> Vec<&'a Table> {
    let mut inputs = Vec::from_iter(inputs);
    inputs.sort_by_key(|input| (input.split().is_none(), input.schema().label().is_none()));
    inputs
}

/// `made`, with the split of the first input if it dropped that column, and what a model must know
/// of its `maker`.
pub(crate) fn compare(
    inputs: &[&Table],
    made: Table,
    maker: &str,
) -> Result<(Table, Comparison), Failure> {
    let Some(main) = inputs.first() else {
        return Ok((made, Comparison::default()));
    };
    require_roles(main, &made, maker)?;
    let made = match (main.split(), made.split()) {
        (Some(_), None) => with_parts_of(main, &made)?.unwrap_or(made),
        _ => made,
    };
    let mut changed = Vec::new();
    let mut unmatched = made.schema().features();
    for input in inputs {
        let raw = input.raw();
        let raw = raw.as_ref().unwrap_or(input);
        let features = shared(raw, &made, unmatched.clone());
        unmatched.retain(|column| features.iter().all(|it| it.after != *column));
        changed.extend(changed_features(raw, &made, features)?);
    }
    let mut stages = inputs.iter().flat_map(|input| input.recipe());
    let comparison = Comparison {
        changed,
        after_fit: stages.find(|it| it.fitted).map(|it| it.name.clone()),
        lost_split: main.split().is_some() && made.split().is_none(),
        lost_folds: inputs.iter().any(|input| input.fold_count().is_some()),
    };
    Ok((made, comparison))
}

/// The features whose names no input's raw rows have.
pub(crate) fn added_features(inputs: &[&Table], made: &Table) -> Vec<String> {
    let raw = Vec::from_iter(inputs.iter().flat_map(|input| input.raw_columns()));
    let known = raw.iter().map(|column| column.field.name.as_str());
    let features = made.schema().features().into_iter();
    let names = features.map(|column| made.schema().fields[column].name.clone());
    Vec::from_iter(names.filter(|name| find_name(name, known.clone()).is_none()))
}

/// `made`, known to have gone through its inputs' commands and then `command`.
pub(crate) fn record(inputs: &[&Table], made: Table, command: Command) -> Result<Table, Failure> {
    let mut commands = earlier_commands(inputs);
    commands.push(command);
    let made = made.with_commands(commands)?;
    match inputs.first() {
        Some(main) => split_column::record_rows(main, made),
        None => Ok(made),
    }
}

/// All that the inputs went through, each once.
pub(crate) fn earlier_commands(inputs: &[&Table]) -> Vec<Command> {
    let mut commands = Vec::new();
    for command in inputs.iter().flat_map(|input| input.commands()) {
        if !commands.contains(command) {
            commands.push(command.clone());
        }
    }
    commands
}

/// Says why nothing may learn from a table that went through `command`, if it leaked the label.
pub(crate) fn leak_of(command: &Command) -> Option<String> {
    let function = command.function.as_ref()?;
    let leaked = Some(function.leaked.join("`, `")).filter(|names| !names.is_empty())?;
    Some(format!(
        "`{}` computes `{leaked}` from the labels of rows that judge a model, which is a leak, so \
         no trainer takes its table; put step `{}` after `split` and use only the labels of `train` \
         rows, or give it `uses_label: true` if those labels are known when a row is scored",
        function.name, command.step
    ))
}

/// Whether the command gave back just what it got, so that the input and its recipe can stand in.
pub(crate) fn is_unchanged(input: &Table, made: &Table) -> Result<bool, Failure> {
    let all: Vec<usize> = (0..input.schema().fields.len()).collect();
    if input.recipe().is_empty() || input.schema() != made.schema() || input.rows() != made.rows() {
        return Ok(false);
    }
    let keeps_parts = made.split().is_none() || made.all_parts()? == input.all_parts()?;
    Ok(keeps_parts && print_rows(input, &all)? == print_rows(made, &all)?)
}

/// Refuses the input's rows without their weights, or without a group or ids that a split must keep
/// together.
fn require_roles(input: &Table, made: &Table, maker: &str) -> Result<(), Failure> {
    let before = &input.schema().roles;
    let after = &made.schema().roles;
    if after.label.is_none() || input.rows() != made.rows() {
        return Ok(());
    }
    if let (Some(weight), None) = (&before.weight, &after.weight) {
        return Err(dropped(maker, weight, "weight"));
    }
    if let (Some(group), None, None) = (&before.group, &after.group, input.split()) {
        return Err(dropped(maker, group, "group"));
    }
    if after.id.is_empty() && !before.id.is_empty() && input.split().is_none() {
        let ids = before
            .id
            .iter()
            .filter_map(|id| input.schema().position(id));
        let rows_by_id = tally(print_rows(input, &Vec::from_iter(ids))?);
        if rows_by_id.values().any(|&rows| rows > 1) {
            return Err(dropped(maker, &before.id[0], "id"));
        }
    }
    Ok(())
}

fn dropped(maker: &str, column: &str, role: &str) -> Failure {
    Failure::bad_input(format!(
        "{maker} dropped `{column}`, which is the table's {role}; keep it, or name its new \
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

/// Those `features` that have a raw column's name but not its values, so that raw rows would be scored
/// wrongly.
fn changed_features(
    raw: &Table,
    made: &Table,
    features: Vec<Shared>,
) -> Result<Vec<String>, Failure> {
    if features.is_empty() || holds_same(raw, made, &features)? {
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

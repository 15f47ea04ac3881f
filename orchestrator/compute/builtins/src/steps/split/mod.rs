//! `split`: marks each row for training, validation or test, and may deal the training rows into
//! folds.
//!
//! It also hashes each row, once, and stores a record of each part. So the trials of a sweep share
//! one record of the rows that they learnt from, and only name it.

mod assign;
mod bounds;
mod forward;
mod options;
mod random;
mod rules;
#[cfg(test)]
mod tests;
mod window;

use millrace_contract::{Failure, Flow, Output, Problem, StepKind, StepPreview};
use millrace_table::{BLOCK_ROWS, Identities, KeyColumns, Table, find_name};

use self::{
    assign::Assignment,
    options::{Method, Options, Stratify},
};
use crate::{
    job::Job,
    seen,
    shape::{self, Columns, Known, problem},
    step::{Step, options_schema, table_output, table_port},
};

pub(super) struct Split;

impl Step for Split {
    fn kind(&self) -> StepKind {
        let summary = "Marks each row for training, validation or test, or deals them into folds.";
        let options = options_schema::<Options>();
        let mut kind = StepKind::new(summary, "1", options, vec![table_port("data")], Flow::Table);
        kind.powers.splits = true;
        kind
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        let mut shape = shape::table(step, "data").cloned().unwrap_or_default();
        shape.split = true;
        let options: Options = shape::options(step)?;
        if let Some(time) = options.method().ok().and_then(|method| method.time()) {
            problems.extend(bounds::check(time, options.test.as_ref()));
        }
        match (options.method(), &mut shape.columns) {
            (Err(message), _) => problems.push(problem(&[], message, None)),
            (Ok(method), Some(columns)) => check_columns(&options, &method, columns, problems),
            (Ok(_), None) => {}
        }
        Some(Known::Table(shape))
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let options: Options = job.options()?;
        let mut table = job.table("data")?;
        require_nothing_fitted(&table)?;
        let method = options.method().map_err(Failure::bad_input)?;
        if let Some(time) = method.time() {
            if let Some(problem) = bounds::check(time, options.test.as_ref()) {
                return Err(Failure::bad_input(problem.message));
            }
            table = window::rows_within(job, table, time)?;
        }
        let markers = marker_columns(&table, &method)?;
        let identities = identities(&table, &markers)?;
        let holds_back = options.holds_back && !method.has_test();
        let assignment = Assignment::new(&table, &identities, &options, &method, holds_back)?;
        assignment.require_rows_everywhere(&method, holds_back)?;

        let ticker = job.ticker("splitting", table.blocks());
        let mut split = table.with_split(&markers, |block| {
            ticker.tick();
            Ok(assignment.parts[block * BLOCK_ROWS..][..table.block_rows(block)].to_vec())
        })?;
        // Whoever splits by time, by a column or by group knows that an id may be on both sides.
        let by_id = (method.is_random() || matches!(method, Method::Every { .. }))
            && assignment.basis.is_none()
            && markers.is_empty();
        split = split.with_identities(&identities, by_id)?;
        if let Some((column, keys)) = assignment.basis {
            split = split.with_basis(column, &keys)?;
        }
        if let Some(folds) = &assignment.folds {
            split = split.with_folds(folds)?;
        }
        log_sizes(job, &split, holds_back);
        Ok(table_output(&split, Vec::new()))
    }
}

fn log_sizes(job: &Job<'_>, table: &Table, holds_back: bool) {
    let millrace_table::Split { train, valid, test } = table.split().unwrap_or_default();
    let held_back = if let Some(folds) = table.fold_count() {
        job.info(format!(
            "{train} rows for {folds} folds, and {test} test rows"
        ));
        "a fifth of the rows"
    } else {
        job.info(format!(
            "{train} training, {valid} validation and {test} test rows"
        ));
        "half of the validation rows"
    };
    if holds_back {
        job.info(format!(
            "rows that choose a model cannot judge it, so {held_back} are test rows"
        ));
    }
}

/// Checks the options that name columns, and takes away those that the split consumes.
fn check_columns(
    options: &Options,
    method: &Method<'_>,
    columns: &mut Columns,
    problems: &mut Vec<Problem>,
) {
    for (option, name) in method.markers() {
        columns.require(name, &[option], problems);
    }
    if let Some(Stratify::Column(name)) = &options.stratify {
        columns.require(name, &["stratify"], problems);
    }
    if let Some(name) = &options.group {
        columns.require(name, &["group"], problems);
    }
    if let Some(time) = &options.time {
        columns.require(&time.column, &["time", "column"], problems);
    }
    for (_, name) in method.markers() {
        if let Some(column) = find_name(name, columns.schema.names()) {
            columns.schema.fields.remove(column);
        }
    }
}

fn require_nothing_fitted(table: &Table) -> Result<(), Failure> {
    let in_recipe = table.recipe().iter().filter(|stage| stage.fitted);
    let behind_commands = table.commands().iter().flat_map(|it| &it.after_fit);
    match in_recipe.map(|it| &it.name).chain(behind_commands).next() {
        None => Ok(()),
        Some(fitted) => Err(Failure::bad_input(format!(
            "a step before this `split` has learnt from every row, which would leak the validation \
             rows into training (`{fitted}`); put `split` before it"
        ))),
    }
}

/// The names of the columns that mark the split, as the table spells them.
fn marker_columns(table: &Table, method: &Method<'_>) -> Result<Vec<String>, Failure> {
    let schema = table.schema();
    let mut markers = Vec::new();
    for (_, name) in method.markers() {
        let name = &schema.fields[schema.require(name)?].name;
        if let Some(role) = schema.roles.of(name) {
            return Err(Failure::bad_input(format!(
                "column `{name}` is the table's {role}, so it cannot mark the split"
            )));
        }
        markers.push(name.clone());
    }
    Ok(markers)
}

/// What a model that learns from this split will know its rows by.
fn identities(table: &Table, markers: &[String]) -> Result<Identities, Failure> {
    let raw = seen::raw_rows(table)?;
    let mut columns = KeyColumns::of(raw.schema());
    columns.features.retain(|&column| {
        let name = &raw.schema().fields[column].name;
        !markers.contains(name) || table.recipe().iter().any(|it| it.inputs.contains(name))
    });
    Identities::of(&raw, &columns)
}

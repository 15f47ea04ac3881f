//! `split`: marks each row for training, validation or test.

mod options;
mod random;
mod rules;
#[cfg(test)]
mod tests;

use millrace_contract::{Failure, Flow, Output, Problem, StepKind, StepPreview};
use millrace_table::{
    BLOCK_ROWS, DataType, Identities, KeyColumns, Part, Stage, Table, find_name, print_rows,
};
use rayon::prelude::*;

use self::{
    options::{Method, Options, Stratify},
    random::Draw,
    rules::{by_columns, by_index, by_time},
};
use crate::{
    labels, seen,
    shape::{self, Known},
    step::{Job, Step, options_schema, previewed_options, problem, table_output, table_port},
};

const WOULD_LEAK: &str = "a step before this `split` has learnt from every row, which would leak the validation rows into training";
const SPLIT_FIRST: &str = "put `split` before it";

pub(crate) struct Split;

impl Step for Split {
    fn kind(&self) -> StepKind {
        let summary = "Marks each row for training, validation or test.";
        let ports = vec![table_port("data")];
        let mut kind = StepKind::new(
            summary,
            "1",
            options_schema::<Options>(),
            ports,
            Flow::Table,
        );
        kind.powers.splits = true;
        kind
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        let mut shape = shape::table(step, "data").cloned().unwrap_or_default();
        shape.split = true;
        let options: Options = previewed_options(step)?;
        match (options.method(), &mut shape.columns) {
            (Err(message), _) => problems.push(problem(&[], message, None)),
            (Ok(_), None) => {}
            (Ok(method), Some(columns)) => {
                let stratify = if let Some(Stratify::Column(name)) = &options.stratify {
                    Some(&**name)
                } else {
                    None
                };
                let [valid, test] = method.indicators();
                let named: [(&[&str], _); 5] = [
                    (&["valid"], valid),
                    (&["test"], test),
                    (&["stratify"], stratify),
                    (&["group"], options.group.as_deref()),
                    (
                        &["time", "column"],
                        options.time.as_ref().map(|time| &*time.column),
                    ),
                ];
                for (option, name) in named {
                    name.into_iter()
                        .for_each(|name| columns.require(name, option, problems));
                }
                for name in [valid, test].into_iter().flatten() {
                    if let Some(column) = find_name(name, columns.schema.names()) {
                        columns.schema.fields.remove(column);
                    }
                }
            }
        }
        Some(Known::Table(shape))
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let (options, table): (Options, _) = (job.options()?, job.table("data")?);
        let in_recipe = table
            .recipe()
            .iter()
            .find(|stage| stage.fitted)
            .map(|stage| &stage.name);
        if let Some(fitted) = in_recipe.or(table
            .commands()
            .iter()
            .find_map(|command| command.after_fit.as_ref()))
        {
            return Err(Failure::bad_input(format!(
                "{WOULD_LEAK} (`{fitted}`); {SPLIT_FIRST}"
            )));
        }
        let method = options.method().map_err(Failure::bad_input)?;
        let mut consumed = Vec::new();
        for name in method.indicators().into_iter().flatten() {
            let name = &table.schema().fields[table.schema().require(name)?].name;
            if let Some(role) = table.schema().roles.of(name) {
                return Err(Failure::bad_input(format!(
                    "column `{name}` is the table's {role}, so it cannot mark the split"
                )));
            }
            consumed.push(name.clone());
        }
        let raw = seen::raw_rows(&table)?;
        let identities = Identities::of(&raw, &key_columns(&raw, table.recipe(), &consumed))?;
        let holds_back = options.holds_back && !method.wants()[1];
        let mut parts = options.assign(&method, &table, &identities, holds_back)?;
        if holds_back && !matches!(method, Method::Fraction { .. }) {
            hold_back_half(&mut parts, &identities.units(None))?;
        }

        let ticker = job.ticker("splitting", table.blocks());
        let split = table.with_split(&consumed, |block| {
            ticker.tick();
            Ok(parts[block * BLOCK_ROWS..][..table.block_rows(block)].to_vec())
        })?;
        let rows = split.split().unwrap_or_default();
        let [wants_valid, wants_test] = method.wants();
        let sizes = [
            ("training", rows.train, true),
            ("validation", rows.valid, wants_valid),
            ("test", rows.test, wants_test || holds_back),
        ];
        if let Some((part, ..)) = sizes
            .into_iter()
            .find(|&(_, rows, wanted)| wanted && rows == 0)
        {
            return Err(Failure::bad_input(format!(
                "the split leaves none of the {} rows for {part}, so it has no {part} rows; {}",
                split.rows(),
                method.advice()
            )));
        }
        job.info(format!(
            "{} training, {} validation and {} test rows",
            rows.train, rows.valid, rows.test
        ));
        if holds_back {
            job.info(
                "rows that choose a model cannot judge it, so half of the validation rows are test rows",
            );
        }
        // Whoever splits by time, by a column or by group knows that an id may be on both sides.
        let by_id = matches!(method, Method::Every { .. } | Method::Fraction { .. })
            && options.group.is_none();
        Ok(table_output(
            &split.with_identities(&identities, by_id)?,
            Vec::new(),
        ))
    }
}

/// What a model that learns from this split will know its rows by.
fn key_columns(raw: &Table, recipe: &[Stage], consumed: &[String]) -> KeyColumns {
    let stays = |name: &String| {
        !consumed.contains(name) || recipe.iter().any(|stage| stage.inputs.contains(name))
    };
    let mut columns = KeyColumns::of(raw.schema());
    columns
        .features
        .retain(|&column| stays(&raw.schema().fields[column].name));
    columns
}

/// Makes half of the validation rows test rows, and keeps units together.
fn hold_back_half(parts: &mut [Part], units: &[u64]) -> Result<(), Failure> {
    let valid: Vec<usize> = (0..parts.len())
        .filter(|&row| parts[row] == Part::Valid)
        .collect();
    let units: Vec<u64> = valid.iter().map(|&row| units[row]).collect();
    let halves = Draw {
        seed: 0,
        valid: 0.0,
        test: 0.5,
    }
    .parts(&units, None)?;
    valid
        .into_iter()
        .zip(halves)
        .filter(|(_, half)| *half == Part::Test)
        .for_each(|(row, half)| parts[row] = half);
    Ok(())
}

/// A hash of each row's value in the column that `group` or `stratify` names.
fn prints_of(table: &Table, column: usize) -> Result<Vec<u64>, Failure> {
    let field = &table.schema().fields[column];
    if matches!(field.data_type, DataType::List | DataType::Vector { .. }) {
        return Err(Failure::bad_input(format!(
            "column `{}` holds several values in a row, but `group` and `stratify` need one",
            field.name
        )));
    }
    print_rows(table, &[column])
}

impl Options {
    /// The part of every row. A draw that `holds_back` makes half of its validation rows test rows.
    fn assign(
        &self,
        method: &Method<'_>,
        table: &Table,
        identities: &Identities,
        holds_back: bool,
    ) -> Result<Vec<Part>, Failure> {
        let rule = match *method {
            Method::Columns { valid, test } => by_columns(table, valid, test)?,
            Method::Every { valid, test } => by_index(table, valid, test),
            Method::Time { time, test } => by_time(table, time, test)?,
            Method::Fraction { valid, test } => {
                let stratify = match &self.stratify {
                    None | Some(Stratify::ByLabel(false)) => None,
                    Some(Stratify::ByLabel(true)) => Some(labels::column(table)?),
                    Some(Stratify::Column(name)) => Some(table.schema().require(name)?),
                };
                let group = self
                    .group
                    .as_ref()
                    .map(|name| table.schema().require(name))
                    .transpose()?;
                let prints = |column: Option<usize>| {
                    column.map(|column| prints_of(table, column)).transpose()
                };
                let (valid, test) = if holds_back {
                    (valid / 2.0, valid / 2.0)
                } else {
                    (valid, test)
                };
                let draw = Draw {
                    seed: self.seed.unwrap_or(0),
                    valid,
                    test,
                };
                return draw.parts(
                    &identities.units(prints(group)?.as_deref()),
                    prints(stratify)?.as_deref(),
                );
            }
        };
        // Gathered first, so that of several bad rows the first is always named.
        let of_blocks: Vec<_> = (0..table.blocks()).into_par_iter().map(&*rule).collect();
        Ok(of_blocks
            .into_iter()
            .collect::<Result<Vec<_>, _>>()?
            .concat())
    }
}

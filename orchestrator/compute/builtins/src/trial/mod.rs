//! Tries a plugin on a sample file and checks that it keeps the contract, without an engine.

mod compare;
mod subject;

use std::{path::Path, sync::Arc, time::Duration};

use millrace_contract::{Failure, Options, Output};
use millrace_formats::ReadOptions;
use millrace_sandbox::{Access, Plugin, Session, arrow, run_task};
use millrace_sdk::{Batch, Bits, Column, Kind};
use millrace_table::arrays;
use serde::Serialize;
use serde_json::{Value, json};

use self::{
    compare::{Series, compare},
    subject::{Instance, Subject},
};
use crate::files::read_alone;

const CALL_LIMIT: Duration = Duration::from_secs(30);
const SHOWN_ROWS: usize = 5;

/// What to try a plugin on.
pub struct Sample<'a> {
    /// A table in any format that `read` takes. A task needs none.
    pub data: Option<&'a Path>,
    pub label: Option<String>,
    /// The step's `with`. Without `columns`, a transform gets all that it accepts.
    pub options: Options,
}

#[derive(Debug, Default, Serialize)]
pub struct Trial {
    /// The start of what the plugin gave, by column or metric.
    pub results: Vec<Shown>,
    pub warnings: Vec<String>,
    pub checks: Vec<Check>,
}

#[derive(Debug, Serialize)]
pub struct Shown {
    pub name: String,
    pub value: Value,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    /// Absent if the check passed.
    pub failure: Option<Failure>,
}

impl Trial {
    pub fn passed(&self) -> bool {
        self.checks.iter().all(|check| check.failure.is_none())
    }

    pub(crate) fn run(plugin: Arc<Plugin>, sample: Sample<'_>) -> Result<Self, Failure> {
        let mut trial = Self::default();
        let session = Session::on_terminal(CALL_LIMIT);
        if plugin.describe()?.kind == Kind::Task {
            let options = json!(sample.options).to_string();
            let ran = run_task(&plugin, &session, &Access::default(), options, "{}".into());
            if let Some(output) = trial.check("runs", ran) {
                trial.show("output".to_owned(), output);
            }
        } else {
            trial.run_on_rows(plugin, &session, sample)?;
        }
        let mut output = Output::default();
        session.report(&mut output);
        for (name, value) in output.metrics {
            trial.show(name, value.into());
        }
        trial.warnings = output.warnings;
        Ok(trial)
    }

    fn run_on_rows(
        &mut self,
        plugin: Arc<Plugin>,
        session: &Arc<Session>,
        sample: Sample<'_>,
    ) -> Result<(), Failure> {
        let data = sample.data.ok_or_else(|| {
            Failure::bad_input("this plugin needs rows: name a sample file with --data")
        })?;
        let options = ReadOptions {
            label: sample.label,
            ..ReadOptions::default()
        };
        let (_folder, reading) = read_alone(data, &options)?;
        let (subject, rows) = Subject::new(plugin, &reading.table, sample.options)?;
        let whole = subject.run(session, vec![rows.clone()], Instance::New);
        if let Some(whole) = self.check("runs on the sample", whole) {
            self.check_contract(&subject, &rows, &whole);
            for Series { name, cells, .. } in whole {
                self.show(name, cells.into_iter().take(SHOWN_ROWS).collect());
            }
        }
        Ok(())
    }

    /// `whole` is what the plugin gave for all the `rows` in one batch.
    fn check_contract(&mut self, subject: &Subject, rows: &Batch, whole: &[Series]) {
        let run = |batches, used| subject.run(&Session::detached(CALL_LIMIT), batches, used);
        let gives_the_same = |batches| compare(whole, &run(batches, Instance::New)?);

        let indexes: Vec<u32> = (0..rows.rows as u32).collect();
        let any_size = [1, 7, 300].into_iter().try_for_each(|size| {
            let batches = indexes.chunks(size).map(|some| rows.take(some));
            gives_the_same(batches.collect()).map_err(|failure| Failure {
                message: format!("in batches of {size}: {}", failure.message),
                ..failure
            })
        });
        self.check("gives the same results for any batch size", any_size);

        let padded = vec![rows.take(&[]), rows.clone(), rows.take(&[])];
        self.check("takes empty batches", gives_the_same(padded));

        if subject.has_state() {
            let half_null = run(vec![with_nulls(rows, 2)], Instance::New);
            let all_null = half_null.and_then(|_| run(vec![with_nulls(rows, 1)], Instance::New));
            self.check("takes nulls", all_null);

            let unsaved = run(vec![rows.clone()], Instance::Same);
            let survives = unsaved.and_then(|unsaved| compare(&unsaved, whole));
            self.check("has a state that survives saving", survives);
        }
    }

    fn check<T>(&mut self, name: &'static str, result: Result<T, Failure>) -> Option<T> {
        let failure = result.as_ref().err().cloned();
        self.checks.push(Check { name, failure });
        result.ok()
    }

    fn show(&mut self, name: String, value: Value) {
        self.results.push(Shown { name, value });
    }
}

/// The rows, with every `every`th made null.
fn with_nulls(rows: &Batch, every: usize) -> Batch {
    let mut batch = rows.clone();
    for column in &mut batch.columns {
        let validity = (0..rows.rows).map(|row| row % every != 0 && !column.is_null(row));
        *column = masked(column, validity.collect()).expect("more nulls leave a column sound");
    }
    batch
}

/// By way of a table's array, which clears what lies under a null.
fn masked(column: &Column, validity: Bits) -> Option<Column> {
    let masked = Column::new(column.values().clone(), Some(validity)).ok()?;
    let settled = arrays::settle_nulls(&arrow::from_guest(masked).ok()?);
    arrow::to_guest(settled).ok()
}

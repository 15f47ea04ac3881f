//! Tries a plugin on a sample file and checks that it keeps the contract, without an engine.

mod subject;

use std::{path::Path, time::Duration};

use millrace_contract::{Digest, Failure, Options, Output};
use millrace_sandbox::{Access, Session, run_task};
use millrace_sdk::{Batch, Bits, Column, Kind};
use millrace_table::ReadOptions;
use serde::Serialize;
use serde_json::Value;

use self::subject::{Results, Subject};
use crate::{
    Builtins,
    files::{local_files, scratch_store},
};

const CALL_LIMIT: Duration = Duration::from_secs(30);
const TOLERANCE: f64 = 1e-9;
const SHOWN_ROWS: usize = 5;

/// What to try a plugin on.
pub struct Sample<'a> {
    /// A table in any format that `read` takes. A task needs none.
    pub data: Option<&'a Path>,
    pub label: Option<String>,
    /// The step's `with`. Without `columns`, a transform gets all that it accepts.
    pub options: Options,
}

#[derive(Debug, Serialize)]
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

impl Builtins {
    /// What the plugin prints goes to standard error. It is granted nothing.
    pub fn try_plugin(&self, wasm: &[u8], sample: Sample<'_>) -> Result<Trial, Failure> {
        let plugin = self.plugins.load_bytes(Digest::of(wasm), wasm)?;
        let (loud, mut output) = (Session::on_terminal(CALL_LIMIT), Output::default());
        let mut trial = Trial {
            results: Vec::new(),
            warnings: Vec::new(),
            checks: Vec::new(),
        };

        if plugin.describe()?.kind == Kind::Task {
            let options = Value::Object(sample.options).to_string();
            if let Some(json) = trial.check(
                "runs",
                run_task(&plugin, &loud, &Access::default(), options, "{}".to_owned()),
            ) {
                trial.results.push(Shown {
                    name: "output".to_owned(),
                    value: json,
                });
            }
        } else {
            let data = sample.data.ok_or_else(|| {
                Failure::bad_input("this plugin needs rows: name a sample file with --data")
            })?;
            let (_folder, store) = scratch_store()?;
            let options = ReadOptions {
                label: sample.label,
                ..ReadOptions::default()
            };
            let table =
                millrace_table::read(&store, &local_files(data)?, &options, &|_, _| {})?.table;
            let (subject, rows) = Subject::new(plugin, &table, sample.options)?;
            if let Some(whole) = trial.check(
                "runs on the sample",
                subject.run(&loud, vec![rows.clone()], false),
            ) {
                trial.check_contract(&subject, &rows, &whole);
                let start = |cells: Vec<Value>| cells.into_iter().take(SHOWN_ROWS).collect();
                trial.results = whole
                    .into_iter()
                    .map(|series| Shown {
                        name: series.name,
                        value: start(series.cells),
                    })
                    .collect();
            }
        }
        loud.report(&mut output);
        trial
            .results
            .extend(output.metrics.into_iter().map(|(name, value)| Shown {
                name,
                value: value.into(),
            }));
        trial.warnings = output.warnings;
        Ok(trial)
    }
}

impl Trial {
    pub fn passed(&self) -> bool {
        self.checks.iter().all(|check| check.failure.is_none())
    }

    fn check<T>(&mut self, name: &'static str, result: Result<T, Failure>) -> Option<T> {
        self.checks.push(Check {
            name,
            failure: result.as_ref().err().cloned(),
        });
        result.ok()
    }

    fn check_contract(&mut self, subject: &Subject, rows: &Batch, whole: &Results) {
        let run = |batches, same_instance| {
            subject.run(&Session::detached(CALL_LIMIT), batches, same_instance)
        };
        let indexes: Vec<u32> = (0..rows.rows as u32).collect();
        let in_batches_of = |size: usize| {
            let found = run(
                indexes.chunks(size).map(|part| rows.take(part)).collect(),
                false,
            );
            found
                .and_then(|found| compare(whole, &found))
                .map_err(|failure| Failure {
                    message: format!("in batches of {size}: {}", failure.message),
                    ..failure
                })
        };
        self.check(
            "gives the same results for any batch size",
            [1, 7, 300].into_iter().try_for_each(in_batches_of),
        );

        let padded = run(vec![rows.take(&[]), rows.clone(), rows.take(&[])], false);
        self.check(
            "takes empty batches",
            padded.and_then(|found| compare(whole, &found)),
        );
        if subject.has_state() {
            self.check(
                "takes nulls",
                [2, 1]
                    .into_iter()
                    .try_for_each(|every| run(vec![with_nulls(rows, every)], false).map(drop)),
            );
            let unsaved = run(vec![rows.clone()], true);
            self.check(
                "has a state that survives saving",
                unsaved.and_then(|found| compare(&found, whole)),
            );
        }
    }
}

/// The rows, with every `every`th made null.
fn with_nulls(rows: &Batch, every: usize) -> Batch {
    let mut batch = rows.clone();
    for column in &mut batch.columns {
        let validity: Bits = (0..rows.rows)
            .map(|row| row % every != 0 && !column.is_null(row))
            .collect();
        let masked = Column::new(column.values().clone(), Some(validity)).ok();
        // By way of a table's column, which clears what lies under a null.
        let settled = masked
            .and_then(|masked| super::convert::table_column(masked).ok())
            .and_then(|mut masked| {
                masked.settle_nulls();
                super::convert::guest_column(masked).ok()
            });
        *column = settled.expect("more nulls leave a column sound");
    }
    batch
}

fn compare(expected: &Results, found: &Results) -> Result<(), Failure> {
    let names = |results: &Results| {
        results
            .iter()
            .map(|series| series.name.clone())
            .collect::<Vec<_>>()
    };
    if names(expected) != names(found) {
        return Err(Failure::bad_input(format!(
            "it gave {:?} in place of {:?}",
            names(found),
            names(expected)
        )));
    }
    for (expected, found) in expected.iter().zip(found) {
        // Two results within the tolerance may round to neighbouring `f32`s.
        let tolerance = if expected.is_narrow {
            f32::EPSILON.into()
        } else {
            TOLERANCE
        };
        let mut cells = expected.cells.iter().zip(&found.cells).enumerate();
        if let Some((row, (a, b))) = cells.find(|(_, (a, b))| !is_close(a, b, tolerance)) {
            let place = if expected.cells.len() > 1 {
                format!(" in row {}", row + 1)
            } else {
                String::new()
            };
            return Err(Failure::bad_input(format!(
                "`{}`{place} is {b} in place of {a}",
                expected.name
            )));
        }
    }
    Ok(())
}

fn is_close(a: &Value, b: &Value, tolerance: f64) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys())
                && a.values()
                    .zip(b.values())
                    .all(|(a, b)| is_close(a, b, tolerance))
        }
        _ if a.is_f64() && b.is_f64() => a
            .as_f64()
            .zip(b.as_f64())
            .is_some_and(|(a, b)| (a - b).abs() <= tolerance * a.abs().max(b.abs()).max(1.0)),
        _ => a == b,
    }
}

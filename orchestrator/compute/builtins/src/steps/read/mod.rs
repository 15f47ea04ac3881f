//! `read`: files, a database's rows or the submitter's own in, a table out.

mod database;
mod files;
mod given;
mod options;
mod preview;
mod source;

use std::collections::BTreeMap;

use millrace_contract::{
    Caching, Failure, Flow, Output, Port, PortKind, Powers, Problem, StepKind, StepPreview,
};
use millrace_table::Table;

pub(crate) use self::options::{frame_options, reader_options};
use self::{
    options::Options,
    source::{FOR_ANY_ROWS, Source},
};
use crate::{
    job::Job,
    shape::{self, Known, TableShape},
    step::{Step, options_schema, table_output},
};

pub(super) struct Read;

impl Step for Read {
    fn kind(&self) -> StepKind {
        let summary = "Reads files, or rows from Postgres, into a table.";
        let options = options_schema::<Options>();
        let ports = vec![Port::new("schema", Flow::Model, PortKind::Optional)];
        StepKind {
            caching: Caching::AfterFingerprint,
            input_files: vec!["path".to_owned()],
            powers: Powers {
                query_options: &["query"],
                secret_options: &["database"],
                given_table_options: &FOR_ANY_ROWS,
                ..Powers::default()
            },
            ..StepKind::new(summary, "1", options, ports, Flow::Table)
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        let options = shape::options(step)?;
        let columns = match Source::of(&options, step.options) {
            Ok(Source::Files) => preview::columns(step, &options, problems),
            // `check` has no secrets, so it cannot ask the database.
            Ok(Source::Database { .. } | Source::Given(_)) => None,
            Err(problem) => {
                problems.push(problem);
                None
            }
        };
        Some(Known::Table(TableShape {
            columns,
            ..TableShape::default()
        }))
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let options: Options = job.options()?;
        let mut reader = options.for_reader()?;
        if job.invocation.inputs.contains_key("schema") {
            let model = job.model("schema")?;
            reader.training = Some((model.input, model.spellings));
        }
        let reading = match Source::of(&options, &job.invocation.options)? {
            Source::Files => files::read(job, &options, &reader)?,
            Source::Given(table) => given::read(job, table, &reader)?,
            Source::Database { secret, rows } => {
                database::read(job, secret, &rows, &options, &reader)?
            }
        };
        job.info(summary(&reading.table));
        Ok(table_output(&reading.table, reading.warnings))
    }
}

/// The size of the table, and the types that were found.
fn summary(table: &Table) -> String {
    const LISTED: usize = 8;
    let fields = &table.schema().fields;
    let mut by_type: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for field in fields {
        let names = by_type.entry(field.data_type.to_string()).or_default();
        names.push(&field.name);
    }
    let mut types = Vec::new();
    for (data_type, mut names) in by_type {
        let mut more = String::new();
        if names.len() > LISTED {
            more = format!(" and {} more", names.drain(LISTED - 1..).len());
        }
        types.push(format!("{data_type}: {}{more}", names.join(", ")));
    }
    let rows = table.rows();
    let types = types.join("; ");
    format!("read {rows} rows of {} columns ({types})", fields.len())
}

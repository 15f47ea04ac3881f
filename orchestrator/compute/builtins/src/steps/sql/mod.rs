//! `sql`: any number of tables in, the result of a query out.

mod lineage;
mod options;

use millrace_contract::{
    Caching, Failure, Flow, Output, Port, PortKind, Problem, Query, StepKind, StepPreview,
};
use millrace_sql::check_query;
use millrace_table::{DataType, Field, Schema};
use serde_json::json;

use self::options::{Options, Text};
use crate::{
    job::Job,
    querying::{self, in_option},
    shape::{self, Columns, Known, TableShape},
    step::{Step, options_schema, table_output},
};

pub(super) struct Sql;

impl Step for Sql {
    fn kind(&self) -> StepKind {
        let summary = "Makes a table by a query over others, each named by its port.";
        let options = options_schema::<Options>();
        let ports = vec![Port::new("data", Flow::Table, PortKind::Optional)];
        let mut kind = StepKind {
            caching: Caching::AfterFingerprint,
            input_files: vec!["file".to_owned()],
            ..StepKind::new(summary, "1", options, ports, Flow::Table)
        };
        kind.powers.any_ports = true;
        kind.powers.query_options = &["query"];
        kind.powers.query_files = &["file"];
        kind
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        let known = preview(step, &shape::options(step)?);
        let shape = known.map_err(|problem| problems.push(problem));
        Some(Known::Table(shape.ok().flatten().unwrap_or_default()))
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let options: Options = job.options()?;
        let text = options.text(|path| job.context.input_files(path))?;
        let Text { source, sql } = text.expect("a run finds its files, or fails");
        let session = querying::session(job)?;
        let rows = Query::bind(&sql, &job.invocation.options)
            .and_then(|query| session.plan(&query))
            .map_err(|problem| problem.in_sql(&source, &sql))?;
        let inputs = session.tables().map(|(_, table)| table.schema());
        let roles = options
            .roles()
            .settle(rows.schema(), inputs)
            .map_err(|problem| {
                let option = problem.option.first().map_or("label", String::as_str);
                let source = format!("`{option}`");
                problem.in_sql(&source, "")
            })?;
        let table = rows.store(job.context.blobs(), roles)?;
        let table = lineage::inherit(job, &session, &sql, table)?;
        let columns = table.schema().fields.len();
        job.info(format!("made {} rows of {columns} columns", table.rows()));
        let report = json!({"query": sql}).to_string();
        Ok(Output {
            report: Some(job.blobs().put(report.as_bytes())?),
            ..table_output(&table, Vec::new())
        })
    }
}

/// `None` where the result's columns cannot be known.
fn preview(step: &StepPreview<'_>, options: &Options) -> Result<Option<TableShape>, Problem> {
    let option = if options.has_file() { "file" } else { "query" };
    let text = options.text(|path| Ok((step.files)(path)));
    let text = text.map_err(|failure| in_option(Problem::new(failure.message), &[option]))?;
    let Some(Text { source, sql }) = text else {
        return Ok(None);
    };
    let headings = querying::headings(step);
    let checked = Query::bind(&sql, step.options).and_then(|query| check_query(&query, &headings));
    let names = checked.map_err(|mut problem| {
        if options.has_file() {
            let help = problem.help.take();
            let message = problem.in_sql(&source, &sql).message;
            problem = Problem {
                help,
                ..Problem::new(message)
            };
        }
        in_option(problem, &[option])
    })?;
    let Some(names) = names else {
        return Ok(None);
    };

    let inputs = Vec::from_iter(
        step.ports
            .iter()
            .filter_map(|port| shape::table(step, port)),
    );
    let has_split = inputs.iter().any(|input| input.split);
    let (split, names): (Vec<_>, Vec<_>) =
        (names.into_iter()).partition(|name| has_split && name == querying::SPLIT);
    let fields = names.iter().map(|name| Field::new(name, DataType::Text));
    let mut schema = Schema::new(fields.collect());
    let known = inputs.iter().filter_map(|input| input.columns.as_ref());
    schema.roles = options
        .roles()
        .settle(&schema, known.map(|columns| &columns.schema))?;
    Ok(Some(TableShape {
        columns: Some(Columns {
            schema,
            expanded: Vec::new(),
        }),
        split: !split.is_empty(),
        derived: Vec::new(),
    }))
}

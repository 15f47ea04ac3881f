//! `derive`: new columns from each row's own, as a stage that the model replays.

mod draft;
mod options;

use millrace_contract::{Failure, Flow, Output, Problem, Query, StepKind, StepPreview};
use millrace_sql::Derivation;
use millrace_table::{DataType, DerivedColumn, Field, Operation, Schema, Spread, Stage, Table};

use self::{draft::Draft, options::Options};
use crate::{
    job::Job,
    querying::in_option,
    shape::{self, Columns, Known},
    step::{Step, options_schema, table_output, table_port},
};

pub(super) struct Derive;

impl Step for Derive {
    fn kind(&self) -> StepKind {
        let summary = "Computes columns from each row's own. A model does the same to new rows.";
        let options = options_schema::<Options>();
        let ports = vec![table_port("data")];
        let mut kind = StepKind {
            spreads: true,
            ..StepKind::new(summary, "1", options, ports, Flow::Table)
        };
        kind.powers.query_options = &["columns"];
        kind
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        let options: Options = shape::options(step)?;
        let mut shape = shape::table(step, "data").cloned().unwrap_or_default();
        let draft = Draft::new(&options, step.options, shape.columns.as_ref());
        let draft = draft.map_err(|problem| problems.push(problem)).ok();
        shape.derived.extend(options.columns.keys().cloned());
        shape.columns = shape.columns.zip(draft).and_then(|(known, draft)| {
            let derived = options.columns.keys();
            let derived = Vec::from_iter(derived.map(|name| Field::new(name, DataType::Text)));
            let outputs = draft.outputs(&known.schema, &derived);
            let schema = known.schema.replaced(&draft.inputs, &outputs).ok()?;
            Some(Columns { schema, ..known })
        });
        Some(Known::Table(shape))
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let options: Options = job.options()?;
        let table = job.table("data")?;
        let schema = table.schema();
        let known = Columns {
            schema: schema.clone(),
            expanded: Vec::new(),
        };
        let draft = Draft::new(&options, &job.invocation.options, Some(&known));
        let draft = draft.map_err(|problem| options.explain(problem))?;
        let mut derivation = derivation_over(schema, &draft.inputs);
        for (column, sql) in &draft.columns {
            let added = derivation.add(column, sql.clone());
            added.map_err(|it| options.explain(in_option(it, &["columns", &column.name])))?;
        }
        let stage = Stage {
            name: "derive".to_owned(),
            fitted: false,
            outputs: draft.outputs(schema, derivation.outputs()),
            inputs: draft.inputs,
            operation: Operation::Derived {
                columns: draft
                    .columns
                    .into_iter()
                    .map(|(column, _)| column)
                    .collect(),
            },
        };
        let derived = store(job, &table, stage, &derivation, &job.spread(&table))?;
        Ok(table_output(&derived, Vec::new()))
    }
}

/// Applies a stage of another table's recipe. Its inputs may have other types here.
pub(crate) fn apply_again(
    job: &Job<'_>,
    table: &Table,
    stage: &Stage,
    columns: &[DerivedColumn],
) -> Result<Table, Failure> {
    let schema = table.schema();
    for name in &stage.inputs {
        schema.require(name)?;
    }
    let mut derivation = derivation_over(schema, &stage.inputs);
    for column in columns {
        derivation.add(
            column,
            Query::new(column.sql.clone(), column.values.clone()),
        )?;
    }
    let mut outputs = Vec::new();
    for passed in &stage.outputs[..stage.outputs.len().saturating_sub(columns.len())] {
        outputs.push(schema.fields[schema.require(&passed.name)?].clone());
    }
    outputs.extend_from_slice(derivation.outputs());
    let stage = Stage {
        outputs,
        ..stage.clone()
    };
    store(job, table, stage, &derivation, &Spread::ALONE)
}

fn derivation_over(schema: &Schema, inputs: &[String]) -> Derivation {
    let taken = positions(schema, inputs).into_iter();
    Derivation::over(taken.map(|at| schema.fields[at].clone()).collect())
}

fn positions(schema: &Schema, names: &[String]) -> Vec<usize> {
    names
        .iter()
        .filter_map(|name| schema.position(name))
        .collect()
}

fn store(
    job: &Job<'_>,
    table: &Table,
    stage: Stage,
    derivation: &Derivation,
    spread: &Spread,
) -> Result<Table, Failure> {
    let taken = positions(table.schema(), &stage.inputs);
    let unchanged = stage.outputs.len() - derivation.outputs().len();
    let ticker = job.ticker("deriving", spread.blocks(table.blocks()).len());
    table.derive(spread, stage, |block| {
        let inputs = table.read(block, &taken)?;
        let derived = derivation.apply(inputs.columns(), inputs.num_rows())?;
        let mut outputs = vec![None; unchanged];
        outputs.extend(derived.into_iter().map(Some));
        ticker.tick();
        Ok(outputs)
    })
}

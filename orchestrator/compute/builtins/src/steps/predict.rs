//! `predict`: a model and raw rows in, predictions out.

use millrace_contract::{Failure, Flow, Output, Problem, StepKind, StepPreview};
use schemars::JsonSchema;

use crate::{
    job::Job,
    seen,
    shape::{self, Known, TableShape},
    step::{Step, model_port, options_schema, table_output, table_port},
};

pub(super) struct Predict;

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Options {}

impl Step for Predict {
    fn kind(&self) -> StepKind {
        let summary = "Scores raw rows with a model.";
        let options = options_schema::<Options>();
        let ports = vec![model_port("model"), table_port("data")];
        StepKind {
            spreads: true,
            ..StepKind::new(summary, "2", options, ports, Flow::Table)
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        problems.extend(shape::missing_feature(step));
        Some(Known::Table(TableShape::default()))
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let table = seen::raw_rows(&job.table("data")?)?;
        let scorer = job.scorer(job.model("model")?, &table)?;
        let scorer = scorer.over(&table)?;
        let spread = job.spread(&table);
        let blocks = spread.blocks(table.blocks());
        let ticker = job.ticker("scoring", blocks.len());
        let predictions =
            scorer.store_predictions(&spread, job.context.blobs(), || ticker.tick())?;
        let rows: usize = blocks.map(|block| table.block_rows(block)).sum();
        job.info(format!("scored {rows} rows"));
        Ok(table_output(&predictions, scorer.warnings(&spread)?))
    }
}

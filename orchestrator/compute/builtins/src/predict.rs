//! `predict`: a model and raw rows in, predictions out.

use millrace_contract::{Failure, Flow, Output, Problem, StepKind, StepPreview};
use schemars::JsonSchema;

use crate::{
    score::Scoring,
    seen,
    shape::{self, Known, TableShape},
    step::{Job, Step, model_port, options_schema, table_output, table_port},
};

pub(crate) struct Predict;

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Options {}

impl Step for Predict {
    fn kind(&self) -> StepKind {
        let ports = vec![model_port("model"), table_port("data")];
        let summary = "Scores raw rows with a model.";
        StepKind {
            spreads: true,
            ..StepKind::new(
                summary,
                "2",
                options_schema::<Options>(),
                ports,
                Flow::Table,
            )
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        shape::require_raw(step, "data", problems);
        Some(Known::Table(TableShape::default()))
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let table = seen::raw_rows(&job.table("data")?)?;
        let scoring = Scoring::after(
            table.commands(),
            job.plugins,
            &**job.blobs(),
            job.model("model")?,
        )?;
        let (scorer, spread) = (scoring.over(&table)?, job.spread(&table));
        let blocks = spread.blocks(table.blocks());
        let ticker = job.ticker("scoring", blocks.len());
        let predictions = scorer.predictions_among(&spread, job.blobs(), &|| ticker.tick())?;
        job.info(format!(
            "scored {} rows",
            blocks.map(|block| table.block_rows(block)).sum::<usize>()
        ));
        Ok(table_output(&predictions, scorer.warnings_among(&spread)?))
    }
}

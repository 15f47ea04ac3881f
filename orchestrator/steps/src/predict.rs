//! `predict`: a model and raw rows in, predictions out.

use millrace_step::{Failure, Flow, Output, Problem, StepKind, StepPreview};
use schemars::JsonSchema;

use crate::{
    score::Scoring,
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
        StepKind::new("Scores raw rows with a model.", "1", options_schema::<Options>(), ports, Flow::Table)
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        shape::require_raw(step, "data", problems);
        Some(Known::Table(TableShape::default()))
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let table = job.table("data")?;
        let scoring = Scoring::new(job.plugins, &**job.blobs(), job.model("model")?)?;
        let scorer = scoring.over(&table)?;
        let ticker = job.ticker("scoring", table.blocks());
        let predictions = scorer.predictions(job.blobs(), &|| ticker.tick())?;
        job.info(format!("scored {} rows", table.rows()));
        Ok(table_output(&predictions, scorer.warnings()))
    }
}

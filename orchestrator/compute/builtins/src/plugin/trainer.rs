//! A trainer plugin as a step.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array};
use millrace_contract::{Checkpoint, Failure, Output};
use millrace_model::{
    FittedPlugin, LoadedPredictor, Model, Objective, Predictor,
    plugins::{PluginPredictor, TrainerSetup, guest_target},
};
use millrace_sandbox::arrow;
use millrace_sdk::{DataType, Outcome, Problem};
use millrace_table::{Scalar, Spread};
use serde_json::json;

use super::{
    guest::Guest,
    kind::accepted_fields,
    rows::{Keys, TrainingRows},
};
use crate::{labels, measuring, seen::SeenRows};

const MAX_PASSES: u64 = 100_000;

pub(super) fn run(
    guest: &Guest<'_>,
    accepts: &[DataType],
    problem: Problem,
) -> Result<Output, Failure> {
    let job = guest.job;
    let table = job.training_table("data")?;
    let features = table.schema().features();
    let rows = TrainingRows {
        table: &table,
        columns: &features,
        label: Some(labels::column(&table)?),
        keys: &Keys::ByPlace,
    };
    let warnings = rows.check(&Spread::ALONE)?;
    let has_classes = problem == Problem::Classification;
    let classes = has_classes.then(|| labels::classes(&table)).transpose()?;
    let objective = objective_for(classes.as_deref())?;
    let setup = TrainerSetup {
        plugin: guest.plugin.clone(),
        options: json!(job.invocation.options).to_string(),
        features: accepted_fields(table.schema(), &features, accepts)?,
        target: guest_target(classes.as_deref()),
    };

    let state = learn(guest, &setup, &rows, classes.as_deref())?;
    let options = job.invocation.options.clone();
    let fitted = FittedPlugin::new(guest.digest, options, job.blobs().put(&state)?);
    let mut model = Model::new(&table, objective, classes, Predictor::Plugin(fitted));
    model.record_training(&table, false)?;
    model.trained_by = Some(job.trained_by());

    let mut output = Output::default();
    if table.split().is_some_and(|split| split.valid > 0) {
        let seen = SeenRows::in_validation(job.blobs(), &table, None, 0..table.blocks())?;
        let trained = PluginPredictor::new(setup, guest.session.clone(), state);
        let predictor = LoadedPredictor::Plugin(trained);
        output = measuring::validate(job, &table, &model, &seen, &predictor)?;
    }
    output.warnings.extend(warnings);
    output.artifact = Some(model.save(job.blobs())?);
    Ok(output)
}

fn objective_for(classes: Option<&[Scalar]>) -> Result<Objective, Failure> {
    match classes {
        None => Ok(Objective::Regression),
        Some([only]) => Err(Failure::bad_input(format!(
            "every training row has the same label, `{only}`"
        ))),
        Some([_, _]) => Ok(Objective::Binary),
        Some(_) => Ok(Objective::Multiclass),
    }
}

/// Shows the guest the rows as often as it asks, and returns its state.
fn learn(
    guest: &Guest<'_>,
    setup: &TrainerSetup,
    rows: &TrainingRows<'_>,
    classes: Option<&[Scalar]>,
) -> Result<Vec<u8>, Failure> {
    let context = guest.job.context;
    let mut trainer = setup.open(&guest.session, &guest.access)?;
    let mut first = 0;
    if let Some(Checkpoint { round, bytes }) = context.load_checkpoint()? {
        guest.job.info(format!("resuming after pass {round}"));
        trainer.load(&bytes)?;
        first = round;
    }
    for pass in first..MAX_PASSES {
        let round = pass + 1;
        let phase = format!("pass {round}");
        let ticker = guest.job.ticker(&phase, rows.table.blocks());
        trainer.reseed(pass);
        for block in 0..rows.table.blocks() {
            let batch = rows.block(block, |labels| encode_labels(&labels, classes))?;
            for piece in arrow::pieces(batch) {
                trainer.learn(piece)?;
            }
            ticker.tick();
        }
        let bytes = match trainer.finish()? {
            Outcome::Done(state) => return Ok(state),
            Outcome::Again(state) => state,
        };
        trainer.load(&bytes)?;
        if context.checkpoint_due() {
            context.save_checkpoint(&Checkpoint { round, bytes })?;
        }
    }
    Err(Failure::bad_input(format!(
        "the plugin asked for more than {MAX_PASSES} passes over the rows"
    )))
}

/// Class indexes, or else values.
pub(crate) fn encode_labels(
    labels: &ArrayRef,
    classes: Option<&[Scalar]>,
) -> Result<ArrayRef, Failure> {
    let targets = labels::targets(labels, classes)?;
    if classes.is_none() {
        return Ok(Arc::new(Float64Array::from(targets)));
    }
    let indexes = targets.into_iter().map(|class| class as i64);
    Ok(Arc::new(Int64Array::from_iter_values(indexes)))
}

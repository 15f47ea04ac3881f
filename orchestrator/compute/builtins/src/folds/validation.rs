//! Runs a trainer on each fold, and then on all of them together.
//!
//! In a gang, every rank encodes a fold by itself, since none could read what another is still
//! writing. They train together, and rank 0 alone predicts and keeps the results.

use std::sync::Arc;

use millrace_contract::{
    Blobs, Checkpoint, Context, Failure, FailureKind, Fold, Input, Level, Output, implied,
};
use millrace_model::{CrossValidation, Model, Use};
use millrace_table::{BLOCK_ROWS, Folds, Identities, KeyColumns, Part, Scalar, Spread, Table};
use rayon::prelude::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{
    checkpoint::{self, Finished},
    context::FoldContext,
    figures::{self, FoldResult},
    out_of_fold,
    scratch::ScratchStore,
};
use crate::{
    job::Job,
    recipe,
    seen::{self, SeenRows},
    step::table_output,
};

struct Validation<'a> {
    job: &'a Job<'a>,
    /// The trainer's input.
    table: &'a Table,
    raw: Table,
    folds: Folds,
    identities: Identities,
    /// Of the folds that are finished. Only rank 0 has any.
    results: Vec<FoldResult>,
    /// The trainer's checkpoint, for whatever it trains next.
    resumed: Option<Checkpoint>,
}

/// Runs the job's trainer, whose input is this `table` with these `folds`.
pub(crate) fn cross_validate(
    job: &Job<'_>,
    table: &Table,
    folds: Folds,
) -> Result<Output, Failure> {
    let raw = seen::raw_rows(table)?;
    let (results, resumed) = resume(job)?;
    let first = from_leader(job, results.len())?;
    let mut validation = Validation {
        job,
        table,
        identities: Identities::of(&raw, &KeyColumns::of(raw.schema()))?,
        raw,
        folds,
        results,
        resumed,
    };
    for fold in first..validation.folds.count {
        validation.finish_fold(fold)?;
    }
    let output = validation.train_on_all()?;
    if !job.leads() {
        return Ok(output);
    }
    validation.conclude(output)
}

impl Validation<'_> {
    fn finish_fold(&mut self, fold: usize) -> Result<(), Failure> {
        let attempt = self.job.context;
        let name = format!("fold {} of {}", fold + 1, self.folds.count);
        let context = self.context(&name, Arc::new(ScratchStore::new(&**attempt)?));
        let result = self.hold_out(fold, &context).map_err(|mut failure| {
            if failure.kind == FailureKind::BadInput {
                failure.message = format!("in {name}: {}", failure.message);
            }
            failure
        })?;
        self.results.extend(result);
        if attempt.checkpoint_due() {
            attempt.save_checkpoint(&Finished::new(&self.results).checkpoint(None))?;
        }
        Ok(())
    }

    /// Fits the recipe and the trainer without `fold`, and predicts it.
    fn hold_out(
        &self,
        fold: usize,
        context: &Arc<dyn Context>,
    ) -> Result<Option<FoldResult>, Failure> {
        let mut invocation = self.job.invocation.clone();
        let encoded = self.encode(fold, &self.job.nested(&invocation, context))?;
        let data = Input::One(table_output(&encoded, Vec::new()).into());
        invocation.inputs.insert("data".to_owned(), data);
        if let Some(whole) = invocation.options.remove(implied::TO_BEAT) {
            let whole = serde_json::from_value(whole).ok();
            let own = whole.and_then(|whole| figures::to_beat_next(whole, &self.results));
            if let Some(to_beat) = from_leader(self.job, own)? {
                let option = implied::TO_BEAT.to_owned();
                invocation.options.insert(option, json!(to_beat));
            }
        }

        let job = self.job.nested(&invocation, context);
        let output = job.run_step()?;
        if !job.leads() {
            return Ok(None);
        }
        log_outcome(&job, &output);
        result_of(&job, &encoded, output).map(Some)
    }

    fn encode(&self, fold: usize, job: &Job<'_>) -> Result<Table, Failure> {
        let raw = self.raw.in_store(job.context.blobs());
        let split = raw.with_parts(&[], &self.folds.parts(fold))?;
        let split = split.with_identities(&self.identities, self.table.keeps_ids_together())?;
        let kept = &self.table.schema().fields;
        recipe::fit_again(job, split, self.table.recipe(), kept)
    }

    /// The table's own encoders have learnt from just these rows.
    fn train_on_all(&mut self) -> Result<Output, Failure> {
        let job = self.job;
        let mut invocation = job.invocation.clone();
        invocation.options.remove(implied::TO_BEAT);
        if let Some(rounds) = from_leader(job, figures::mean_rounds(&self.results))? {
            invocation
                .options
                .insert(implied::ROUNDS.to_owned(), rounds.into());
        }
        let context = self.context("all folds", job.context.blobs().clone());
        job.nested(&invocation, &context).run_step()
    }

    /// Gives the final model's `output` the figures and predictions of the folds.
    fn conclude(&self, mut output: Output) -> Result<Output, Failure> {
        let blobs = self.job.context.blobs();
        let mut model = self.job.model_of(&output)?;
        let predictions = out_of_fold::store(blobs, &self.raw, &self.folds, &self.results, &model)?;
        let predictions = predictions.artifact();
        model.cross_validation = self.table.folds_digest().map(|folds| CrossValidation {
            folds,
            predictions: predictions.digest,
        });

        let mut measured = figures::summarise(&self.results, &mut output);
        model.annotate(&mut measured);
        if let Some(record) = self.table.record(Part::Train)? {
            // Beside test rows, folds are there to choose, in a pipeline or by eye.
            let has_test = self.table.split().is_some_and(|split| split.test > 0);
            let chose = measured.chose || has_test;
            let used = if chose { Use::Chose } else { Use::Validated };
            model.history.add(used, record);
        }
        output.artifact = Some(model.save(&**blobs)?);
        output.measured = Some(measured.into());
        output.out_of_fold = Some(predictions.into());
        Ok(output)
    }

    fn context(&mut self, name: &str, blobs: Arc<dyn Blobs>) -> Arc<dyn Context> {
        Arc::new(FoldContext {
            attempt: self.job.context.clone(),
            blobs,
            name: name.to_owned(),
            finished: Finished::new(&self.results),
            resumed: self.resumed.take(),
        })
    }
}

fn log_outcome(job: &Job<'_>, output: &Output) {
    let metrics = output.metrics.iter().map(|(name, value)| match value {
        Some(value) => format!("{name} {value:.6}"),
        None => format!("{name} undefined"),
    });
    job.info(Vec::from_iter(metrics).join(", "));
    for warning in &output.warnings {
        job.context.log(Level::Warn, warning);
    }
}

/// Takes the figures of a fold's trainer, and has its model predict the validation rows.
fn result_of(job: &Job<'_>, encoded: &Table, output: Output) -> Result<FoldResult, Failure> {
    let model = job.model_of(&output)?;
    let Some(measured) = output.measured.filter(|_| !output.on_training_rows) else {
        return Err(Failure::bad_input("no row is left to validate on"));
    };
    let mut result = FoldResult {
        figures: Fold {
            rows: measured.rows,
            metrics: output.metrics,
            rounds: model.trained_by.as_ref().and_then(|trainer| trainer.rounds),
        },
        left_out: measured.left_out,
        chose: measured.chose,
        unchecked: measured.unchecked,
        gave_up: measured.gave_up,
        classes: (model.classes.as_ref()).map(|all| all.iter().map(Scalar::to_string).collect()),
        outputs: model.outputs(),
        seen: Vec::new(),
        predictions: Vec::new(),
    };
    let unseen = unseen_rows(job, encoded, &mut result.seen)?;
    result.predictions = predict(job, model, &seen::raw_rows(encoded)?, &unseen)?;
    Ok(result)
}

/// By block, the validation rows that are new to the fold's model. The others are added to `seen`.
fn unseen_rows(
    job: &Job<'_>,
    table: &Table,
    seen: &mut Vec<usize>,
) -> Result<Vec<Vec<u32>>, Failure> {
    let start = job.input("model").map(|_| job.model("model")).transpose()?;
    let marks = SeenRows::in_validation(job.blobs(), table, start.as_ref(), 0..table.blocks())?;
    let mut by_block = Vec::new();
    for block in 0..table.blocks() {
        let rows = Part::Valid.rows(&table.parts(block)?).into_iter();
        let (old, new): (Vec<_>, Vec<_>) =
            rows.partition(|&row| marks.contains(block, row as usize));
        seen.extend(old.iter().map(|&row| block * BLOCK_ROWS + row as usize));
        by_block.push(new);
    }
    Ok(by_block)
}

fn predict(
    job: &Job<'_>,
    model: Model,
    raw: &Table,
    rows_by_block: &[Vec<u32>],
) -> Result<Vec<f64>, Failure> {
    let scorer = job.scorer(model, raw)?;
    let scorer = scorer.over(raw)?;
    let ticker = job.ticker("predicting", raw.blocks());
    let by_block = rows_by_block.par_iter().enumerate().map(|(block, rows)| {
        ticker.tick();
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        scorer.predict(block, Some(rows))
    });
    // Gathered first, so that of several bad rows the first is always named.
    let by_block: Vec<Result<Vec<f64>, Failure>> = by_block.collect();
    Ok(by_block
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?
        .concat())
}

/// What an earlier attempt has left, at rank 0.
fn resume(job: &Job<'_>) -> Result<(Vec<FoldResult>, Option<Checkpoint>), Failure> {
    if job.leads()
        && let Some(saved) = job.context.load_checkpoint()?
        && let Some((results, trainer)) = checkpoint::open(&saved)
    {
        job.info(format!("resuming, with {} folds finished", results.len()));
        return Ok((results, trainer));
    }
    Ok((Vec::new(), None))
}

/// Rank 0's value, at every rank.
fn from_leader<T: Serialize + DeserializeOwned>(job: &Job<'_>, own: T) -> Result<T, Failure> {
    let mut all = Spread::new(job.context.gang()).all_gather(own)?;
    Ok(all.swap_remove(0))
}

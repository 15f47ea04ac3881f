//! The figures of an `auto` step, and its account of what it chose.

use millrace_auto::{Account, Trained};
use millrace_contract::{Failure, Measurement, Output};
use millrace_evaluation::{Block, Tally};
use millrace_learn::Subset;
use millrace_model::{LoadedPredictor, Model};
use millrace_table::{Scalar, Table};
use serde_json::{Value, json};

use super::options::Options;
use crate::{
    job::Job,
    labels,
    measuring::{self, Meter},
    seen::SeenRows,
    train::MAX_RANKED,
};

/// The validation rows choose nothing, so these figures are as good as those of test rows.
pub(super) fn on_validation_rows(
    job: &Job<'_>,
    table: &Table,
    model: &Model,
    seen: &SeenRows,
) -> Result<Output, Failure> {
    let predictor = LoadedPredictor::Blend(model.blend(job.blobs())?.into());
    measuring::validate(job, table, model, seen, &predictor)
}

/// From the predictions that chose the blend. They flatter it, so they get no intervals.
pub(super) fn out_of_fold(
    model: &Model,
    rows: &Subset,
    trained: &Trained,
) -> Result<Output, Failure> {
    let held_out = &trained.held_out;
    let weights = |all: &Vec<f32>| held_out.iter().map(|&row| all[row].into()).collect();
    let mut tally = Tally::new(Meter::usual(model).task, held_out.len());
    tally.add(&Block {
        labels: held_out.iter().map(|&row| rows.labels[row]).collect(),
        predictions: trained.out_of_fold.clone(),
        weights: rows.weights.as_ref().map(weights),
        ..Block::default()
    })?;
    let mut measured = Measurement {
        rows: held_out.len() as u64,
        part: Measurement::OUT_OF_FOLD.to_owned(),
        chose: true,
        ..Measurement::default()
    };
    model.annotate(&mut measured);
    Ok(Output {
        metrics: tally.finish().figures().metrics,
        measured: Some(measured.into()),
        ..Output::default()
    })
}

pub(super) fn add_account(
    job: &Job<'_>,
    output: &mut Output,
    model: &Model,
    options: &Options,
    account: &Account,
) -> Result<(), Failure> {
    output.notes = vec![about_the_label(model, options.objective.is_some())];
    output.notes.extend(account.sentences());
    output.warnings.splice(..0, account.warnings());
    output.json = Some(json!({
        "effort": options.effort,
        "objective": model.objective,
        "members": account.members,
        "leaks": account.leaks,
    }));

    let mut report = json!({"version": 1});
    if let Some(curves) = output.report {
        let bytes = job.blobs().get(curves)?;
        report = serde_json::from_slice(&bytes).expect("this step has just written it");
    }
    report["trainer"] = "auto".into();
    report["blend"] = json!(account);
    report["importances"] = importances(account).into();
    output.report = Some(job.blobs().put(report.to_string().as_bytes())?);
    Ok(())
}

fn about_the_label(model: &Model, was_told: bool) -> String {
    let label = model.input.roles.label.as_deref().unwrap_or_default();
    let classes = model.classes.as_deref().unwrap_or_default();
    let is_numbered = |class: &Scalar| matches!(class, Scalar::Int(_) | Scalar::Float(_));
    let (what, other) = match (classes, model.positive()) {
        ([], _) => ("as a number".to_owned(), Some("multiclass")),
        (_, Some((positive, _))) => (format!("as the probability of `{positive}`"), None),
        _ => (
            format!(
                "as one of {} classes ({})",
                classes.len(),
                labels::list(classes)
            ),
            classes.iter().all(is_numbered).then_some("regression"),
        ),
    };
    match other.filter(|_| !was_told) {
        Some(other) => {
            format!("Predicts `{label}` {what}; `objective: {other}` would change that.")
        }
        None => format!("Predicts `{label}` {what}."),
    }
}

/// The columns that trees split on, by falling gain.
fn importances(account: &Account) -> Vec<Value> {
    let mut columns = Vec::from_iter(account.columns.iter().filter(|it| it.importance > 0.0));
    columns.sort_by(|a, b| b.importance.total_cmp(&a.importance));
    let ranked = columns.into_iter().take(MAX_RANKED);
    Vec::from_iter(ranked.map(|it| json!({"feature": it.name, "gain": it.importance})))
}

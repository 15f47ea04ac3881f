//! The `linear` step.

use millrace_contract::{Failure, Flow, Output, Problem, StepKind, StepPreview};
use millrace_learn::{
    self as learn, InputKind, Objective, ObjectiveName, Predictor, linear::Options,
};
use serde_json::{Value, json};

use super::{
    examples::{Examples, Target},
    features::Features,
    session::{MAX_RANKED, Training},
    share::Share,
    to_failure, to_problem,
};
use crate::{
    seen::SeenRows,
    shape::{self, Known},
    step::{Job, Step, options_schema, previewed_options, table_port},
};

pub(crate) struct Linear;

impl Step for Linear {
    fn kind(&self) -> StepKind {
        let (summary, ports) = (
            "Trains a logistic or least-squares regression.",
            vec![table_port("data")],
        );
        StepKind {
            fits: true,
            spreads: true,
            ..StepKind::new(
                summary,
                "2",
                options_schema::<Options>(),
                ports,
                Flow::Model,
            )
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        problems.extend(
            previewed_options(step)
                .iter()
                .flat_map(Options::problems)
                .map(to_problem),
        );
        shape::trained(step, problems)
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let options: Options = job.options()?;
        if let Some(problem) = options.problems().into_iter().next() {
            return Err(to_failure(problem));
        }
        let table = job.training_table("data")?;
        let share = Share::new(job, &table)?;
        let target = Target::new(&share, options.objective, options.positive.as_ref(), None)?;
        let objective = match target.objective {
            ObjectiveName::Binary => Objective::Binary,
            ObjectiveName::Multiclass => Objective::Multiclass {
                classes: target.class_count() as u32,
            },
            _ => Objective::Regression,
        };
        let seen = SeenRows::in_validation(&**job.blobs(), &table, None, share.blocks.clone())?;
        let mut examples = Examples::read(job, &share, &target, &seen)?;
        let unfit = examples.unfit;
        examples.weigh_classes(&share, &target, options.class_weight.as_ref())?;
        let features = Features::new(job, &share, &examples.train, &[])?;
        let data = examples.into_dataset(&features, &target, objective);

        let training = Training {
            job,
            trainer: "linear",
            round_name: "epoch",
            log_every: 1,
            start: None,
            table: &table,
            encoded: &table,
            stops_early: false,
        };
        let trained = training.run(|session| learn::linear::train(&data, &options, session))?;
        let report = largest_weights(&trained.model);
        training.output(&data, target, unfit, trained, report)
    }
}

/// The intercepts, and the terms with the largest weights.
fn largest_weights(model: &learn::Model) -> Value {
    let Predictor::Linear(coefficients) = model.predictor() else {
        return json!({});
    };
    let size = |weights: &[f64]| {
        weights
            .iter()
            .fold(0.0, |largest, weight| weight.abs().max(largest))
    };
    let terms = model
        .inputs()
        .iter()
        .zip(&coefficients.terms)
        .flat_map(|(input, terms)| {
            terms
                .weights
                .chunks(coefficients.intercepts.len())
                .enumerate()
                .map(move |(slot, weights)| (input, slot, weights))
        });
    let mut ranked: Vec<_> = terms.filter(|term| size(term.2) > 0.0).collect();
    let nonzero = ranked.len();
    ranked.sort_by(|a, b| size(b.2).total_cmp(&size(a.2)));
    let entries = ranked
        .into_iter()
        .take(MAX_RANKED)
        .map(|(input, slot, weights)| {
            let feature = match &input.kind {
                InputKind::Category { levels } => format!("{}[{}]", input.name, levels[slot]),
                InputKind::Number | InputKind::Sparse { .. } => input.feature_name(slot),
            };
            json!({"feature": feature, "weights": weights})
        });
    json!({"intercepts": coefficients.intercepts, "nonzero_terms": nonzero, "coefficients": entries.collect::<Vec<_>>()})
}

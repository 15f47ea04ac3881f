//! `linear`: a logistic or least-squares regression.

use millrace_contract::{Failure, Flow, Output, Problem, StepKind, StepPreview};
use millrace_learn::{self as learn, InputKind, Objective, ObjectiveName, linear::Options};
use millrace_model::Predictor;
use serde_json::{Value, json};

use crate::{
    job::Job,
    seen::SeenRows,
    shape::{self, Known},
    step::{Step, options_schema, table_port},
    train::{Examples, Features, MAX_RANKED, Share, Target, Training, to_failure, to_problem},
};

pub(super) struct Linear;

impl Step for Linear {
    fn kind(&self) -> StepKind {
        let summary = "Trains a logistic or least-squares regression.";
        let options = options_schema::<Options>();
        StepKind {
            fits: true,
            spreads: true,
            ..StepKind::new(summary, "3", options, vec![table_port("data")], Flow::Model)
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        if let Some(options) = shape::options::<Options>(step) {
            problems.extend(options.problems().into_iter().map(to_problem));
        }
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
        let classes = target.class_count() as u32;
        let objective = match target.objective {
            ObjectiveName::Binary => Objective::Binary,
            ObjectiveName::Multiclass => Objective::Multiclass { classes },
            _ => Objective::Regression,
        };

        let seen = SeenRows::in_validation(job.blobs(), &table, None, share.blocks.clone())?;
        let mut examples = Examples::read(job, &share, &target, &seen)?;
        examples.weigh_classes(&share, &target, options.class_weight.as_ref())?;
        let left_out = examples.left_out;
        let features = Features::new(job, &share, &examples.train, &[])?;
        let data = examples.into_dataset(&features, &target, objective);

        let training = Training {
            job,
            trainer: "linear",
            trained_by: job.trained_by(),
            predictor: |state| Predictor::Linear { state },
            round_name: "epoch",
            log_every: 1,
            start: None,
            table: &table,
            encoded: &table,
            stops_early: false,
        };
        let trained = training.run(|session| learn::linear::train(&data, &options, session))?;
        let report = largest_weights(&trained.model);
        training.output(&data, target, left_out, trained, report)
    }
}

/// The intercepts, and the terms with the largest weights.
fn largest_weights(model: &learn::Model) -> Value {
    let learn::Predictor::Linear(coefficients) = model.predictor() else {
        return json!({});
    };
    let mut terms = Vec::new();
    for (input, of_input) in model.inputs().iter().zip(&coefficients.terms) {
        let by_slot = of_input.weights.chunks(coefficients.intercepts.len());
        for (slot, weights) in by_slot.enumerate() {
            let size = weights.iter().copied().map(f64::abs).fold(0.0, f64::max);
            if size > 0.0 {
                terms.push((size, input, slot, weights));
            }
        }
    }
    terms.sort_by(|(a, ..), (b, ..)| b.total_cmp(a));
    let mut ranked = Vec::new();
    for (_, input, slot, weights) in terms.iter().take(MAX_RANKED) {
        let feature = match &input.kind {
            InputKind::Category { levels } => format!("{}[{}]", input.name, levels[*slot]),
            InputKind::Number | InputKind::Sparse { .. } => input.feature_name(*slot),
        };
        ranked.push(json!({"feature": feature, "weights": weights}));
    }
    json!({
        "intercepts": coefficients.intercepts,
        "nonzero_terms": terms.len(),
        "coefficients": ranked,
    })
}

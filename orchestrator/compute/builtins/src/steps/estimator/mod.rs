//! `estimator`: any class with scikit-learn's interface as a trainer.
//!
//! The Python side is `python/estimator.py` in `millrace-model`, which scoring shares.

mod options;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use millrace_contract::{
    Caching, Failure, Flow, Output, Powers, Problem, StepKind, StepPreview, implied,
};
use millrace_interpreter::{Part, Session};
use millrace_learn::{InputKind, Source, Subset};
use millrace_model::{
    EstimatorPredictor, FittedEstimator, LoadedPredictor, Model, Objective, Predictor,
};
use millrace_table::{Scalar, Schema, Table, arrays};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::options::Options;
use crate::{
    job::Job,
    labels, measuring, python,
    seen::SeenRows,
    shape::{self, Known},
    step::{Step, table_port},
    train::{Examples, Features, Share, Target, to_failure},
};

pub(super) struct Estimator;

/// What Python says of a fitted estimator.
#[derive(Deserialize)]
struct Versions {
    python: String,
    packages: BTreeMap<String, String>,
}

impl Step for Estimator {
    fn kind(&self) -> StepKind {
        let summary = "Trains any Python class with scikit-learn's interface, outside the sandbox.";
        let ports = vec![table_port("data")];
        StepKind {
            fits: true,
            caching: Caching::AfterFingerprint,
            powers: Powers {
                runs_command: true,
                runs_python: true,
                function_options: &["class"],
                ..Powers::default()
            },
            ..StepKind::new(summary, "2", Options::schema(), ports, Flow::Model)
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        if let Some(options) = shape::options::<Options>(step) {
            problems.extend(options.problems());
        }
        shape::trained(step, problems)
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let options: Options = job.options()?;
        if let Some(problem) = options.problems().into_iter().next() {
            return Err(problem.into());
        }
        let table = job.training_table("data")?;
        let subject = format!("`{}`", options.class);
        let mut session = python::start(job, &subject, EstimatorPredictor::SOURCE, &["pandas"])?;
        inherit_modules(job, &mut session)?;
        let has_classes = create(&mut session, &options)?;

        let share = Share::new(job, &table)?;
        let objective = objective(&table, has_classes)?;
        let target = Target::new(&share, Some(objective), options.positive.as_ref(), None)?;
        let seen = SeenRows::in_validation(job.blobs(), &table, None, share.blocks.clone())?;
        let examples = Examples::read(job, &share, &target, &seen)?;
        let features = Features::new(job, &share, &examples.train, &[])?;
        let (versions, state) = fit(&mut session, &features, &examples.train, &target)?;
        let code = session.finish()?;

        let fitted = FittedEstimator {
            class: options.class,
            state: job.blobs().put(&state)?,
            python: versions.python,
            packages: versions.packages,
            requirements: options.requirements,
        };
        // A new process shows now, and not when it is served, whether the model stands alone.
        let predictor = EstimatorPredictor::load(&fitted, job.blobs(), job.pythons)?;
        let mut model = Model::new(
            &table,
            objective,
            target.classes,
            Predictor::Estimator(fitted),
        );
        model.record_training(&table, false)?;
        model.trained_by = Some(job.trained_by());

        let mut output = Output::default();
        if table.split().is_some_and(|split| split.valid > 0) {
            let predictor = LoadedPredictor::Estimator(predictor.into());
            output = measuring::validate(job, &table, &model, &seen, &predictor)?;
        }
        let label = table.schema().roles.label.as_deref().unwrap_or_default();
        output.warnings.extend(examples.left_out.warnings(label));
        output.artifact = Some(model.save(job.blobs())?);
        output.code = code;
        Ok(output)
    }
}

/// `refit` does not have the project's files, so the class comes from the model that it fits again.
fn inherit_modules(job: &Job<'_>, session: &mut Session) -> Result<(), Failure> {
    if job.input(implied::REFITTED).is_some()
        && let Predictor::Estimator(earlier) = job.model(implied::REFITTED)?.predictor
    {
        let state = job.blobs().get(earlier.state)?;
        session.call("inherit", &Value::Null, vec![Part::Bytes(&state)])?;
    }
    Ok(())
}

/// Returns whether the estimator predicts classes.
fn create(session: &mut Session, options: &Options) -> Result<bool, Failure> {
    let arguments = json!({
        "class": options.class,
        "params": options.all_params(),
        "seed": options.seed,
    });
    Ok(session.call("create", &arguments, Vec::new())?.json == true)
}

fn objective(table: &Table, has_classes: bool) -> Result<Objective, Failure> {
    if !has_classes {
        return Ok(Objective::Regression);
    }
    Ok(match labels::classes(table)?.len() {
        2 => Objective::Binary,
        _ => Objective::Multiclass,
    })
}

/// Only the `train` rows reach Python. Returns the estimator's state too.
fn fit(
    session: &mut Session,
    features: &Features<'_>,
    train: &Subset,
    target: &Target,
) -> Result<(Versions, Vec<u8>), Failure> {
    let table = features.share.table;
    let columns = table.schema().features().into_iter();
    let schema = Schema::new(
        columns
            .map(|at| table.schema().fields[at].clone())
            .collect(),
    );
    let blocks = (0..table.blocks()).map(|block| {
        let all = features.read(block).map_err(to_failure)?;
        let rows = Vec::from_iter(train.places(block).iter().copied().map(u32::from));
        let columns = all.columns().iter().map(|all| arrays::take(all, &rows));
        Ok(arrays::batch(schema.names(), columns.collect(), rows.len()))
    });
    let labels = Vec::from_iter(train.labels.iter().flat_map(|it| it.to_ne_bytes()));
    let weights = Vec::from_iter(
        train
            .weights
            .iter()
            .flatten()
            .flat_map(|it| it.to_ne_bytes()),
    );
    let parts = vec![
        Part::Table(schema.to_arrow(), Box::new(blocks)),
        Part::Bytes(&labels),
        Part::Bytes(&weights),
    ];
    let mut answer = session.call("fit", &layout(features, target), parts)?;
    let fitted = Versions::deserialize(answer.json)
        .ok()
        .zip(answer.bytes.pop());
    fitted.ok_or_else(|| Failure::crash("Python did not answer with an estimator"))
}

/// The classes, each text column's levels, and each vector's slots.
fn layout(features: &Features<'_>, target: &Target) -> Value {
    let mut all_levels = Map::new();
    let mut slots = Map::new();
    for input in &features.inputs {
        let name = input.name.clone();
        match &input.kind {
            InputKind::Number => None,
            InputKind::Category { levels } => all_levels.insert(name, json!(levels)),
            InputKind::Sparse { width, names } if names.is_empty() => {
                slots.insert(name, json!(width))
            }
            InputKind::Sparse { names, .. } => slots.insert(name, json!(names)),
        };
    }
    let classes = Vec::from_iter(target.classes.iter().flatten().map(Scalar::to_string));
    json!({"classes": classes, "levels": all_levels, "slots": slots})
}

//! `refit`: a model's recipe and trainer once more, on all rows.

use std::collections::BTreeMap;

use millrace_contract::{
    Failure, Flow, Input, Invocation, Output, Problem, StepKind, StepPreview, implied,
};
use millrace_model::{Model, Trainer, Use};
use millrace_table::{Identities, KeyColumns, Part, Scalar, Table, find_name};
use schemars::JsonSchema;

use crate::{
    columns,
    job::Job,
    labels, recipe, seen,
    shape::{self, Known},
    step::{Step, is_trainer, model_port, options_schema, table_output, table_port},
};

pub(super) struct Refit;

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Options {}

impl Step for Refit {
    fn kind(&self) -> StepKind {
        let summary = "Fits a model's encoders and trainer again on all rows, held-out ones too.";
        let options = options_schema::<Options>();
        let ports = vec![model_port("model"), table_port("data")];
        StepKind {
            fits: true,
            spreads: true,
            ..StepKind::new(summary, "1", options, ports, Flow::Model)
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        problems.extend(shape::missing_feature(step));
        shape::trained(step, problems);
        shape::model(step, "model").cloned().map(Known::Model)
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let earlier = job.model_as_chosen("model")?;
        let given = job.input("model").expect("it has a model");
        let mut invocation = trainer_of(job, &earlier)?;
        let raw = all_for_training(job, &earlier)?;
        let rows = raw.rows();
        let encoded = recipe::fit_again(job, raw, &earlier.recipe, &earlier.features)?;
        invocation.inputs = BTreeMap::from([
            (
                "data".to_owned(),
                Input::One(table_output(&encoded, Vec::new()).into()),
            ),
            (
                implied::REFITTED.to_owned(),
                Input::One(given.clone().into()),
            ),
        ]);
        let trained = job.nested(&invocation, job.context).run_step()?;
        if !job.leads() {
            return Ok(Output::default());
        }
        job.info(format!("fitted again on all {rows} rows"));

        let mut model = job.model_of(&trained)?;
        let mut warnings = trained.warnings;
        warnings.extend(take_over(&mut model, &earlier));
        let mut measured = given.measured.clone();
        if let Some(measured) = &mut measured {
            measured.before_refit = true;
        }
        Ok(Output {
            artifact: Some(model.save(job.blobs())?),
            json: trained.json,
            notes: trained.notes,
            report: trained.report,
            // Figures that cannot be marked as the earlier model's are not passed on.
            metrics: measured
                .as_ref()
                .map(|_| given.metrics.clone())
                .unwrap_or_default(),
            on_training_rows: given.on_training_rows,
            measured,
            warnings,
            ..Output::default()
        })
    }
}

/// A call of the trainer that made `model`, still without inputs.
fn trainer_of(job: &Job<'_>, model: &Model) -> Result<Invocation, Failure> {
    let Some(Trainer {
        uses,
        mut options,
        rounds,
        continues,
    }) = model.trained_by.clone()
    else {
        return Err(refuse(
            "it was imported, or is from a release that did not record its trainer",
        ));
    };
    if continues {
        return Err(refuse(
            "it continues another model, whose training cannot be repeated",
        ));
    }
    options.extend(rounds.map(|rounds| (implied::ROUNDS.to_owned(), rounds.into())));
    // Whoever may load a model that runs code may run the code that trained it.
    job.code.admit(model)?;
    let invocation = Invocation {
        implementation: uses,
        options,
        inputs: BTreeMap::new(),
        grants: job.invocation.grants.clone(),
        runs_command: model.runs_code(),
        runs_python: model.runs_code(),
    };
    // A model's file can name any step.
    let kind = job.nested(&invocation, job.context).kind()?;
    if !is_trainer(&kind) {
        return Err(refuse("what it names as its trainer is not one"));
    }
    if !kind.spreads && job.context.gang().is_some() {
        return Err(refuse("its trainer cannot use `workers`"));
    }
    Ok(invocation)
}

/// The raw rows at `data` in the columns that `model` takes, all of them as training rows.
fn all_for_training(job: &Job<'_>, model: &Model) -> Result<Table, Failure> {
    let raw = seen::raw_rows(&job.training_table("data")?)?;
    model.require_commands(raw.commands())?;
    let schema = raw.schema();
    let label = labels::column(&raw)?;
    if model.label_in(schema) != Some(label) {
        let own = model.input.roles.label.as_deref().unwrap_or_default();
        let other = &schema.fields[label].name;
        return Err(refuse(&format!(
            "it predicts `{own}`, but the table's label is `{other}`"
        )));
    }
    let mut unused = columns::names(schema, &schema.features());
    for field in model.raw_features() {
        let name = &schema.fields[schema.require(&field.name)?].name;
        if let Some(role) = schema.roles.of(name) {
            return Err(refuse(&format!(
                "its feature `{name}` is the table's {role}"
            )));
        }
    }
    let needed = Vec::from_iter(model.raw_features().map(|field| &*field.name));
    unused.retain(|name| find_name(name, needed.iter().copied()).is_none());

    let all = raw.with_parts(&unused, &vec![Part::Train; raw.rows() as usize])?;
    let identities = Identities::of(&all, &KeyColumns::of(all.schema()))?;
    all.with_identities(&identities, raw.keeps_ids_together())
}

/// Gives `model` what was chosen for the `earlier` one, and the record of the rows that chose it.
/// Returns a warning if they do not predict the same classes.
fn take_over(model: &mut Model, earlier: &Model) -> Option<String> {
    for seen in earlier
        .history
        .seen
        .iter()
        .filter(|it| it.used == Use::Chose)
    {
        model.history.add(Use::Chose, seen.record.clone());
    }
    if model.classes == earlier.classes {
        model.threshold = earlier.threshold;
        return None;
    }
    let list = |classes: &Option<Vec<Scalar>>| labels::list(classes.as_deref().unwrap_or_default());
    Some(format!(
        "the model now has the classes {}, where it had {}",
        list(&model.classes),
        list(&earlier.classes)
    ))
}

fn refuse(why: &str) -> Failure {
    Failure::bad_input(format!("cannot fit this model again: {why}"))
}

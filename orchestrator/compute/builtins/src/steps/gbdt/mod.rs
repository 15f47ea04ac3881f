//! `gbdt`: gradient-boosted trees.

mod aliases;
mod start;

use millrace_contract::{
    Failure, Flow, Output, Port, PortKind, Powers, Problem, StepKind, StepPreview,
};
use millrace_learn::{self as learn, Objective, gbdt::Options};
use millrace_model::Predictor;
use serde_json::{Map, Value, json};

use self::{aliases::as_written, start::Start};
use crate::{
    job::Job,
    seen::SeenRows,
    shape::{self, Known},
    step::{Step, table_port},
    train::{
        Examples, Features, MAX_RANKED, NAME_A_GROUP, NO_GROUP, Share, Target, Training, to_problem,
    },
};

pub(super) struct Gbdt;

impl Step for Gbdt {
    fn kind(&self) -> StepKind {
        let summary = "Trains gradient-boosted trees, with LightGBM's options.";
        let options = aliases::schema();
        let start = Port::new("model", Flow::Model, PortKind::Optional);
        let ports = vec![table_port("data"), start];
        let choosing_options = (options["properties"].as_object().into_iter())
            .flat_map(Map::keys)
            .filter(|name| aliases::main_name(name) == "early_stopping_round")
            .cloned()
            .collect();
        StepKind {
            fits: true,
            spreads: true,
            choosing_options,
            powers: Powers {
                gives_up: true,
                ..Powers::default()
            },
            ..StepKind::new(summary, "3", options, ports, Flow::Model)
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        match aliases::parse(step.options) {
            Ok(options) => {
                let mut errors = options.problems();
                let table = shape::table(step, "data");
                let has_no_split = table.is_some_and(|it| !it.split && it.columns.is_some());
                if options.early_stopping_round > 0 && has_no_split {
                    errors.push(Options::no_rows_to_stop_on());
                }
                let columns = table.and_then(|table| table.columns.as_ref());
                if options.ranks() && columns.is_some_and(|it| it.schema.roles.group.is_none()) {
                    problems.push(shape::problem(&[], NO_GROUP, Some(NAME_A_GROUP)));
                }
                for error in errors {
                    problems.push(to_problem(as_written(error, step.options)));
                }
            }
            Err(problem) => problems.push(problem),
        }
        shape::trained(step, problems)
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let written = &job.invocation.options;
        let options = aliases::parse(written).map_err(|it| Failure::bad_input(it.message))?;
        let table = job.training_table("data")?;
        let start = Start::load(job, &table)?;
        let model = start.as_ref().map(|start| &start.model);
        let trees = start.as_ref().map(|start| &start.trees);
        let encoded = start.as_ref().and_then(|start| start.encoded.as_ref());
        let encoded = encoded.unwrap_or(&table);

        let share = Share::new(job, encoded)?;
        let known = model.and_then(|model| model.classes.as_deref());
        let target = Target::new(&share, options.objective, options.positive.as_ref(), known)?;
        let objective = objective(&options, &target)?;

        let seen = SeenRows::in_validation(job.blobs(), &table, model, share.blocks.clone())?;
        let mut examples = Examples::read(job, &share, &target, &seen)?;
        examples.weigh_classes(&share, &target, options.class_weight.as_ref())?;
        if options.ranks() {
            examples.read_groups(&share)?;
        }
        let left_out = examples.left_out;
        let earlier_inputs = trees.map(learn::Model::inputs).unwrap_or_default();
        let features = Features::new(job, &share, &examples.train, earlier_inputs)?;
        let data = examples.into_dataset(&features, &target, objective);

        let training = Training {
            job,
            trainer: "gbdt",
            trained_by: aliases::by_main_names(job.trained_by()),
            predictor: |state| Predictor::Trees { state },
            round_name: "round",
            log_every: options.num_iterations.div_ceil(20).max(1),
            start: model,
            table: &table,
            encoded,
            stops_early: options.early_stopping_round > 0,
        };
        let trained = training.run(|session| {
            learn::gbdt::train(&data, &options, trees, session)
                .map_err(|it| as_written(it, written))
        })?;
        let kept = trained.rounds_kept;
        let rounds = trained.history.rounds;
        if kept < rounds && job.leads() {
            job.info(format!("keeping the best {kept} of {rounds} rounds"));
        }
        let report = json!({"importances": importances(&trained.model)});
        let gave_up = trained.gave_up;
        let mut output = training.output(&data, target, left_out, trained, report)?;
        if let Some(measured) = &mut output.measured {
            measured.gave_up = gave_up;
        }
        Ok(output)
    }
}

fn objective(options: &Options, target: &Target) -> Result<Objective, Failure> {
    let found = target.class_count();
    let objective = options.objective_for(target.objective, found);
    match options.num_class {
        Some(given) if given != objective.outputs() && given != found => Err(Failure::bad_input(
            format!("`num_class` is {given}, but the training rows have {found} classes"),
        )),
        _ => Ok(objective),
    }
}

/// The features that are split on, by falling gain.
fn importances(model: &learn::Model) -> Vec<Value> {
    let learn::Predictor::Trees(forest) = model.predictor() else {
        return Vec::new();
    };
    let mut features = Vec::from_iter(forest.importances());
    features.sort_by(|(_, a), (_, b)| b.gain.total_cmp(&a.gain));
    let mut ranked = Vec::new();
    for (feature, importance) in features.into_iter().take(MAX_RANKED) {
        let name = model.feature_name(feature);
        ranked.push(json!({"feature": name, "gain": importance.gain, "splits": importance.splits}));
    }
    ranked
}

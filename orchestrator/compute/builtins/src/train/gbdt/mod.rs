//! The `gbdt` step.

mod start;

use millrace_contract::{Failure, Flow, Output, Port, PortKind, Problem, StepKind, StepPreview};
use millrace_learn::{
    self as learn, Predictor,
    gbdt::{ALIASES, Options},
};
use serde_json::{Map, Value, json};

use self::start::Start;
use super::{
    examples::{Examples, Target},
    features::Features,
    session::{MAX_RANKED, Training},
    share::Share,
    to_problem,
};
use crate::{
    seen::SeenRows,
    shape::{self, Known},
    step::{Job, Step, options_schema, problem, table_port},
};

pub(crate) struct Gbdt;

impl Step for Gbdt {
    fn kind(&self) -> StepKind {
        let mut schema = options_schema::<Options>();
        for (name, aliases) in ALIASES {
            let mut property = schema["properties"][name].clone();
            property["description"] = format!("Another name for `{name}`.").into();
            aliases
                .iter()
                .for_each(|alias| schema["properties"][alias] = property.clone());
        }
        let ports = vec![
            table_port("data"),
            Port::new("model", Flow::Model, PortKind::Optional),
        ];
        let summary = "Trains gradient-boosted trees, with LightGBM's options.";
        let names = schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys);
        let choosing_options = names
            .filter(|name| main_name(name) == "early_stopping_round")
            .cloned()
            .collect();
        StepKind {
            fits: true,
            spreads: true,
            choosing_options,
            ..StepKind::new(summary, "2", schema, ports, Flow::Model)
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        match parse(step.options) {
            Ok(options) => {
                let table = shape::table(step, "data");
                let mut found = options.problems();
                if options.early_stopping_round > 0
                    && table.is_some_and(|table| !table.split && table.columns.is_some())
                {
                    found.push(Options::no_rows_to_stop_on());
                }
                problems.extend(
                    found
                        .into_iter()
                        .map(|error| to_problem(as_written(error, step.options))),
                );
            }
            Err(problem) => problems.push(problem),
        }
        shape::trained(step, problems)
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let options = parse(&job.invocation.options)
            .map_err(|problem| Failure::bad_input(problem.message))?;
        let table = job.training_table("data")?;
        let start = job
            .invocation
            .input("model")
            .map(|_| Start::load(job))
            .transpose()?;
        let encoded = start
            .as_ref()
            .map(|start| start.encode(job, &table))
            .transpose()?
            .flatten();
        let encoded = encoded.as_ref().unwrap_or(&table);

        let share = Share::new(job, encoded)?;
        let known = start
            .as_ref()
            .and_then(|start| start.sealed.classes.as_deref());
        let target = Target::new(&share, options.objective, options.positive.as_ref(), known)?;
        let objective = options.objective_for(target.objective, target.class_count());
        if let Some(given) = options
            .num_class
            .filter(|&given| given != objective.outputs() && given != target.class_count())
        {
            let found = target.class_count();
            return Err(Failure::bad_input(format!(
                "`num_class` is {given}, but the training rows have {found} classes"
            )));
        }
        let sealed = start.as_ref().map(|start| &start.sealed);
        let seen = SeenRows::in_validation(&**job.blobs(), &table, sealed, share.blocks.clone())?;
        let mut examples = Examples::read(job, &share, &target, &seen)?;
        let unfit = examples.unfit;
        examples.weigh_classes(&share, &target, options.class_weight.as_ref())?;
        let trees = start.as_ref().map(|start| &start.trees);
        let features = Features::new(
            job,
            &share,
            &examples.train,
            trees.map_or(&[], learn::Model::inputs),
        )?;
        let data = examples.into_dataset(&features, &target, objective);

        let training = Training {
            job,
            trainer: "gbdt",
            round_name: "round",
            log_every: options.num_iterations.div_ceil(20).max(1),
            start: sealed,
            table: &table,
            encoded,
            stops_early: options.early_stopping_round > 0,
        };
        let trained = training.run(|session| {
            learn::gbdt::train(&data, &options, trees, session)
                .map_err(|error| as_written(error, &job.invocation.options))
        })?;
        if trained.rounds_kept < trained.history.rounds && training.leads() {
            job.info(format!(
                "keeping the best {} of {} rounds",
                trained.rounds_kept, trained.history.rounds
            ));
        }
        let report = json!({"importances": importances(&trained.model)});
        training.output(&data, target, unfit, trained, report)
    }
}

fn main_name(key: &str) -> &str {
    ALIASES
        .iter()
        .find(|(_, aliases)| aliases.contains(&key))
        .map_or(key, |(name, _)| name)
}

fn parse(written: &Map<String, Value>) -> Result<Options, Problem> {
    let mut options = Map::new();
    for (key, value) in written {
        let name = main_name(key);
        if options.insert(name.to_owned(), value.clone()).is_some() {
            let other = written
                .keys()
                .find(|other| main_name(other) == name)
                .unwrap_or(key);
            return Err(problem(
                &[key],
                format!("`{other}` and `{key}` are two names for one option"),
                Some("keep one".to_owned()),
            ));
        }
    }
    serde_json::from_value(options.into())
        .map_err(|error| problem(&[], format!("invalid options: {error}"), None))
}

/// Names an option as the pipeline does.
fn as_written(mut error: learn::Error, written: &Map<String, Value>) -> learn::Error {
    if let learn::Error::Option { option, .. } = &mut error
        && let Some(key) = written.keys().find(|key| main_name(key) == option)
    {
        option.clone_from(key);
    }
    error
}

/// The features that are split on, by falling gain.
fn importances(model: &learn::Model) -> Vec<Value> {
    let Predictor::Trees(forest) = model.predictor() else {
        return Vec::new();
    };
    let mut ranked = Vec::from_iter(forest.importances());
    ranked.sort_by(|a, b| b.1.gain.total_cmp(&a.1.gain));
    let entry = |(feature, importance): (usize, learn::gbdt::Importance)| json!({"feature": model.feature_name(feature), "gain": importance.gain, "splits": importance.splits});
    ranked.into_iter().take(MAX_RANKED).map(entry).collect()
}

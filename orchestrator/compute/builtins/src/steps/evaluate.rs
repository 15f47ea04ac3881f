//! `evaluate`: a model and raw rows in, the model with its metrics out.

use millrace_contract::{Failure, Flow, Output, Problem, StepKind, StepPreview, parse_options};
use millrace_evaluation::{Goal, Task};
use millrace_learn::{self as learn, Groups, LabelGain};
use millrace_model::{Model, Objective, Scorer};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    job::Job,
    measuring::{Evaluation, Meter, NO_ROWS_TO_CHOOSE, SPLIT_IN_THREE},
    shape::{self, Known, TableShape, problem},
    step::{OneOrMore, Step, model_port, options_schema, table_port},
};

const MAX_SLICE_COLUMNS: usize = 10;

/// For a model that does not tell its own.
const USUAL_TWEEDIE_POWER: f64 = 1.5;

pub(super) struct Evaluate;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Options {
    /// For two classes: the probability above which a row counts as positive, or how to choose that
    /// on the validation rows. The model is passed on with it, and then predicts by it. By default,
    /// the model's own.
    threshold: Option<Threshold>,
    /// Raw columns. The metrics are also given for each of their values, or bands of values.
    slices: Option<OneOrMore>,
    /// How many places of a ranking `ndcg` looks at, by default 10. With it, a regression or a binary
    /// model is measured as a ranking too.
    #[schemars(range(min = 1))]
    eval_at: Option<usize>,
    /// For `ndcg`: what each label from 0 up is worth. By default 0, 1, 3, 7 and so on.
    label_gain: Option<LabelGain>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Threshold {
    Fixed(#[schemars(range(min = 0, max = 1))] f64),
    Chosen(Goal),
}

impl Step for Evaluate {
    fn kind(&self) -> StepKind {
        let summary = "Measures a model on raw rows, and passes it on with its metrics and curves.";
        let options = options_schema::<Options>();
        let ports = vec![model_port("model"), table_port("data")];
        StepKind {
            spreads: true,
            choosing_options: vec!["threshold".to_owned()],
            ..StepKind::new(summary, "2", options, ports, Flow::Model)
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        problems.extend(shape::missing_feature(step));
        if let Some(options) = shape::options::<Options>(step) {
            problems.extend(options.problems());
            if let Some(table) = shape::table(step, "data") {
                options.check_against(table, problems);
            }
        }
        shape::model(step, "model").cloned().map(Known::Model)
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let evaluation = Evaluation::new(job)?;
        let options: Options = parse_options(&evaluation.options)?;
        if let Some(problem) = options.problems().pop() {
            return Err(problem.into());
        }
        let loaded = evaluation.load(options.fixed_threshold())?;
        if let Some(candidate) = evaluation.load_candidate()? {
            let meter = options.meter(job, candidate.model())?;
            return evaluation.compare(&candidate, &loaded, |own, theirs| {
                meter.compare(own, theirs)
            });
        }
        let meter = options.meter(job, loaded.model())?;
        match options.goal() {
            Some(goal) => choose_and_judge(&evaluation, &loaded, &meter, &goal),
            None => evaluation.judge(&loaded, loaded.model(), |rows| meter.measure(rows)),
        }
    }
}

fn choose_and_judge(
    evaluation: &Evaluation<'_>,
    loaded: &Scorer,
    meter: &Meter<'_>,
    goal: &Goal,
) -> Result<Output, Failure> {
    let mut model = loaded.model().clone();
    let chosen = evaluation.choose(loaded, &mut model, |rows| {
        meter.choose_threshold(rows, goal)
    })?;
    let (threshold, how) = chosen.unzip();
    model.threshold = threshold;
    let mut output = evaluation.judge(loaded, &model, |rows| meter.measure(rows))?;
    if let Some(measured) = &mut output.measured {
        measured.threshold_chosen = how;
        // The figures for `pick_best` are from the validation rows too.
        measured.chose |= evaluation.chooses;
    }
    Ok(output)
}

impl Options {
    fn fixed_threshold(&self) -> Option<f64> {
        match self.threshold? {
            Threshold::Fixed(threshold) => Some(threshold),
            Threshold::Chosen(_) => None,
        }
    }

    fn goal(&self) -> Option<Goal> {
        match self.threshold? {
            Threshold::Fixed(_) => None,
            Threshold::Chosen(goal) => Some(goal),
        }
    }

    fn slices(&self) -> &[String] {
        self.slices.as_ref().map_or(&[], OneOrMore::list)
    }

    fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        if let Some(message) = self.goal().and_then(|goal| goal.problem()) {
            problems.push(problem(&["threshold"], message, None));
        }
        if self.slices().len() > MAX_SLICE_COLUMNS {
            let message = format!("`slices` takes at most {MAX_SLICE_COLUMNS} columns");
            problems.push(problem(&["slices"], message, None));
        }
        if let Some(fault) = self.label_gain.as_ref().and_then(LabelGain::problem) {
            let message = format!("`label_gain` {fault}");
            problems.push(problem(&["label_gain"], message, None));
        }
        problems
    }

    fn check_against(&self, table: &TableShape, problems: &mut Vec<Problem>) {
        let Some(columns) = &table.columns else {
            return;
        };
        if self.goal().is_some() && !table.split {
            let help = Some(SPLIT_IN_THREE);
            problems.push(problem(&["threshold"], NO_ROWS_TO_CHOOSE, help));
        }
        // Of the raw columns, `derive` may have dropped some.
        if let Some(slices) = self.slices.as_ref().filter(|_| table.derived.is_empty()) {
            for (place, name) in slices.places("slices") {
                let place = Vec::from_iter(place.iter().map(String::as_str));
                columns.require(name, &place, problems);
            }
        }
    }

    /// What to work out for `model`, and for any baseline beside it.
    fn meter(&self, job: &Job<'_>, model: &Model) -> Result<Meter<'_>, Failure> {
        let mut task = Meter::usual(model).task;
        let ranks = model.objective == Objective::Lambdarank
            || self.eval_at.is_some()
            || self.label_gain.is_some();
        match &mut task {
            Task::Multiclass { .. } if ranks => {
                return Err(Failure::bad_input(
                    "`eval_at` and `label_gain` need a model that gives each row one score",
                ));
            }
            _ if ranks => {
                task = Task::Ranking {
                    at: self.eval_at.unwrap_or(Groups::DEFAULT_AT),
                    gain: self.label_gain.clone().unwrap_or_default(),
                };
            }
            Task::Binary { costs, .. } => *costs = self.goal().and_then(|goal| goal.costs),
            Task::Values { variance_power } => *variance_power = variance_power_of(job, model)?,
            Task::Multiclass { .. } | Task::Ranking { .. } => {}
        }
        // One pipeline may serve models of any kind with the threshold that they all start at.
        let sets_threshold = self.threshold.is_some() && self.fixed_threshold() != Some(0.5);
        if sets_threshold && !matches!(task, Task::Binary { .. }) {
            return Err(Failure::bad_input(
                "`threshold` needs a model of two classes",
            ));
        }
        let slices = self.slices();
        Ok(Meter { task, slices })
    }
}

/// For a model of counts or amounts: the power of the mean that their variance grows with.
fn variance_power_of(job: &Job<'_>, model: &Model) -> Result<Option<f64>, Failure> {
    Ok(match model.objective {
        Objective::Poisson => Some(1.0),
        Objective::Gamma => Some(2.0),
        Objective::Tweedie => match model.native(job.blobs())?.map(|it| it.objective()) {
            Some(learn::Objective::Tweedie { power }) => Some(power),
            _ => Some(USUAL_TWEEDIE_POWER),
        },
        _ => None,
    })
}

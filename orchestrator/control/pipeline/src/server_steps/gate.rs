use std::collections::BTreeMap;

use millrace_contract::{
    Comparison, Difference, Failure, FailureKind, Finding, Flow, Input, Metrics, Output, Port,
    PortKind, Problem, StepKind,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    registry::ModelRef,
    step::{Decide, Decision, Given, kind, no_such_metric, problem},
};

const HIGHER_IS_BETTER: &[&str] = &[
    "auc",
    "pr_auc",
    "accuracy",
    "precision",
    "recall",
    "f1",
    "r2",
    "ndcg",
];
const LOWER_IS_BETTER: &[&str] = &[
    "logloss", "loss", "rmse", "mse", "mae", "mape", "brier", "error", "cost", "deviance",
];

/// Unless the gate names any, it compares the first of these that the model has.
const MAIN_METRICS: [&str; 4] = ["auc", "accuracy", "rmse", "ndcg"];

const NO_PAIRED_TEST: &str =
    "has no paired test for `min_gain`, which only the metrics of `evaluate` have";
const BY_HAND: &str = "to replace it all the same, run once without `baseline`";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Gate {
    /// The lowest value allowed, by metric.
    #[serde(default)]
    min: BTreeMap<String, f64>,
    /// The highest value allowed, by metric.
    #[serde(default)]
    max: BTreeMap<String, f64>,
    /// A registered model to compare with, such as `churn@production`. Both are measured on the rows that neither saw.
    baseline: Option<String>,
    /// How much worse than the baseline a metric may be: by metric, or one number for all those in `min`
    /// and `max` (without any, for `auc`, else `accuracy`, else `rmse` or `ndcg`). The default is 0.
    max_drop: Option<Margins>,
    /// How much better than the baseline a metric must be beyond noise, given as `max_drop` is. The whole
    /// 95% interval of the gain must lie above this, so 0 asks for a real gain.
    min_gain: Option<Margins>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Margins {
    Any(f64),
    ByMetric(BTreeMap<String, f64>),
}

impl Decide for Gate {
    fn kind() -> StepKind {
        let summary =
            "Passes its input on if the metrics are good enough, and otherwise rejects the run.";
        let ports = vec![Port::new("model", Flow::Any, PortKind::Required)];
        kind::<Self>(summary, ports, Flow::Any)
    }

    fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        if let Some(baseline) = &self.baseline {
            if let Err(why) = baseline.parse::<ModelRef>() {
                problems.push(problem(Some("baseline"), why));
            }
        } else if self.max_drop.is_some() || self.min_gain.is_some() {
            let option = self.max_drop.as_ref().map_or("min_gain", |_| "max_drop");
            let message = format!("`{option}` needs a `baseline` to compare with");
            problems.push(problem(Some(option), message));
        } else if self.min.is_empty() && self.max.is_empty() {
            problems.push(problem(None, "a gate needs `min`, `max` or `baseline`"));
        }
        problems.extend(self.unknown_directions());
        if let Some(Margins::ByMetric(gains)) = &self.min_gain {
            for metric in gains
                .keys()
                .filter(|it| usually_lower_is_better(it).is_none())
            {
                let message = format!("`{metric}` {NO_PAIRED_TEST}");
                problems.push(problem(Some("min_gain"), message));
            }
        }
        problems
    }

    /// Passes the candidate on, or rejects it with every reason.
    fn decide(self, given: Given<'_>) -> Result<Decision, Failure> {
        let Some(Input::One(candidate)) = &given.input else {
            return Err(Failure::bad_input("the step has no input"));
        };
        let mut objections = Vec::from_iter(why_unsound(candidate).map(str::to_owned));
        objections.extend(self.broken_bounds(&candidate.metrics)?);
        let mut passed = Output::clone(candidate);
        passed.comparison = None;
        passed.warnings.clear();

        if let Some(name) = &self.baseline {
            let model: ModelRef = name.parse().map_err(Failure::bad_input)?;
            match given.baseline.as_ref().map(|report| &report.comparison) {
                Some(Some(comparison)) => {
                    objections.extend(self.objections_beside(name, candidate, comparison)?);
                    let mut baseline = json!({"ref": name, "metrics": comparison.theirs});
                    if comparison.obstacle.is_none() {
                        baseline["verdict"] = json!(self.verdict(candidate, comparison)?);
                    }
                    passed.json = Some(json!({"baseline": baseline}));
                    passed.comparison = Some(comparison.clone());
                }
                // An earlier release planned this run.
                Some(None) => objections.push(format!(
                    "{name} was not measured on rows that neither model saw; start a new run"
                )),
                None if (given.is_published)(&model.name) => {
                    let warning = format!("there is no {name} yet, so nothing was compared");
                    passed.warnings.push(warning);
                }
                None => objections.push(format!(
                    "there is no {name} to compare with, and this pipeline does not register that \
                     name; check its spelling with `millrace model list`"
                )),
            }
        }
        if !objections.is_empty() {
            return Err(Failure::new(FailureKind::Rejected, objections.join("; ")));
        }
        Ok(Decision::Done(passed.into()))
    }
}

impl Gate {
    fn broken_bounds(&self, metrics: &Metrics) -> Result<Vec<String>, Failure> {
        let mut broken = Vec::new();
        for (metric, &min) in &self.min {
            let verdict = format!("below the minimum of {min}");
            broken.extend(objection(metrics, metric, |value| value >= min, &verdict)?);
        }
        for (metric, &max) in &self.max {
            let verdict = format!("above the maximum of {max}");
            broken.extend(objection(metrics, metric, |value| value <= max, &verdict)?);
        }
        Ok(broken)
    }

    /// Where the candidate falls short of the baseline called `name`.
    fn objections_beside(
        &self,
        name: &str,
        candidate: &Output,
        comparison: &Comparison,
    ) -> Result<Vec<String>, Failure> {
        if let Some(obstacle) = &comparison.obstacle {
            let objection = format!("{name} cannot be compared with it: {obstacle}; {BY_HAND}");
            return Ok(vec![objection]);
        }
        let mut objections = Vec::new();
        for (metric, allowed) in self.allowed_drops(candidate)? {
            objections.extend(self.drop_beyond(allowed, metric, name, comparison)?);
        }
        for (metric, least) in self.least_gains(candidate)? {
            objections.extend(gain_short_of(least, metric, name, comparison)?);
        }
        if comparison.unchecked && !objections.is_empty() {
            objections.push(format!(
                "{name} was imported, or is from a release that kept no record of its rows, so it \
                 may have learnt from these; {BY_HAND}"
            ));
        }
        Ok(objections)
    }

    fn drop_beyond(
        &self,
        allowed: f64,
        metric: &str,
        name: &str,
        comparison: &Comparison,
    ) -> Result<Option<String>, Failure> {
        let theirs = comparison.theirs.get(metric).copied().flatten();
        let lower_is_better = self.lower_is_better(metric) == Some(true);
        let sign = if lower_is_better { -1.0 } else { 1.0 };
        let holds = |own: f64| theirs.is_some_and(|theirs| (theirs - own) * sign <= allowed);
        let mut verdict = match theirs {
            Some(theirs) => format!(
                "worse than {theirs:.6} for {name} by more than {allowed}, on the same {} rows",
                comparison.rows
            ),
            None => format!("but undefined for {name}, so they cannot be compared"),
        };
        if let Some(difference) = comparison.differences.get(metric) {
            verdict += &format!(" ({})", in_words(difference));
        }
        objection(&comparison.own, metric, holds, &verdict)
    }

    /// The metrics to hold against the baseline's, each with how much worse it may be.
    fn allowed_drops(&self, candidate: &Output) -> Result<Vec<(&str, f64)>, Failure> {
        if let Some(drops) = &self.max_drop {
            return self.by_metric(drops, candidate);
        }
        // A `min_gain` below 0 allows a drop, which the default must not forbid.
        let gains = self.least_gains(candidate)?;
        let mut usual = self.usual_metrics(candidate)?;
        usual.retain(|metric| gains.iter().all(|(other, _)| other != metric));
        Ok(usual.into_iter().map(|metric| (metric, 0.0)).collect())
    }

    fn least_gains(&self, candidate: &Output) -> Result<Vec<(&str, f64)>, Failure> {
        match &self.min_gain {
            Some(gains) => self.by_metric(gains, candidate),
            None => Ok(Vec::new()),
        }
    }

    fn by_metric<'a>(
        &'a self,
        margins: &'a Margins,
        candidate: &Output,
    ) -> Result<Vec<(&'a str, f64)>, Failure> {
        match margins {
            Margins::ByMetric(all) => Ok(all.iter().map(|(name, by)| (&**name, *by)).collect()),
            Margins::Any(by) => {
                let usual = self.usual_metrics(candidate)?;
                Ok(usual.into_iter().map(|metric| (metric, *by)).collect())
            }
        }
    }

    /// Those that have bounds, or else the model's main one.
    fn usual_metrics(&self, candidate: &Output) -> Result<Vec<&str>, Failure> {
        if !self.min.is_empty() || !self.max.is_empty() {
            let bounded = self.min.keys().chain(self.max.keys());
            return Ok(bounded.map(String::as_str).collect());
        }
        let main = MAIN_METRICS
            .into_iter()
            .find(|name| candidate.metrics.contains_key(*name))
            .ok_or_else(|| Failure::bad_input("name the metrics to compare, in `max_drop`"))?;
        Ok(vec![main])
    }

    /// Over all the compared metrics: worse if any is, else better if any is. `None` if none has a
    /// paired test.
    fn verdict(
        &self,
        candidate: &Output,
        comparison: &Comparison,
    ) -> Result<Option<Finding>, Failure> {
        let mut compared = self.allowed_drops(candidate)?;
        compared.extend(self.least_gains(candidate)?);
        let tested = compared.into_iter();
        let tested = tested.filter_map(|(metric, _)| comparison.differences.get(metric));
        let found = Vec::from_iter(tested.map(|difference| difference.verdict));
        let mut by_weight = [Finding::Worse, Finding::Better, Finding::WithinNoise].into_iter();
        Ok(by_weight.find(|verdict| found.contains(verdict)))
    }

    fn unknown_directions(&self) -> Vec<Problem> {
        let compared = match &self.max_drop {
            Some(Margins::ByMetric(drops)) => drops,
            _ if self.baseline.is_some() => &self.min,
            _ => return Vec::new(),
        };
        let option = self.max_drop.is_some().then_some("max_drop");
        let mut problems = Vec::new();
        for metric in compared.keys() {
            if self.lower_is_better(metric).is_none() {
                let message = format!(
                    "it is not known whether a higher `{metric}` is better; give it a `min` or a \
                     `max`, but not both"
                );
                problems.push(problem(option, message));
            }
        }
        problems
    }

    fn lower_is_better(&self, metric: &str) -> Option<bool> {
        match (self.min.contains_key(metric), self.max.contains_key(metric)) {
            (true, false) => Some(false),
            (false, true) => Some(true),
            _ => usually_lower_is_better(metric),
        }
    }
}

fn usually_lower_is_better(metric: &str) -> Option<bool> {
    if LOWER_IS_BETTER.contains(&metric) {
        return Some(true);
    }
    HIGHER_IS_BETTER.contains(&metric).then_some(false)
}

/// What is wrong with `metric`, unless its gain over the baseline `name` is surely above `least`.
fn gain_short_of(
    least: f64,
    metric: &str,
    name: &str,
    comparison: &Comparison,
) -> Result<Option<String>, Failure> {
    let theirs = comparison.theirs.get(metric).copied().flatten();
    let difference = comparison.differences.get(metric);
    let is_sure = match difference.and_then(|difference| difference.interval) {
        Some([_, high]) if LOWER_IS_BETTER.contains(&metric) => -high > least,
        Some([low, _]) => low > least,
        None => false,
    };
    let verdict = match (theirs, difference) {
        (Some(theirs), Some(difference)) => format!(
            "and {theirs:.6} for {name} on the same {} rows, which is no sure gain of more than \
             {least} ({})",
            comparison.rows,
            in_words(difference)
        ),
        (Some(_), None) => format!("but it {NO_PAIRED_TEST}"),
        (None, _) => format!("but undefined for {name}, so they cannot be compared"),
    };
    objection(&comparison.own, metric, |_| is_sure, &verdict)
}

fn in_words(difference: &Difference) -> String {
    let verdict = difference.verdict.in_words();
    match difference.interval {
        Some([low, high]) => format!("{verdict}: the difference is from {low:+.6} to {high:+.6}"),
        None => format!("{verdict}: there are too few rows to tell"),
    }
}

/// Why no bound could make these metrics trustworthy.
fn why_unsound(candidate: &Output) -> Option<&'static str> {
    if candidate
        .measured
        .as_ref()
        .is_some_and(|it| it.before_refit)
    {
        Some(
            "the metrics are those of the model before it was refitted; put the gate before `refit`",
        )
    } else if candidate.on_training_rows {
        Some("the metrics were taken on training rows; add a `split`")
    } else if candidate.chose() {
        Some(
            "the metrics were taken on the rows that chose the model, by early stopping, `auto` or \
             `pick_best`; hold other rows out with `split`, and put an `evaluate` step just before \
             the gate",
        )
    } else if candidate.measured.as_ref()?.unchecked {
        Some(
            "the model was imported, or is from a release that kept no record of its rows, so \
             the metrics may be from training rows; train it here, or register it without a gate",
        )
    } else {
        None
    }
}

/// What is wrong with `metric`, unless it `holds`.
fn objection(
    metrics: &Metrics,
    metric: &str,
    holds: impl Fn(f64) -> bool,
    verdict: &str,
) -> Result<Option<String>, Failure> {
    match metrics.get(metric) {
        None => Err(no_such_metric(metric, metrics)),
        Some(None) => Ok(Some(format!("{metric} is undefined"))),
        Some(Some(value)) if holds(*value) => Ok(None),
        Some(Some(value)) => Ok(Some(format!("{metric} is {value:.6}, {verdict}"))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_metric_of_unknown_direction_needs_a_bound_before_it_is_compared() {
        let problems = |options| {
            serde_json::from_value::<Gate>(options)
                .unwrap()
                .problems()
                .len()
        };
        let drop = json!({"worst_error": 0, "rmse": 0, "f1": 0});
        assert_eq!(problems(json!({"baseline": "m@live", "max_drop": drop})), 1);
        assert_eq!(
            problems(json!({"baseline": "m@live", "max_drop": drop, "max": {"worst_error": 9}})),
            0
        );
    }

    /// What a gate makes of a model whose AUC and log loss are both better than the baseline's by
    /// `gain`, give or take 0.02.
    fn judge(mut options: Value, gain: f64) -> Result<Value, String> {
        let difference = |value: f64| Difference {
            value,
            interval: Some([value - 0.02, value + 0.02]),
            verdict: match gain {
                0.02.. => Finding::Better,
                ..-0.02 => Finding::Worse,
                _ => Finding::WithinNoise,
            },
        };
        let metrics = |gain: f64| {
            let values = [("auc", 0.8 + gain), ("logloss", 0.5 - gain)];
            Metrics::from(values.map(|(name, value)| (name.to_owned(), Some(value))))
        };
        let differences = [("auc", gain), ("logloss", -gain)];
        let differences = differences.map(|(name, by)| (name.to_owned(), difference(by)));
        let comparison = Comparison {
            rows: 500,
            own: metrics(gain),
            theirs: metrics(0.0),
            differences: differences.into(),
            ..Comparison::default()
        };
        let candidate = Output {
            metrics: metrics(gain),
            ..Output::default()
        };
        let report = Output {
            comparison: Some(comparison.into()),
            ..Output::default()
        };
        options["baseline"] = "m@live".into();
        let gate: Gate = serde_json::from_value(options).unwrap();
        let given = Given {
            input: Some(Input::One(candidate.into())),
            baseline: Some(report.into()),
            candidates: Vec::new(),
            failed_trials: 0,
            is_published: &|_| true,
        };
        match gate.decide(given) {
            Ok(Decision::Done(passed)) => Ok(json!(passed.json)["baseline"]["verdict"].clone()),
            Ok(_) => panic!("a gate only passes its input on"),
            Err(rejection) => Err(rejection.message),
        }
    }

    #[test]
    fn by_default_a_model_passes_unless_it_measures_worse() {
        assert_eq!(judge(json!({}), 0.0).unwrap(), "within_noise");
        assert_eq!(judge(json!({}), 0.03).unwrap(), "better");
        assert_eq!(judge(json!({"max_drop": 0.1}), -0.03).unwrap(), "worse");
        assert_eq!(
            judge(json!({}), -0.01).unwrap_err(),
            "auc is 0.790000, worse than 0.800000 for m@live by more than 0, on the same 500 rows \
             (within noise: the difference is from -0.030000 to +0.010000)"
        );
    }

    #[test]
    fn min_gain_holds_the_whole_interval_against_its_margin() {
        assert_eq!(
            judge(json!({"min_gain": 0}), 0.01).unwrap_err(),
            "auc is 0.810000, and 0.800000 for m@live on the same 500 rows, which is no sure gain \
             of more than 0 (within noise: the difference is from -0.010000 to +0.030000)"
        );
        for (margins, gain, passes) in [
            (json!(0), 0.03, true),
            (json!(0.015), 0.03, false),
            (json!({"logloss": 0}), 0.03, true),
            (json!({"logloss": 0}), 0.01, false),
            (json!(-0.05), -0.01, true),
            (json!(-0.05), -0.04, false),
        ] {
            let outcome = judge(json!({"min_gain": margins}), gain);
            assert_eq!(outcome.is_ok(), passes, "{margins}, {gain}: {outcome:?}");
        }
    }
}

use std::collections::BTreeMap;

use millrace_contract::{
    Comparison, Failure, FailureKind, Flow, Input, Metrics, Output, Port, PortKind, Problem,
    StepKind,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    registry::ModelRef,
    step::{Decide, Decision, Given, kind, no_such_metric, problem},
};

const HIGHER_IS_BETTER: [&str; 7] = [
    "auc",
    "pr_auc",
    "accuracy",
    "precision",
    "recall",
    "f1",
    "r2",
];
const LOWER_IS_BETTER: [&str; 8] = [
    "logloss", "loss", "rmse", "mse", "mae", "mape", "brier", "error",
];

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
    /// and `max` (without any, for `auc`, else `accuracy`, else `rmse`). The default is 0.
    max_drop: Option<MaxDrop>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
enum MaxDrop {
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
        let max_drop = self.max_drop.is_some().then_some("max_drop");
        if let Some(baseline) = &self.baseline {
            if let Err(why) = baseline.parse::<ModelRef>() {
                problems.push(problem(Some("baseline"), why));
            }
        } else if max_drop.is_some() {
            let message = "`max_drop` needs a `baseline` to compare with";
            problems.push(problem(max_drop, message));
        } else if self.min.is_empty() && self.max.is_empty() {
            problems.push(problem(None, "a gate needs `min`, `max` or `baseline`"));
        }
        let compared = match &self.max_drop {
            Some(MaxDrop::ByMetric(drops)) => drops,
            _ if self.baseline.is_some() => &self.min,
            _ => return problems,
        };
        for metric in compared.keys() {
            if self.lower_is_better(metric).is_none() {
                let message = format!(
                    "it is not known whether a higher `{metric}` is better; give it a `min` or a \
                     `max`, but not both"
                );
                problems.push(problem(max_drop, message));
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
                    let baseline = json!({"ref": name, "metrics": comparison.theirs});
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
        for (metric, allowed) in self.compared(candidate)? {
            let theirs = comparison.theirs.get(metric).copied().flatten();
            let lower_is_better = self.lower_is_better(metric) == Some(true);
            let sign = if lower_is_better { -1.0 } else { 1.0 };
            let holds = |own: f64| theirs.is_some_and(|theirs| (theirs - own) * sign <= allowed);
            let verdict = match theirs {
                Some(theirs) => format!(
                    "worse than {theirs:.6} for {name} by more than {allowed}, on the same {} rows",
                    comparison.rows
                ),
                None => format!("but undefined for {name}, so they cannot be compared"),
            };
            objections.extend(objection(&comparison.own, metric, holds, &verdict)?);
        }
        if comparison.unchecked && !objections.is_empty() {
            objections.push(format!(
                "{name} was imported, or is from a release that kept no record of its rows, so it \
                 may have learnt from these; {BY_HAND}"
            ));
        }
        Ok(objections)
    }

    /// The metrics to hold against the baseline's, each with how much worse it may be.
    fn compared(&self, candidate: &Output) -> Result<Vec<(&str, f64)>, Failure> {
        let allowed = match &self.max_drop {
            Some(MaxDrop::ByMetric(drops)) => {
                return Ok(drops.iter().map(|(name, drop)| (&**name, *drop)).collect());
            }
            Some(MaxDrop::Any(drop)) => *drop,
            None => 0.0,
        };
        if !self.min.is_empty() || !self.max.is_empty() {
            let bounded = self.min.keys().chain(self.max.keys());
            return Ok(bounded.map(|metric| (metric.as_str(), allowed)).collect());
        }
        let main = ["auc", "accuracy", "rmse"]
            .into_iter()
            .find(|name| candidate.metrics.contains_key(*name))
            .ok_or_else(|| Failure::bad_input("name the metrics to compare, in `max_drop`"))?;
        Ok(vec![(main, allowed)])
    }

    fn lower_is_better(&self, metric: &str) -> Option<bool> {
        match (self.min.contains_key(metric), self.max.contains_key(metric)) {
            (true, false) => Some(false),
            (false, true) => Some(true),
            _ if LOWER_IS_BETTER.contains(&metric) => Some(true),
            _ => HIGHER_IS_BETTER.contains(&metric).then_some(false),
        }
    }
}

/// Why no bound could make these metrics trustworthy.
fn why_unsound(candidate: &Output) -> Option<&'static str> {
    if candidate.on_training_rows {
        Some("the metrics were taken on training rows; add a `split`")
    } else if candidate.chose() {
        Some(
            "the metrics were taken on the rows that chose the model, by early stopping or \
             `pick_best`; put an `evaluate` step just before the gate",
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
}

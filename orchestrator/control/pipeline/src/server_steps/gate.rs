use std::collections::BTreeMap;

use millrace_contract::{Comparison, Failure, FailureKind, Metrics, Output, Problem};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{ModelRef, no_such_metric, problem};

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

/// What has become of a gate's baseline.
#[derive(Clone, Copy)]
pub enum Baseline<'a> {
    /// `None` in a run that an earlier release planned.
    Measured(Option<&'a Comparison>),
    /// The registry has no model of that name, and this run would register the first.
    FirstRelease,
    Missing,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    /// The lowest value allowed, by metric.
    #[serde(default)]
    min: BTreeMap<String, f64>,
    /// The highest value allowed, by metric.
    #[serde(default)]
    max: BTreeMap<String, f64>,
    /// A registered model to compare with, such as `churn@production`. Both are measured on the rows that neither saw.
    pub baseline: Option<String>,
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

impl Gate {
    pub(super) fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        match &self.baseline {
            Some(baseline) => {
                problems.extend(
                    baseline
                        .parse::<ModelRef>()
                        .err()
                        .map(|why| problem(Some("baseline"), why)),
                );
            }
            None if self.max_drop.is_some() => {
                problems.push(problem(
                    Some("max_drop"),
                    "`max_drop` needs a `baseline` to compare with",
                ));
            }
            None if self.min.is_empty() && self.max.is_empty() => {
                problems.push(problem(None, "a gate needs `min`, `max` or `baseline`"));
            }
            None => {}
        }
        let compared: Vec<&String> = match &self.max_drop {
            Some(MaxDrop::ByMetric(drops)) => drops.keys().collect(),
            _ => self
                .min
                .keys()
                .filter(|_| self.baseline.is_some())
                .collect(),
        };
        problems.extend(compared.into_iter().filter(|metric| self.lower_is_better(metric).is_none()).map(|metric| {
            let message = format!("it is not known whether a higher `{metric}` is better; give it a `min` or a `max`, but not both");
            problem(Some("max_drop").filter(|_| self.max_drop.is_some()), message)
        }));
        problems
    }

    /// Passes `candidate` on, or rejects it with every reason.
    pub fn judge(&self, candidate: &Output, baseline: Baseline<'_>) -> Result<Output, Failure> {
        let mut objections = Vec::from_iter(why_unsound(candidate).map(str::to_owned));
        for (metric, &bound) in &self.min {
            let verdict = format!("below the minimum of {bound}");
            objections.extend(objection(
                &candidate.metrics,
                metric,
                |value| value >= bound,
                &verdict,
            )?);
        }
        for (metric, &bound) in &self.max {
            let verdict = format!("above the maximum of {bound}");
            objections.extend(objection(
                &candidate.metrics,
                metric,
                |value| value <= bound,
                &verdict,
            )?);
        }

        let mut passed = Output {
            comparison: None,
            warnings: Vec::new(),
            ..candidate.clone()
        };
        match (&self.baseline, baseline) {
            (None, _) => {}
            (Some(name), Baseline::FirstRelease) => {
                passed.warnings.push(format!("there is no {name} yet, so nothing was compared"));
            }
            (Some(name), Baseline::Missing) => objections.push(format!(
                "there is no {name} to compare with, and this pipeline does not register that name; check its \
                 spelling with `millrace model list`"
            )),
            (Some(name), Baseline::Measured(None)) => {
                objections.push(format!("{name} was not measured on rows that neither model saw; start a new run"));
            }
            (Some(name), Baseline::Measured(Some(comparison))) => {
                objections.extend(self.objections_beside(name, candidate, comparison)?);
                passed.json = Some(json!({"baseline": {"ref": name, "metrics": comparison.theirs}}));
                passed.comparison = Some(comparison.clone().into());
            }
        }
        if objections.is_empty() {
            Ok(passed)
        } else {
            Err(Failure::new(FailureKind::Rejected, objections.join("; ")))
        }
    }

    /// The registered name of the baseline.
    pub fn baseline_name(&self) -> Option<String> {
        Some(self.baseline.as_ref()?.parse::<ModelRef>().ok()?.name)
    }

    fn objections_beside(
        &self,
        name: &str,
        candidate: &Output,
        comparison: &Comparison,
    ) -> Result<Vec<String>, Failure> {
        if let Some(obstacle) = &comparison.obstacle {
            return Ok(vec![format!(
                "{name} cannot be compared with it: {obstacle}; {BY_HAND}"
            )]);
        }
        let mut objections = Vec::new();
        for (metric, allowed) in self.compared(candidate)? {
            let theirs = comparison.theirs.get(metric).copied().flatten();
            let sign = if self.lower_is_better(metric) == Some(true) {
                -1.0
            } else {
                1.0
            };
            let holds =
                |value: f64| theirs.is_some_and(|theirs| (theirs - value) * sign <= allowed);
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
                "{name} is from a release that kept no record of its rows, so it may have learnt from these; {BY_HAND}"
            ));
        }
        Ok(objections)
    }

    /// The metrics to hold against the baseline's, each with how much worse it may be.
    fn compared(&self, candidate: &Output) -> Result<Vec<(&str, f64)>, Failure> {
        let allowed = match &self.max_drop {
            Some(MaxDrop::ByMetric(drops)) => {
                return Ok(drops.iter().map(|(m, d)| (m.as_str(), *d)).collect());
            }
            Some(MaxDrop::Any(drop)) => *drop,
            None => 0.0,
        };
        let mut metrics: Vec<&str> = self
            .min
            .keys()
            .chain(self.max.keys())
            .map(String::as_str)
            .collect();
        if metrics.is_empty() {
            let main = ["auc", "accuracy", "rmse"]
                .into_iter()
                .find(|name| candidate.metrics.contains_key(*name));
            metrics.push(
                main.ok_or_else(|| {
                    Failure::bad_input("name the metrics to compare, in `max_drop`")
                })?,
            );
        }
        Ok(metrics
            .into_iter()
            .map(|metric| (metric, allowed))
            .collect())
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
            "the metrics were taken on the rows that chose the model, by early stopping or `pick_best`; put an \
             `evaluate` step just before the gate",
        )
    } else {
        candidate.measured.as_ref().filter(|measured| measured.unchecked).map(|_| {
            "the model is from a release that kept no record of its rows, so the metrics may be from training rows; \
             train it again"
        })
    }
}

/// What is wrong with `metric`, unless it `holds`.
fn objection(
    metrics: &Metrics,
    metric: &str,
    holds: impl Fn(f64) -> bool,
    verdict: &str,
) -> Result<Option<String>, Failure> {
    Ok(
        match metrics
            .get(metric)
            .ok_or_else(|| no_such_metric(metric, metrics.keys()))?
        {
            None => Some(format!("{metric} is undefined")),
            Some(value) => (!holds(*value)).then(|| format!("{metric} is {value:.6}, {verdict}")),
        },
    )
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

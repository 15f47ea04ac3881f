use std::collections::BTreeMap;

use millrace_step::{Failure, FailureKind, Output, Problem};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{ModelRef, no_such_metric, problem};

const HIGHER_IS_BETTER: [&str; 7] = ["auc", "pr_auc", "accuracy", "precision", "recall", "f1", "r2"];
const LOWER_IS_BETTER: [&str; 8] = ["logloss", "loss", "rmse", "mse", "mae", "mape", "brier", "error"];

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    /// The lowest value allowed, by metric.
    #[serde(default)]
    min: BTreeMap<String, f64>,
    /// The highest value allowed, by metric.
    #[serde(default)]
    max: BTreeMap<String, f64>,
    /// A registered model to compare with, such as `churn@production`. It is evaluated on the same rows.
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
                problems.extend(baseline.parse::<ModelRef>().err().map(|why| problem(Some("baseline"), why)));
            }
            None if self.max_drop.is_some() => {
                problems.push(problem(Some("max_drop"), "`max_drop` needs a `baseline` to compare with"));
            }
            None if self.min.is_empty() && self.max.is_empty() => {
                problems.push(problem(None, "a gate needs `min`, `max` or `baseline`"));
            }
            None => {}
        }
        let compared: Vec<&String> = match &self.max_drop {
            Some(MaxDrop::ByMetric(drops)) => drops.keys().collect(),
            _ => self.min.keys().filter(|_| self.baseline.is_some()).collect(),
        };
        problems.extend(compared.into_iter().filter(|metric| self.lower_is_better(metric).is_none()).map(|metric| {
            let message = format!("it is not known whether a higher `{metric}` is better; give it a `min` or a `max`, but not both");
            problem(Some("max_drop").filter(|_| self.max_drop.is_some()), message)
        }));
        problems
    }

    /// Passes `candidate` on, or rejects it with every reason.
    pub fn judge(&self, candidate: &Output, baseline: Option<&Output>) -> Result<Output, Failure> {
        let mut objections = Vec::new();
        if candidate.on_training_rows {
            objections.push("the metrics were taken on training rows; add a `split`".to_owned());
        }
        let mut require = |metric: &str, holds: &dyn Fn(f64) -> bool, otherwise: String| {
            match candidate.metrics.get(metric) {
                None => return Err(no_such_metric(metric, candidate.metrics.keys())),
                Some(None) => objections.push(format!("{metric} is undefined")),
                Some(Some(value)) if !holds(*value) => {
                    objections.push(format!("{metric} is {value:.6}, {otherwise}"))
                }
                Some(Some(_)) => {}
            }
            Ok(())
        };
        for (metric, &bound) in &self.min {
            require(metric, &|value| value >= bound, format!("below the minimum of {bound}"))?;
        }
        for (metric, &bound) in &self.max {
            require(metric, &|value| value <= bound, format!("above the maximum of {bound}"))?;
        }

        let mut warnings = Vec::new();
        match (&self.baseline, baseline) {
            (Some(name), Some(baseline)) => {
                for (metric, allowed) in self.compared(candidate)? {
                    let Some(theirs) = baseline.metrics.get(metric).copied().flatten() else {
                        require(metric, &|_| true, String::new())?;
                        warnings.push(format!("{metric} is undefined for {name}, so it was not compared"));
                        continue;
                    };
                    let sign = if self.lower_is_better(metric) == Some(true) { -1.0 } else { 1.0 };
                    let otherwise = format!("worse than {theirs:.6} for {name} by more than {allowed}");
                    require(metric, &|value| (theirs - value) * sign <= allowed, otherwise)?;
                }
            }
            (Some(name), None) => warnings.push(format!("there is no {name} yet, so nothing was compared")),
            (None, _) => {}
        }

        if !objections.is_empty() {
            return Err(Failure::new(FailureKind::Rejected, objections.join("; ")));
        }
        let json =
            baseline.map(|baseline| json!({"baseline": {"ref": self.baseline, "metrics": baseline.metrics}}));
        Ok(Output { json: json.or_else(|| candidate.json.clone()), warnings, ..candidate.clone() })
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
        let mut metrics: Vec<&str> = self.min.keys().chain(self.max.keys()).map(String::as_str).collect();
        if metrics.is_empty() {
            let main =
                ["auc", "accuracy", "rmse"].into_iter().find(|name| candidate.metrics.contains_key(*name));
            metrics
                .push(main.ok_or_else(|| Failure::bad_input("name the metrics to compare, in `max_drop`"))?);
        }
        Ok(metrics.into_iter().map(|metric| (metric, allowed)).collect())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metric_of_unknown_direction_needs_a_bound_before_it_is_compared() {
        let problems = |options| serde_json::from_value::<Gate>(options).unwrap().problems().len();
        let drop = json!({"worst_error": 0, "rmse": 0, "f1": 0});
        assert_eq!(problems(json!({"baseline": "m@live", "max_drop": drop})), 1);
        assert_eq!(problems(json!({"baseline": "m@live", "max_drop": drop, "max": {"worst_error": 9}})), 0);
    }
}

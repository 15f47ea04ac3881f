use millrace_contract::{
    Failure, Flow, Input, InputItem, Output, Port, PortKind, Problem, StepKind,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::step::{Decide, Decision, Given, kind, no_such_metric, problem};

/// The leaderboard travels in the step's JSON, so it lists only the top. Every trial is in the
/// run's tasks.
const LEADERBOARD_ROWS: usize = 100;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PickBest {
    /// The metric for which higher is better.
    maximize: Option<String>,
    /// The metric for which lower is better.
    minimize: Option<String>,
}

impl Decide for PickBest {
    fn kind() -> StepKind {
        let summary = "Passes on the best of a sweep's results, with a leaderboard.";
        let ports = vec![Port::new("candidates", Flow::Any, PortKind::List)];
        kind::<Self>(summary, ports, Flow::Any)
    }

    fn problems(&self) -> Vec<Problem> {
        match self.goal() {
            Ok(_) => Vec::new(),
            Err(failure) => vec![problem(None, failure.message)],
        }
    }

    fn decide(self, given: Given<'_>) -> Result<Decision, Failure> {
        let Some(Input::Many(candidates)) = given.input else {
            return Err(Failure::bad_input("the step has no input"));
        };
        let best = self.choose(&candidates, given.failed_trials)?;
        Ok(Decision::Done(best.into()))
    }
}

impl PickBest {
    /// Chooses among `candidates`; `failed` more trials gave no result. The earlier trial wins a
    /// tie.
    fn choose(&self, candidates: &[InputItem], failed: usize) -> Result<Output, Failure> {
        let (metric, sign) = self.goal()?;
        if candidates.is_empty() {
            return Ok(Output {
                json: Some(json!({"metric": metric, "trials": 0, "failed": 0, "leaderboard": []})),
                warnings: vec!["the sweep had no trials, so nothing was chosen".to_owned()],
                ..Output::default()
            });
        }
        let ranked = rank(candidates, metric, sign)?;
        let Some(best) = ranked.first() else {
            let message = format!("`{metric}` is undefined for every trial");
            return Err(Failure::bad_input(message));
        };

        let mut leaderboard = Vec::new();
        for (rank, item) in (1..=LEADERBOARD_ROWS).zip(&ranked) {
            leaderboard.push(json!({
                "rank": rank, "options": item.options,
                "metrics": item.output.metrics, "digest": item.output.digest(),
            }));
        }
        let trials = candidates.len() + failed;
        let mut output = Output::clone(&best.output);
        output.json = Some(json!({
            "metric": metric, "options": best.options, "output": best.output.json,
            "trials": trials, "failed": failed, "leaderboard": leaderboard,
        }));
        output.warnings.clear();
        if failed > 0 {
            let rest = candidates.len();
            let warning =
                format!("{failed} of {trials} trials failed; chose among the other {rest}");
            output.warnings.push(warning);
        }
        let undefined = candidates.len() - ranked.len();
        if undefined > 0 {
            let warning = format!("`{metric}` is undefined for {undefined} of {trials} trials");
            output.warnings.push(warning);
        }
        if let Some(measured) = &mut output.measured {
            measured.chose |= candidates.len() > 1;
        }
        Ok(output)
    }

    /// The metric, and the sign that makes higher better.
    fn goal(&self) -> Result<(&str, f64), Failure> {
        match (&self.maximize, &self.minimize) {
            (Some(metric), None) => Ok((metric, 1.0)),
            (None, Some(metric)) => Ok((metric, -1.0)),
            _ => Err(Failure::bad_input(
                "`pick_best` needs exactly one of `maximize` and `minimize`",
            )),
        }
    }
}

/// The candidates whose `metric` is defined, the best first. There must be at least one candidate.
fn rank<'a>(
    candidates: &'a [InputItem],
    metric: &str,
    sign: f64,
) -> Result<Vec<&'a InputItem>, Failure> {
    let mut metrics = candidates.iter().map(|item| &item.output.metrics);
    if !metrics.any(|metrics| metrics.contains_key(metric)) {
        return Err(no_such_metric(metric, &candidates[0].output.metrics));
    }
    if candidates.iter().any(|item| item.output.on_training_rows) {
        return Err(Failure::bad_input(format!(
            "`{metric}` was taken on training rows, where the trial that overfits most would win; \
             put a `split` with validation rows before the trainer"
        )));
    }
    let mut scored = Vec::new();
    for item in candidates {
        if let Some(Some(value)) = item.output.metrics.get(metric) {
            scored.push((value * sign, item));
        }
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(scored.into_iter().map(|(_, item)| item).collect())
}

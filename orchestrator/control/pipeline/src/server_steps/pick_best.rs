use millrace_contract::{Failure, InputItem, Output, Problem};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{no_such_metric, problem};

/// The leaderboard travels in the step's JSON, so it lists only the top. Every trial is in the run's tasks.
const LEADERBOARD_ROWS: usize = 100;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PickBest {
    /// The metric for which higher is better.
    maximize: Option<String>,
    /// The metric for which lower is better.
    minimize: Option<String>,
}

impl PickBest {
    pub(super) fn problems(&self) -> Vec<Problem> {
        self.goal()
            .err()
            .map(|failure| problem(None, failure.message))
            .into_iter()
            .collect()
    }

    /// Chooses among `candidates`; `failed` more trials gave no result. The earlier trial wins a tie.
    pub fn choose(&self, candidates: &[InputItem], failed: usize) -> Result<Output, Failure> {
        let (metric, sign) = self.goal()?;
        let Some(first) = candidates.first() else {
            let json = json!({"metric": metric, "trials": 0, "failed": 0, "leaderboard": []});
            let warnings = vec!["the sweep had no trials, so nothing was chosen".to_owned()];
            return Ok(Output {
                json: Some(json),
                warnings,
                ..Output::default()
            });
        };
        if !candidates
            .iter()
            .any(|item| item.output.metrics.contains_key(metric))
        {
            return Err(no_such_metric(metric, first.output.metrics.keys()));
        }
        if candidates.iter().any(|item| item.output.on_training_rows) {
            return Err(Failure::bad_input(format!(
                "`{metric}` was taken on training rows, where the trial that overfits most would win; put a `split` \
                 with validation rows before the trainer"
            )));
        }
        let score = |item: &InputItem| item.output.metrics.get(metric).copied().flatten();
        let mut ranked: Vec<(f64, &InputItem)> = candidates
            .iter()
            .filter_map(|item| Some((score(item)? * sign, item)))
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let Some((_, best)) = ranked.first() else {
            return Err(Failure::bad_input(format!(
                "`{metric}` is undefined for every trial"
            )));
        };

        let row = |(index, (_, item)): (usize, &(f64, &InputItem))| json!({"rank": index + 1, "options": item.options, "metrics": item.output.metrics, "digest": item.output.digest()});
        let leaderboard: Vec<Value> = ranked
            .iter()
            .take(LEADERBOARD_ROWS)
            .enumerate()
            .map(row)
            .collect();
        let trials = candidates.len() + failed;
        let mut output = Output::clone(&best.output);
        output.json = Some(json!({
            "metric": metric, "options": best.options, "output": best.output.json,
            "trials": trials, "failed": failed, "leaderboard": leaderboard,
        }));
        output.warnings.clear();
        if failed > 0 {
            let rest = candidates.len();
            output.warnings.push(format!(
                "{failed} of {trials} trials failed; chose among the other {rest}"
            ));
        }
        let undefined = candidates.len() - ranked.len();
        if undefined > 0 {
            output.warnings.push(format!(
                "`{metric}` is undefined for {undefined} of {trials} trials"
            ));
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

mod entry;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use millrace_contract::{Failure, Flow, Output, Port, PortKind, Problem, StepKind};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use self::entry::Entry;
use super::step::{Candidate, Decide, Decision, Given, kind, no_such_metric, problem};
use crate::goal::Goal;

/// The leaderboard travels in the step's JSON, so it lists only the top. Every trial is in the
/// run's tasks.
const LEADERBOARD_ROWS: usize = 100;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PickBest {
    /// The metric for which higher is better. After a `search`, the default is that search's.
    maximize: Option<String>,
    /// The metric for which lower is better.
    minimize: Option<String>,
}

impl Decide for PickBest {
    fn kind() -> StepKind {
        let summary =
            "Passes on the best result of a sweep or of several steps, with a leaderboard.";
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
        let best = choose(&self.goal()?, &given.candidates, given.failed_trials)?;
        Ok(Decision::Done(best.into()))
    }
}

impl PickBest {
    fn goal(&self) -> Result<Goal, Failure> {
        let goal = Goal::either(self.maximize.as_deref(), self.minimize.as_deref());
        let message = "`pick_best` needs exactly one of `maximize` and `minimize`";
        goal.ok_or_else(|| Failure::bad_input(message))
    }
}

/// Chooses among `candidates`; `failed` more trials gave no result. The earlier trial wins a tie.
fn choose(goal: &Goal, candidates: &[Candidate<'_>], failed: usize) -> Result<Output, Failure> {
    let metric = &goal.metric;
    let Some(first) = candidates.first() else {
        return Ok(Output {
            json: Some(json!({"metric": metric, "trials": 0, "failed": 0, "leaderboard": []})),
            warnings: vec!["the sweep had no trials, so nothing was chosen".to_owned()],
            ..Output::default()
        });
    };
    check(goal, candidates)?;
    let defined = candidates
        .iter()
        .filter(|it| goal.value(it.output).is_some());
    let defined = Vec::from_iter(defined);
    let (mut ranked, incomplete) = entry::of(&defined);
    ranked.sort_by(|a, b| a.loss(goal).total_cmp(&b.loss(goal)));
    let Some(best) = ranked.first() else {
        let message = format!("`{metric}` is undefined for every trial");
        return Err(Failure::bad_input(message));
    };

    let trials = candidates.len() + failed;
    let mut warnings = Vec::from_iter(check_rows(&ranked)?);
    if failed > 0 {
        let rest = candidates.len();
        warnings.push(format!(
            "{failed} of {trials} trials failed; chose among the other {rest}"
        ));
    }
    if let undefined @ 1.. = candidates.len() - defined.len() {
        warnings.push(format!(
            "`{metric}` is undefined for {undefined} of {trials} trials"
        ));
    }
    if incomplete > 0 {
        warnings.push(format!(
            "{incomplete} of {} settings lack a result for some seeds of the split, and were left \
             out",
            incomplete + ranked.len()
        ));
    }

    let names_steps = candidates.iter().any(|it| it.step != first.step);
    let mut output = best.output();
    let mut json = json!({
        "metric": metric, "options": best.first().options, "output": output.json,
        "trials": trials, "failed": failed, "leaderboard": leaderboard(goal, &ranked, names_steps),
    });
    if names_steps {
        json["step"] = best.first().step.into();
    }
    if let seeds @ [_, ..] = &best.seeds()[..] {
        json["seeds"] = json!(seeds);
    }
    output.json = Some(json);
    output.warnings = warnings;
    if let Some(measured) = &mut output.measured {
        measured.chose |= candidates.len() > 1;
    }
    Ok(output)
}

/// Refuses candidates that the goal cannot rank.
fn check(goal: &Goal, candidates: &[Candidate<'_>]) -> Result<(), Failure> {
    for of_step in candidates.chunk_by(|a, b| a.step == b.step) {
        let mut metrics = of_step.iter().map(|it| &it.output.metrics);
        if metrics.any(|metrics| metrics.contains_key(&goal.metric)) {
            continue;
        }
        let mut failure = no_such_metric(&goal.metric, &of_step[0].output.metrics);
        if of_step.len() < candidates.len() {
            failure.message = format!("`{}`: {}", of_step[0].step, failure.message);
        }
        return Err(failure);
    }
    // Such figures come from the registry or through `refit`. The model would have no record that
    // those rows chose it, and could then pass a gate on them.
    let is_of_test = |it: &&Candidate<'_>| {
        it.output
            .measured
            .as_ref()
            .is_some_and(|on| on.part == "test")
    };
    if let Some(tested) = candidates
        .iter()
        .find(is_of_test)
        .filter(|_| candidates.len() > 1)
    {
        return Err(Failure::bad_input(format!(
            "the metrics of `{}` are from test rows, which must not choose a model; put an \
             `evaluate` step before `pick_best`",
            tested.step
        )));
    }
    let mut outputs = candidates.iter().map(|it| it.output);
    outputs.try_for_each(|output| goal.require_held_out(output))
}

/// Refuses steps that were surely measured on different rows. It only warns where they may have
/// been, and where a sweep varies the rows, which it may do on purpose.
fn check_rows(ranked: &[Entry<'_>]) -> Result<Option<String>, Failure> {
    let measured = ranked
        .iter()
        .filter(|it| it.first().output.measured.is_some());
    let measured = Vec::from_iter(measured);
    let Some(best) = measured.first() else {
        return Ok(None);
    };
    let step = best.first().step;
    let own_rows = measured.iter().filter(|it| it.first().step == step);
    let own_rows = BTreeSet::from_iter(own_rows.map(|it| it.extent()));
    if let Some(other) = measured.iter().find(|it| !own_rows.contains(&it.extent())) {
        return Err(Failure::bad_input(format!(
            "`{step}` was measured on {}, but `{}` on {}, so their metrics cannot be compared; \
             give them the same `split`",
            best.describe_rows(),
            other.first().step,
            other.describe_rows()
        )));
    }
    let is_apart = |it: &Entry<'_>| !it.has_rows_like(best) || it.source() != best.source();
    Ok(measured.iter().find(|it| is_apart(it)).map(|other| {
        format!(
            "the best trial was measured on {}, and another on {}; unless these are the same rows, \
             it may have won by having easier ones",
            best.describe_rows(),
            other.describe_rows()
        )
    }))
}

fn leaderboard(goal: &Goal, ranked: &[Entry<'_>], names_steps: bool) -> Vec<Value> {
    let mut rows = Vec::new();
    for (rank, entry) in (1..=LEADERBOARD_ROWS).zip(ranked) {
        let first = entry.first();
        let mut row = json!({
            "rank": rank, "options": first.options,
            "metrics": entry.metrics, "digest": first.output.digest(),
        });
        if names_steps {
            row["step"] = first.step.into();
        }
        if let Some(spread) = entry.spread(goal) {
            row["spread"] = spread.into();
        }
        rows.push(row);
    }
    rows
}

//! A step's `search`.

use std::{collections::HashSet, rc::Rc};

use millrace_contract::Flow;
use serde_json::Value;

use super::{
    diagnostic::Report,
    draft::{Draft, DraftAxis, DraftValues},
    node::{Entry, Node},
};
use crate::{
    goal::Goal,
    search::{MAX_CHOICES, MAX_OPTIONS, MAX_TRIALS, MAX_WAVE, Search},
    server_steps::Role,
};

const KEYS: [&str; 6] = [
    "trials",
    "maximize",
    "minimize",
    "seed",
    "wave",
    "stop_early",
];
const USUAL_WAVE: u32 = 4;
pub(super) const EXAMPLE: &str = "`search: {trials: 40, minimize: logloss}`";

/// Call it once the step's sweep has been read.
pub(super) fn read(entry: &Entry, draft: &Draft, report: &mut Report) -> Option<Search> {
    let errors_before = report.errors();
    let mut trials = None;
    let mut seed = None;
    let mut wave = None;
    let mut stops_early = true;
    for field in entry.value.expect_map("`search`", report) {
        let Entry { key, value, .. } = field;
        match &**key {
            "trials" => trials = value.expect_count(key, 1..=MAX_TRIALS as u64, report),
            "seed" => seed = value.expect_count(key, 0..=u32::MAX.into(), report),
            "wave" => wave = value.expect_count(key, 1..=MAX_WAVE as u64, report),
            "maximize" | "minimize" => {
                value.expect_text(&format!("`{key}`"), report);
            }
            "stop_early" => match value.literal().and_then(Value::as_bool) {
                Some(wanted) => stops_early = wanted,
                None => {
                    value.refuse::<()>("`stop_early`", "`true` or `false`", report);
                }
            },
            _ => field.refuse("`search`", &KEYS, report),
        }
    }
    if report.errors() > errors_before || entry.value.holds_invalid() {
        return None;
    }
    let metric = |key| entry.value.get(key).and_then(Node::as_text);
    let Some((trials, goal)) = trials.zip(Goal::either(metric("maximize"), metric("minimize")))
    else {
        let message = "`search` needs `trials`, and exactly one of `maximize` and `minimize`";
        let error = report.error(entry.place, message);
        error.help(format!("write {EXAMPLE}"));
        return None;
    };
    check_step(entry, draft, report);
    let sizes = draft.sweep.iter().map(distinct_values);
    let kind = draft.kind.as_ref()?;
    Some(Search {
        trials: sizes.fold(1, usize::saturating_mul).min(trials as usize),
        goal,
        seed: seed.unwrap_or(0),
        wave: wave.unwrap_or(USUAL_WAVE) as usize,
        stops_early: stops_early && kind.interface.powers.gives_up,
    })
}

fn check_step(search: &Entry, draft: &Draft, report: &mut Report) {
    if let Some(kind) = &draft.kind
        && (kind.role().is_some() || kind.interface.produces == Flow::Table)
    {
        let message = format!("`{}` measures nothing, so it cannot search", kind.uses);
        let help = "search on the trainer, and give this step's sweep lists";
        return report.error(search.place, message).help(help);
    }
    if draft.sweep.is_empty() && draft.options_are_valid {
        let error = report.error(search.place, "`search` needs a `sweep` to search in");
        error.help("add one such as `sweep: {learning_rate: {log: [0.01, 0.3]}}`");
    }
    if let Some(extra) = draft.sweep.get(MAX_OPTIONS) {
        let message = format!("a search can vary at most {MAX_OPTIONS} options");
        report.error(extra.entry.place, message);
    }
    for DraftAxis { entry, values } in &draft.sweep {
        let message = match values {
            DraftValues::From(_) => "a search cannot take its values from another step".to_owned(),
            DraftValues::List(values) if !(1..=MAX_CHOICES).contains(&values.len()) => {
                format!("a search takes from 1 to {MAX_CHOICES} choices for an option")
            }
            DraftValues::List(_) | DraftValues::Interval { .. } => continue,
        };
        report.error(entry.value.place, message);
    }
}

fn distinct_values(axis: &DraftAxis) -> usize {
    match &axis.values {
        DraftValues::List(values) => HashSet::<&Value>::from_iter(values).len(),
        DraftValues::Interval { interval, .. } if interval.whole => {
            (interval.high - interval.low + 1.0) as usize
        }
        DraftValues::Interval { .. } | DraftValues::From(_) => usize::MAX,
    }
}

/// Gives a `pick_best` that names no metric the goal of the searches before it, if they agree.
pub(super) fn lend_goals(drafts: &mut [Draft], order: &[usize]) {
    let mut goals: Vec<Option<Rc<Goal>>> = vec![None; drafts.len()];
    for &position in order {
        let draft = &mut drafts[position];
        let mut earlier = draft
            .inputs
            .iter()
            .filter_map(|it| goals[it.from.step].clone());
        let first = earlier.next();
        let agreed = first.filter(|first| earlier.all(|other| other == *first));
        let chooses = draft.kind.as_ref().and_then(|it| it.role()) == Some(Role::Chooses);
        let has_own = draft.options.values().any(|it| !it.is_null()) || !draft.sweep.is_empty();
        if let Some(goal) = agreed.as_ref().filter(|_| chooses && !has_own) {
            let metric = goal.metric.clone().into();
            draft.options.insert(goal.key().to_owned(), metric);
        }
        goals[position] = match &draft.search {
            Some(search) => Some(Rc::new(search.goal.clone())),
            None if chooses && has_own => None,
            None => agreed,
        };
    }
}

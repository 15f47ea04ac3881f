//! Keeps the rows that choose a model apart from the rows that judge it.
//!
//! A step cannot see what follows it, so it is told: a metric whose figures go to `pick_best` or
//! steer a search keeps to the validation rows, and a split without test rows holds some back for
//! the metric that judges the chosen model. It is told by an option that a file cannot name, which
//! so joins its cache key.

use std::collections::HashSet;

use millrace_contract::implied;
use serde_json::Value;

use super::draft::{Draft, DraftValues};
use crate::server_steps::Role;

/// What is known of the table or model that a step gives.
#[derive(Clone, Copy, Default)]
struct Descent {
    /// The split that its rows came through.
    split: Option<usize>,
    /// Validation rows have chosen it.
    is_chosen: bool,
    /// Its latest figures are from the rows of that same split.
    is_measured_on_split: bool,
}

/// By position in the file, the option that each step is to be given.
pub(super) fn implied_options(drafts: &[Draft], order: &[usize]) -> Vec<Option<&'static str>> {
    let is_ranked = ranked_steps(drafts, order);
    let mut implied = vec![None; drafts.len()];
    let mut descents = vec![Descent::default(); drafts.len()];
    // Splits whose models compete hold back alike. Each has the position of the one that stands for
    // it.
    let mut leaders = Vec::from_iter(0..drafts.len());
    let mut judged = Vec::new();
    for &position in order {
        let draft = &drafts[position];
        let Some(kind) = &draft.kind else { continue };
        let at = |port: &str| {
            let edge = draft.inputs.iter().find(|edge| edge.port == port);
            edge.map_or(Descent::default(), |edge| descents[edge.from.step])
        };
        let model = at("model");
        let data = at("data");
        let [chosen_on, judged_on] = [model, data].map(|it| it.split.map(|split| leaders[split]));
        let was_chosen_on_data = model.is_chosen && chosen_on == judged_on;
        let mut descent = Descent::default();
        if kind.interface.powers.splits {
            descent.split = Some(position);
        } else if let Some(role) = kind.role() {
            if let Some(edge) = draft.inputs.first() {
                descent = descents[edge.from.step];
            }
            // A baseline has learnt from every fold, so only test rows can be new to both models.
            if role == Role::Judges && sets(draft, "baseline") && descent.is_measured_on_split {
                judged.extend(descent.split.filter(|&split| sets(&drafts[split], "folds")));
            }
            if role == Role::Chooses {
                descent.is_chosen = true;
                let rivals = draft.inputs.iter();
                for rival in rivals.filter_map(|edge| descents[edge.from.step].split) {
                    leaders[rival] = leaders[descent.split.unwrap_or(rival)];
                }
            }
        } else if kind.is_metric() {
            if is_ranked[position] {
                implied[position] = Some(implied::CHOOSES);
            } else if was_chosen_on_data || chooses_by_itself(draft) {
                judged.extend(data.split);
            }
            descent = model;
            descent.is_measured_on_split = chosen_on == judged_on;
        } else {
            let mut choosing = kind.interface.choosing_options.iter();
            descent.split = data.split;
            descent.is_chosen = was_chosen_on_data || choosing.any(|option| sets(draft, option));
        }
        descent.is_chosen |= draft.search.is_some();
        descents[position] = descent;
    }
    let judged = HashSet::<usize>::from_iter(judged.into_iter().map(|split| leaders[split]));
    for (position, draft) in drafts.iter().enumerate() {
        if judged.contains(&leaders[position]) && !sets(draft, "test") {
            implied[position] = Some(implied::HOLDS_BACK);
        }
    }
    implied
}

/// Whether each step's figures steer its search, or reach a `pick_best` directly or through steps
/// that pass them on.
fn ranked_steps(drafts: &[Draft], order: &[usize]) -> Vec<bool> {
    let mut is_ranked = vec![false; drafts.len()];
    for &position in order.iter().rev() {
        let draft = &drafts[position];
        is_ranked[position] |= draft.search.is_some();
        let role = draft.kind.as_ref().and_then(|kind| kind.role());
        let passes_on = matches!(role, Some(Role::Judges | Role::Publishes));
        if role == Some(Role::Chooses) || (passes_on && is_ranked[position]) {
            for edge in &draft.inputs {
                is_ranked[edge.from.step] = true;
            }
        }
    }
    is_ranked
}

/// Whether a metric is told how to choose one of its options, and not only given a value for it.
fn chooses_by_itself(draft: &Draft) -> bool {
    let kinds = draft.kind.iter();
    let mut options = kinds.flat_map(|kind| &kind.interface.choosing_options);
    options.any(|option| {
        let mut axes = draft.sweep.iter();
        match axes.find(|axis| *axis.entry.key == **option) {
            None => draft.options.get(option).is_some_and(Value::is_object),
            Some(axis) => {
                matches!(&axis.values, DraftValues::List(all) if all.iter().any(Value::is_object))
            }
        }
    })
}

/// Whether a step sweeps `option`, or gives it a value other than 0.
fn sets(draft: &Draft, option: &str) -> bool {
    let value = draft.options.get(option);
    let is_given = value.is_some_and(|value| !value.is_null() && value.as_f64() != Some(0.0));
    is_given || draft.sweep.iter().any(|axis| *axis.entry.key == *option)
}

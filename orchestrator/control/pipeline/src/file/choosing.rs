//! Keeps the rows that choose a model apart from the rows that judge it.
//!
//! A step cannot see what follows it, so it is told: a metric whose figures go to `pick_best` keeps to the
//! validation rows, and a split without test rows holds some back for the metric that judges the chosen model.

use millrace_contract::implied;

use super::{draft::Draft, kinds::Runner};
use crate::server_steps::Role;

/// What is known of the table or model that a step gives.
#[derive(Clone, Copy, Default)]
struct Descent {
    /// The split that its rows came through.
    split: Option<usize>,
    /// Validation rows have chosen it.
    is_chosen: bool,
}

/// By position in the file, the option that each step is to be given.
pub(super) fn implied_options(drafts: &[Draft], order: &[usize]) -> Vec<Option<&'static str>> {
    let is_ranked = ranked_steps(drafts, order);
    let mut implied = vec![None; drafts.len()];
    let mut descents = vec![Descent::default(); drafts.len()];
    for &position in order {
        let draft = &drafts[position];
        let Some(kind) = &draft.kind else { continue };
        let at = |port: &str| {
            draft
                .inputs
                .iter()
                .find(|edge| edge.port == port)
                .map(|edge| descents[edge.from.step])
        };
        let first = draft
            .inputs
            .first()
            .map(|edge| descents[edge.from.step])
            .unwrap_or_default();
        let (model, data) = (
            at("model").unwrap_or_default(),
            at("data").unwrap_or_default(),
        );
        descents[position] = if kind.interface.powers.splits {
            Descent {
                split: Some(position),
                is_chosen: false,
            }
        } else if matches!(kind.runner, Runner::Server(_)) {
            Descent {
                is_chosen: first.is_chosen || kind.role() == Some(Role::Chooses),
                ..first
            }
        } else if kind.is_metric() {
            if is_ranked[position] {
                implied[position] = Some(implied::CHOOSES);
            } else if let Some(split) = data
                .split
                .filter(|_| model.is_chosen && model.split == data.split)
                && !sets(&drafts[split], "test")
            {
                implied[split] = Some(implied::HOLDS_BACK);
            }
            model
        } else {
            let chooses = kind
                .interface
                .choosing_options
                .iter()
                .any(|option| sets(draft, option));
            Descent {
                split: data.split,
                is_chosen: chooses || model.is_chosen && model.split == data.split,
            }
        };
    }
    implied
}

/// Whether each step's figures reach a `pick_best`, directly or through gates.
fn ranked_steps(drafts: &[Draft], order: &[usize]) -> Vec<bool> {
    let mut is_ranked = vec![false; drafts.len()];
    for &position in order.iter().rev() {
        let Some(kind) = &drafts[position].kind else {
            continue;
        };
        if kind.role() == Some(Role::Chooses)
            || is_ranked[position] && kind.role() == Some(Role::Judges)
        {
            drafts[position]
                .inputs
                .iter()
                .for_each(|edge| is_ranked[edge.from.step] = true);
        }
    }
    is_ranked
}

/// Whether a step sweeps `option`, or gives it a value other than 0.
fn sets(draft: &Draft, option: &str) -> bool {
    let is_given = draft
        .options
        .get(option)
        .is_some_and(|value| !value.is_null() && value.as_f64() != Some(0.0));
    is_given || draft.sweep.iter().any(|axis| *axis.entry.key == *option)
}

//! A sweep over a split's seeds, whose results `pick_best` or a search averages.
//!
//! Every seed's validation rows take part in that choice, so all seeds must set the same test rows
//! aside. What follows the choice then needs only one of their tables.

use millrace_contract::implied;

use super::draft::Draft;
use crate::{
    plan::{EdgeKind, SPLIT_SEED},
    server_steps::Role,
};

/// Why a step has several tasks.
#[derive(Clone, Copy, PartialEq)]
enum Fan {
    None,
    /// It has one for each seed of a split whose seeds are averaged.
    Seeds,
    Other,
}

pub(super) fn prepare(drafts: &mut [Draft], order: &[usize]) {
    let is_averaged = averaged_splits(drafts, order);
    let mut fans = vec![Fan::None; drafts.len()];
    // Whether a step's results descend from those splits, and whether through a choice.
    let mut is_seeded = is_averaged.clone();
    let mut is_chosen = vec![false; drafts.len()];
    for &position in order {
        let draft = &mut drafts[position];
        let follows_choice = draft.inputs.iter().any(|edge| is_chosen[edge.from.step]);
        is_seeded[position] |= draft.inputs.iter().any(|edge| is_seeded[edge.from.step]);
        is_chosen[position] = follows_choice || (chooses(draft) && is_seeded[position]);

        let mut fan = Fan::None;
        for edge in draft.inputs.iter_mut().filter(|it| it.kind.fans_out()) {
            match fans[edge.from.step] {
                Fan::None => {}
                Fan::Seeds if follows_choice => edge.kind = EdgeKind::First,
                Fan::Seeds if fan == Fan::None => fan = Fan::Seeds,
                Fan::Seeds => {}
                Fan::Other => fan = Fan::Other,
            }
        }
        fans[position] = match draft.sweep.len() {
            0 => fan,
            1 if is_averaged[position] && fan == Fan::None => Fan::Seeds,
            _ => Fan::Other,
        };
        if is_averaged[position] {
            let option = implied::KEEPS_TEST.to_owned();
            draft.options.insert(option, true.into());
        }
    }
}

/// Whether each step is a split that sweeps its seed, and leads to a `pick_best` or a search.
fn averaged_splits(drafts: &[Draft], order: &[usize]) -> Vec<bool> {
    let mut leads_to_choice = vec![false; drafts.len()];
    for &position in order.iter().rev() {
        let draft = &drafts[position];
        if leads_to_choice[position] || chooses(draft) || draft.search.is_some() {
            for edge in &draft.inputs {
                leads_to_choice[edge.from.step] = true;
            }
        }
    }
    let pairs = drafts.iter().zip(leads_to_choice);
    Vec::from_iter(pairs.map(|(draft, leads)| leads && sweeps_split_seed(draft)))
}

fn sweeps_split_seed(draft: &Draft) -> bool {
    let splits = draft
        .kind
        .as_ref()
        .is_some_and(|it| it.interface.powers.splits);
    splits && draft.sweep.iter().any(|it| *it.entry.key == *SPLIT_SEED)
}

fn chooses(draft: &Draft) -> bool {
    draft.kind.as_ref().and_then(|kind| kind.role()) == Some(Role::Chooses)
}

//! Folds that go forward in time.

use millrace_table::{Folds, Part};

use super::options::{HELD_BACK_FROM_FOLDS, Time};
use crate::folds::stretches;

/// Makes the latest of the validation rows test rows.
pub(super) fn hold_back_latest(parts: &mut [Part], times: &[i64]) {
    let latest = stretches::cut(times, &are_valid(parts), HELD_BACK_FROM_FOLDS);
    for (part, stretch) in parts.iter_mut().zip(latest.of_rows) {
        if usize::from(stretch) + 1 == latest.count {
            *part = Part::Test;
        }
    }
}

/// Cuts the validation rows into folds. The training rows, which are those before `from`, are
/// learnt from in every fold.
pub(super) fn folds(parts: &[Part], times: &[i64], time: &Time, count: usize) -> Folds {
    if time.from.is_none() {
        return stretches::after_a_first(times, &are_valid(parts), count);
    }
    let mut folds = stretches::cut(times, &are_valid(parts), count);
    for (fold, part) in folds.of_rows.iter_mut().zip(parts) {
        if *part == Part::Train {
            *fold = Folds::BEFORE;
        }
    }
    folds
}

fn are_valid(parts: &[Part]) -> Vec<bool> {
    parts.iter().map(|part| *part == Part::Valid).collect()
}

//! The metrics of a classifier that look at one row at a time.

use millrace_sdk::stats::ClassTotals;

use crate::{
    estimate::{Estimate, Scale},
    scored::Scored,
    task::{POSITIVE, Task},
};

pub(super) const PRECISION: Rate = Rate {
    name: "precision",
    of: ClassTotals::precision,
    counts_actual: false,
    counts_predicted: true,
};

pub(super) const RECALL: Rate = Rate {
    name: "recall",
    of: ClassTotals::recall,
    counts_actual: true,
    counts_predicted: false,
};

pub(super) const F1: Rate = Rate {
    name: "f1",
    of: ClassTotals::f1,
    counts_actual: true,
    counts_predicted: true,
};

pub(super) fn logloss(scored: &Scored) -> Estimate {
    Estimate::mean("logloss", Scale::Loss, &scored.rows, |row| {
        let likelihood = scored.likelihood(row);
        -libm::log(likelihood.clamp(f64::EPSILON, 1.0 - f64::EPSILON))
    })
}

pub(super) fn accuracy(scored: &Scored) -> Estimate {
    Estimate::proportion("accuracy", &scored.rows, |row| scored.is_right(row))
}

/// The mean cost of a row, if the task has costs.
pub(super) fn cost(scored: &Scored) -> Option<Estimate> {
    let Task::Binary { costs, .. } = scored.task else {
        return None;
    };
    let costs = costs?;
    let dearest = costs.false_positive.max(costs.false_negative);
    let cost = Estimate::mean("cost", Scale::Cost { dearest }, &scored.rows, |row| match (
        scored.class(row) == POSITIVE,
        scored.guess(row) == POSITIVE,
    ) {
        (false, true) => costs.false_positive,
        (true, false) => costs.false_negative,
        _ => 0.0,
    });
    Some(cost)
}

/// The share that is right among the rows that are of a class, are predicted to be, or both.
pub(super) struct Rate {
    name: &'static str,
    of: fn(&ClassTotals) -> f64,
    counts_actual: bool,
    counts_predicted: bool,
}

/// What one class adds to the mean of a rate.
#[derive(Clone, Copy, Default)]
struct Term {
    rate: f64,
    /// How far the mean moves with a unit of weight among the rows that the class counts.
    leverage: f64,
}

impl Rate {
    /// The positive class's, or else a plain mean over the classes that occur, in which an undefined
    /// one counts as 0.
    pub(super) fn estimate(&self, scored: &Scored) -> Estimate {
        let Some((value, terms)) = self.terms(scored) else {
            return Estimate::undefined(self.name);
        };
        let rows = &scored.rows;
        let terms_of = |row| {
            let actual = self.counts_actual.then(|| terms[scored.class(row)]);
            let predicted = self.counts_predicted.then(|| terms[scored.guess(row)]);
            [actual.unwrap_or_default(), predicted.unwrap_or_default()]
        };
        let mut influence = vec![0.0; rows.len()];
        let mut squared_shares = 0.0;
        for (row, influence) in influence.iter_mut().enumerate() {
            for Term { rate, leverage } in terms_of(row) {
                let share = rows.weight(row) * leverage;
                *influence += share * (f64::from(scored.is_right(row)) - rate);
                squared_shares += share * share;
            }
        }
        let trials = 1.0 / squared_shares;
        Estimate {
            name: self.name,
            scale: Scale::Proportion { trials },
            value,
            influence,
            support: rows.support(|row| terms_of(row).iter().any(|term| term.leverage > 0.0)),
        }
    }

    /// The mean, and each class's term in it. `None` if it is undefined.
    fn terms(&self, scored: &Scored) -> Option<(f64, Vec<Term>)> {
        let totals = scored.class_totals();
        let mut averaged = Vec::from_iter(0..totals.len());
        if scored.task.is_binary() {
            averaged.retain(|&class| class == POSITIVE && self.counted(&totals[class]) > 0.0);
        } else {
            averaged.retain(|&class| totals[class].actual + totals[class].predicted > 0.0);
        }
        let classes = averaged.len() as f64;
        let mut terms = vec![Term::default(); totals.len()];
        for class in averaged {
            let counted = self.counted(&totals[class]);
            if counted > 0.0 {
                terms[class] = Term {
                    rate: (self.of)(&totals[class]),
                    leverage: 1.0 / (classes * counted),
                };
            }
        }
        let sum: f64 = terms.iter().map(|term| term.rate).sum();
        (classes > 0.0).then_some((sum / classes, terms))
    }

    fn counted(&self, class: &ClassTotals) -> f64 {
        f64::from(self.counts_actual) * class.actual
            + f64::from(self.counts_predicted) * class.predicted
    }
}

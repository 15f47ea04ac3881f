//! Choosing the probability above which a binary model predicts its positive class.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{order::Weights, rounding::roundest, scored::Scored, task::Costs};

/// What a threshold is chosen for.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Goal {
    /// The metric to make as high as it can be.
    maximize: Option<Aim>,
    /// The cost of each kind of mistake, to make their sum as low as it can be.
    pub costs: Option<Costs>,
    /// What the threshold must reach in any case.
    #[serde(default)]
    min: Floors,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Aim {
    F1,
    Accuracy,
    Precision,
    Recall,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Floors {
    #[schemars(range(min = 0, max = 1))]
    precision: Option<f64>,
    #[schemars(range(min = 0, max = 1))]
    recall: Option<f64>,
}

/// Thresholds from `low` up to but not including `high` all predict the same rows to be positive.
#[derive(Clone, Copy)]
struct Cut {
    low: f64,
    high: f64,
    predicted: Weights,
}

impl Scored {
    /// The threshold that best meets the `goal` on these rows, which are a binary model's. The error
    /// says why there is none.
    pub fn choose_threshold(&self, goal: &Goal) -> Result<f64, &'static str> {
        let all = self.order().totals(&self.rows);
        let all = all.ok_or("they are all of one class")?;
        let mut best: Option<([f64; 2], Cut)> = None;
        // No threshold leaves out a probability of 1, or takes in one of 0.
        for cut in self.cuts().filter(|cut| cut.low < cut.high) {
            if let Some(merit) = goal.merit(cut.predicted, all)
                && best.is_none_or(|(most, _)| merit > most)
            {
                best = Some((merit, cut));
            }
        }
        let (_, cut) = best.ok_or("no threshold reaches its `min`")?;
        Ok(cut.threshold())
    }

    /// From the one that predicts no row to be positive, to the one that predicts all.
    fn cuts(&self) -> impl Iterator<Item = Cut> {
        let ties = self.order().ties(&self.rows);
        let steps = ties.map(|tie| (tie.score, tie.so_far));
        let mut above = (1.0, Weights::default());
        let last = (0.0, Weights::default());
        steps.chain([last]).map(move |step| {
            let (high, predicted) = std::mem::replace(&mut above, step);
            Cut {
                low: step.0,
                high,
                predicted,
            }
        })
    }
}

impl Cut {
    /// A round number near the middle, so that new rows close to either end fall as these did.
    fn threshold(self) -> f64 {
        let quarter = (self.high - self.low) / 4.0;
        let middle = self.low + 2.0 * quarter;
        let round = roundest(middle, middle - quarter, middle + quarter);
        if round < self.high { round } else { self.low }
    }
}

impl Goal {
    /// What is wrong with a goal that has passed the schema.
    pub fn problem(&self) -> Option<&'static str> {
        match (self.maximize, self.costs) {
            (None, None) | (Some(_), Some(_)) => {
                Some("`threshold` takes exactly one of `maximize` and `costs`")
            }
            (Some(Aim::Recall), _) if self.min.precision.is_none() => Some(
                "recall is highest when every row is predicted to be positive; add a floor such \
                 as `min: {precision: 0.8}`",
            ),
            (Some(Aim::Precision), _) if self.min.recall.is_none() => Some(
                "precision is highest when hardly a row is predicted to be positive; add a floor \
                 such as `min: {recall: 0.8}`",
            ),
            (_, Some(costs)) if costs.false_positive <= 0.0 || costs.false_negative <= 0.0 => {
                Some("both `costs` must be more than 0")
            }
            _ => None,
        }
    }

    /// How well it is met if the `predicted` rows are called positive, with F1 to break ties. `None`
    /// if a floor is not reached.
    fn merit(&self, predicted: Weights, all: Weights) -> Option<[f64; 2]> {
        let totals = predicted.as_predicted(all);
        let precision = totals.precision().max(0.0);
        if self.min.precision.is_some_and(|least| precision < least)
            || self.min.recall.is_some_and(|least| totals.recall() < least)
        {
            return None;
        }
        let missed = all.positive - predicted.positive;
        let merit = match (self.maximize, self.costs) {
            (_, Some(costs)) => {
                -(costs.false_positive * predicted.negative + costs.false_negative * missed)
            }
            (Some(Aim::Accuracy), _) => -(predicted.negative + missed),
            (Some(Aim::Precision), _) => precision,
            (Some(Aim::Recall), _) => totals.recall(),
            (Some(Aim::F1) | None, _) => totals.f1(),
        };
        Some([merit, totals.f1()])
    }
}

/// Completes "chosen for".
impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.maximize {
            Some(Aim::F1) => "the highest f1",
            Some(Aim::Accuracy) => "the highest accuracy",
            Some(Aim::Precision) => "the highest precision",
            Some(Aim::Recall) => "the highest recall",
            None => "the lowest cost",
        })?;
        if let Some(least) = self.min.precision {
            write!(f, " at a precision of at least {least}")?;
        }
        if let Some(least) = self.min.recall {
            write!(f, " at a recall of at least {least}")?;
        }
        Ok(())
    }
}

use serde::{Deserialize, Serialize};

use crate::math;

/// What a model predicts, and the loss that it was trained to lower.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Objective {
    /// Labels are 0 and 1; the one output is the probability of 1.
    Binary,
    /// Labels count from 0; the outputs are each class's probability.
    Multiclass {
        classes: u32,
    },
    /// Least squares.
    Regression,
    Quantile {
        alpha: f64,
    },
    Huber {
        delta: f64,
    },
    /// The output is the expected count.
    Poisson,
    /// The output is the expected amount, whose variance grows as its `power`, from 1 to 2.
    Tweedie {
        power: f64,
    },
    /// The output is the expected amount. Labels are positive.
    Gamma,
    /// Labels are grades of relevance; the output is a score that orders the rows of a group.
    Lambdarank,
}

impl Objective {
    /// How many numbers a prediction has.
    pub fn outputs(self) -> usize {
        match self {
            Self::Multiclass { classes } => classes as usize,
            _ => 1,
        }
    }

    /// How many classes there are, or `None` when the label is a quantity.
    pub fn classes(self) -> Option<usize> {
        match self {
            Self::Binary => Some(2),
            Self::Multiclass { classes } => Some(classes as usize),
            Self::Regression
            | Self::Quantile { .. }
            | Self::Huber { .. }
            | Self::Poisson
            | Self::Tweedie { .. }
            | Self::Gamma
            | Self::Lambdarank => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Binary => "binary",
            Self::Multiclass { .. } => "multiclass",
            Self::Regression => "regression",
            Self::Quantile { .. } => "quantile",
            Self::Huber { .. } => "huber",
            Self::Poisson => "poisson",
            Self::Tweedie { .. } => "tweedie",
            Self::Gamma => "gamma",
            Self::Lambdarank => "lambdarank",
        }
    }

    /// Whether a raw score is the logarithm of the prediction.
    pub(crate) fn has_log_link(self) -> bool {
        matches!(self, Self::Poisson | Self::Tweedie { .. } | Self::Gamma)
    }

    /// Turns raw scores, row by row, into predictions.
    pub fn apply_link(self, scores: &mut [f64]) {
        match self {
            Self::Binary => scores.iter_mut().for_each(|x| *x = math::sigmoid(*x)),
            Self::Poisson | Self::Tweedie { .. } | Self::Gamma => {
                scores.iter_mut().for_each(|x| *x = math::exp(*x));
            }
            Self::Multiclass { classes } => {
                for row in scores.chunks_mut(classes as usize) {
                    math::softmax(row);
                }
            }
            Self::Regression | Self::Quantile { .. } | Self::Huber { .. } | Self::Lambdarank => {}
        }
    }
}

use millrace_learn::LabelGain;
use schemars::JsonSchema;
use serde::Deserialize;

/// What a model predicts, which decides its metrics.
///
/// Labels are the indexes of classes, or else values. The index after the last class stands for
/// every class that the model does not have.
#[derive(Clone, Debug)]
pub enum Task {
    /// The second class is predicted where its probability is above `threshold`.
    Binary {
        threshold: f64,
        /// Adds the metric `cost`.
        costs: Option<Costs>,
    },
    Multiclass {
        classes: usize,
    },
    Values {
        /// Adds the metric `deviance`. It is 1 for Poisson, 2 for gamma, and in between for Tweedie.
        variance_power: Option<f64>,
    },
    /// The rows of each group are put in the order of their scores, and the first `at` count.
    Ranking {
        at: usize,
        gain: LabelGain,
    },
}

/// What each kind of mistake costs.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Costs {
    #[schemars(range(min = 0))]
    pub false_positive: f64,
    #[schemars(range(min = 0))]
    pub false_negative: f64,
}

/// The index of a binary model's positive class.
pub(crate) const POSITIVE: usize = 1;

impl Task {
    pub(crate) fn classes(&self) -> Option<usize> {
        match *self {
            Self::Binary { .. } => Some(2),
            Self::Multiclass { classes } => Some(classes),
            Self::Values { .. } | Self::Ranking { .. } => None,
        }
    }

    pub(crate) fn is_binary(&self) -> bool {
        matches!(self, Self::Binary { .. })
    }
}

use millrace_auto::Effort;
use millrace_model::Objective;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::step::OneOrMore;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    /// How much work to spend. It is counted in rows and trees, so every machine gives the same model.
    #[serde(default)]
    pub effort: Effort,
    /// By default it follows from the label's type, name and values.
    pub objective: Option<Goal>,
    /// The positive class of a binary model. By default the later one in sort order.
    pub positive: Option<Value>,
    /// Columns or patterns to learn from, even if they seem to give the label away.
    pub keep: Option<OneOrMore>,
    /// Seeds the folds and the trees.
    #[serde(default)]
    pub seed: i64,
}

/// The objectives that every member of a blend can learn.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Goal {
    Binary,
    Multiclass,
    Regression,
}

impl From<Goal> for Objective {
    fn from(goal: Goal) -> Self {
        match goal {
            Goal::Binary => Self::Binary,
            Goal::Multiclass => Self::Multiclass,
            Goal::Regression => Self::Regression,
        }
    }
}

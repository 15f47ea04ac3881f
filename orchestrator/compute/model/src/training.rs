//! How a model was trained, so that it can be trained again.

use millrace_contract::{Digest, Implementation, Options};
use serde::{Deserialize, Serialize};

/// The step that trained a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trainer {
    /// A built-in step, or a plugin.
    pub uses: Implementation,
    /// The step's `with`.
    pub options: Options,
    /// The number of rounds, if early stopping chose it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rounds: Option<u64>,
    /// It went on from another model.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
}

/// Ties a model to its out-of-fold predictions. They hold rows' values, so they are no part of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CrossValidation {
    /// The [`Table::folds_digest`](millrace_table::Table::folds_digest) of its training table.
    pub folds: Digest,
    /// The table of predictions.
    pub predictions: Digest,
}

//! What a model is, in brief.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Finding this out runs none of the model's code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ModelSummary {
    pub kind: ModelKind,
    /// The kind for people, such as "imported from LightGBM (binary)".
    pub description: String,
    /// Loading it runs code outside the sandbox, so it takes the user's or the operator's leave.
    pub runs_code: bool,
    /// For an estimator, the versions that it was made with, by package and for `python` itself.
    pub versions: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ModelKind {
    Auto,
    Gbdt,
    Linear,
    Plugin,
    Imported,
    Estimator,
}

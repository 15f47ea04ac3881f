use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{Blobs, Digest, Failure};

/// Scores raw rows with a stored model. A model's recipe runs guests, so this too lives in a
/// worker.
pub trait Scorer: Send + Sync {
    /// Keeps recently used models loaded, so that one row takes well under a millisecond.
    fn score(
        &self,
        blobs: &dyn Blobs,
        model: Digest,
        rows: &[Map<String, Value>],
    ) -> Result<Scores, Failure>;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Scores {
    /// One for each row, with the columns that the `predict` step gives.
    #[schema(value_type = Vec<Object>)]
    pub predictions: Vec<Map<String, Value>>,
    pub warnings: Vec<String>,
}

//! What a table remembers of how it was made, so that a model can do the same to new rows.

use millrace_step::{Digest, Options};
use serde::{Deserialize, Serialize};

use crate::Field;

/// One transform of a recipe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    /// The plugin's own name, for messages.
    pub name: String,
    /// The plugin's WebAssembly in the store, so that the stage replays alike under any later release.
    pub plugin: Digest,
    pub options: Options,
    pub state: Digest,
    /// Whether the state was learnt from rows.
    pub fitted: bool,
    pub inputs: Vec<String>,
    pub outputs: Vec<Field>,
}

/// A column as it was before any transform.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RawColumn {
    #[serde(flatten)]
    pub field: Field,
    pub nulls: u64,
}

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

/// How the values of a text file were spelt, where that had to be given or worked out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spellings {
    /// Beyond the usual ones.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nulls: Vec<String>,
    /// Whether 03/04/2027 is in April.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub day_first: Option<bool>,
    /// Whether 1,234 is a little over one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal_comma: Option<bool>,
}

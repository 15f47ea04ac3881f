//! What a table remembers of how it was made, so that a model can do the same to new rows.

use millrace_contract::{Digest, Options};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Field;

/// One transform of a recipe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    /// The plugin's or the step's own name, for messages.
    pub name: String,
    #[serde(flatten)]
    pub operation: Operation,
    /// Whether the state was learnt from rows.
    pub fitted: bool,
    pub inputs: Vec<String>,
    pub outputs: Vec<Field>,
}

/// What a stage does. Each kind is told from the others by its fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Operation {
    Plugin(FittedPlugin),
    /// The stage's outputs are the inputs that it passes on, and then these in order.
    Derived {
        columns: Vec<DerivedColumn>,
    },
}

impl Operation {
    /// What it needs from the store.
    pub fn objects(&self) -> Vec<Digest> {
        match self {
            Self::Plugin(fitted) => vec![fitted.plugin, fitted.state],
            Self::Derived { .. } => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FittedPlugin {
    /// The plugin's WebAssembly in the store, so that it replays alike under any later release.
    pub plugin: Digest,
    pub options: Options,
    pub state: Digest,
    /// A transform's `columns`, if any is a pattern. Fitted on other rows, an earlier stage may make
    /// other columns for it to match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patterns: Vec<String>,
    /// A transform's step had an `allow`, so no other step can fit it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub had_grants: bool,
    /// Each of a transform's inputs gives an equal share of its outputs, in order, and in scoring
    /// they depend on that input's cell alone. This is known only of built-in plugins.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cellwise: bool,
}

impl FittedPlugin {
    pub fn new(plugin: Digest, options: Options, state: Digest) -> Self {
        Self {
            plugin,
            options,
            state,
            patterns: Vec::new(),
            had_grants: false,
            cellwise: false,
        }
    }
}

/// A column that a SQL expression computes from others of the same row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DerivedColumn {
    pub name: String,
    pub sql: String,
    /// For `$1`, `$2` and so on.
    pub values: Vec<Value>,
    /// The columns that it names: inputs of the stage, or else derived ones that come before it.
    pub inputs: Vec<String>,
}

/// A column as it was before any transform.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RawColumn {
    #[serde(flatten)]
    pub field: Field,
    pub nulls: u64,
}

/// A command, a query or a function that a table went through. A model cannot replay it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command {
    /// The step's name, for messages.
    pub step: String,
    /// Names the program and its arguments, the query, or the function's code and parameters.
    pub digest: Digest,
    /// The features to which it gave other values under the same name.
    pub changed: Vec<String>,
    /// The name of a fitted transform that came before it.
    pub after_fit: Option<String>,
    /// Its input had a split, which its rows could not be matched with.
    pub lost_split: bool,
    /// Its input had folds, in each of which it would have to be run again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lost_folds: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<Function>,
}

/// What more is known of a [`Command`] that was a Python function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// `FILE.py:NAME`.
    pub name: String,
    /// The features that no input had.
    pub added: Vec<String>,
    pub saw_label: bool,
    /// The user has said that its features may depend on held-out labels.
    pub uses_label: bool,
    /// The features that were found to, without that.
    pub leaked: Vec<String>,
}

impl Command {
    /// The features that it changed, and those that it is known to have added.
    pub fn features(&self) -> impl Iterator<Item = &String> {
        let added = self.function.iter().flat_map(|function| &function.added);
        self.changed.iter().chain(added)
    }
}

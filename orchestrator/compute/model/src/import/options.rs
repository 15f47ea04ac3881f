use schemars::JsonSchema;
use serde::Deserialize;

/// What a library's file does not say.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// The columns' names, in the model's order. By default, those in the file.
    pub features: Vec<String>,
    /// The classes, in the model's order. By default 0, 1 and so on.
    pub classes: Vec<String>,
    /// The columns that were pandas categoricals, if LightGBM's file leaves it open.
    pub categories: Vec<String>,
    /// Take each category as its code, even if the file has its name.
    pub codes: bool,
}

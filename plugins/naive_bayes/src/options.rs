use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// What is added to the count of every level and slot.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub(crate) alpha: f64,
    /// The share of a column's overall variance that is added to each class's.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub(crate) var_smoothing: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            alpha: 1.0,
            var_smoothing: 1e-9,
        }
    }
}

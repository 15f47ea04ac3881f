use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{Error, Result};

/// Turns JSON into JSON. A long task should report [`progress`](crate::host::progress), and may
/// save [checkpoints](crate::host::save_checkpoint).
///
/// ```
/// use millrace_sdk::{Inputs, NoOptions, Result, Task};
///
/// /// Lists the AUC of each task of a sweep.
/// struct Scores;
///
/// impl Task for Scores {
///     type Options = NoOptions;
///     type Output = Vec<Option<f64>>;
///
///     fn run(_: NoOptions, inputs: Inputs) -> Result<Self::Output> {
///         Ok(inputs.items()?.iter().map(|item| item.metric("auc")).collect())
///     }
/// }
///
/// millrace_sdk::export!(task: Scores);
/// ```
pub trait Task: 'static {
    /// The step's `with`. Doc comments become the options' documentation.
    type Options: DeserializeOwned + JsonSchema;
    /// The step's JSON output.
    type Output: Serialize;

    /// Does the work.
    fn run(options: Self::Options, inputs: Inputs) -> Result<Self::Output>;
}

/// The results of the steps that feed a task.
#[derive(Clone, Debug)]
pub struct Inputs {
    /// Parsed only on request: many tasks never look.
    json: String,
}

/// One earlier result.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Input {
    /// Its JSON output, or null.
    pub output: Value,
    /// Its metrics; an undefined one is `None`.
    pub metrics: BTreeMap<String, Option<f64>>,
    /// The swept options that made it, if it is an item of a sweep.
    pub options: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ports {
    r#in: Option<Input>,
    items: Vec<Input>,
}

impl Inputs {
    /// Inputs from JSON text such as `{"in": {"output": 3}}`.
    pub fn from_json(json: impl Into<String>) -> Self {
        Self { json: json.into() }
    }

    /// The result at the port `in`, if that is connected.
    pub fn single(&self) -> Result<Option<Input>> {
        Ok(self.ports()?.r#in)
    }

    /// The results at the port `items`, which gathers a sweep.
    pub fn items(&self) -> Result<Vec<Input>> {
        Ok(self.ports()?.items)
    }

    fn ports(&self) -> Result<Ports> {
        serde_json::from_str(&self.json)
            .map_err(|error| Error::invalid(format!("invalid inputs: {error}")))
    }
}

impl Default for Inputs {
    fn default() -> Self {
        Self::from_json("{}")
    }
}

impl Input {
    /// The metric called `name`, if it is there and defined.
    pub fn metric(&self, name: &str) -> Option<f64> {
        self.metrics.get(name).copied().flatten()
    }
}

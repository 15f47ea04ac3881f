use millrace_contract::{Problem, split_function};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{roles::GivenRoles, shape::problem, step::OneOrMore};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    /// The function to call, as `FILE.py:NAME`.
    pub function: String,
    /// Keyword arguments for it.
    #[serde(default)]
    pub params: Map<String, Value>,
    /// Packages to install for it with uv, such as `holidays==0.60`.
    #[serde(default)]
    #[expect(dead_code, reason = "every step that runs Python has it read alike")]
    requirements: Vec<String>,
    /// Files, folders or globs that it reads. `submit` uploads them, and they join the cache key.
    #[serde(default)]
    #[expect(dead_code, reason = "the worker lays them out")]
    inputs: Vec<String>,
    /// The column to predict. By default an input's label, if the result has it.
    pub label: Option<String>,
    /// Columns that identify a row. By default the inputs' ids that the result has.
    id: Option<OneOrMore>,
    /// The column with each row's weight in training. By default an input's, if the result has it.
    weight: Option<String>,
    /// The column that says which rows are ranked together. By default an input's, if the result has it.
    group: Option<String>,
    /// Lets its features depend on held-out labels, as when they come from earlier rows in time.
    /// The function is then called only once, and the model says so.
    #[serde(default)]
    pub uses_label: bool,
}

impl Options {
    pub(super) fn file_and_name(&self) -> Result<(&str, &str), Problem> {
        split_function(&self.function).ok_or_else(|| {
            let message = format!("`{}` does not name a function", self.function);
            let help = "write it as FILE.py:NAME, such as `features.py:build`";
            problem(&["function"], message, Some(help))
        })
    }

    pub(super) fn roles(&self) -> GivenRoles<'_> {
        GivenRoles {
            label: self.label.as_ref(),
            id: self.id.as_ref().map(OneOrMore::list),
            weight: self.weight.as_ref(),
            group: self.group.as_ref(),
        }
    }
}

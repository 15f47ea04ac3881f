use std::collections::BTreeMap;

use millrace_table::Scalar;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    /// The program and its arguments. No shell is involved.
    #[schemars(with = "Vec<Word>", length(min = 1))]
    command: Vec<Scalar>,
    /// Variables to add to the command's environment.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Word>")]
    pub env: BTreeMap<String, Scalar>,
    /// Files, folders or globs that the command reads. `submit` uploads them, and with
    /// `cache: true` they join the key.
    #[serde(default)]
    #[expect(dead_code, reason = "the worker lays them out")]
    inputs: Vec<String>,
    /// The label of the table that the command makes. By default, that of its input.
    pub label: Option<String>,
    /// Its id columns. By default, those of its input.
    #[serde(default)]
    pub id: Vec<String>,
    /// Its weight column. By default, that of its input.
    pub weight: Option<String>,
    /// Its group column. By default, that of its input.
    pub group: Option<String>,
}

/// Lets `[sleep, 5]` do without quotes.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum Word {
    Text(String),
    Number(f64),
    Bool(bool),
}

impl Options {
    pub(super) fn words(&self) -> Vec<String> {
        self.command.iter().map(Scalar::to_string).collect()
    }
}

//! The options of `derive`.

use std::collections::BTreeMap;

use millrace_contract::{Failure, Problem};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::step::OneOrMore;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    /// Each new column's name, and its SQL expression. One named as a feature replaces it.
    #[schemars(extend("minProperties" = 1))]
    pub columns: BTreeMap<String, String>,
    /// Features or patterns to leave out, once the new columns have been made from them.
    pub drop: Option<OneOrMore>,
}

impl Options {
    /// A problem at one of these options, as a run reports it.
    pub(super) fn explain(&self, problem: Problem) -> Failure {
        let source = format!("`{}`", problem.option.join("."));
        let written = problem
            .option
            .get(1)
            .and_then(|name| self.columns.get(name));
        problem.in_sql(&source, written.map_or("", String::as_str))
    }
}

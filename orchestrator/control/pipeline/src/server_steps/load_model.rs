use millrace_contract::{Failure, Flow, Problem, StepKind};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    registry::ModelRef,
    step::{Decide, Decision, Given, kind, problem},
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LoadModel {
    /// `NAME@ALIAS`, `NAME@VERSION`, or `NAME` for the newest version.
    #[serde(rename = "ref")]
    reference: String,
}

impl LoadModel {
    pub fn model(&self) -> Result<ModelRef, Failure> {
        self.reference.parse().map_err(Failure::bad_input)
    }
}

impl Decide for LoadModel {
    fn kind() -> StepKind {
        kind::<Self>("Takes a model from the registry.", Vec::new(), Flow::Model)
    }

    fn problems(&self) -> Vec<Problem> {
        match self.model() {
            Ok(_) => Vec::new(),
            Err(failure) => vec![problem(Some("ref"), failure.message)],
        }
    }

    fn decide(self, _: Given<'_>) -> Result<Decision, Failure> {
        self.model().map(Decision::Load)
    }
}

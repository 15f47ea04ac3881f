use millrace_contract::{ArtifactKind, Failure, Flow, Input, Port, PortKind, Problem, StepKind};

use super::{
    registry::{Register, Selector, check_name},
    step::{Decide, Decision, Given, kind, problem},
};

impl Decide for Register {
    fn kind() -> StepKind {
        let ports = vec![Port::new("model", Flow::Model, PortKind::Required)];
        kind::<Self>("Publishes a model as a new version.", ports, Flow::Model)
    }

    fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        if let Err(why) = check_name("a model's name", &self.name) {
            problems.push(problem(Some("name"), why));
        }
        if let Some(Err(why)) = self.alias.as_deref().map(Selector::check_alias) {
            problems.push(problem(Some("alias"), why));
        }
        problems
    }

    fn decide(self, given: Given<'_>) -> Result<Decision, Failure> {
        if let Some(Input::One(model)) = given.input
            && let Some(artifact) = &model.artifact
            && artifact.kind == ArtifactKind::Model
        {
            return Ok(Decision::Register(self, model));
        }
        let message = "`register` needs a model, but its input gave none";
        Err(Failure::bad_input(message))
    }
}

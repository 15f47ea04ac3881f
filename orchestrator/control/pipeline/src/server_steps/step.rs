//! What the engine and a step of the server's own know of each other.

use std::{fmt, sync::Arc};

use millrace_contract::{
    Caching, Failure, Flow, Input, Metrics, Options, Output, Port, Problem, StepKind, parse_options,
};
use schemars::{JsonSchema, schema_for};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::registry::{ModelRef, Register};
use crate::goal::metric_hint;

/// A step that the server does itself. A plan stores its name.
#[derive(Clone, Copy)]
pub struct ServerStep {
    pub name: &'static str,
    pub role: Role,
    kind: fn() -> StepKind,
    check: fn(&Options) -> Result<Vec<Problem>, Failure>,
    decide: fn(&Options, Given<'_>) -> Result<Decision, Failure>,
}

/// What the compiler and the engine must know of such a step, beside its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It passes on one of the trials that it gathers, and can do without those that failed.
    Chooses,
    /// It passes its input on or rejects it. A model in its option `baseline` is measured for it.
    Judges,
    /// It passes its input on, and puts it in the registry under its option `name`.
    Publishes,
    /// It takes a model from the registry.
    Loads,
    /// As `Loads`, but it leaves the model's metrics behind, and is skipped if there is no model.
    LoadsBaseline,
}

/// Implemented by the type of a step's options.
pub trait Decide: DeserializeOwned + JsonSchema {
    fn kind() -> StepKind;

    /// What is wrong with options that have passed the schema.
    fn problems(&self) -> Vec<Problem>;

    /// Called only if there are no problems.
    fn decide(self, given: Given<'_>) -> Result<Decision, Failure>;
}

/// What one task has to go on.
pub struct Given<'a> {
    pub input: Option<Input>,
    /// What arrived at [`ServerStep::BASELINE_PORT`].
    pub baseline: Option<Arc<Output>>,
    /// What a step that chooses has in place of `input`, step after step.
    pub candidates: Vec<Candidate<'a>>,
    /// How many trials are missing from those.
    pub failed_trials: usize,
    /// Whether a step of this run publishes a model of that name.
    pub is_published: &'a dyn Fn(&str) -> bool,
}

/// The result of one trial.
pub struct Candidate<'a> {
    pub step: &'a str,
    /// The swept options that made it, but for `seeds`.
    pub options: Options,
    /// What sweeps gave the splits before it for their seeds.
    pub seeds: Vec<&'a Value>,
    /// The split that its rows came through, or else the step that they came from.
    pub source: &'a str,
    /// What that step's own sweep gave it, but for a seed.
    pub source_options: Options,
    pub output: &'a Output,
}

pub enum Decision {
    Done(Arc<Output>),
    /// The output is the registry's answer.
    Register(Register, Arc<Output>),
    Load(ModelRef),
}

impl ServerStep {
    /// The port through which a gate receives its baseline's metrics. A pipeline cannot name it.
    pub const BASELINE_PORT: &str = "baseline";

    pub(super) const fn new<T: Decide>(name: &'static str, role: Role) -> Self {
        Self {
            name,
            role,
            kind: T::kind,
            check: |options| Ok(parse_options::<T>(options)?.problems()),
            decide: |options, given| parse_options::<T>(options)?.decide(given),
        }
    }

    pub fn kind(self) -> StepKind {
        (self.kind)()
    }

    /// What is wrong with options that have passed the schema.
    pub fn check(self, options: &Options) -> Vec<Problem> {
        (self.check)(options).unwrap_or_else(|failure| vec![problem(None, failure.message)])
    }

    /// Checks the options again, since a sweep may have taken them from another step.
    pub fn decide(self, options: &Options, given: Given<'_>) -> Result<Decision, Failure> {
        match self.check(options).pop() {
            Some(problem) => Err(Failure::bad_input(problem.message)),
            None => (self.decide)(options, given),
        }
    }
}

impl PartialEq for ServerStep {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for ServerStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

pub(super) fn kind<T: JsonSchema>(summary: &str, ports: Vec<Port>, produces: Flow) -> StepKind {
    StepKind {
        caching: Caching::Never,
        ..StepKind::new(summary, "1", schema_for!(T).to_value(), ports, produces)
    }
}

pub(super) fn problem(option: Option<&str>, message: impl Into<String>) -> Problem {
    Problem {
        option: option.into_iter().map(str::to_owned).collect(),
        ..Problem::new(message)
    }
}

/// Says that `metric` is not among `known`, and what is.
pub(super) fn no_such_metric(metric: &str, known: &Metrics) -> Failure {
    let hint = metric_hint(metric, known);
    Failure::bad_input(format!("the input has no metric `{metric}`; {hint}"))
}

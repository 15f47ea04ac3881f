//! The steps that the server does itself.

mod gate;
mod pick_best;
mod registry;

use millrace_contract::{Caching, Failure, Flow, Options, Port, PortKind, Problem, StepKind};
use schemars::{JsonSchema, schema_for};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

pub use self::{
    gate::{Baseline, Gate},
    pick_best::PickBest,
    registry::{LoadModel, ModelRef, Register, Selector, check_name},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ServerStep {
    PickBest,
    Gate,
    Register,
    LoadModel,
    /// Added before a gate that has a `baseline`: `load_model`, but skipped if that name has no version yet.
    LoadBaseline,
}

impl ServerStep {
    /// The ones that a pipeline can name in `uses`.
    pub const NAMED: [(&str, Self); 4] = [
        ("gate", Self::Gate),
        ("load_model", Self::LoadModel),
        ("pick_best", Self::PickBest),
        ("register", Self::Register),
    ];

    /// The port through which a gate receives its baseline's metrics. A pipeline cannot name it.
    pub const BASELINE_PORT: &str = "baseline";

    pub fn kind(self) -> StepKind {
        let model = |kind| vec![Port::new("model", Flow::Model, kind)];
        match self {
            Self::PickBest => kind::<PickBest>(
                "Passes on the best of a sweep's results, with a leaderboard.",
                vec![Port::new("candidates", Flow::Any, PortKind::List)],
                Flow::Any,
            ),
            Self::Gate => kind::<Gate>(
                "Passes its input on if the metrics are good enough, and otherwise rejects the run.",
                vec![Port::new("model", Flow::Any, PortKind::Required)],
                Flow::Any,
            ),
            Self::Register => kind::<Register>(
                "Publishes a model as a new version.",
                model(PortKind::Required),
                Flow::Model,
            ),
            Self::LoadModel | Self::LoadBaseline => {
                kind::<LoadModel>("Takes a model from the registry.", Vec::new(), Flow::Model)
            }
        }
    }

    /// What is wrong with options that have passed the schema.
    pub fn check(self, options: &Options) -> Vec<Problem> {
        let problems = match self {
            Self::PickBest => parse::<PickBest>(options).map(|step| step.problems()),
            Self::Gate => parse::<Gate>(options).map(|step| step.problems()),
            Self::Register => parse::<Register>(options).map(|step| step.problems()),
            Self::LoadModel | Self::LoadBaseline => {
                parse::<LoadModel>(options).map(|step| step.problems())
            }
        };
        problems.unwrap_or_else(|failure| vec![problem(None, failure.message)])
    }
}

pub fn parse<T: DeserializeOwned>(options: &Options) -> Result<T, Failure> {
    T::deserialize(Value::Object(options.clone()))
        .map_err(|error| Failure::bad_input(format!("invalid options: {error}")))
}

fn kind<T: JsonSchema>(summary: &str, ports: Vec<Port>, produces: Flow) -> StepKind {
    let options = schema_for!(T).to_value();
    StepKind {
        caching: Caching::Never,
        ..StepKind::new(summary, "1", options, ports, produces)
    }
}

fn problem(option: Option<&str>, message: impl Into<String>) -> Problem {
    Problem {
        option: option.into_iter().map(str::to_owned).collect(),
        message: message.into(),
        help: None,
    }
}

/// Says that `metric` is not among `known`, and what is.
fn no_such_metric<'a>(metric: &str, known: impl Iterator<Item = &'a String>) -> Failure {
    let known: Vec<&str> = known.map(String::as_str).collect();
    let hint = match millrace_contract::nearest(metric, known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "it has no metrics at all".to_owned(),
        None => format!("it has {}", known.join(", ")),
    };
    Failure::bad_input(format!("the input has no metric `{metric}`; {hint}"))
}

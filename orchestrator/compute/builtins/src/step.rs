//! What a built-in step is.

use millrace_contract::{Failure, Flow, Output, Port, PortKind, Problem, StepKind, StepPreview};
use millrace_table::Table;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::Deserialize;
use serde_json::Value;

use crate::{job::Job, shape::Known};

pub(crate) trait Step: Send + Sync {
    /// All that the engine is to know of it: its options, ports, caching and powers.
    fn kind(&self) -> StepKind;

    /// Checks the step before a run, and says what is known of its output.
    fn preview(&self, _step: &StepPreview<'_>, _problems: &mut Vec<Problem>) -> Option<Known> {
        None
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure>;
}

/// Whether a step makes a model of a table alone.
pub(crate) fn is_trainer(kind: &StepKind) -> bool {
    let needs_a_model = |port: &Port| port.takes == Flow::Model && port.kind == PortKind::Required;
    kind.fits && kind.produces == Flow::Model && !kind.ports.iter().any(needs_a_model)
}

/// The JSON Schema of a step's options, with nothing behind a reference.
pub(crate) fn options_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

/// An option that takes a list of texts, or one alone.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl OneOrMore {
    pub(crate) fn list(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::More(more) => more,
        }
    }

    /// Each entry with its place under `with`.
    pub(crate) fn places(&self, option: &str) -> Vec<(Vec<String>, &String)> {
        match self {
            Self::One(one) => vec![(vec![option.to_owned()], one)],
            Self::More(more) => (more.iter().enumerate())
                .map(|(index, entry)| (vec![option.to_owned(), index.to_string()], entry))
                .collect(),
        }
    }
}

pub(crate) fn table_port(name: &str) -> Port {
    Port::new(name, Flow::Table, PortKind::Required)
}

pub(crate) fn model_port(name: &str) -> Port {
    Port::new(name, Flow::Model, PortKind::Required)
}

/// The output of a step that makes a table.
pub(crate) fn table_output(table: &Table, warnings: Vec<String>) -> Output {
    Output {
        artifact: Some(table.artifact()),
        warnings,
        ..Output::default()
    }
}

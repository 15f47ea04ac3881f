//! LightGBM has several names for most options, and `gbdt` takes them all.

use millrace_contract::{self as contract, Problem, implied, parse_options};
use millrace_learn::{
    Error,
    gbdt::{ALIASES, Options},
};
use millrace_model::Trainer;
use serde_json::Value;

use crate::{shape::problem, step::options_schema};

/// The options' schema, with a property for every name.
pub(super) fn schema() -> Value {
    let mut schema = options_schema::<Options>();
    for (name, aliases) in ALIASES {
        let mut property = schema["properties"][name].clone();
        property["description"] = format!("Another name for `{name}`.").into();
        for alias in *aliases {
            schema["properties"][alias] = property.clone();
        }
    }
    schema
}

pub(super) fn main_name(key: &str) -> &str {
    let found = ALIASES.iter().find(|(_, aliases)| aliases.contains(&key));
    found.map_or(key, |(name, _)| name)
}

pub(super) fn parse(written: &contract::Options) -> Result<Options, Problem> {
    let mut options = contract::Options::new();
    for (key, value) in written {
        let name = main_name(key);
        if options.insert(name.to_owned(), value.clone()).is_some() {
            let first = key_for(name, written).unwrap_or(key);
            let message = format!("`{first}` and `{key}` are two names for one option");
            return Err(problem(&[key], message, Some("keep one")));
        }
    }
    if let Some(rounds) = options.remove(implied::ROUNDS) {
        options.insert("num_iterations".to_owned(), rounds);
        options.remove("early_stopping_round");
    }
    parse_options(&options).map_err(|failure| problem(&[], failure.message, None))
}

/// So that a model is the same under any names for its options.
pub(super) fn by_main_names(trainer: Trainer) -> Trainer {
    let written = trainer.options.into_iter();
    let options = written.map(|(key, value)| (main_name(&key).to_owned(), value));
    Trainer {
        options: options.collect(),
        ..trainer
    }
}

/// Makes an error name its option as the pipeline does.
pub(super) fn as_written(mut error: Error, written: &contract::Options) -> Error {
    if let Error::Option { option, .. } = &mut error
        && let Some(key) = key_for(option, written)
    {
        option.clone_from(key);
    }
    error
}

fn key_for<'a>(name: &str, written: &'a contract::Options) -> Option<&'a String> {
    written.keys().find(|key| main_name(key) == name)
}

//! Holds a step's options against its JSON Schema, and says what is wrong in the file's own terms.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use jsonschema::{
    JsonType, ValidationError, Validator,
    error::{TypeKind, ValidationErrorKind as Broken},
};
use millrace_contract::{Digest, Options};
use serde_json::Value;

use super::{
    diagnostic::{Place, Report},
    kinds::Kind,
    node::{Entry, Node, find, to_object},
};

const CACHED_VALIDATORS: usize = 256;

/// Compiling a schema costs far more than using it, and a server checks every submission.
pub(super) fn validator(schema: &Value) -> Result<Arc<Validator>, String> {
    static CACHE: LazyLock<Mutex<HashMap<Digest, Arc<Validator>>>> = LazyLock::new(Mutex::default);
    let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let key = Digest::of_json(schema);
    if let Some(validator) = cache().get(&key) {
        return Ok(validator.clone());
    }
    let validator = Arc::new(
        jsonschema::options()
            .offline()
            .build(schema)
            .map_err(|error| error.to_string())?,
    );
    let mut cache = cache();
    if cache.len() >= CACHED_VALIDATORS {
        cache.clear();
    }
    cache.insert(key, validator.clone());
    Ok(validator)
}

/// Some of a step's options, and what is known of the rest.
pub(super) struct Check<'a> {
    pub kind: &'a Kind,
    pub entries: &'a [Entry],
    /// Where to report a problem that no one option has.
    pub place: Place,
    /// Whether an option that is not among `entries` is given elsewhere.
    pub supplied: &'a dyn Fn(&str) -> bool,
}

impl Check<'_> {
    /// The options as JSON. A number or boolean where only text will do is taken as it was spelt.
    pub(super) fn run(&self, report: &mut Report) -> Options {
        let mut options = Value::Object(to_object(self.entries));
        if !self.kind.validator.is_valid(&options) {
            let mut wants_text = Vec::new();
            self.kind
                .validator
                .iter_errors(&options)
                .for_each(|error| collect_wanting_text(&error, &mut wants_text));
            for (pointer, path) in wants_text {
                let text = self.node_at(&path).and_then(Node::as_text);
                if let Some((slot, text)) = options.pointer_mut(&pointer).zip(text) {
                    *slot = Value::from(text);
                }
            }
            self.kind
                .validator
                .iter_errors(&options)
                .for_each(|error| self.explain(&error, report));
        }
        match options {
            Value::Object(options) => options,
            _ => Options::new(),
        }
    }

    fn node_at(&self, path: &[String]) -> Option<&Node> {
        let (option, rest) = path.split_first()?;
        rest.iter()
            .try_fold(&find(self.entries, option)?.value, |node, segment| {
                node.child(segment)
            })
    }

    fn explain(&self, error: &ValidationError<'_>, report: &mut Report) {
        let path = path_of(error);
        let node = self.node_at(&path);
        let owner = format!(
            "`{}`",
            if path.is_empty() {
                self.kind.uses.clone()
            } else {
                path.join(".")
            }
        );
        match (error.kind(), node) {
            (
                Broken::AdditionalProperties { unexpected }
                | Broken::UnevaluatedProperties { unexpected },
                _,
            ) => {
                let unexpected: std::collections::HashSet<&str> =
                    unexpected.iter().map(String::as_str).collect();
                let entries = node.map_or(self.entries, Node::entries).iter();
                for entry in entries.filter(|entry| unexpected.contains(&*entry.key)) {
                    let unknown = report.error(
                        entry.place,
                        format!("{owner} has no option `{}`", entry.key),
                    );
                    unknown.suggest(&entry.key, self.known_beside(error));
                }
            }
            (Broken::Required { property }, _) => {
                let name = property.as_str().unwrap_or_default();
                let given = node
                    .map_or(self.entries, Node::entries)
                    .iter()
                    .map(|entry| &*entry.key);
                let misspelt = millrace_contract::nearest(name, given)
                    .is_some_and(|given| !self.known_beside(error).any(|known| known == given));
                if !misspelt && (node.is_some() || !(self.supplied)(name)) {
                    let place = node.map_or(self.place, |node| node.place);
                    report.error(place, format!("{owner} needs the option `{name}`"));
                }
            }
            (_, Some(node)) if node.holds_invalid() => {}
            (Broken::AnyOf { context } | Broken::OneOfNotValid { context }, Some(node)) => {
                // A branch that takes this type of value knows best what is wrong with it.
                let objects_outright = |inner: &ValidationError<'_>| {
                    inner.instance_path() == error.instance_path()
                        && !alternatives(inner).is_empty()
                };
                match context
                    .iter()
                    .find(|branch| !branch.iter().any(objects_outright))
                {
                    Some(branch) => branch.iter().for_each(|inner| self.explain(inner, report)),
                    None => refuse_value(node, &owner, error, report),
                }
            }
            (_, Some(node)) => refuse_value(node, &owner, error, report),
            // A rule about the options as a whole cannot be judged while some of them are elsewhere.
            (_, None) if self.has_options_elsewhere() => {}
            (_, None) => {
                report.error(
                    self.place,
                    format!(
                        "the options do not suit {owner}: {}",
                        error.masked_with("`with`")
                    ),
                );
            }
        }
    }

    fn has_options_elsewhere(&self) -> bool {
        let properties = self
            .kind
            .interface
            .options
            .get("properties")
            .and_then(Value::as_object);
        properties.is_some_and(|properties| properties.keys().any(|name| (self.supplied)(name)))
    }

    /// The property names of the schema whose keyword failed.
    fn known_beside(&self, error: &ValidationError<'_>) -> impl Iterator<Item = &str> {
        let parent = error
            .schema_path()
            .as_str()
            .rsplit_once('/')
            .map_or("", |(parent, _)| parent);
        let properties = self
            .kind
            .interface
            .options
            .pointer(parent)
            .and_then(|schema| schema["properties"].as_object());
        properties
            .into_iter()
            .flat_map(|properties| properties.keys().map(String::as_str))
    }
}

fn refuse_value(node: &Node, owner: &str, error: &ValidationError<'_>, report: &mut Report) {
    let expected = match error.kind() {
        Broken::Minimum { limit } => format!("at least {limit}"),
        Broken::Maximum { limit } => format!("at most {limit}"),
        Broken::ExclusiveMinimum { limit } => format!("more than {limit}"),
        Broken::ExclusiveMaximum { limit } => format!("less than {limit}"),
        _ => either(alternatives(error)),
    };
    if expected.is_empty() {
        report
            .error(node.place, error.masked_with(owner).to_string())
            .maybe_help(node.origin());
    } else {
        node.refuse::<()>(owner, &expected, report);
    }
}

/// The types and constants that would have been accepted, if that is all the complaint is about.
fn alternatives(error: &ValidationError<'_>) -> Vec<String> {
    let constant = |value: &Value| match value {
        Value::Null => type_name(JsonType::Null).to_owned(),
        Value::String(text) => format!("`{text}`"),
        other => format!("`{other}`"),
    };
    match error.kind() {
        Broken::Type { kind } => types(kind)
            .into_iter()
            .map(|json_type| type_name(json_type).to_owned())
            .collect(),
        Broken::Enum { options } => options
            .as_array()
            .into_iter()
            .flatten()
            .map(constant)
            .collect(),
        Broken::Constant { expected_value } => vec![constant(expected_value)],
        Broken::AnyOf { context } | Broken::OneOfNotValid { context } => {
            let here = context
                .iter()
                .flatten()
                .filter(|inner| inner.instance_path() == error.instance_path());
            let of_branches: Vec<_> = here.map(alternatives).collect();
            let outright =
                of_branches.iter().filter(|names| !names.is_empty()).count() >= context.len();
            if outright {
                of_branches.concat()
            } else {
                Vec::new()
            }
        }
        _ => Vec::new(),
    }
}

/// "a, b or c". That an option may also be left empty goes without saying.
fn either(alternatives: Vec<String>) -> String {
    let has_constants = alternatives.iter().any(|name| name.starts_with('`'));
    let mut names: Vec<String> = Vec::new();
    for name in alternatives {
        if name != type_name(JsonType::Null)
            && !(has_constants && name == "text")
            && !names.contains(&name)
        {
            names.push(name);
        }
    }
    match names.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} or {last}", rest.join(", ")),
        None => String::new(),
    }
}

fn collect_wanting_text(error: &ValidationError<'_>, found: &mut Vec<(String, Vec<String>)>) {
    match error.kind() {
        Broken::Type { kind } if types(kind).contains(&JsonType::String) => {
            found.push((error.instance_path().as_str().to_owned(), path_of(error)));
        }
        Broken::AnyOf { context } | Broken::OneOfNotValid { context } => {
            context
                .iter()
                .flatten()
                .for_each(|inner| collect_wanting_text(inner, found));
        }
        _ => {}
    }
}

fn path_of(error: &ValidationError<'_>) -> Vec<String> {
    let segments = error.instance_path().as_str().split('/').skip(1);
    segments
        .map(|segment| segment.replace("~1", "/").replace("~0", "~"))
        .collect()
}

fn types(kind: &TypeKind) -> Vec<JsonType> {
    match kind {
        TypeKind::Single(json_type) => vec![*json_type],
        TypeKind::Multiple(set) => set.iter().collect(),
    }
}

fn type_name(json_type: JsonType) -> &'static str {
    match json_type {
        JsonType::Array => "a list",
        JsonType::Boolean => "true or false",
        JsonType::Integer => "a whole number",
        JsonType::Null => "empty",
        JsonType::Number => "a number",
        JsonType::Object => "a map",
        JsonType::String => "text",
    }
}

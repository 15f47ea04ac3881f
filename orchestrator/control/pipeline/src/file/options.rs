//! Holds a step's options against its JSON Schema, and says what is wrong in the file's own terms.

use std::collections::HashSet;

use jsonschema::{
    JsonType, ValidationError,
    error::{TypeKind, ValidationErrorKind as Broken},
};
use millrace_contract::Options;
use serde_json::Value;

use super::{
    diagnostic::{Place, Report},
    kinds::Kind,
    node::{Entry, Node, find, to_object},
};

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
        let validator = &self.kind.validator;
        if !validator.is_valid(&options) {
            let mut wants_text = Vec::new();
            for error in validator.iter_errors(&options) {
                collect_wanting_text(&error, &mut wants_text);
            }
            for pointer in wants_text {
                let text = self.node_at(&path_of(&pointer)).and_then(Node::as_text);
                if let Some((slot, text)) = options.pointer_mut(&pointer).zip(text) {
                    *slot = Value::from(text);
                }
            }
            for error in validator.iter_errors(&options) {
                self.explain(&error, report);
            }
        }
        match options {
            Value::Object(options) => options,
            _ => Options::new(),
        }
    }

    fn node_at(&self, path: &[String]) -> Option<&Node> {
        let (option, rest) = path.split_first()?;
        let mut node = &find(self.entries, option)?.value;
        for segment in rest {
            node = node.child(segment)?;
        }
        Some(node)
    }

    fn explain(&self, error: &ValidationError<'_>, report: &mut Report) {
        let path = path_of(error.instance_path().as_str());
        let node = self.node_at(&path);
        let entries = node.map_or(self.entries, Node::entries);
        let owner = match path[..] {
            [] => format!("`{}`", self.kind.uses),
            _ => format!("`{}`", path.join(".")),
        };
        match error.kind() {
            Broken::AdditionalProperties { unexpected }
            | Broken::UnevaluatedProperties { unexpected } => {
                let unexpected: HashSet<&str> = unexpected.iter().map(String::as_str).collect();
                for entry in entries.iter().filter(|it| unexpected.contains(&*it.key)) {
                    let message = format!("{owner} has no option `{}`", entry.key);
                    let unknown = report.error(entry.place, message);
                    unknown.suggest(&entry.key, self.known_beside(error));
                }
            }
            Broken::Required { property } => {
                let name = property.as_str().unwrap_or_default();
                let misspelt = millrace_contract::nearest(name, entries.iter().map(|it| &*it.key))
                    .is_some_and(|given| !self.known_beside(error).any(|known| known == given));
                if !misspelt && (node.is_some() || !(self.supplied)(name)) {
                    let place = node.map_or(self.place, |node| node.place);
                    report.error(place, format!("{owner} needs the option `{name}`"));
                }
            }
            _ => match node {
                Some(node) if node.holds_invalid() => {}
                Some(node) => match branch_for_type(error) {
                    Some(branch) => {
                        for inner in branch {
                            self.explain(inner, report);
                        }
                    }
                    None => refuse_value(node, &owner, error, report),
                },
                // A rule about all the options cannot be judged while some of them are elsewhere.
                None if self.properties("").any(self.supplied) => {}
                None => {
                    let why = error.masked_with("`with`");
                    let message = format!("the options do not suit {owner}: {why}");
                    report.error(self.place, message);
                }
            },
        }
    }

    /// The property names of the schema whose keyword failed.
    fn known_beside(&self, error: &ValidationError<'_>) -> impl Iterator<Item = &str> {
        let keyword = error.schema_path().as_str();
        self.properties(keyword.rsplit_once('/').unwrap_or_default().0)
    }

    /// The property names of the part of the step's schema at `pointer`.
    fn properties<'s>(&'s self, pointer: &str) -> impl Iterator<Item = &'s str> + use<'s> {
        let schema = self.kind.interface.options.pointer(pointer);
        let properties = schema.and_then(|schema| schema["properties"].as_object());
        properties.into_iter().flatten().map(|(name, _)| &**name)
    }
}

/// Of a choice between schemas, the complaints of the first that takes this type of value. That one
/// knows best what is wrong with it.
fn branch_for_type<'a>(error: &'a ValidationError<'_>) -> Option<&'a Vec<ValidationError<'a>>> {
    let (Broken::AnyOf { context } | Broken::OneOfNotValid { context }) = error.kind() else {
        return None;
    };
    let objects_outright = |inner: &ValidationError<'_>| {
        inner.instance_path() == error.instance_path() && !alternatives(inner).is_empty()
    };
    context.iter().find(|it| !it.iter().any(objects_outright))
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
        let message = error.masked_with(owner).to_string();
        report.error(node.place, message).maybe_help(node.origin());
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
        Broken::Type { kind } => {
            let names = types(kind).into_iter().map(type_name);
            names.map(str::to_owned).collect()
        }
        Broken::Enum { options } => {
            let values = options.as_array().into_iter().flatten();
            values.map(constant).collect()
        }
        Broken::Constant { expected_value } => vec![constant(expected_value)],
        Broken::AnyOf { context } | Broken::OneOfNotValid { context } => {
            let inner = context.iter().flatten();
            let here = inner.filter(|inner| inner.instance_path() == error.instance_path());
            let outright: Vec<_> = here.map(alternatives).filter(|it| !it.is_empty()).collect();
            if outright.len() < context.len() {
                return Vec::new();
            }
            outright.concat()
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

/// Finds the JSON pointers to the values that would pass as text.
fn collect_wanting_text(error: &ValidationError<'_>, found: &mut Vec<String>) {
    match error.kind() {
        Broken::Type { kind } if types(kind).contains(&JsonType::String) => {
            found.push(error.instance_path().as_str().to_owned());
        }
        Broken::AnyOf { context } | Broken::OneOfNotValid { context } => {
            for inner in context.iter().flatten() {
                collect_wanting_text(inner, found);
            }
        }
        _ => {}
    }
}

fn path_of(pointer: &str) -> Vec<String> {
    let segments = pointer.split('/').skip(1);
    Vec::from_iter(segments.map(|it| it.replace("~1", "/").replace("~0", "~")))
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

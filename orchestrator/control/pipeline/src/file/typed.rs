//! Parameters' values as they were typed.
//!
//! They travel and are stored as JSON, which has no `1.10` or `+5`. So a value may be
//! `{"$typed": TEXT}`, which is read as `-p` reads TEXT, and keeps that spelling wherever it goes
//! into text.

use serde_json::{Number, Value, json};

use super::{
    diagnostic::{Place, Report},
    node::{Content, Node},
    scalar::literal,
    yaml,
};

const KEY: &str = "$typed";

/// `literal`, which was read from `text`, in a form that keeps the spelling.
pub fn spelt(literal: Value, text: &str) -> Value {
    let usual = literal.to_string();
    if literal.is_null() || usual == text {
        literal
    } else {
        json!({KEY: text})
    }
}

/// JSON text with no `$typed` in it. A number keeps its spelling if JSON has that.
pub fn plain_json(value: &Value) -> String {
    let is_collection = text_of(value).is_some_and(|text| text.starts_with(['[', '{']));
    let like = if is_collection {
        json!([])
    } else {
        Value::Null
    };
    let like = Node::from_json(&like, Place::START);
    render(&decode(value, Some(&like), Place::START))
}

fn render(node: &Node) -> String {
    match &node.content {
        Content::Literal(_, text) if text.parse::<Number>().is_ok() => text.to_string(),
        Content::List(items) => {
            let items: Vec<String> = items.iter().map(render).collect();
            format!("[{}]", items.join(","))
        }
        Content::Map(entries) => {
            let fields = entries
                .iter()
                .map(|it| format!("{}:{}", json!(&*it.key), render(&it.value)));
            format!("{{{}}}", Vec::from_iter(fields).join(","))
        }
        _ => node.to_json().to_string(),
    }
}

/// Reads `text` as the type of `default`, or else as text, for the caller to refuse.
pub(super) fn read(text: &str, default: Option<&Node>, place: Place) -> Node {
    let literal = match default.map(|default| &default.content) {
        Some(Content::Text(_)) => None,
        Some(Content::List(_) | Content::Map(_)) => {
            let mut report = Report::default();
            if let Some(node) = yaml::parse(text, &mut report)
                && report.errors() == 0
            {
                // Its places are not in the file.
                return nested(&encode(&node), place);
            }
            None
        }
        _ if text.is_empty() => None,
        // Where a number is wanted, `007` can be no id.
        Some(Content::Literal(Value::Number(_), _)) => {
            literal(text).ok().flatten().or_else(|| number(text))
        }
        _ => literal(text).ok().flatten(),
    };
    match literal {
        Some(value) => Node::new(place, Content::Literal(value, text.into())),
        None => Node::new(place, Content::Text(text.into())),
    }
}

fn number(text: &str) -> Option<Value> {
    match text.parse::<i64>() {
        Ok(whole) => Some(whole.into()),
        Err(_) => Number::from_f64(text.parse().ok()?).map(Value::Number),
    }
}

pub(super) fn encode(node: &Node) -> Value {
    match &node.content {
        Content::Literal(value, text) => spelt(value.clone(), text),
        Content::List(items) => items.iter().map(encode).collect(),
        Content::Map(entries) => entries
            .iter()
            .map(|entry| (entry.key.to_string(), encode(&entry.value)))
            .collect(),
        Content::Text(_) | Content::Invalid => node.to_json(),
    }
}

/// The value that was given for a parameter with this `default`.
pub(super) fn decode(value: &Value, default: Option<&Node>, place: Place) -> Node {
    match text_of(value) {
        Some(text) => read(text, default, place),
        None => Node::from_json_with(value, place, nested),
    }
}

fn nested(value: &Value, place: Place) -> Node {
    decode(value, None, place)
}

fn text_of(value: &Value) -> Option<&str> {
    let object = value.as_object().filter(|object| object.len() == 1)?;
    object.get(KEY)?.as_str()
}

//! Values as they are written in a pipeline file.

use millrace_contract::Options;
use serde_json::{Value, json};

/// A value that reads back as itself, whatever a column is called.
pub(super) fn yaml(value: &Value) -> String {
    match value {
        Value::String(text) if needs_no_quotes(text) => text.clone(),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(yaml)).join(", ")),
        Value::Object(map) => format!("{{{}}}", entries(by_name(map))),
        Value::String(text) => quoted(text).replace('$', "$$"),
        other => other.to_string(),
    }
}

/// What stands between a map's braces. No parameter is put into a key, so its `$` stays single.
pub(super) fn entries<'a>(pairs: impl Iterator<Item = (&'a str, &'a Value)>) -> String {
    let written = pairs.map(|(key, value)| match needs_no_quotes(key) {
        true => format!("{key}: {}", yaml(value)),
        false => format!("{}: {}", quoted(key), yaml(value)),
    });
    Vec::from_iter(written).join(", ")
}

pub(super) fn by_name(options: &Options) -> impl Iterator<Item = (&str, &Value)> {
    options.iter().map(|(name, value)| (name.as_str(), value))
}

/// As in JSON, which leaves a few characters unescaped that YAML does not allow.
fn quoted(text: &str) -> String {
    let mut escaped = String::new();
    for character in json!(text).to_string().chars() {
        match character {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                escaped += &format!("\\u{:04x}", u32::from(character));
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

fn needs_no_quotes(text: &str) -> bool {
    const RESERVED: [&str; 10] = [
        "true", "false", "null", "yes", "no", "on", "off", "nan", "inf", "infinity",
    ];
    let mut characters = text.chars();
    characters.next().is_some_and(|c| c.is_ascii_alphabetic())
        && characters.all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !RESERVED.contains(&&*text.to_lowercase())
}

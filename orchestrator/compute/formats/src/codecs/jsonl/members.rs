//! The members of one line's object, as they are written.

use std::{borrow::Cow, fmt};

use millrace_contract::Failure;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use serde_json::{Value, value::RawValue};

use crate::{parse::Place, read::Request};

/// A value as it is in the file.
#[derive(Clone)]
pub(super) enum Written<'a> {
    Null,
    Text(Cow<'a, str>),
    /// A number, `true` or `false`.
    Scalar(&'a str),
    Array(&'a str),
    Object(&'a str),
}

impl<'a> Written<'a> {
    fn new(json: &'a str) -> serde_json::Result<Self> {
        Ok(match json.as_bytes() {
            b"null" => Self::Null,
            [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => {
                Self::Text(json[1..json.len() - 1].into())
            }
            [b'"', ..] => Self::Text(serde_json::from_str::<String>(json)?.into()),
            [b'[', ..] => Self::Array(json),
            [b'{', ..] => Self::Object(json),
            _ => Self::Scalar(json),
        })
    }

    /// A folder's value, of which nothing tells whether it is a number.
    fn unquoted(value: &'a str) -> Self {
        match serde_json::from_str(value) {
            _ if value.is_empty() => Self::Null,
            Ok(Value::Number(_) | Value::Bool(_)) => Self::Scalar(value),
            _ => Self::Text(value.into()),
        }
    }

    pub(super) fn text(&self) -> &str {
        match self {
            Self::Null => "",
            Self::Text(text) => text,
            Self::Scalar(json) | Self::Array(json) | Self::Object(json) => json,
        }
    }
}

/// The line's members in their written order, and then the columns from its file's folders.
pub(super) fn members<'a>(
    request: &'a Request<'_>,
    place: Place,
    text: &'a str,
) -> Result<Vec<(String, Written<'a>)>, Failure> {
    let Members(mut members) = serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        let cause = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(cause, _)| cause);
        let problem = format!(
            "{cause} at character {}; JSON Lines has one whole object on each line",
            error.column()
        );
        request.refuse(place, problem)
    })?;
    for (key, value) in request.folders.columns(place.file, &[]) {
        if members.iter().all(|(own, _)| own != key) {
            members.push((key.to_owned(), Written::unquoted(value)));
        }
    }
    Ok(members)
}

/// An object's members in their written order, which a map would lose.
struct Members<'a>(Vec<(String, Written<'a>)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, raw)) = map.next_entry::<String, &RawValue>()? {
            let value = Written::new(raw.get()).map_err(Error::custom)?;
            self.0.push((key, value));
        }
        Ok(self)
    }
}

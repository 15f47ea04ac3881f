//! A parsed file whose every value remembers its place.

use std::{ops::RangeInclusive, rc::Rc};

use serde_json::{Map, Value};

use super::{
    diagnostic::{Place, Report},
    limits::NODE_BYTES,
};

/// Cheap to clone, so that an alias shares its anchor's value.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub place: Place,
    pub content: Content,
    /// The parameter that this value came from.
    pub param: Option<Rc<str>>,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Text(Rc<str>),
    /// Null, a boolean or a number, with its spelling, since `1.10` may turn out to be meant as
    /// text.
    Literal(Value, Rc<str>),
    List(Rc<[Node]>),
    Map(Rc<[Entry]>),
    /// Stands for a value whose problem has been reported, so that it raises no others.
    Invalid,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub key: Rc<str>,
    pub place: Place,
    pub value: Node,
}

impl Node {
    pub(super) fn new(place: Place, content: Content) -> Self {
        Self {
            place,
            content,
            param: None,
        }
    }

    pub(super) fn from_json(value: &Value, place: Place) -> Self {
        Self::from_json_with(value, place, Self::from_json)
    }

    /// `child` converts what is inside a list or a map.
    pub(super) fn from_json_with(
        value: &Value,
        place: Place,
        child: fn(&Value, Place) -> Self,
    ) -> Self {
        let content = match value {
            Value::String(text) => Content::Text(text.as_str().into()),
            Value::Array(items) => Content::List(items.iter().map(|it| child(it, place)).collect()),
            Value::Object(fields) => {
                let entries = fields.iter().map(|(key, value)| Entry {
                    key: key.as_str().into(),
                    place,
                    value: child(value, place),
                });
                Content::Map(entries.collect())
            }
            literal => Content::Literal(literal.clone(), literal.to_string().into()),
        };
        Self::new(place, content)
    }

    /// Its content, with each value directly inside a list or a map changed.
    pub(super) fn map_children(&self, mut change: impl FnMut(&Self) -> Self) -> Content {
        match &self.content {
            Content::List(items) => Content::List(items.iter().map(change).collect()),
            Content::Map(entries) => Content::Map(
                entries
                    .iter()
                    .map(|it| it.with(change(&it.value)))
                    .collect(),
            ),
            scalar => scalar.clone(),
        }
    }

    pub(super) fn to_json(&self) -> Value {
        match &self.content {
            Content::Text(text) => Value::from(&**text),
            Content::Literal(value, _) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(entries) => Value::Object(to_object(entries)),
            Content::Invalid => Value::Null,
        }
    }

    /// With numbers and booleans turned into the text that spelt them.
    pub(super) fn spelt(&self) -> Self {
        let content = match &self.content {
            Content::Literal(_, text) if !self.is_null() => Content::Text(text.clone()),
            _ => self.map_children(Self::spelt),
        };
        Self {
            content,
            ..self.clone()
        }
    }

    /// The memory that the value would take with nothing shared, roughly.
    pub(super) fn weight(&self) -> usize {
        let inside = match &self.content {
            Content::Text(text) | Content::Literal(_, text) => text.len(),
            Content::List(items) => items.iter().map(Self::weight).sum(),
            Content::Map(map) => map.iter().map(|it| it.key.len() + it.value.weight()).sum(),
            Content::Invalid => 0,
        };
        NODE_BYTES + inside
    }

    pub(super) fn holds_invalid(&self) -> bool {
        match &self.content {
            Content::Text(_) | Content::Literal(..) => false,
            Content::List(items) => items.iter().any(Self::holds_invalid),
            Content::Map(entries) => entries.iter().any(|entry| entry.value.holds_invalid()),
            Content::Invalid => true,
        }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self.content, Content::Literal(Value::Null, _))
    }

    pub(super) fn literal(&self) -> Option<&Value> {
        match &self.content {
            Content::Literal(value, _) => Some(value),
            _ => None,
        }
    }

    /// Any scalar but null, as it was spelt.
    pub(super) fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) | Content::Literal(_, text) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    pub(super) fn entries(&self) -> &[Entry] {
        match &self.content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        find(self.entries(), key).map(|entry| &entry.value)
    }

    /// A map's value by key, or a list's by index.
    pub(super) fn child(&self, segment: &str) -> Option<&Self> {
        match &self.content {
            Content::List(items) => items.get(segment.parse::<usize>().ok()?),
            _ => self.get(segment),
        }
    }

    /// A list's items. A lone value stands for a list of one, and null for an empty one.
    pub(super) fn items(&self) -> &[Self] {
        match &self.content {
            Content::List(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// The value in a user's words, to follow "but it is".
    pub(super) fn describe(&self) -> String {
        match &self.content {
            Content::Text(text) if text.len() <= 60 => format!("the text `{text}`"),
            Content::Text(_) => "text".to_owned(),
            Content::Literal(Value::Null, _) | Content::Invalid => "empty".to_owned(),
            Content::Literal(_, text) => format!("`{text}`"),
            Content::List(_) => "a list".to_owned(),
            Content::Map(_) => "a map".to_owned(),
        }
    }

    /// Where an unexpected value came from, if not from this place.
    pub(super) fn origin(&self) -> Option<String> {
        let param = self.param.as_ref()?;
        Some(if self.is_null() {
            format!("parameter `{param}` has no value; give it one with `-p {param}=...`")
        } else {
            format!("the value comes from parameter `{param}`")
        })
    }

    /// Reports that `subject` is not what it must be.
    pub(super) fn refuse<T>(
        &self,
        subject: &str,
        expected: &str,
        report: &mut Report,
    ) -> Option<T> {
        if !matches!(self.content, Content::Invalid) {
            let found = self.describe();
            let message = format!("{subject} must be {expected}, but it is {found}");
            report.error(self.place, message).maybe_help(self.origin());
        }
        None
    }

    pub(super) fn expect_text(&self, subject: &str, report: &mut Report) -> Option<&str> {
        self.as_text()
            .or_else(|| self.refuse(subject, "text", report))
    }

    pub(super) fn expect_count(
        &self,
        key: &str,
        range: RangeInclusive<u64>,
        report: &mut Report,
    ) -> Option<u32> {
        match self.literal().and_then(Value::as_u64) {
            Some(count) if range.contains(&count) => u32::try_from(count).ok(),
            _ => {
                let expected = format!("a whole number from {} to {}", range.start(), range.end());
                self.refuse(&format!("`{key}`"), &expected, report)
            }
        }
    }

    /// Null stands for an empty map.
    pub(super) fn expect_map(&self, subject: &str, report: &mut Report) -> &[Entry] {
        if !matches!(self.content, Content::Map(_)) && !self.is_null() {
            self.refuse::<()>(subject, "a map", report);
        }
        self.entries()
    }
}

impl Entry {
    /// The same key at the same place, with another value.
    pub(super) fn with(&self, value: Node) -> Self {
        Self {
            key: self.key.clone(),
            place: self.place,
            value,
        }
    }

    /// Reports that `owner` has no such key.
    pub(super) fn refuse(&self, owner: &str, known: &[&str], report: &mut Report) {
        let message = format!("{owner} has no key `{}`", self.key);
        let error = report.error(self.place, message);
        match self.key.split_once(':') {
            Some((key, value)) if known.contains(&key) => {
                error.help(format!("put a space after the colon: `{key}: {value}`"));
            }
            _ if self.key.starts_with("//") => error.help("a comment starts with `#`, not `//`"),
            _ => error.suggest(&self.key, known.iter().copied()),
        }
    }
}

pub(super) fn find<'a>(entries: &'a [Entry], key: &str) -> Option<&'a Entry> {
    entries.iter().find(|entry| &*entry.key == key)
}

pub(super) fn to_object(entries: &[Entry]) -> Map<String, Value> {
    Map::from_iter(
        entries
            .iter()
            .map(|it| (it.key.to_string(), it.value.to_json())),
    )
}

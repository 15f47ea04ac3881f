//! A request's rows. Most requests have one, and a map of its names would cost more than scoring it.

use std::fmt;

use millrace_api::PredictRequest;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Map, Value};

use crate::{
    error::Result,
    extract::{check_row_count, parse_json},
};

/// What a model is asked to score.
pub enum Rows<'a> {
    /// A row's members as they came, so a name may repeat.
    One(Vec<(&'a str, Value)>),
    Any(Vec<Map<String, Value>>),
}

/// A [`PredictRequest`] with one row, whose names have no escapes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OneRow<'a> {
    #[serde(borrow)]
    rows: [Members<'a>; 1],
}

#[derive(Default)]
struct Members<'a>(Vec<(&'a str, Value)>);

impl<'a> Rows<'a> {
    pub(super) fn parse(body: &'a [u8]) -> Result<Self> {
        // Checking the whole text at once is faster than checking each string.
        let text = str::from_utf8(body).unwrap_or_default();
        if let Ok(OneRow { rows: [row] }) = serde_json::from_str(text) {
            return Ok(Self::One(row.0));
        }
        let PredictRequest { rows } = parse_json(body)?;
        check_row_count(rows.len())?;
        Ok(Self::Any(rows))
    }

    pub(super) fn count(&self) -> usize {
        match self {
            Self::One(_) => 1,
            Self::Any(rows) => rows.len(),
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Members<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::Rows;

    #[test]
    fn only_a_plain_request_for_one_row_takes_the_short_way() {
        let parse = |body: &'static str| Rows::parse(body.as_bytes());
        let Ok(Rows::One(row)) = parse(r#"{"rows": [{"a": 1, "b": "x"}]}"#) else {
            panic!("it is one row");
        };
        assert_eq!(row, [("a", 1.into()), ("b", "x".into())]);
        for (body, count) in [
            (r#"{"rows": []}"#, 0),
            (r#"{"rows": [{"a\n": 1}]}"#, 1),
            (r#"{"rows": [{"a": 1}, {"a": 2}]}"#, 2),
        ] {
            assert!(matches!(parse(body), Ok(Rows::Any(rows)) if rows.len() == count));
        }
        assert!(parse(r#"{"rows": [{"a": 1}], "more": 2}"#).is_err());
        assert!(parse(r#"{"rows": [[1]]}"#).is_err());
    }
}

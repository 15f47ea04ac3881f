use std::{cmp::Ordering, fmt};

use jiff::{SignedDuration, civil::Date};
use serde::{Deserialize, Serialize};

/// One value of a label or an id. Numbers compare by value, whatever their type.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Scalar {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
}

impl Scalar {
    pub fn as_number(&self) -> Option<f64> {
        match *self {
            Self::Bool(value) => Some(f64::from(value)),
            Self::Int(value) => Some(value as f64),
            Self::Float(value) => Some(value),
            Self::Text(_) => None,
        }
    }
}

impl Ord for Scalar {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            _ => match (self.as_number(), other.as_number()) {
                // Adding zero turns -0 into 0.
                (Some(a), Some(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
                (a, b) => b.is_some().cmp(&a.is_some()),
            },
        }
    }
}

impl PartialOrd for Scalar {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Scalar {}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
        }
    }
}

/// RFC 3339 in UTC, or the bare number for a time outside the years -9999 to 9999.
pub fn format_timestamp(micros: i64) -> String {
    // A civil time, unlike jiff's timestamp, reaches 9999-12-31, which many tables use for "never".
    let epoch = Date::constant(1970, 1, 1).at(0, 0, 0, 0);
    match epoch.checked_add(SignedDuration::from_micros(micros)) {
        Ok(time) => format!("{time}Z"),
        Err(_) => micros.to_string(),
    }
}

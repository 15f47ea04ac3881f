//! How raw columns become *signals*: numbers, codes of levels, or sparse vectors.
//!
//! No reading knows the label, so one set of them serves every fold.

mod choose;
mod vocabulary;
mod words;

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float32Array, UInt32Array};
use jiff::{Timestamp, civil::DateTime, tz::Offset};
use millrace_table::{DataType, Field, arrays};
use serde::{Deserialize, Serialize};

pub(crate) use self::choose::choose;
pub use self::words::is_written_without_spaces;
use self::{vocabulary::Vocabulary, words::Terms};

/// The code of a null.
pub(crate) const NULL: u32 = u32::MAX;
/// The code of a level that training did not have.
pub(crate) const UNSEEN: u32 = u32::MAX - 1;

/// One signal of a raw column. A column may have several, or none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub column: usize,
    pub rule: Rule,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Rule {
    /// `(value - origin) * scale`, so that single precision keeps the values apart.
    Number {
        origin: f64,
        scale: f64,
    },
    DatePart(DatePart),
    /// How many characters a text has, or how many items a list.
    Length,
    Levels(Vocabulary),
    /// The words of a text, or the items of a list.
    Terms(Terms),
    /// A vector as it is.
    Slots {
        width: u32,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum DatePart {
    Month,
    Day,
    DayOfYear,
    Weekday,
    Hour,
}

/// What a signal's arrays hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// `f32`, with NaN for null.
    Numbers,
    /// `u32`: a level's index, [`NULL`] or [`UNSEEN`].
    Codes {
        levels: usize,
    },
    Sparse {
        width: u32,
    },
}

impl Reading {
    pub(crate) fn kind(&self) -> Kind {
        match &self.rule {
            Rule::Number { .. } | Rule::DatePart(_) | Rule::Length => Kind::Numbers,
            Rule::Levels(levels) => Kind::Codes {
                levels: levels.len(),
            },
            Rule::Terms(terms) => Kind::Sparse {
                width: terms.len() as u32,
            },
            Rule::Slots { width } => Kind::Sparse { width: *width },
        }
    }

    /// Whether it can be applied to one of these columns.
    pub(crate) fn suits(&self, fields: &[Field]) -> bool {
        let Some(field) = fields.get(self.column) else {
            return false;
        };
        let data_type = &field.data_type;
        let has_text = matches!(data_type, DataType::Text | DataType::List);
        match &self.rule {
            Rule::Number { .. } => !has_text && !matches!(data_type, DataType::Vector { .. }),
            Rule::DatePart(_) => *data_type == DataType::Timestamp,
            Rule::Length => has_text,
            Rule::Levels(_) => *data_type == DataType::Text,
            Rule::Terms(terms) => has_text && terms.is_whole(),
            Rule::Slots { width } => {
                matches!(data_type, DataType::Vector { width: own, .. } if own == width)
            }
        }
    }
}

impl Rule {
    /// The signal of one block of a column that the rule suits.
    pub(crate) fn read(&self, cells: &ArrayRef) -> ArrayRef {
        match self {
            Self::Number { origin, scale } => {
                numbers(cells, |value| ((value - origin) * scale) as f32)
            }
            Self::DatePart(part) => numbers(cells, |micros| part.of(micros)),
            Self::Length => {
                let lengths = (0..cells.len()).map(|row| words::length(cells, row));
                Arc::new(Float32Array::from_iter_values(lengths))
            }
            Self::Levels(levels) => Arc::new(UInt32Array::from(codes(cells, levels))),
            Self::Terms(terms) => terms.read(cells),
            Self::Slots { .. } => cells.clone(),
        }
    }
}

impl DatePart {
    const ALL: [Self; 5] = [
        Self::Month,
        Self::Day,
        Self::DayOfYear,
        Self::Weekday,
        Self::Hour,
    ];

    fn of(self, micros: f64) -> f32 {
        let Some(time) = in_utc(micros) else {
            return f32::NAN;
        };
        match self {
            Self::Month => time.month().into(),
            Self::Day => time.day().into(),
            Self::DayOfYear => time.day_of_year().into(),
            Self::Weekday => time.weekday().to_monday_zero_offset().into(),
            Self::Hour => f32::from(time.hour()) + f32::from(time.minute()) / 60.0,
        }
    }
}

fn in_utc(micros: f64) -> Option<DateTime> {
    let time = Timestamp::from_microsecond(micros as i64).ok();
    Some(Offset::UTC.to_datetime(time.filter(|_| !micros.is_nan())?))
}

fn numbers(cells: &ArrayRef, convert: impl Fn(f64) -> f32) -> ArrayRef {
    let values = arrays::to_f64(cells).unwrap_or_else(|| vec![f64::NAN; cells.len()]);
    Arc::new(Float32Array::from_iter_values(
        values.into_iter().map(convert),
    ))
}

fn codes(cells: &ArrayRef, levels: &Vocabulary) -> Vec<u32> {
    let code = |text| levels.index(text).unwrap_or(UNSEEN);
    let rows = 0..cells.len();
    rows.map(|row| arrays::text(cells, row).map_or(NULL, code))
        .collect()
}

//! What a table remembers of how its file was written. `millrace-formats` finds it out and uses it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Not,
    sync::OnceLock,
};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

/// How the values in a file were spelt. A model keeps this, to read new rows in the same way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spellings {
    /// Null in any column.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nulls: Vec<String>,
    /// Whether `NA`, `null` and the like are null in a text column whose levels are not recorded.
    pub usual_nulls: bool,
    /// Whether 03/04/2027 is in April, if that mattered and all columns agree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub day_first: Option<bool>,
    /// Whether 1,234 is a little over one, if that mattered and all columns agree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal_comma: Option<bool>,
    /// Whether a float is made as NumPy makes it, for a model from another library: from the exact
    /// value of a `float32`, and from true and false as 1 and 0.
    #[serde(skip_serializing_if = "Not::not")]
    pub numpy_floats: bool,
    /// By name, for the columns that have anything to remember.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub columns: BTreeMap<String, ColumnSpelling>,
}

/// How one column was written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ColumnSpelling {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal_comma: Option<bool>,
    /// Whether points or commas grouped thousands.
    #[serde(skip_serializing_if = "Not::not")]
    pub thousands: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    /// Whether that order was found between semicolons, which tell of a locale.
    #[serde(skip_serializing_if = "Not::not")]
    pub between_semicolons: bool,
    /// Whether dates were a spreadsheet's numbers, such as 45429.
    #[serde(skip_serializing_if = "Not::not")]
    pub serial_dates: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub levels: Option<Levels>,
}

/// Which number comes first in a date such as 03/04/27.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    Month,
    Day,
    Year,
}

/// The levels of a text column, kept so that new rows can be spelt as training's were.
///
/// A short list is kept whole. Of a long one only its habits are, such as that none has a capital.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Levels {
    /// Sorted. `None` if there are too many.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all: Option<Vec<String>>,
    pub habits: LevelHabits,
    /// The words for null that are levels here, as `None` is beside `Mild` and `Severe`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub kept_words: BTreeSet<String>,
    /// Those that were read as null.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub nulled_words: BTreeSet<String>,
    /// The kept word that null stands for, if the column had none: other programs read it as null.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub null_level: Option<String>,
    #[serde(skip)]
    pub index: LevelIndex,
}

/// What any of a column's levels has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LevelHabits {
    #[serde(skip_serializing_if = "Not::not")]
    pub upper_case: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub lower_case: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub outer_space: bool,
    /// As in `101.0`.
    #[serde(skip_serializing_if = "Not::not")]
    pub zero_fraction: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub leading_zero: bool,
    /// The shortest and the longest of the levels that are all digits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digits: Option<(usize, usize)>,
}

/// Built when the first row is scored, and kept with the model. It follows from the levels, so it
/// makes no difference between two.
#[derive(Clone, Debug, Default)]
pub struct LevelIndex {
    pub exact: OnceLock<HashSet<String>>,
    /// Positions among the levels, by what all spellings of one have in common.
    pub by_key: OnceLock<HashMap<String, Vec<usize>>>,
}

impl PartialEq for LevelIndex {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for LevelIndex {}

impl DateOrder {
    pub const ALL: [Self; 3] = [Self::Month, Self::Day, Self::Year];

    pub fn with_year_last(day_first: bool) -> Self {
        if day_first { Self::Day } else { Self::Month }
    }

    /// `None` when the year comes first.
    pub fn is_day_first(self) -> Option<bool> {
        (self != Self::Year).then_some(self == Self::Day)
    }
}

impl Spellings {
    /// Whether the cell is one of `nulls`.
    #[inline]
    pub fn lists(&self, cell: &str) -> bool {
        self.nulls.iter().any(|null| null == cell)
    }

    pub fn levels(&self, column: &str) -> Option<&Levels> {
        self.columns.get(column)?.levels.as_ref()
    }

    pub fn unit(&self, column: &str) -> Option<&str> {
        self.columns.get(column)?.unit.as_deref()
    }

    pub fn date_order(&self) -> Option<DateOrder> {
        self.day_first.map(DateOrder::with_year_last)
    }

    /// Keeps `spelling` for the column, unless it says nothing.
    pub fn record(&mut self, column: &str, spelling: ColumnSpelling) {
        if spelling != ColumnSpelling::default() {
            self.columns.insert(column.to_owned(), spelling);
        }
    }
}

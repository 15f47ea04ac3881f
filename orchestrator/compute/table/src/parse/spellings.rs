use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Notation, levels::Levels};
use crate::DateOrder;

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
    /// By name, for the columns that have anything to remember.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) columns: BTreeMap<String, ColumnSpelling>,
}

/// How one column was written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ColumnSpelling {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal_comma: Option<bool>,
    /// Whether points or commas grouped thousands.
    #[serde(skip_serializing_if = "is_false")]
    pub thousands: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_order: Option<DateOrder>,
    /// Whether that order was found between semicolons, which tell of a locale.
    #[serde(skip_serializing_if = "is_false")]
    pub between_semicolons: bool,
    /// Whether dates were a spreadsheet's numbers, such as 45429.
    #[serde(skip_serializing_if = "is_false")]
    pub serial_dates: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub levels: Option<Levels>,
}

impl Spellings {
    #[inline]
    pub(crate) fn lists(&self, cell: &str) -> bool {
        self.nulls.iter().any(|null| null == cell)
    }

    pub(crate) fn levels(&self, column: &str) -> Option<&Levels> {
        self.columns.get(column)?.levels.as_ref()
    }

    pub(crate) fn unit(&self, column: &str) -> Option<&str> {
        self.columns.get(column)?.unit.as_deref()
    }

    pub(crate) fn date_order(&self) -> Option<DateOrder> {
        self.day_first.map(|day_first| {
            if day_first {
                DateOrder::Day
            } else {
                DateOrder::Month
            }
        })
    }

    /// How to read the column's numbers and dates from text that no file's dialect surrounds, as in JSON.
    pub(crate) fn notation(&self, column: &str) -> Notation {
        let own = self.columns.get(column);
        let decimal_comma =
            own.and_then(|own| own.decimal_comma).or(self.decimal_comma) == Some(true);
        Notation {
            decimal_comma: Some(decimal_comma),
            points_too: decimal_comma,
            thousands: own.is_some_and(|own| own.thousands),
            unit: own.and_then(|own| own.unit.clone()),
            date_order: own.and_then(|own| own.date_order).or(self.date_order()),
            serial_dates: own.is_some_and(|own| own.serial_dates),
            ..Notation::default()
        }
    }

    /// Keeps `spelling` for the column, unless it says nothing.
    pub(crate) fn record(&mut self, column: &str, spelling: ColumnSpelling) {
        if spelling != ColumnSpelling::default() {
            self.columns.insert(column.to_owned(), spelling);
        }
    }
}

pub(super) fn is_false(flag: &bool) -> bool {
    !flag
}

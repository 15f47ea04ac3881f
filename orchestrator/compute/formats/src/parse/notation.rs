use millrace_table::{ColumnSpelling, DateOrder, Spellings};

use super::{PERCENT, is_currency, parse_float, time};

/// How one column's cells are read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Notation {
    /// `None` refuses the cells for which it matters, as does `date_order`.
    pub decimal_comma: Option<bool>,
    /// Beside decimal commas, a cell may have a decimal point. One that reads in both ways is
    /// refused, unless the column is known to have `thousands`.
    pub points_too: bool,
    pub thousands: bool,
    pub unit: Option<String>,
    pub date_order: Option<DateOrder>,
    /// Whether a number is a spreadsheet's date.
    pub serial_dates: bool,
    /// The type is a guess, so a cell that would have led to another guess is refused.
    pub guessed: bool,
    /// Integers may be written as `7.0`, even though the type is a guess.
    pub zero_fractions: bool,
    /// A cell that would not be written again as it is, as an id must be, is refused.
    pub verbatim: bool,
}

impl Notation {
    /// How to read a model's column from text that no file's dialect surrounds, as in JSON.
    pub(crate) fn trained(spellings: &Spellings, column: &str) -> Self {
        let nothing = ColumnSpelling::default();
        let own = spellings.columns.get(column).unwrap_or(&nothing);
        let decimal_comma = own.decimal_comma.or(spellings.decimal_comma) == Some(true);
        Self {
            decimal_comma: Some(decimal_comma),
            points_too: decimal_comma,
            thousands: own.thousands,
            unit: own.unit.clone(),
            date_order: own.date_order.or(spellings.date_order()),
            serial_dates: own.serial_dates,
            ..Self::default()
        }
    }

    pub(crate) fn is_percent(&self) -> bool {
        self.unit.as_deref() == Some(PERCENT)
    }

    /// Whether a number without a unit is sure to be in the column's.
    pub(super) fn takes_bare(&self, number: f64) -> bool {
        // Among percentages, 0.12 may be 12%.
        let may_be_a_share = self.is_percent() && number.abs() <= 1.0;
        number == 0.0 || self.takes_any_bare() || !self.guessed && !may_be_a_share
    }

    pub(super) fn takes_any_bare(&self) -> bool {
        self.unit.as_deref().is_none_or(is_currency)
    }

    pub(super) fn takes_unit(&self, unit: &str) -> bool {
        match &self.unit {
            Some(own) => own == unit,
            None => !self.guessed && is_currency(unit),
        }
    }

    /// The decimal mark to read the cell with. The outer `None` is for one that reads in two ways.
    #[inline]
    pub(super) fn decimal_comma_in(&self, cell: &str) -> Option<Option<bool>> {
        let reads_with = |comma| parse_float::<f64>(cell, Some(comma)).is_some();
        if !self.points_too || !cell.contains('.') || !reads_with(false) {
            Some(self.decimal_comma)
        } else if reads_with(true) {
            self.thousands.then_some(Some(true))
        } else {
            Some(Some(false))
        }
    }

    #[inline]
    pub(super) fn timestamp(&self, cell: &str) -> Option<i64> {
        let written = match self.date_order {
            Some(order) => time::parse_in_order(cell, order),
            None => time::parse_unordered(cell),
        };
        match written.or_else(|| time::parse_compact(cell)) {
            None if self.serial_dates => time::from_serial(cell.replace(',', ".").parse().ok()?),
            micros => micros,
        }
    }
}

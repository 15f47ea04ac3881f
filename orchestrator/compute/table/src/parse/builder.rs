use serde_json::Value;

use super::{
    Cell, Spellings,
    number::{
        has_leading_zero, is_canonical_int, overflowed, parse_float, parse_int, parse_whole, whole,
    },
    units::{PERCENT, Undecorated, is_currency, undecorate},
    words::{is_null_word, is_placeholder, parse_bit, parse_boolean, parse_boolean_word},
};
use crate::{Column, Csr, DataType, DateOrder, Values, bitmap, time};

/// Builds a column of a given type, one cell at a time. Text is kept as it is given.
///
/// A push returns `None` when the value does not fit the type, and the builder is then of no further use.
pub struct ColumnBuilder<'a> {
    values: Values,
    width: u32,
    null_rows: Vec<u32>,
    rows: u32,
    spellings: &'a Spellings,
    /// The listed nulls that are numbers, such as -999.
    null_numbers: Vec<f64>,
    notation: Notation,
}

/// How one column's cells are read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Notation {
    /// `None` refuses the cells for which it matters, as does `date_order`.
    pub decimal_comma: Option<bool>,
    /// Beside decimal commas, a cell may have a decimal point. One that reads in both ways is refused,
    /// unless the column is known to have `thousands`.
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
    pub(crate) fn is_percent(&self) -> bool {
        self.unit.as_deref() == Some(PERCENT)
    }

    /// Whether a number without a unit is sure to be in the column's.
    pub(super) fn takes_bare(&self, number: f64) -> bool {
        // Among percentages, 0.12 may be 12%.
        let may_be_a_share = self.is_percent() && number.abs() <= 1.0;
        number == 0.0 || self.takes_any_bare() || !self.guessed && !may_be_a_share
    }

    fn takes_any_bare(&self) -> bool {
        self.unit.as_deref().is_none_or(is_currency)
    }

    pub(super) fn takes_unit(&self, unit: &str) -> bool {
        self.unit
            .as_deref()
            .map_or(!self.guessed && is_currency(unit), |own| own == unit)
    }
}

impl<'a> ColumnBuilder<'a> {
    pub fn new(data_type: &DataType, spellings: &'a Spellings) -> Self {
        Self::with_notation(data_type, spellings, spellings.notation(""), 0)
    }

    pub(crate) fn with_notation(
        data_type: &DataType,
        spellings: &'a Spellings,
        notation: Notation,
        rows: usize,
    ) -> Self {
        let mut values = Column::nulls(data_type, 0).values;
        match &mut values {
            Values::Int(values) | Values::Timestamp(values) => values.reserve(rows),
            Values::F32(values) => values.reserve(rows),
            Values::F64(values) => values.reserve(rows),
            Values::Text(texts) => texts.offsets.reserve(rows),
            _ => {}
        }
        let width = if let DataType::Vector { width, .. } = data_type {
            *width
        } else {
            1
        };
        let null_numbers = spellings
            .nulls
            .iter()
            .filter_map(|null| null.parse().ok())
            .collect();
        Self {
            values,
            width,
            null_rows: Vec::new(),
            rows: 0,
            spellings,
            null_numbers,
            notation,
        }
    }

    /// For the cells that follow.
    pub(crate) fn set_notation(&mut self, notation: Notation) {
        self.notation = notation;
    }

    pub fn push_null(&mut self) {
        match &mut self.values {
            Values::Bool(values) => values.push(0),
            Values::Int(values) | Values::Timestamp(values) => values.push(0),
            Values::F32(values) => values.push(0.0),
            Values::F64(values) => values.push(0.0),
            Values::Text(texts) => texts.push(""),
            Values::Dictionary { codes, .. } => codes.push(0),
            Values::List { offsets, .. } | Values::Vector(Csr { offsets, .. }) => {
                offsets.push(offsets[offsets.len() - 1])
            }
        }
        self.null_rows.push(self.rows);
        self.rows += 1;
    }

    /// [`ColumnBuilder::push_text`] for many cells, of which the empty ones are null.
    ///
    /// The error is the position among them of one that does not fit.
    pub(crate) fn push_cells<'c>(
        &mut self,
        mut cells: impl Iterator<Item = Cell<'c>>,
    ) -> Result<(), usize> {
        /// Pushes the cells that `push` takes, and returns the first that it does not.
        #[inline(always)]
        fn run<'c>(
            rows: &mut u32,
            cells: &mut impl Iterator<Item = Cell<'c>>,
            mut push: impl FnMut(Cell<'c>) -> Option<()>,
        ) -> Option<Cell<'c>> {
            for cell in cells {
                if push(cell).is_none() {
                    return Some(cell);
                }
                *rows += 1;
            }
            None
        }
        let mark = self
            .notation
            .decimal_comma
            .map(|comma| if comma { b',' } else { b'.' });
        let lists_digits = self
            .spellings
            .nulls
            .iter()
            .any(|null| null.contains(|c: char| c.is_ascii_digit()));
        let numbers_are_values =
            self.notation.verbatim || !lists_digits && self.notation.takes_any_bare();
        let first = self.rows;
        loop {
            let (rows, cells) = (&mut self.rows, &mut cells);
            let other = match &mut self.values {
                Values::F64(values) if numbers_are_values => run(rows, cells, |cell| {
                    cell.decimal(mark).map(|number| values.push(number.float()))
                }),
                Values::Int(values) if numbers_are_values => run(rows, cells, |cell| {
                    cell.decimal(None).map(|number| values.push(number.int()))
                }),
                Values::Text(texts) => run(rows, cells, |cell| {
                    (cell.len > 0).then(|| texts.push(cell.text()))
                }),
                _ => cells.next(),
            };
            match other {
                None => return Ok(()),
                Some(Cell { len: 0, .. }) => self.push_null(),
                Some(cell) => self
                    .push_text(cell.text())
                    .ok_or((self.rows - first) as usize)?,
            }
        }
    }

    #[inline]
    #[must_use]
    pub fn push_text(&mut self, cell: &str) -> Option<()> {
        match &mut self.values {
            Values::Text(texts) => texts.push(cell),
            Values::Int(values) if self.notation.verbatim => {
                values.push(cell.parse().ok().filter(|_| is_canonical_int(cell))?);
            }
            _ => return self.push_parsed(cell),
        }
        self.rows += 1;
        Some(())
    }

    #[inline]
    fn push_parsed(&mut self, cell: &str) -> Option<()> {
        if self.spellings.lists(cell) {
            self.push_null();
        } else if self.parse(cell).is_some() {
            if self.null_numbers.is_empty() || !self.pop_listed_number() {
                self.rows += 1;
            } else {
                self.push_null();
            }
        } else if cell.trim().len() < cell.len() {
            return self.push_parsed(cell.trim());
        } else if self.stands_for_null(cell) {
            self.push_null();
        } else {
            return None;
        }
        Some(())
    }

    fn stands_for_null(&self, cell: &str) -> bool {
        // Beside `yes` and `no`, `unknown` is a third answer.
        let may_be_a_level = self.notation.guessed && matches!(self.values, Values::Bool(_));
        cell.is_empty() || is_null_word(cell) || !may_be_a_level && is_placeholder(cell)
    }

    /// Takes back the last value if it is a listed null spelt in another way, as `-999.0` is for `-999`.
    fn pop_listed_number(&mut self) -> bool {
        let mut nulls = self.null_numbers.iter();
        match &mut self.values {
            Values::Int(values) => values
                .pop_if(|last| nulls.any(|&null| whole(null) == Some(*last)))
                .is_some(),
            Values::F32(values) => values
                .pop_if(|last| nulls.any(|&null| null as f32 == *last))
                .is_some(),
            Values::F64(values) => values
                .pop_if(|last| nulls.any(|&null| null == *last))
                .is_some(),
            _ => false,
        }
    }

    #[inline]
    fn parse(&mut self, cell: &str) -> Option<()> {
        let Notation {
            date_order,
            guessed,
            ..
        } = self.notation;
        match &mut self.values {
            Values::Int(_) | Values::F32(_) | Values::F64(_) => self.parse_number(cell)?,
            Values::Bool(values) if guessed => {
                values.push(parse_boolean_word(cell).or_else(|| parse_bit(cell))?.into())
            }
            Values::Bool(values) => values.push(parse_boolean(cell)?.into()),
            Values::Timestamp(values) => {
                let written = date_order.map_or_else(
                    || time::parse_unordered(cell),
                    |order| time::parse_in_order(cell, order),
                );
                values.push(
                    written
                        .or_else(|| time::parse_compact(cell))
                        .or_else(|| serial_date(cell, &self.notation))?,
                );
            }
            Values::List { .. } => {
                self.add_list(serde_json::from_str::<Vec<Value>>(cell).ok()?.iter())?
            }
            Values::Vector(_) if cell.is_empty() => return None,
            Values::Vector(_) => {
                let pair = |pair: &str| {
                    pair.split_once(':')
                        .and_then(|(index, value)| index.parse().ok().zip(value.parse().ok()))
                };
                self.add_vector(cell.split_whitespace().map(pair).collect::<Option<_>>()?)?;
            }
            Values::Text(_) | Values::Dictionary { .. } => return None,
        }
        Some(())
    }

    #[inline]
    fn parse_number(&mut self, cell: &str) -> Option<()> {
        if self.notation.takes_any_bare() && self.add_number(cell).is_some() {
            return Some(());
        }
        let Undecorated { number, unit } = undecorate(cell).unwrap_or_else(|| Undecorated {
            number: cell.to_owned(),
            unit: None,
        });
        let fits = match unit {
            Some(unit) => self.notation.takes_unit(&unit),
            None => self
                .notation
                .takes_bare(parse_float(&number, self.decimal_comma(&number)?)?),
        };
        if fits { self.add_number(&number) } else { None }
    }

    #[inline]
    fn add_number(&mut self, cell: &str) -> Option<()> {
        let Notation {
            guessed,
            zero_fractions,
            ..
        } = self.notation;
        let comma = self.decimal_comma(cell)?;
        let float = || parse_float(cell, comma).filter(|&value| !overflowed(value, cell));
        match &mut self.values {
            _ if guessed && has_leading_zero(cell) => return None,
            Values::Int(values) if zero_fractions => values.push(parse_whole(cell, comma)?),
            Values::Int(values) if guessed => values.push(parse_int(cell, comma)?),
            Values::Int(values) => {
                values.push(parse_whole(cell, comma).or_else(|| whole(float()?))?)
            }
            Values::F64(values) => values.push(float()?),
            Values::F32(values) => values.push(parse_float(cell, comma)?),
            _ => return None,
        }
        Some(())
    }

    /// The decimal mark with which to read the cell. The outer `None` is for one that reads in two ways.
    #[inline]
    fn decimal_comma(&self, cell: &str) -> Option<Option<bool>> {
        if self.notation.points_too
            && cell.contains('.')
            && parse_float::<f64>(cell, Some(false)).is_some()
        {
            return match parse_float::<f64>(cell, Some(true)) {
                None => Some(Some(false)),
                Some(_) => self.notation.thousands.then_some(Some(true)),
            };
        }
        Some(self.notation.decimal_comma)
    }

    /// A vector is an array of all its features, or an object from index to value.
    #[must_use]
    pub fn push_json(&mut self, value: &Value) -> Option<()> {
        match (value, &self.values) {
            (Value::Null, _) => {
                self.push_null();
                return Some(());
            }
            (Value::String(text), _) => return self.push_text(text),
            (Value::Number(number), Values::Text(_)) => {
                // A code is the same whether it was held as an integer or as a float.
                let code = number.as_f64().filter(|_| number.is_f64()).and_then(whole);
                return self
                    .push_text(&code.map_or_else(|| number.to_string(), |code| code.to_string()));
            }
            (_, Values::Text(_)) => return self.push_text(&value.to_string()),
            (Value::Number(number), _)
                if number
                    .as_f64()
                    .is_some_and(|number| self.lists_number(number)) =>
            {
                return self.push_json(&Value::Null);
            }
            (Value::Number(number), Values::Timestamp(_)) => {
                return self.push_text(&number.to_string());
            }
            (Value::Number(number), _) if !self.notation.takes_bare(number.as_f64()?) => {
                return None;
            }
            _ => self.add_json(value)?,
        }
        self.rows += 1;
        Some(())
    }

    fn add_json(&mut self, value: &Value) -> Option<()> {
        let number = || value.as_f64().or_else(|| value.as_bool().map(f64::from));
        match (&mut self.values, value) {
            (Values::Bool(values), _) => {
                values.push(number().filter(|&n| n == 0.0 || n == 1.0)? as u8)
            }
            (Values::Int(values), _) => values.push(value.as_i64().or_else(|| whole(number()?))?),
            (Values::F32(values), _) => values.push(number()? as f32),
            (Values::F64(values), _) => values.push(number()?),
            (Values::List { .. }, Value::Array(items)) => self.add_list(items.iter())?,
            (Values::Vector(_), Value::Array(items)) if items.len() == self.width as usize => {
                let cells = (0..)
                    .zip(items)
                    .map(|(index, value)| Some((index, value.as_f64()? as f32)));
                self.add_vector(cells.collect::<Option<_>>()?)?;
            }
            (Values::Vector(_), Value::Object(cells)) => {
                let cells = cells
                    .iter()
                    .map(|(index, value)| Some((index.parse().ok()?, value.as_f64()? as f32)));
                self.add_vector(cells.collect::<Option<_>>()?)?;
            }
            _ => return None,
        }
        Some(())
    }

    /// Whether the number is one of the listed nulls, such as -999.
    pub(super) fn lists_number(&self, number: f64) -> bool {
        self.null_numbers.contains(&number)
    }

    fn add_list<'v>(&mut self, values: impl Iterator<Item = &'v Value>) -> Option<()> {
        let Values::List { offsets, items } = &mut self.values else {
            return None;
        };
        for value in values {
            match value {
                Value::Null => {}
                Value::String(text) => items.push(text),
                other => items.push(&other.to_string()),
            }
        }
        offsets.push(items.len() as u32);
        Some(())
    }

    fn add_vector(&mut self, mut cells: Vec<(u32, f32)>) -> Option<()> {
        let Values::Vector(csr) = &mut self.values else {
            return None;
        };
        cells.sort_unstable_by_key(|(index, _)| *index);
        if !cells.is_sorted_by(|a, b| a.0 < b.0) {
            return None;
        }
        // A feature beyond the width never occurred in training, so no model gives it any weight.
        for (index, value) in cells
            .into_iter()
            .filter(|&(index, value)| index < self.width && value != 0.0)
        {
            csr.indices.push(index);
            csr.values.push(value);
        }
        csr.offsets.push(csr.indices.len() as u32);
        Some(())
    }

    pub fn finish(self) -> Column {
        let validity = (!self.null_rows.is_empty()).then(|| {
            let mut bits = vec![0xff; (self.rows as usize).div_ceil(8)];
            self.null_rows
                .iter()
                .for_each(|&row| bitmap::clear(&mut bits, row as usize));
            bits
        });
        let mut column = Column {
            values: self.values,
            validity,
        };
        column.settle_nulls();
        column
    }
}

#[cold]
fn serial_date(cell: &str, notation: &Notation) -> Option<i64> {
    let days = cell
        .replace(',', ".")
        .parse()
        .ok()
        .filter(|_| notation.serial_dates)?;
    time::from_serial(days)
}

use serde_json::Value;

use super::{
    Cell, Spellings,
    number::{has_leading_zero, parse_float, parse_int, parse_whole, whole},
    spellings::{is_usual_null, parse_boolean, parse_boolean_word},
};
use crate::{Column, Csr, DataType, Values, bitmap, parse_timestamp};

/// Builds a column of a given type, one cell at a time.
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Notation {
    /// `None` refuses the cells for which it matters, as does `day_first`.
    pub decimal_comma: Option<bool>,
    pub day_first: Option<bool>,
    /// The type is a guess, so a cell that would have led to another guess is refused.
    pub guessed: bool,
    /// Integers may be written as `7.0`, even though the type is a guess.
    pub zero_fractions: bool,
}

impl<'a> ColumnBuilder<'a> {
    pub fn new(data_type: &DataType, spellings: &'a Spellings) -> Self {
        let notation =
            Notation { decimal_comma: Some(false), day_first: spellings.day_first, ..Notation::default() };
        Self::with_notation(data_type, spellings, notation, 0)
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
        let width = if let DataType::Vector { width, .. } = data_type { *width } else { 1 };
        let null_numbers = spellings.nulls.iter().filter_map(|null| null.parse().ok()).collect();
        Self { values, width, null_rows: Vec::new(), rows: 0, spellings, null_numbers, notation }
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
    pub(crate) fn push_cells<'c>(&mut self, mut cells: impl Iterator<Item = Cell<'c>>) -> Result<(), usize> {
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
        let mark = self.notation.decimal_comma.map(|comma| if comma { b',' } else { b'.' });
        let spellings = self.spellings;
        let numbers_are_values =
            !spellings.nulls.iter().any(|null| null.contains(|c: char| c.is_ascii_digit()));
        let first = self.rows;
        loop {
            let (rows, cells) = (&mut self.rows, &mut cells);
            let other = match &mut self.values {
                Values::F64(values) if numbers_are_values => {
                    run(rows, cells, |cell| cell.decimal(mark).map(|number| values.push(number.float())))
                }
                Values::Int(values) if numbers_are_values => {
                    run(rows, cells, |cell| cell.decimal(None).map(|number| values.push(number.int())))
                }
                Values::Text(texts) => run(rows, cells, |cell| {
                    let text = cell.text();
                    (!text.is_empty() && !spellings.is_null_text(text)).then(|| texts.push(text))
                }),
                _ => cells.next(),
            };
            match other {
                None => return Ok(()),
                Some(Cell { len: 0, .. }) => self.push_null(),
                Some(cell) => self.push_text(cell.text()).ok_or((self.rows - first) as usize)?,
            }
        }
    }

    #[inline]
    #[must_use]
    pub fn push_text(&mut self, cell: &str) -> Option<()> {
        if let Values::Text(texts) = &mut self.values {
            if !self.spellings.is_null_text(cell) {
                texts.push(cell);
                self.rows += 1;
                return Some(());
            }
        } else if !self.spellings.lists(cell) {
            if self.parse(cell).is_some() {
                if self.null_numbers.is_empty() || !self.pop_listed_number() {
                    self.rows += 1;
                    return Some(());
                }
            } else if cell.trim().len() < cell.len() {
                return self.push_text(cell.trim());
            } else if !is_usual_null(cell) {
                return None;
            }
        }
        self.push_null();
        Some(())
    }

    /// Takes back the last value if it is a listed null spelt in another way, as `-999.0` is for `-999`.
    fn pop_listed_number(&mut self) -> bool {
        let mut nulls = self.null_numbers.iter();
        match &mut self.values {
            Values::Int(values) => {
                values.pop_if(|last| nulls.any(|&null| whole(null) == Some(*last))).is_some()
            }
            Values::F32(values) => values.pop_if(|last| nulls.any(|&null| null as f32 == *last)).is_some(),
            Values::F64(values) => values.pop_if(|last| nulls.any(|&null| null == *last)).is_some(),
            _ => false,
        }
    }

    #[inline]
    fn parse(&mut self, cell: &str) -> Option<()> {
        let Notation { decimal_comma, day_first, guessed, zero_fractions } = self.notation;
        match &mut self.values {
            Values::Int(_) | Values::F64(_) if guessed && has_leading_zero(cell) => return None,
            Values::Int(values) if zero_fractions => values.push(parse_whole(cell, decimal_comma)?),
            Values::Int(values) if guessed => values.push(parse_int(cell, decimal_comma)?),
            Values::Int(values) => {
                values.push(
                    parse_whole(cell, decimal_comma).or_else(|| whole(parse_float(cell, decimal_comma)?))?,
                );
            }
            Values::F64(values) => values.push(parse_float(cell, decimal_comma)?),
            Values::F32(values) => values.push(parse_float(cell, decimal_comma)?),
            Values::Bool(values) if guessed => values.push(parse_boolean_word(cell)?.into()),
            Values::Bool(values) => values.push(parse_boolean(cell)?.into()),
            Values::Timestamp(values) => {
                let time = parse_timestamp(cell, day_first.unwrap_or_default())?;
                let certain = day_first.is_some() || cell.as_bytes()[..4].iter().all(u8::is_ascii_digit);
                values.push((certain || parse_timestamp(cell, true) == Some(time)).then_some(time)?);
            }
            Values::List { .. } => self.add_list(serde_json::from_str::<Vec<Value>>(cell).ok()?.iter())?,
            Values::Vector(_) if cell.is_empty() => return None,
            Values::Vector(_) => {
                let pair = |pair: &str| {
                    pair.split_once(':').and_then(|(index, value)| index.parse().ok().zip(value.parse().ok()))
                };
                self.add_vector(cell.split_whitespace().map(pair).collect::<Option<_>>()?)?;
            }
            Values::Text(_) | Values::Dictionary { .. } => return None,
        }
        Some(())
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
            (_, Values::Text(_)) => return self.push_text(&value.to_string()),
            (Value::Number(number), _) if number.as_f64().is_some_and(|number| self.lists_number(number)) => {
                return self.push_json(&Value::Null);
            }
            _ => self.add_json(value)?,
        }
        self.rows += 1;
        Some(())
    }

    fn add_json(&mut self, value: &Value) -> Option<()> {
        let number = || value.as_f64().or_else(|| value.as_bool().map(f64::from));
        match (&mut self.values, value) {
            (Values::Bool(values), _) => values.push(number().filter(|&n| n == 0.0 || n == 1.0)? as u8),
            (Values::Int(values), _) => values.push(value.as_i64().or_else(|| whole(number()?))?),
            (Values::F32(values), _) => values.push(number()? as f32),
            (Values::F64(values), _) => values.push(number()?),
            (Values::List { .. }, Value::Array(items)) => self.add_list(items.iter())?,
            (Values::Vector(_), Value::Array(items)) if items.len() == self.width as usize => {
                let cells = (0..).zip(items).map(|(index, value)| Some((index, value.as_f64()? as f32)));
                self.add_vector(cells.collect::<Option<_>>()?)?;
            }
            (Values::Vector(_), Value::Object(cells)) => {
                let cells =
                    cells.iter().map(|(index, value)| Some((index.parse().ok()?, value.as_f64()? as f32)));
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
        let Values::List { offsets, items } = &mut self.values else { return None };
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
        let Values::Vector(csr) = &mut self.values else { return None };
        cells.sort_unstable_by_key(|(index, _)| *index);
        if !cells.is_sorted_by(|a, b| a.0 < b.0) {
            return None;
        }
        // A feature beyond the width never occurred in training, so no model gives it any weight.
        for (index, value) in cells.into_iter().filter(|&(index, value)| index < self.width && value != 0.0) {
            csr.indices.push(index);
            csr.values.push(value);
        }
        csr.offsets.push(csr.indices.len() as u32);
        Some(())
    }

    pub fn finish(self) -> Column {
        let validity = (!self.null_rows.is_empty()).then(|| {
            let mut bits = vec![0xff; (self.rows as usize).div_ceil(8)];
            self.null_rows.iter().for_each(|&row| bitmap::clear(&mut bits, row as usize));
            bits
        });
        let mut column = Column { values: self.values, validity };
        column.settle_nulls();
        column
    }
}

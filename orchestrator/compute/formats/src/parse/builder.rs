//! Builds a column from its cells.

use std::{borrow::Borrow, sync::Arc};

use arrow_array::{
    ArrayRef, BooleanArray, Float32Array, Float64Array, Int64Array,
    builder::{ListBuilder, StringBuilder},
};
use arrow_buffer::NullBufferBuilder;
use millrace_table::{
    DataType, Spellings,
    arrays::{self, VectorsBuilder},
};
use serde_json::Value;

use super::{
    Cell, Misfit, Notation, has_leading_zero, is_canonical_int, is_null_word, is_placeholder,
    overflowed, parse_bit, parse_boolean, parse_boolean_word, parse_float, parse_int, parse_whole,
    texts::Texts, time::parse_iso_date, undecorate, whole,
};

/// Builds a column of a given type, one cell at a time. Text is kept as it is given.
///
/// A push returns `None` if the value does not fit the type. The builder is then of no use.
pub struct ColumnBuilder<'a> {
    values: Values,
    null_rows: Vec<u32>,
    rows: u32,
    spellings: &'a Spellings,
    null_numbers: Vec<f64>,
    pub(crate) notation: Notation,
}

/// Numbers lie in plain vectors, which the fast loops fill and Arrow takes without a copy.
enum Values {
    Bool(Vec<bool>),
    Int(Vec<i64>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    Timestamp(Vec<i64>),
    Text(Texts),
    List(ListBuilder<StringBuilder>),
    Vector { rows: VectorsBuilder, width: u32 },
}

impl<'a> ColumnBuilder<'a> {
    pub fn new(data_type: &DataType, spellings: &'a Spellings) -> Self {
        Self::with_notation(data_type, spellings, Notation::trained(spellings, ""), 0)
    }

    pub(crate) fn with_notation(
        data_type: &DataType,
        spellings: &'a Spellings,
        notation: Notation,
        rows: usize,
    ) -> Self {
        let values = match *data_type {
            DataType::Bool => Values::Bool(Vec::with_capacity(rows)),
            DataType::Int => Values::Int(Vec::with_capacity(rows)),
            DataType::F32 => Values::F32(Vec::with_capacity(rows)),
            DataType::F64 => Values::F64(Vec::with_capacity(rows)),
            DataType::Timestamp => Values::Timestamp(Vec::with_capacity(rows)),
            DataType::Text => Values::Text(Texts::with_capacity(rows)),
            DataType::List => Values::List(ListBuilder::new(StringBuilder::new())),
            DataType::Vector { width, .. } => {
                let rows = VectorsBuilder::default();
                Values::Vector { rows, width }
            }
        };
        Self {
            values,
            null_rows: Vec::new(),
            rows: 0,
            spellings,
            null_numbers: listed_numbers(spellings),
            notation,
        }
    }

    /// A whole column from its cells.
    pub(super) fn from_json(
        data_type: &DataType,
        spellings: &'a Spellings,
        notation: &Notation,
        cells: impl ExactSizeIterator<Item: Borrow<Value>>,
    ) -> Result<ArrayRef, Misfit> {
        let mut builder = Self::with_notation(data_type, spellings, notation.clone(), cells.len());
        for (row, cell) in cells.enumerate() {
            let cell = cell.borrow();
            if builder.push_json(cell).is_none() {
                let json = cell.to_string();
                let shown = cell.as_str().unwrap_or(&json);
                return Err(Misfit::new(row, shown, data_type, notation));
            }
        }
        Ok(builder.finish())
    }

    pub fn push_null(&mut self) {
        match &mut self.values {
            Values::Bool(values) => values.push(false),
            Values::Int(values) | Values::Timestamp(values) => values.push(0),
            Values::F32(values) => values.push(0.0),
            Values::F64(values) => values.push(0.0),
            Values::Text(texts) => texts.push(""),
            Values::List(lists) => lists.append_null(),
            Values::Vector { rows, .. } => rows.end_row(),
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
        let comma = self.notation.decimal_comma;
        let mark = comma.map(|comma| if comma { b',' } else { b'.' });
        let mut listed = self.spellings.nulls.iter();
        let lists_digits = listed.any(|null| null.contains(|c: char| c.is_ascii_digit()));
        let numbers_are_values =
            self.notation.verbatim || !lists_digits && self.notation.takes_any_bare();
        let lists_nothing = self.spellings.nulls.is_empty();
        let first = self.rows;
        loop {
            let rows = &mut self.rows;
            let other = match &mut self.values {
                Values::F64(values) if numbers_are_values => run(rows, &mut cells, |cell| {
                    cell.decimal(mark).map(|number| values.push(number.float()))
                }),
                Values::Int(values) if numbers_are_values => run(rows, &mut cells, |cell| {
                    cell.decimal(None).map(|number| values.push(number.int()))
                }),
                Values::Text(texts) => run(rows, &mut cells, |cell| {
                    (cell.len > 0).then(|| texts.push_cell(cell))
                }),
                Values::Timestamp(values) if !lists_digits => run(rows, &mut cells, |cell| {
                    parse_iso_date(cell.text()).map(|micros| values.push(micros))
                }),
                Values::Bool(values) if lists_nothing => run(rows, &mut cells, |cell| {
                    cell.text().parse().ok().map(|truth| values.push(truth))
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
                if !is_canonical_int(cell) {
                    return None;
                }
                values.push(cell.parse().ok()?);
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
        } else if self.spellings.numpy_floats && matches!(self.values, Values::F64(_)) {
            let truth: bool = cell.to_ascii_lowercase().parse().ok()?;
            return self.push_parsed(if truth { "1" } else { "0" });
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

    /// Takes back the last value if it equals a listed null, as `-999.0` does `-999`.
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
                .pop_if(|last| nulls.any(|null| null == last))
                .is_some(),
            _ => false,
        }
    }

    #[inline]
    fn parse(&mut self, cell: &str) -> Option<()> {
        match &mut self.values {
            Values::Int(_) | Values::F32(_) | Values::F64(_) => self.parse_number(cell)?,
            Values::Bool(values) if self.notation.guessed => {
                values.push(parse_boolean_word(cell).or_else(|| parse_bit(cell))?);
            }
            Values::Bool(values) => values.push(parse_boolean(cell)?),
            Values::Timestamp(values) => values.push(self.notation.timestamp(cell)?),
            Values::List(lists) => add_list(lists, &serde_json::from_str::<Vec<_>>(cell).ok()?),
            Values::Vector { rows, width } if !cell.is_empty() => {
                let entries = cell.split_whitespace().map(|pair| {
                    let (index, value) = pair.split_once(':')?;
                    index.parse().ok().zip(value.parse().ok())
                });
                add_vector(rows, *width, entries.collect::<Option<_>>()?)?;
            }
            Values::Text(_) | Values::Vector { .. } => return None,
        }
        Some(())
    }

    #[inline]
    fn parse_number(&mut self, cell: &str) -> Option<()> {
        if self.notation.takes_any_bare() && self.add_number(cell).is_some() {
            return Some(());
        }
        let notation = &self.notation;
        let parts = undecorate(cell);
        let number = parts.as_ref().map_or(cell, |parts| &parts.number);
        let fits = match parts.as_ref().and_then(|parts| parts.unit.as_ref()) {
            Some(unit) => notation.takes_unit(unit),
            None => notation.takes_bare(parse_float(number, notation.decimal_comma_in(number)?)?),
        };
        if fits { self.add_number(number) } else { None }
    }

    #[inline]
    fn add_number(&mut self, cell: &str) -> Option<()> {
        let notation = &self.notation;
        let comma = notation.decimal_comma_in(cell)?;
        let float = || parse_float(cell, comma).filter(|&value| !overflowed(value, cell));
        match &mut self.values {
            _ if notation.guessed && has_leading_zero(cell) => return None,
            Values::Int(ints) if notation.zero_fractions => ints.push(parse_whole(cell, comma)?),
            Values::Int(ints) if notation.guessed => ints.push(parse_int(cell, comma)?),
            Values::Int(ints) => ints.push(parse_whole(cell, comma).or_else(|| whole(float()?))?),
            Values::F64(values) => values.push(float()?),
            Values::F32(values) => values.push(parse_float(cell, comma)?),
            _ => return None,
        }
        Some(())
    }

    /// A vector is an array of all its features, or an object from index to value.
    #[must_use]
    pub fn push_json(&mut self, value: &Value) -> Option<()> {
        let number = value.as_f64();
        match (value, &self.values) {
            (Value::Null, _) => self.push_null(),
            (Value::String(text), _) => self.push_text(text)?,
            // A code is the same whether it was held as an integer or as a float.
            (_, Values::Text(_)) => match number.and_then(whole) {
                Some(code) => self.push_text(&code.to_string())?,
                None => self.push_text(&value.to_string())?,
            },
            _ if number.is_some_and(|number| self.null_numbers.contains(&number)) => {
                self.push_null()
            }
            (Value::Number(_), Values::Timestamp(_)) => self.push_text(&value.to_string())?,
            (Value::Number(_), _) if !self.notation.takes_bare(number?) => return None,
            _ => {
                self.add_json(value)?;
                self.rows += 1;
            }
        }
        Some(())
    }

    fn add_json(&mut self, value: &Value) -> Option<()> {
        let number = value.as_f64().or(value.as_bool().map(f64::from));
        let entry = |index: u32, value: &Value| Some((index, value.as_f64()? as f32));
        match (&mut self.values, value) {
            (Values::Bool(values), _) if matches!(number?, 0.0 | 1.0) => {
                values.push(number == Some(1.0));
            }
            (Values::Int(values), _) => values.push(value.as_i64().or_else(|| whole(number?))?),
            (Values::F32(values), _) => values.push(number? as f32),
            (Values::F64(values), _) => values.push(number?),
            (Values::List(lists), Value::Array(items)) => add_list(lists, items),
            (Values::Vector { rows, width }, Value::Array(all)) if all.len() == *width as usize => {
                let entries = (0..).zip(all).map(|(index, value)| entry(index, value));
                add_vector(rows, *width, entries.collect::<Option<_>>()?)?;
            }
            (Values::Vector { rows, width }, Value::Object(some)) => {
                let entries = some
                    .iter()
                    .map(|(key, value)| entry(key.parse().ok()?, value));
                add_vector(rows, *width, entries.collect::<Option<_>>()?)?;
            }
            _ => return None,
        }
        Some(())
    }

    pub fn finish(self) -> ArrayRef {
        let mut nulls = NullBufferBuilder::new_with_len(self.rows as usize);
        for row in self.null_rows {
            nulls.set_bit(row as usize, false);
        }
        let nulls = nulls.finish();
        let array: ArrayRef = match self.values {
            Values::Bool(values) => Arc::new(BooleanArray::new(values.into(), nulls)),
            Values::Int(values) => Arc::new(Int64Array::new(values.into(), nulls)),
            Values::F32(values) => Arc::new(Float32Array::new(values.into(), nulls)),
            Values::F64(values) => Arc::new(Float64Array::new(values.into(), nulls)),
            Values::Timestamp(micros) => arrays::timestamps(micros, nulls),
            Values::Text(texts) => Arc::new(texts.finish(nulls)),
            Values::List(mut lists) => Arc::new(lists.finish()),
            Values::Vector { rows, .. } => rows.finish(nulls),
        };
        arrays::settle_nulls(&array)
    }
}

/// The listed nulls that are numbers, such as -999.
pub(super) fn listed_numbers(spellings: &Spellings) -> Vec<f64> {
    let listed = spellings.nulls.iter();
    listed.filter_map(|null| null.parse().ok()).collect()
}

fn add_list(lists: &mut ListBuilder<StringBuilder>, items: &[Value]) {
    for item in items {
        match item {
            Value::Null => {}
            Value::String(text) => lists.values().append_value(text),
            other => lists.values().append_value(other.to_string()),
        }
    }
    lists.append(true);
}

/// `None` if an index occurs twice.
fn add_vector(rows: &mut VectorsBuilder, width: u32, mut entries: Vec<(u32, f32)>) -> Option<()> {
    entries.sort_unstable_by_key(|(index, _)| *index);
    if !entries.is_sorted_by(|a, b| a.0 < b.0) {
        return None;
    }
    for (index, value) in entries {
        // A feature beyond the width never occurred in training, so no model gives it any weight.
        if index < width && value != 0.0 {
            rows.push(index, value);
        }
    }
    rows.end_row();
    Some(())
}

use std::fmt;

use serde_json::Value;

use super::{ColumnBuilder, Spellings};
use crate::{Column, Csr, DataType, Scalar, Values, bitmap, time};

/// A value that is not of its column's type.
#[derive(Debug)]
pub struct Misfit {
    /// Counted from 0.
    pub row: usize,
    value: String,
    wanted: DataType,
}

impl Misfit {
    pub fn new(row: usize, value: &str, wanted: &DataType) -> Self {
        Self { row, value: excerpt(value), wanted: wanted.clone() }
    }

    pub fn of_json(row: usize, value: &Value, wanted: &DataType) -> Self {
        Self::new(row, &value.as_str().map_or_else(|| value.to_string(), str::to_owned), wanted)
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wanted = match self.wanted {
            DataType::Bool => "true or false",
            DataType::Int => "a whole number",
            DataType::F32 | DataType::F64 => "a number",
            DataType::Timestamp => "an unambiguous date or time",
            DataType::Text => "text",
            DataType::List => "a list",
            DataType::Vector { .. } => "a vector",
        };
        write!(f, "`{}` is not {wanted}", self.value)
    }
}

/// The start of a user's value, safe to put in a message.
pub(crate) fn excerpt(value: &str) -> String {
    const SHOWN: usize = 60;
    let mut shown = String::new();
    for c in value.chars().take(SHOWN) {
        if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown + if value.chars().nth(SHOWN).is_some() { "…" } else { "" }
}

impl Column {
    /// The column as another type, with the nulls of `spellings` applied. No value is rounded, except to a
    /// float.
    pub fn cast(mut self, wanted: &DataType, spellings: &Spellings) -> Result<Self, Misfit> {
        let rows = self.len();
        let mut builder = ColumnBuilder::new(wanted, spellings);
        if self.has_type(wanted) {
            let may_be_null = match (&mut self.values, wanted) {
                (Values::Vector(csr), &DataType::Vector { width, .. }) => {
                    cut_to_width(csr, width);
                    false
                }
                _ if spellings.nulls.is_empty() && !spellings.usual_nulls => false,
                (Values::Text(texts) | Values::Dictionary { levels: texts, .. }, _) => {
                    texts.iter().any(|text| spellings.is_null_text(text))
                }
                _ => wanted.is_numeric() && spellings.nulls.iter().any(|null| null.parse::<f64>().is_ok()),
            };
            if may_be_null {
                let is_value = |row| match self.text(row) {
                    Some(text) => !spellings.is_null_text(text),
                    None => self.number(row).is_some_and(|number| !builder.lists_number(number)),
                };
                self.validity = Some(bitmap::from_fn(rows, is_value));
                self.settle_nulls();
            }
            return Ok(self);
        }
        for row in 0..rows {
            let pushed = match self.text(row) {
                Some(text) => builder.push_text(text).ok_or_else(|| text.to_owned()),
                None => match self.number(row).filter(|number| number.is_infinite()) {
                    Some(infinite) => {
                        builder.push_text(&infinite.to_string()).ok_or_else(|| infinite.to_string())
                    }
                    None => {
                        let value = self.json(row);
                        builder.push_json(&value).ok_or_else(|| value.to_string())
                    }
                },
            };
            pushed.map_err(|value| Misfit::new(row, &value, wanted))?;
        }
        Ok(builder.finish())
    }

    /// The row's value. JSON has no infinity, so that comes as text.
    pub fn json(&self, row: usize) -> Value {
        let float =
            |value: f64| if value.is_infinite() { value.to_string().into() } else { Value::from(value) };
        match &self.values {
            _ if !self.is_valid(row) => Value::Null,
            Values::Timestamp(values) => time::format(values[row]).into(),
            Values::List { offsets, items } => {
                (offsets[row]..offsets[row + 1]).map(|at| items.get(at as usize)).collect()
            }
            Values::Vector(csr) => {
                let (indices, values) = csr.row(row);
                indices
                    .iter()
                    .zip(values)
                    .map(|(index, &value)| (index.to_string(), float(value.into())))
                    .collect()
            }
            _ => match self.scalar(row) {
                Some(Scalar::Bool(value)) => value.into(),
                Some(Scalar::Int(value)) => value.into(),
                Some(Scalar::Float(value)) => float(value),
                Some(Scalar::Text(value)) => value.into(),
                None => Value::Null,
            },
        }
    }
}

fn cut_to_width(csr: &mut Csr, width: u32) {
    if csr.indices.iter().all(|&index| index < width) {
        return;
    }
    let mut cut = Csr::default();
    for row in 0..csr.offsets.len() - 1 {
        let (indices, values) = csr.row(row);
        let kept = indices.partition_point(|&index| index < width);
        cut.indices.extend(&indices[..kept]);
        cut.values.extend(&values[..kept]);
        cut.offsets.push(cut.indices.len() as u32);
    }
    *csr = cut;
}

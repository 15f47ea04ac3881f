use std::fmt;

use serde_json::Value;

use super::{ColumnBuilder, Notation, Spellings, parse_float, undecorate};
use crate::{Column, Csr, DataType, DateOrder, Scalar, Values, bitmap, time};

/// A value that cannot be read as its column's.
#[derive(Debug)]
pub struct Misfit {
    /// Counted from 0.
    pub row: usize,
    problem: String,
    /// Whether the value is simply of another type. Otherwise the problem says what to do.
    pub is_of_another_type: bool,
}

impl Misfit {
    pub(crate) fn new(row: usize, value: &str, wanted: &DataType, notation: &Notation) -> Self {
        let doubt = match wanted {
            DataType::Timestamp => date_doubt(value.trim()).map(str::to_owned),
            _ if wanted.is_numeric() => number_doubt(value, notation),
            _ => None,
        };
        if let Some(doubt) = doubt {
            return Self::because(row, format!("`{}` {doubt}", excerpt(value)));
        }
        let wanted = match wanted {
            DataType::Bool => "true or false",
            DataType::Int => "a whole number",
            DataType::F32 | DataType::F64 => "a number",
            DataType::Timestamp => "an unambiguous date or time",
            DataType::Text => "text",
            DataType::List => "a list",
            DataType::Vector { .. } => "a vector",
        };
        Self {
            row,
            problem: format!("`{}` is not {wanted}", excerpt(value)),
            is_of_another_type: true,
        }
    }

    pub(crate) fn of_json(
        row: usize,
        value: &Value,
        wanted: &DataType,
        notation: &Notation,
    ) -> Self {
        Self::new(
            row,
            &value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned),
            wanted,
            notation,
        )
    }

    pub(crate) fn because(row: usize, problem: String) -> Self {
        Self {
            row,
            problem,
            is_of_another_type: false,
        }
    }

    /// The problem, for a column whose type is a model's.
    pub fn in_scoring(&self) -> String {
        format!(
            "{self}{}",
            if self.is_of_another_type {
                ", as it was in training"
            } else {
                ""
            }
        )
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem)
    }
}

/// Why a cell that may be a date was not taken.
fn date_doubt(cell: &str) -> Option<&'static str> {
    if DateOrder::ALL
        .into_iter()
        .any(|order| time::parse_in_order(cell, order).is_some())
    {
        return Some(
            "does not have a known order of day and month; write it year first, as 2027-03-04",
        );
    }
    let serial = cell.parse().ok().and_then(time::from_serial);
    serial.map(
        |_| "is a number; if it is a spreadsheet's date, make the column `timestamp` with `types`",
    )
}

/// Why a cell that is a number was not taken.
fn number_doubt(cell: &str, notation: &Notation) -> Option<String> {
    let parts = undecorate(cell.trim())?;
    let [with_point, with_comma] =
        [false, true].map(|comma| parse_float::<f64>(&parts.number, Some(comma)));
    let number = with_point.or(with_comma)?;
    match (
        parts.unit.filter(|unit| !notation.takes_unit(unit)),
        &notation.unit,
    ) {
        (Some(_), Some(own)) => Some(format!("is not in `{own}`, the column's unit; convert it")),
        (Some(_), None) => {
            Some("has a unit, but the column's numbers have none; write it as they are".to_owned())
        }
        _ if notation.points_too
            && cell.contains('.')
            && with_point.is_some()
            && with_comma.is_some() =>
        {
            Some("could have decimals or thousands; give it as a number, not as text".to_owned())
        }
        _ if notation.is_percent() && !cell.contains('%') && !notation.takes_bare(number) => Some(
            "could be a share or a percentage, in a column written with `%`; write it with its `%`"
                .to_owned(),
        ),
        _ => None,
    }
}

/// The start of a user's value, safe to put in a message.
pub(crate) fn excerpt(value: &str) -> String {
    const SHOWN: usize = 60;
    let mut shown = String::new();
    for c in value.chars().take(SHOWN) {
        if c.is_control() {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
    }
    shown
        + if value.chars().nth(SHOWN).is_some() {
            "…"
        } else {
            ""
        }
}

impl Column {
    /// The column as another type, with the listed nulls of `spellings` applied unless that is text. No value is
    /// rounded, except to a float.
    pub fn cast(self, wanted: &DataType, spellings: &Spellings) -> Result<Self, Misfit> {
        self.cast_with(wanted, spellings, &spellings.notation(""))
    }

    pub(crate) fn cast_with(
        mut self,
        wanted: &DataType,
        spellings: &Spellings,
        notation: &Notation,
    ) -> Result<Self, Misfit> {
        let rows = self.len();
        let mut builder = ColumnBuilder::with_notation(wanted, spellings, notation.clone(), 0);
        if self.has_type(wanted) && !notation.is_percent() {
            if let (Values::Vector(csr), &DataType::Vector { width, .. }) =
                (&mut self.values, wanted)
            {
                cut_to_width(csr, width);
            }
            let lists_numbers = spellings
                .nulls
                .iter()
                .any(|null| null.parse::<f64>().is_ok());
            if wanted.is_numeric() && lists_numbers && !notation.verbatim {
                let is_value = |row| {
                    self.number(row)
                        .is_some_and(|number| !builder.lists_number(number))
                };
                self.validity = Some(bitmap::from_fn(rows, is_value));
                self.settle_nulls();
            }
            return Ok(self);
        }
        for row in 0..rows {
            let value = match (&self.values, self.number(row)) {
                // The number that was written, and not the float nearest to it: 0.1, not 0.10000000149.
                (Values::F32(values), Some(number))
                    if number.is_finite() && number.fract() != 0.0 =>
                {
                    values[row].to_string().parse().unwrap_or(number).into()
                }
                _ => self.json(row),
            };
            builder
                .push_json(&value)
                .ok_or_else(|| Misfit::of_json(row, &value, wanted, notation))?;
        }
        Ok(builder.finish())
    }

    /// The row's value. JSON has no infinity, so that comes as text.
    pub fn json(&self, row: usize) -> Value {
        let float = |value: f64| {
            if value.is_infinite() {
                value.to_string().into()
            } else {
                Value::from(value)
            }
        };
        match &self.values {
            _ if !self.is_valid(row) => Value::Null,
            Values::Timestamp(values) => time::format(values[row]).into(),
            Values::List { offsets, items } => (offsets[row]..offsets[row + 1])
                .map(|at| items.get(at as usize))
                .collect(),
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

use std::cmp::Ordering;

use millrace_sdk::{Bits, Column, DataType, Error, Field, Result, Value, Values, Vocabulary};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The `value` option.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("type" = ["number", "string", "boolean"]))]
pub(crate) struct Constant(Value);

/// What takes the place of a null. Its type is that of the output.
#[derive(Clone, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Fill {
    Boolean(bool),
    Integer(i64),
    Float32(f32),
    Float64(f64),
    Timestamp(i64),
    Text(String),
}

impl Fill {
    /// A mean or median, which turns a column of integers into one of floats.
    pub(crate) fn average(value: f64, field: &Field) -> Self {
        match field.data_type {
            DataType::Float32 => Self::Float32(value as f32),
            DataType::Timestamp => Self::Timestamp(value as i64),
            _ => Self::Float64(value),
        }
    }

    pub(crate) fn zero(data_type: DataType) -> Self {
        Self::parse("0", data_type).unwrap_or(Self::Boolean(false))
    }

    /// The most frequent level, and of several the least.
    pub(crate) fn mode(counts: &Vocabulary<u64>, field: &Field) -> Option<Self> {
        let most = counts.iter().map(|(_, count)| *count).max()?;
        let tied = counts.iter().filter(|(_, count)| **count == most);
        tied.filter_map(|(level, _)| Self::parse(level, field.data_type))
            .min_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal))
    }

    pub(crate) fn constant(value: Option<&Constant>, field: &Field) -> Result<Self> {
        let name = &field.name;
        let data_type = field.data_type;
        let text = match (value, data_type) {
            (None, DataType::Text) => "missing".to_owned(),
            (None, _) => return Ok(Self::zero(data_type)),
            (Some(_), DataType::Timestamp) => {
                return Err(Error::invalid(format!(
                    "column `{name}` holds times, which `value` cannot fill: use `strategy: median`"
                )));
            }
            (Some(Constant(Value::String(text))), _) => text.clone(),
            (Some(Constant(other)), _) => other.to_string(),
        };
        let mut fill = Self::parse(&text, data_type);
        if fill.is_none() && DataType::NUMBERS.contains(&data_type) {
            // Such as 0.5 for integers, which widens the column.
            fill = Self::parse(&text, DataType::Float64);
        }
        fill.ok_or_else(|| {
            Error::invalid(format!(
                "`{text}` cannot fill column `{name}`, whose type is {data_type}"
            ))
        })
    }

    fn parse(text: &str, data_type: DataType) -> Option<Self> {
        let float = || text.parse::<f64>().ok().filter(|value| !value.is_nan());
        match data_type {
            DataType::Boolean => text.parse().ok().map(Self::Boolean),
            DataType::Integer => text.parse().ok().map(Self::Integer),
            DataType::Float32 => float().map(|value| Self::Float32(value as f32)),
            DataType::Float64 => float().map(Self::Float64),
            DataType::Timestamp => text.parse().ok().map(Self::Timestamp),
            _ => Some(Self::Text(text.to_owned())),
        }
    }

    pub(crate) fn data_type(&self) -> DataType {
        match self {
            Self::Boolean(_) => DataType::Boolean,
            Self::Integer(_) => DataType::Integer,
            Self::Float32(_) => DataType::Float32,
            Self::Float64(_) => DataType::Float64,
            Self::Timestamp(_) => DataType::Timestamp,
            Self::Text(_) => DataType::Text,
        }
    }

    pub(crate) fn apply(&self, column: Column, field: &Field) -> Result<Column> {
        match self {
            Self::Boolean(fill) => Ok(column.booleans()?.map(|x| x.unwrap_or(*fill)).collect()),
            Self::Text(fill) => Ok(column.texts()?.map(|cell| cell.unwrap_or(fill)).collect()),
            Self::Float64(fill) if column.data_type() == DataType::Text => {
                if column.null_count() < column.len() {
                    return Err(needs_numbers(field));
                }
                Ok(vec![*fill; column.len()].into())
            }
            Self::Float64(fill) if column.data_type() != DataType::Float64 => {
                Ok(column.numbers()?.map(|x| x.unwrap_or(*fill)).collect())
            }
            _ => self.apply_in_place(column, &field.name),
        }
    }

    fn apply_in_place(&self, column: Column, name: &str) -> Result<Column> {
        let (mut values, validity) = column.into_parts();
        if let Some(validity) = &validity {
            match (&mut values, self) {
                (Values::Float32(values), Self::Float32(x)) => fill_nulls(values, validity, *x),
                (Values::Float64(values), Self::Float64(x)) => fill_nulls(values, validity, *x),
                (Values::Integer(values), Self::Integer(x)) => fill_nulls(values, validity, *x),
                (Values::Timestamp(values), Self::Timestamp(x)) => fill_nulls(values, validity, *x),
                _ => {
                    return Err(Error::invalid(format!(
                        "column `{name}` has changed its type"
                    )));
                }
            }
        }
        Column::new(values, None)
    }
}

fn fill_nulls<T: Copy>(values: &mut [T], validity: &Bits, fill: T) {
    validity.zeros().for_each(|row| values[row] = fill);
}

pub(crate) fn needs_numbers(field: &Field) -> Error {
    Error::invalid(format!(
        "column `{}` holds text, which has no mean or median: use `strategy: mode` or `constant`",
        field.name
    ))
}

//! Looking into an array.

use std::ops::Range;

use arrow_array::{
    Array, ArrowPrimitiveType, StringArray,
    cast::AsArray,
    types::{Float32Type, Float64Type, Int64Type, TimestampMicrosecondType, UInt32Type},
};
use arrow_schema::DataType as Arrow;
use serde_json::Value;

use super::Vectors;
use crate::{DataType, Scalar, format_timestamp};

/// The values of a primitive array, with those under its nulls. Panics if it is not of `T`.
#[inline]
pub fn values<T: ArrowPrimitiveType>(array: &dyn Array) -> &[T::Native] {
    array.as_primitive::<T>().values()
}

/// The codes and levels of text that is a dictionary. A null's code means nothing.
#[inline]
pub fn as_dictionary(array: &dyn Array) -> Option<(&[u32], &StringArray)> {
    let dictionary = array.as_dictionary_opt::<UInt32Type>()?;
    let levels = dictionary.values().as_string_opt()?;
    Some((dictionary.keys().values(), levels))
}

/// A text column's cells or levels, or the items of a column of lists.
pub fn texts(array: &dyn Array) -> Option<&StringArray> {
    match array.data_type() {
        Arrow::List(_) => array.as_list::<i32>().values().as_string_opt(),
        Arrow::Dictionary(..) => Some(as_dictionary(array)?.1),
        _ => array.as_string_opt(),
    }
}

/// All the texts, end to end.
pub fn joined(texts: &StringArray) -> &str {
    let bytes = texts.offsets().first() as usize..texts.offsets().last() as usize;
    // SAFETY: every slot of a `StringArray`, null or not, is UTF-8, and these are whole slots.
    unsafe { str::from_utf8_unchecked(&texts.value_data()[bytes]) }
}

/// Where a row's items are, by the offsets of a list.
#[inline]
pub fn span(offsets: &[i32], row: usize) -> Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

/// Calls `visit` with each row that is null.
#[inline]
pub fn for_each_null(array: &dyn Array, mut visit: impl FnMut(usize)) {
    if let Some(nulls) = array.nulls() {
        for row in (!nulls.inner()).set_indices() {
            visit(row);
        }
    }
}

/// The row's text; `None` for a null, or in a column of another type.
#[inline]
pub fn text(array: &dyn Array, row: usize) -> Option<&str> {
    if array.is_null(row) {
        return None;
    }
    match as_dictionary(array) {
        Some((codes, levels)) => Some(levels.value(codes[row] as usize)),
        None => Some(array.as_string_opt::<i32>()?.value(row)),
    }
}

/// The row's number; `None` for a null, or in a column of another type. Timestamps count too.
#[inline]
pub fn number(array: &dyn Array, row: usize) -> Option<f64> {
    match array.data_type() {
        _ if array.is_null(row) => None,
        Arrow::Boolean => Some(array.as_boolean().value(row).into()),
        Arrow::Int64 => Some(values::<Int64Type>(array)[row] as f64),
        Arrow::Float32 => Some(values::<Float32Type>(array)[row].into()),
        Arrow::Float64 => Some(values::<Float64Type>(array)[row]),
        Arrow::Timestamp(..) => Some(values::<TimestampMicrosecondType>(array)[row] as f64),
        _ => None,
    }
}

/// Every row's [`number`], with NaN for null.
pub fn to_f64(array: &dyn Array) -> Option<Vec<f64>> {
    fn convert<T: ArrowPrimitiveType>(
        array: &dyn Array,
        to: impl Fn(T::Native) -> f64,
    ) -> Vec<f64> {
        values::<T>(array).iter().copied().map(to).collect()
    }
    let mut numbers = match array.data_type() {
        Arrow::Boolean => array.as_boolean().values().iter().map(f64::from).collect(),
        Arrow::Int64 => convert::<Int64Type>(array, |value| value as f64),
        Arrow::Float32 => convert::<Float32Type>(array, f64::from),
        Arrow::Float64 => values::<Float64Type>(array).to_vec(),
        Arrow::Timestamp(..) => convert::<TimestampMicrosecondType>(array, |value| value as f64),
        _ => return None,
    };
    for_each_null(array, |row| numbers[row] = f64::NAN);
    Some(numbers)
}

/// The row's value; `None` for a null, a list or a vector. A timestamp comes as text.
pub fn scalar(array: &dyn Array, row: usize) -> Option<Scalar> {
    match array.data_type() {
        _ if array.is_null(row) => None,
        Arrow::Boolean => Some(Scalar::Bool(array.as_boolean().value(row))),
        Arrow::Int64 => Some(Scalar::Int(values::<Int64Type>(array)[row])),
        Arrow::Float32 | Arrow::Float64 => number(array, row).map(Scalar::Float),
        Arrow::Timestamp(..) => {
            let micros = values::<TimestampMicrosecondType>(array)[row];
            Some(Scalar::Text(format_timestamp(micros)))
        }
        _ => text(array, row).map(|text| Scalar::Text(text.to_owned())),
    }
}

/// The row's value. A vector is an object from index to value.
pub fn json(array: &dyn Array, row: usize) -> Value {
    match scalar(array, row) {
        Some(Scalar::Bool(value)) => value.into(),
        Some(Scalar::Int(value)) => value.into(),
        Some(Scalar::Float(value)) => json_float(value),
        Some(Scalar::Text(value)) => value.into(),
        None if array.is_null(row) => Value::Null,
        None => match Vectors::of(array) {
            Some(vectors) => vectors
                .entries(row)
                .map(|(index, value)| (index.to_string(), json_float(value.into())))
                .collect(),
            None => {
                let items = array.as_list::<i32>().value(row);
                items.as_string::<i32>().iter().collect()
            }
        },
    }
}

/// JSON has no infinity, so that comes as text.
fn json_float(value: f64) -> Value {
    if value.is_infinite() {
        value.to_string().into()
    } else {
        value.into()
    }
}

/// Whether the array has the Arrow type of such a column. A vector may be of any width.
pub fn has_type(array: &dyn Array, data_type: &DataType) -> bool {
    *array.data_type() == data_type.to_arrow()
        || *data_type == DataType::Text && as_dictionary(array).is_some()
}

/// Checks what Arrow itself does not, of an array from an untrusted source.
///
/// The error completes a sentence that starts with the column's name.
pub fn check(array: &dyn Array, data_type: &DataType, rows: usize) -> Result<(), String> {
    if !has_type(array, data_type) {
        return Err(format!("is not of its declared type, {data_type}"));
    }
    let found = array.len();
    if found != rows {
        return Err(format!("has {found} rows, where {rows} were expected"));
    }
    let inner_nulls = match array.data_type() {
        Arrow::List(_) => array.as_list::<i32>().values().null_count(),
        Arrow::Dictionary(..) => array.as_any_dictionary().values().null_count(),
        _ => 0,
    };
    if inner_nulls > 0 {
        return Err("has a null among its items or levels".to_owned());
    }
    if let (Some(vectors), &DataType::Vector { width, .. }) = (Vectors::of(array), data_type) {
        if vectors.indices.iter().any(|&index| index >= width) {
            return Err("has an index beyond its width".to_owned());
        }
        if !(0..rows).all(|row| vectors.row(row).0.is_sorted_by(|a, b| a < b)) {
            return Err("has a row whose indices do not ascend".to_owned());
        }
    }
    Ok(())
}

//! The kernels' view of a record batch: a plain slice for each input.
//!
//! Arrow's buffers are shared where they serve as they are. Nulls become NaN or [`NO_LEVEL`], so
//! that no kernel reads a bitmap; that is done in place when nothing else holds the array.

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, ListArray, PrimitiveArray,
    cast::AsArray,
    types::{Float32Type, Float64Type, Int64Type, TimestampMicrosecondType, UInt32Type},
};
use arrow_buffer::{ArrowNativeType, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, TimeUnit};
use foldhash::HashMap;

/// The code of a null, or of a level that training never saw.
pub(crate) const NO_LEVEL: u32 = u32::MAX;

/// Some rows, column by column, in the order of the model's inputs.
pub(crate) struct Block {
    pub rows: usize,
    pub columns: Vec<Column>,
}

pub(crate) enum Column {
    /// Numbers, with NaN for null. They compare as `f64`, so either width gives the same result.
    F32(ScalarBuffer<f32>),
    F64(ScalarBuffer<f64>),
    /// Each row's index among a category's levels.
    Codes(ScalarBuffer<u32>),
    Sparse(SparseRows),
    /// Stands in for an input that the model never reads.
    Unread,
}

/// Compressed sparse rows. An absent cell is 0, and a slot appears at most once in a row.
pub(crate) struct SparseRows {
    offsets: OffsetBuffer<i32>,
    /// Slots at or past the input's width are ignored.
    indices: ScalarBuffer<u32>,
    values: ScalarBuffer<f32>,
}

impl Column {
    /// `None` unless `array` holds numbers, booleans or timestamps.
    pub(crate) fn numbers(array: ArrayRef) -> Option<Self> {
        let nulls = array.nulls().cloned();
        Some(match array.data_type() {
            DataType::Float32 => Self::singles(into_values::<Float32Type>(array), nulls),
            DataType::Float64 => Self::doubles(into_values::<Float64Type>(array), nulls),
            DataType::Boolean => {
                let values = array.as_boolean().values().iter().map(f32::from);
                Self::singles(values.collect(), nulls)
            }
            // Single precision is faster to bin.
            DataType::Int64 if fits_f32(array.as_primitive()) => {
                let integers = into_values::<Int64Type>(array);
                Self::singles(integers.iter().map(|&x| x as i32 as f32).collect(), nulls)
            }
            DataType::Int64 => Self::doubles(into_f64::<Int64Type>(array), nulls),
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                Self::doubles(into_f64::<TimestampMicrosecondType>(array), nulls)
            }
            _ => return None,
        })
    }

    fn singles(values: ScalarBuffer<f32>, nulls: Option<NullBuffer>) -> Self {
        Self::F32(fill_nulls(values, nulls, f32::NAN))
    }

    fn doubles(values: ScalarBuffer<f64>, nulls: Option<NullBuffer>) -> Self {
        Self::F64(fill_nulls(values, nulls, f64::NAN))
    }

    /// `None` unless `array` holds text, or the codes themselves.
    pub(crate) fn codes(array: &dyn Array, levels: &HashMap<String, u32>) -> Option<Self> {
        if let Some(codes) = array.as_primitive_opt::<UInt32Type>() {
            let known = |code: Option<u32>| code.filter(|&code| (code as usize) < levels.len());
            let codes = codes.iter().map(|code| known(code).unwrap_or(NO_LEVEL));
            return Some(Self::Codes(codes.collect()));
        }
        let Some(dictionary) = array.as_dictionary_opt::<UInt32Type>() else {
            return Some(Self::Codes(look_up(array, levels)?.into()));
        };
        let by_key = look_up(dictionary.values(), levels)?;
        let keys = dictionary.keys().values().iter();
        let codes = keys.map(|&key| by_key.get(key as usize).copied().unwrap_or(NO_LEVEL));
        let nulls = array.nulls().cloned();
        Some(Self::Codes(fill_nulls(codes.collect(), nulls, NO_LEVEL)))
    }

    /// `None` unless `array` holds lists of an index and a value.
    pub(crate) fn sparse(array: &dyn Array) -> Option<Self> {
        let rows: &ListArray = array.as_list_opt()?;
        let [indices, values] = rows.values().as_struct_opt()?.columns() else {
            return None;
        };
        Some(Self::Sparse(SparseRows {
            offsets: rows.offsets().clone(),
            indices: indices.as_primitive_opt::<UInt32Type>()?.values().clone(),
            values: values.as_primitive_opt::<Float32Type>()?.values().clone(),
        }))
    }

    /// One cell of a numeric column, or of a sparse column's `slot`.
    #[inline]
    pub(crate) fn number(&self, row: usize, slot: usize) -> f64 {
        match self {
            Self::F32(values) => f64::from(values[row]),
            Self::F64(values) => values[row],
            Self::Sparse(rows) => {
                let cell = rows.row(row).find(|&(other, _)| other == slot);
                cell.map_or(0.0, |(_, value)| value.into())
            }
            Self::Codes(_) | Self::Unread => f64::NAN,
        }
    }
}

impl SparseRows {
    /// The slots and values of one row.
    #[inline]
    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f32)> {
        let cells = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        let slots = self.indices[cells.clone()].iter().zip(&self.values[cells]);
        slots.map(|(&slot, &value)| (slot as usize, value))
    }
}

/// Drops `array`, so that the caller may be left as the buffer's only owner.
fn into_values<T: ArrowPrimitiveType>(array: ArrayRef) -> ScalarBuffer<T::Native> {
    array.as_primitive::<T>().values().clone()
}

fn into_f64<T: ArrowPrimitiveType<Native = i64>>(array: ArrayRef) -> ScalarBuffer<f64> {
    // Collecting a vector into one of the same size reuses its memory.
    let integers = Vec::from(into_values::<T>(array));
    Vec::from_iter(integers.into_iter().map(|x| x as f64)).into()
}

/// Whether single precision holds each of these exactly.
fn fits_f32(integers: &PrimitiveArray<Int64Type>) -> bool {
    let mut values = integers.values().iter().enumerate();
    values.all(|(row, x)| x.unsigned_abs() <= 1 << f32::MANTISSA_DIGITS || integers.is_null(row))
}

/// The code of each string.
fn look_up(texts: &dyn Array, levels: &HashMap<String, u32>) -> Option<Vec<u32>> {
    let texts = texts.as_string_opt::<i32>()?.iter();
    let codes = texts.map(|text| *text.and_then(|text| levels.get(text)).unwrap_or(&NO_LEVEL));
    Some(codes.collect())
}

fn fill_nulls<T: ArrowNativeType>(
    values: ScalarBuffer<T>,
    nulls: Option<NullBuffer>,
    filler: T,
) -> ScalarBuffer<T> {
    let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else {
        return values;
    };
    // Copies only a buffer that is shared or sliced.
    let mut values = Vec::from(values);
    for row in (!nulls.inner()).set_indices() {
        values[row] = filler;
    }
    values.into()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{
        BooleanArray, DictionaryArray, Float64Array, Int64Array, StringArray,
        TimestampMicrosecondArray,
    };

    use super::*;

    fn show(column: Option<Column>) -> String {
        match column {
            Some(Column::F32(values)) => format!("f32 {:?}", &values[..]),
            Some(Column::F64(values)) => format!("f64 {:?}", &values[..]),
            Some(Column::Codes(codes)) => format!("codes {:?}", &codes[..]),
            _ => "refused".to_owned(),
        }
    }

    /// Leaves out the first row, so that every array has an offset.
    fn numbers(array: impl Array) -> String {
        show(Column::numbers(array.slice(1, array.len() - 1)))
    }

    #[test]
    fn a_null_number_is_nan_and_small_integers_are_single() {
        let booleans = BooleanArray::from(vec![None, Some(true), None, Some(false)]);
        assert_eq!(numbers(booleans), "f32 [1.0, NaN, 0.0]");
        let times = TimestampMicrosecondArray::from(vec![None, Some(5), None]);
        assert_eq!(numbers(times.with_timezone("UTC")), "f64 [5.0, NaN]");
        let large = Int64Array::from(vec![0, (1 << 24) + 1]);
        assert_eq!(numbers(large), "f64 [16777217.0]");
        let large_only_where_null = Int64Array::new(
            vec![i64::MAX, -3, i64::MAX].into(),
            Some(vec![true, true, false].into()),
        );
        assert_eq!(numbers(large_only_where_null), "f32 [-3.0, NaN]");
        assert_eq!(numbers(StringArray::from(vec!["1", "2"])), "refused");
    }

    #[test]
    fn nulls_are_filled_in_place_unless_the_array_is_shared() {
        let array: ArrayRef = Arc::new(Float64Array::from(vec![Some(1.0), None]));
        let original = array.as_primitive::<Float64Type>().values().as_ptr();
        let address = |array| match Column::numbers(array) {
            Some(Column::F64(values)) => values.as_ptr(),
            _ => panic!("not doubles"),
        };
        assert_ne!(address(array.clone()), original);
        assert_eq!(address(array), original);
    }

    #[test]
    fn text_has_the_same_codes_in_either_encoding() {
        let levels = HashMap::from_iter([("a".to_owned(), 0), ("b".to_owned(), 1)]);
        let cells = [Some("a"), Some("b"), None, Some("new"), Some("a")];
        let plain = StringArray::from_iter(cells).slice(1, 4);
        let dictionary = DictionaryArray::<UInt32Type>::from_iter(cells).slice(1, 4);
        let expected = format!("codes {:?}", [1, NO_LEVEL, NO_LEVEL, 0]);
        assert_eq!(show(Column::codes(&plain, &levels)), expected);
        assert_eq!(show(Column::codes(&dictionary, &levels)), expected);
    }
}

//! Making arrays from their parts, without a copy, and from other arrays.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, DictionaryArray, ListArray, RecordBatch, RecordBatchOptions, StringArray,
    TimestampMicrosecondArray, UInt32Array, cast::AsArray, make_array, new_null_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType as Arrow, Field, Schema};

use crate::DataType;

/// A batch of named columns. Panics unless each has so many rows.
pub fn batch<'a>(
    names: impl IntoIterator<Item = &'a str>,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> RecordBatch {
    let fields: Vec<Field> = std::iter::zip(names, &columns)
        .map(|(name, column)| Field::new(name, column.data_type().clone(), true))
        .collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)
        .expect("each column has a name, and the batch's rows")
}

/// A column of nothing but nulls.
pub fn nulls(data_type: &DataType, rows: usize) -> ArrayRef {
    new_null_array(&data_type.to_arrow(), rows)
}

pub fn timestamps(micros: impl Into<ScalarBuffer<i64>>, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(TimestampMicrosecondArray::new(micros.into(), nulls).with_timezone("UTC"))
}

/// Text as codes and levels. `None` if a row that is not null has a code without a level.
pub fn dictionary(
    codes: Vec<u32>,
    levels: StringArray,
    nulls: Option<NullBuffer>,
) -> Option<ArrayRef> {
    // Unlike Arrow's own test, this vectorises.
    let count = levels.len() as u32;
    let any_beyond = codes.iter().fold(false, |any, &code| any | (code >= count));
    let keys = UInt32Array::new(codes.into(), nulls);
    let dictionary = if any_beyond {
        DictionaryArray::try_new(keys, Arc::new(levels)).ok()?
    } else {
        // SAFETY: every code was just found to be below the number of levels.
        unsafe { DictionaryArray::new_unchecked(keys, Arc::new(levels)) }
    };
    Some(Arc::new(dictionary))
}

/// A column of lists. Panics unless the parts fit each other in length.
pub fn lists(
    offsets: OffsetBuffer<i32>,
    items: StringArray,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let item = Arc::new(Field::new_list_field(Arrow::Utf8, true));
    Arc::new(ListArray::new(item, offsets, Arc::new(items), nulls))
}

/// The same values with other nulls. Panics if that uncovers a dictionary's code without a level.
pub fn with_nulls(array: &dyn Array, nulls: Option<NullBuffer>) -> ArrayRef {
    let data = array.to_data().into_builder().nulls(nulls).build();
    make_array(data.expect("the nulls fit the array"))
}

/// The given rows, in the given order.
pub fn take(array: &dyn Array, rows: &[u32]) -> ArrayRef {
    take_or_null(array, &UInt32Array::from(rows.to_vec()))
}

/// Spells a dictionary out. Any other array stays as it is.
pub fn plain(array: &ArrayRef) -> ArrayRef {
    match array.as_any_dictionary_opt() {
        Some(dictionary) => take_or_null(dictionary.values(), dictionary.keys()),
        None => array.clone(),
    }
}

/// A null among the `rows` gives a null that holds no text or items.
pub(super) fn take_or_null(array: &dyn Array, rows: &dyn Array) -> ArrayRef {
    arrow_select::take::take(array, rows, None).expect("a block's text is limited to 2 GiB")
}

/// The rows of one or more arrays of one column. `None` if their text is too long for one array.
pub fn concat(pieces: &[ArrayRef]) -> Option<ArrayRef> {
    if let [only] = pieces {
        return Some(only.clone());
    }
    let pieces: Vec<ArrayRef> = pieces.iter().map(plain).collect();
    let pieces: Vec<&dyn Array> = pieces.iter().map(AsRef::as_ref).collect();
    arrow_select::concat::concat(&pieces).ok()
}

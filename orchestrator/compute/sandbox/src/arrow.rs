//! Between Arrow's arrays and a guest's columns.
//!
//! Both have the same layout, so a buffer moves if nothing else holds it and it is not a slice.
//!
//! | Guest | Arrow |
//! |---|---|
//! | Boolean, integer, floats | `Boolean`, `Int64`, `Float32`, `Float64` |
//! | Timestamp | `Timestamp(Microsecond, "UTC")` |
//! | Text | `Utf8` or `Dictionary(UInt32, Utf8)` |
//! | List of text | `List<Utf8>` |
//! | Vector | `List<Struct<index: UInt32, value: Float32>>` |

use std::{ops::Range, sync::Arc};

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, DictionaryArray, Float32Array, Float64Array,
    Int64Array, ListArray, PrimitiveArray, StringArray, StructArray, TimestampMicrosecondArray,
    UInt32Array,
    types::{Float32Type, Float64Type, Int64Type, TimestampMicrosecondType, UInt32Type},
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, Field, TimeUnit};
use millrace_contract::Failure;
use millrace_sdk::{self as sdk, Batch, Bits, Column, Strings, Values, Vectors};

use crate::explain::malformed;

/// A batch that is larger goes to a guest in pieces.
const MAX_BATCH_BYTES: usize = 64 << 20;

/// A batch of `rows` rows, without label or keys.
pub fn batch(arrays: impl IntoIterator<Item = ArrayRef>, rows: usize) -> Result<Batch, Failure> {
    let columns = arrays.into_iter().map(to_guest);
    let mut batch = Batch::new(columns.collect::<Result<_, _>>()?);
    batch.rows = rows;
    Ok(batch)
}

/// The batch, in as many pieces as it takes to keep each small enough for one call.
pub fn pieces(batch: Batch) -> Vec<Batch> {
    let bytes: usize = batch.columns.iter().map(Column::size).sum();
    if batch.rows <= 1 || bytes <= MAX_BATCH_BYTES {
        return vec![batch];
    }
    let rows: Vec<u32> = (0..batch.rows as u32).collect();
    let (first, second) = rows.split_at(batch.rows.div_ceil(2));
    let halves = [batch.take(first), batch.take(second)];
    drop(batch);
    halves.into_iter().flat_map(pieces).collect()
}

/// An array as a guest takes it, with 0 in each null number as the WIT promises.
pub fn to_guest(array: ArrayRef) -> Result<Column, Failure> {
    guest_column(array)
        .map_err(|error| Failure::crash(format!("a column of the table is malformed: {error}")))
}

/// A guest's column as an array. Being a [`Column`], it is already known to be well formed.
pub fn from_guest(column: Column) -> Result<ArrayRef, Failure> {
    array(column).map_err(|error| malformed(format_args!("returned a malformed column: {error}")))
}

fn guest_column(array: ArrayRef) -> sdk::Result<Column> {
    let nulls = array.logical_nulls();
    let values = match array.data_type() {
        DataType::Boolean => {
            let (values, _) = downcast::<BooleanArray>(array)?.into_parts();
            Values::Boolean(match &nulls {
                Some(nulls) => bits(&(&values & nulls.inner()))?,
                None => bits(&values)?,
            })
        }
        DataType::Int64 => Values::Integer(numbers::<Int64Type>(array)?),
        DataType::Float32 => Values::Float32(numbers::<Float32Type>(array)?),
        DataType::Float64 => Values::Float64(numbers::<Float64Type>(array)?),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            Values::Timestamp(numbers::<TimestampMicrosecondType>(array)?)
        }
        DataType::Dictionary(..) => {
            let (keys, levels) = downcast::<DictionaryArray<UInt32Type>>(array)?.into_parts();
            let (_, codes, _) = keys.into_parts();
            Values::Dictionary {
                codes: codes.into(),
                levels: strings(levels)?,
            }
        }
        DataType::List(_) => lists(downcast(array)?)?,
        _ => Values::Text(strings(array)?),
    };
    let validity = nulls.map(|nulls| bits(nulls.inner()));
    Column::new(values, validity.transpose()?)
}

/// Drops `array`, so that the result may be left as its buffers' only owner.
fn downcast<A: Array + Clone + 'static>(array: ArrayRef) -> sdk::Result<A> {
    let typed = array.as_any().downcast_ref::<A>().cloned();
    typed.ok_or_else(|| sdk::Error::invalid(format!("it has type {}", array.data_type())))
}

fn bits(bits: &BooleanBuffer) -> sdk::Result<Bits> {
    Bits::from_bytes(bits.sliced()[..bits.len().div_ceil(8)].to_vec(), bits.len())
}

fn numbers<T: ArrowPrimitiveType>(array: ArrayRef) -> sdk::Result<Vec<T::Native>> {
    let (_, values, nulls) = downcast::<PrimitiveArray<T>>(array)?.into_parts();
    let mut values = Vec::from(values);
    if let Some(nulls) = nulls {
        for row in (!nulls.inner()).set_indices() {
            values[row] = T::Native::default();
        }
    }
    Ok(values)
}

fn strings(array: ArrayRef) -> sdk::Result<Strings> {
    let (offsets, bytes, _) = downcast::<StringArray>(array)?.into_parts();
    let (offsets, used) = offsets_from_zero(offsets);
    let bytes = ScalarBuffer::<u8>::new(bytes, used.start, used.len());
    Strings::from_parts(offsets, bytes.into())
}

fn lists(array: ListArray) -> sdk::Result<Values> {
    let (_, offsets, all_items, _) = array.into_parts();
    let (offsets, used) = offsets_from_zero(offsets);
    let items = all_items.slice(used.start, used.len());
    drop(all_items);
    if items.data_type() == &DataType::Utf8 {
        let items = strings(items)?;
        return Ok(Values::TextList { offsets, items });
    }
    let (_, fields, _) = downcast::<StructArray>(items)?.into_parts();
    let Ok([indices, values]) = <[ArrayRef; 2]>::try_from(fields) else {
        return Err(sdk::Error::invalid("its cells are not pairs"));
    };
    let indices = numbers::<UInt32Type>(indices)?;
    let values = numbers::<Float32Type>(values)?;
    Vectors::from_parts(offsets, indices, values).map(Values::Vector)
}

/// A guest's offsets start at 0, but those of a slice do not. Also gives the items that they span.
fn offsets_from_zero(offsets: OffsetBuffer<i32>) -> (Vec<u32>, Range<usize>) {
    let first = offsets.first();
    let last = offsets.last();
    let offsets = Vec::from(offsets.into_inner()).into_iter();
    let offsets = offsets.map(|offset| (offset - first) as u32).collect();
    (offsets, first as usize..last as usize)
}

fn array(column: Column) -> sdk::Result<ArrayRef> {
    let (values, validity) = column.into_parts();
    let nulls = validity.map(|bits| NullBuffer::new(bit_buffer(bits)));
    Ok(match values {
        Values::Boolean(bits) => Arc::new(BooleanArray::new(bit_buffer(bits), nulls)),
        Values::Integer(values) => Arc::new(Int64Array::new(values.into(), nulls)),
        Values::Float32(values) => Arc::new(Float32Array::new(values.into(), nulls)),
        Values::Float64(values) => Arc::new(Float64Array::new(values.into(), nulls)),
        Values::Timestamp(values) => {
            Arc::new(TimestampMicrosecondArray::new(values.into(), nulls).with_timezone("UTC"))
        }
        Values::Text(strings) => string_array(strings, nulls)?,
        Values::Dictionary { codes, levels } => {
            let keys = UInt32Array::new(codes.into(), nulls);
            Arc::new(DictionaryArray::try_new(keys, string_array(levels, None)?)?)
        }
        Values::TextList { offsets, items } => {
            list_array(offsets, string_array(items, None)?, nulls)?
        }
        Values::Vector(vectors) => {
            let (offsets, indices, values) = vectors.into_parts();
            let fields = vec![
                Field::new("index", DataType::UInt32, false),
                Field::new("value", DataType::Float32, false),
            ];
            let indices = Arc::new(UInt32Array::from(indices));
            let values = Arc::new(Float32Array::from(values));
            let cells = StructArray::try_new(fields.into(), vec![indices, values], None)?;
            list_array(offsets, Arc::new(cells), nulls)?
        }
    })
}

fn bit_buffer(bits: Bits) -> BooleanBuffer {
    let len = bits.len();
    BooleanBuffer::new(bits.into_bytes().into(), 0, len)
}

fn string_array(strings: Strings, nulls: Option<NullBuffer>) -> sdk::Result<ArrayRef> {
    let (offsets, bytes) = strings.into_parts();
    let array = StringArray::try_new(offset_buffer(offsets)?, bytes.into(), nulls)?;
    Ok(Arc::new(array))
}

fn list_array(ends: Vec<u32>, items: ArrayRef, nulls: Option<NullBuffer>) -> sdk::Result<ArrayRef> {
    let item = Field::new("item", items.data_type().clone(), true);
    let array = ListArray::try_new(item.into(), offset_buffer(ends)?, items, nulls)?;
    Ok(Arc::new(array))
}

/// A guest's offsets rise, but may pass the largest of Arrow's, which are signed.
fn offset_buffer(offsets: Vec<u32>) -> sdk::Result<OffsetBuffer<i32>> {
    if offsets.last().is_some_and(|&last| last > i32::MAX as u32) {
        return Err(sdk::Error::invalid("it holds 2 GiB or more"));
    }
    let signed: Vec<i32> = offsets.into_iter().map(u32::cast_signed).collect();
    Ok(OffsetBuffer::new(signed.into()))
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;

    use super::*;

    /// A column of each encoding, in which rows 1 and 9 of 11 are null.
    fn columns() -> Vec<Column> {
        let rows = || (0..11).map(|row| if row % 8 == 1 { 0 } else { row });
        let texts: Strings = rows().map(|row| "é".repeat(row as usize)).collect();
        let mut vectors = Vectors::default();
        for row in rows() {
            vectors.push(&mut (0..row % 3).map(|slot| (slot, row as f32)).collect());
        }
        let values = [
            Values::Boolean(rows().map(|row| row % 3 == 2).collect()),
            Values::Integer(rows().map(i64::from).collect()),
            Values::Float32(rows().map(|row| row as f32).collect()),
            Values::Float64(rows().map(f64::from).collect()),
            Values::Timestamp(rows().map(i64::from).collect()),
            Values::Text(texts.clone()),
            Values::Dictionary {
                codes: rows().collect(),
                levels: texts.clone(),
            },
            Values::TextList {
                offsets: vec![0, 2, 2, 3, 3, 6, 7, 8, 9, 10, 10, 11],
                items: texts,
            },
            Values::Vector(vectors),
        ];
        let validity: Bits = (0..11).map(|row| row % 8 != 1).collect();
        let columns = values.map(|values| Column::new(values, Some(validity.clone())).unwrap());
        columns.into()
    }

    #[test]
    fn every_slice_of_every_kind_of_column_comes_back_the_same() {
        for column in columns() {
            let array = from_guest(column.clone()).unwrap();
            array.to_data().validate_full().unwrap();
            assert_eq!(to_guest(array.clone()).unwrap(), column);
            for (start, len) in [(0, 0), (0, 5), (3, 7), (8, 3), (11, 0)] {
                let slice = array.slice(start, len);
                let back = from_guest(to_guest(slice.clone()).unwrap()).unwrap();
                assert_eq!(&back, &slice);
            }
        }
    }

    #[test]
    fn a_null_number_reaches_a_guest_as_zero_in_the_same_buffer() {
        let array = Int64Array::new(vec![4, 5].into(), Some(vec![true, false].into()));
        let address = array.values().as_ptr();
        let column = to_guest(Arc::new(array)).unwrap();
        assert_eq!(column.values(), &Values::Integer(vec![4, 0]));
        let back = from_guest(column).unwrap();
        assert_eq!(back.as_primitive::<Int64Type>().values().as_ptr(), address);
    }

    #[test]
    fn a_batch_too_large_for_one_call_goes_in_pieces() {
        let texts = vec!["x".repeat(1 << 20); 65].into_iter().collect();
        let pieces = pieces(Batch::new(vec![texts]).with_keys(0));
        let rows: Vec<_> = pieces.iter().map(|piece| piece.rows).collect();
        assert_eq!(rows, [33, 32]);
        assert_eq!(pieces[1].keys[0], Batch::key(33));
    }
}

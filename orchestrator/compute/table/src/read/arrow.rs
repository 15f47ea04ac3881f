//! From Arrow's many types to a table's few.

use std::fmt::Write;

use arrow_array::{Array, ArrowPrimitiveType, OffsetSizeTrait, cast::AsArray, types::*};
use arrow_schema::{DataType as Arrow, TimeUnit};

use crate::{Column, DataType, Texts, Values, limits, time::MICROS_PER_DAY};

/// `None` for a type that a table cannot hold.
pub(super) fn data_type(arrow: &Arrow) -> Option<DataType> {
    Some(match arrow {
        Arrow::Boolean => DataType::Bool,
        _ if arrow.is_integer() => DataType::Int,
        Arrow::Decimal32(_, 0)
        | Arrow::Decimal64(_, 0)
        | Arrow::Decimal128(_, 0)
        | Arrow::Decimal256(_, 0) => DataType::Int,
        Arrow::Float16 | Arrow::Float32 => DataType::F32,
        _ if arrow.is_numeric() => DataType::F64,
        Arrow::Null | Arrow::Duration(_) | Arrow::Time32(_) | Arrow::Time64(_) => DataType::F64,
        Arrow::Timestamp(..) | Arrow::Date32 | Arrow::Date64 => DataType::Timestamp,
        Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => DataType::Text,
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => {
            DataType::Text
        }
        Arrow::Dictionary(_, values) => data_type(values)?,
        Arrow::List(item) | Arrow::LargeList(item) | Arrow::FixedSizeList(item, _) => {
            data_type(item.data_type())
                .filter(|item| *item != DataType::List)
                .map(|_| DataType::List)?
        }
        _ => return None,
    })
}

/// The array as a column of its [`data_type`], except that integers too large for that come as text.
///
/// The error completes a sentence that starts with the column's name.
pub(super) fn column(array: &dyn Array) -> Result<Column, String> {
    fn map<T: ArrowPrimitiveType, U>(
        array: &dyn Array,
        convert: impl Fn(T::Native) -> U,
    ) -> Vec<U> {
        array
            .as_primitive::<T>()
            .values()
            .iter()
            .map(|&value| convert(value))
            .collect()
    }
    fn ints<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> Values {
        Values::Int(map::<T, _>(array, Into::into))
    }
    fn seconds<T: ArrowPrimitiveType<Native: Into<i64>>>(
        array: &dyn Array,
        per_second: f64,
    ) -> Values {
        Values::F64(map::<T, _>(array, |ticks| ticks.into() as f64 / per_second))
    }
    fn micros<T: ArrowPrimitiveType<Native: Into<i64>>>(
        array: &dyn Array,
        per_tick: i64,
    ) -> Values {
        Values::Timestamp(map::<T, _>(array, |ticks| {
            ticks.into().saturating_mul(per_tick)
        }))
    }

    let values = match array.data_type() {
        Arrow::Null => return Ok(Column::nulls(&DataType::F64, array.len())),
        Arrow::Dictionary(..) => return dictionary(array),
        Arrow::Boolean => Values::Bool(array.as_boolean().values().iter().map(u8::from).collect()),
        Arrow::Int8 => ints::<Int8Type>(array),
        Arrow::Int16 => ints::<Int16Type>(array),
        Arrow::Int32 => ints::<Int32Type>(array),
        Arrow::Int64 => ints::<Int64Type>(array),
        Arrow::UInt8 => ints::<UInt8Type>(array),
        Arrow::UInt16 => ints::<UInt16Type>(array),
        Arrow::UInt32 => ints::<UInt32Type>(array),
        Arrow::UInt64 => wide::<UInt64Type>(array, 0, |value| value.try_into().ok()),
        Arrow::Decimal32(_, scale) => {
            wide::<Decimal32Type>(array, *scale, |value| Some(value.into()))
        }
        Arrow::Decimal64(_, scale) => wide::<Decimal64Type>(array, *scale, Some),
        Arrow::Decimal128(_, scale) => {
            wide::<Decimal128Type>(array, *scale, |value| value.try_into().ok())
        }
        Arrow::Decimal256(_, scale) => {
            wide::<Decimal256Type>(array, *scale, |value| value.to_i128()?.try_into().ok())
        }
        Arrow::Float16 => Values::F32(map::<Float16Type, _>(array, |value| value.to_f32())),
        Arrow::Float32 => Values::F32(array.as_primitive::<Float32Type>().values().to_vec()),
        Arrow::Float64 => Values::F64(array.as_primitive::<Float64Type>().values().to_vec()),
        Arrow::Date32 => micros::<Date32Type>(array, MICROS_PER_DAY),
        Arrow::Date64 => micros::<Date64Type>(array, 1000),
        Arrow::Timestamp(TimeUnit::Second, _) => micros::<TimestampSecondType>(array, 1_000_000),
        Arrow::Timestamp(TimeUnit::Millisecond, _) => {
            micros::<TimestampMillisecondType>(array, 1000)
        }
        Arrow::Timestamp(TimeUnit::Microsecond, _) => micros::<TimestampMicrosecondType>(array, 1),
        Arrow::Timestamp(TimeUnit::Nanosecond, _) => {
            Values::Timestamp(map::<TimestampNanosecondType, _>(array, |nanos| {
                nanos.div_euclid(1000)
            }))
        }
        Arrow::Duration(TimeUnit::Second) => seconds::<DurationSecondType>(array, 1.0),
        Arrow::Duration(TimeUnit::Millisecond) => seconds::<DurationMillisecondType>(array, 1e3),
        Arrow::Duration(TimeUnit::Microsecond) => seconds::<DurationMicrosecondType>(array, 1e6),
        Arrow::Duration(TimeUnit::Nanosecond) => seconds::<DurationNanosecondType>(array, 1e9),
        Arrow::Time32(TimeUnit::Second) => seconds::<Time32SecondType>(array, 1.0),
        Arrow::Time32(TimeUnit::Millisecond) => seconds::<Time32MillisecondType>(array, 1e3),
        Arrow::Time64(TimeUnit::Microsecond) => seconds::<Time64MicrosecondType>(array, 1e6),
        Arrow::Time64(TimeUnit::Nanosecond) => seconds::<Time64NanosecondType>(array, 1e9),
        Arrow::Utf8 => texts(array.as_string::<i32>().iter().map(Ok))?,
        Arrow::LargeUtf8 => texts(array.as_string::<i64>().iter().map(Ok))?,
        Arrow::Utf8View => texts(array.as_string_view().iter().map(Ok))?,
        Arrow::Binary => texts(array.as_binary::<i32>().iter().map(utf8))?,
        Arrow::LargeBinary => texts(array.as_binary::<i64>().iter().map(utf8))?,
        Arrow::BinaryView => texts(array.as_binary_view().iter().map(utf8))?,
        Arrow::FixedSizeBinary(_) => {
            let hex: Vec<_> = array
                .as_fixed_size_binary()
                .iter()
                .map(|bytes| bytes.map(hex))
                .collect();
            texts(hex.iter().map(|text| Ok(text.as_deref())))?
        }
        Arrow::List(_) => list::<i32>(array)?,
        Arrow::LargeList(_) => list::<i64>(array)?,
        Arrow::FixedSizeList(_, len) => list_of(
            array.as_fixed_size_list().values(),
            (0..=array.len()).map(|row| row * *len as usize),
        )?,
        other => return Err(format!("has the type {other}, which a table cannot hold")),
    };
    Ok(Column {
        values,
        validity: array.nulls().map(|nulls| nulls.inner().sliced().to_vec()),
    })
}

/// Decimals, and integers that may not fit in 63 bits.
fn wide<T: ArrowPrimitiveType<Native: ToString>>(
    array: &dyn Array,
    scale: i8,
    narrow: fn(T::Native) -> Option<i64>,
) -> Values {
    let values = array
        .as_primitive::<T>()
        .iter()
        .map(Option::unwrap_or_default);
    if scale != 0 {
        // Both ways give the nearest float, as the same number in a CSV file would.
        let float =
            |value: T::Native| match narrow(value).filter(|small| small.unsigned_abs() < 1 << 53) {
                Some(small) if (0..=22).contains(&scale) => {
                    small as f64 / 10_i128.pow(scale as u32) as f64
                }
                _ => format!("{}e{}", value.to_string(), -i32::from(scale))
                    .parse()
                    .unwrap_or(f64::NAN),
            };
        return Values::F64(values.map(float).collect());
    }
    values
        .clone()
        .map(narrow)
        .collect::<Option<_>>()
        .map(Values::Int)
        .unwrap_or_else(|| {
            let digits: Vec<String> = values.map(|value| value.to_string()).collect();
            Values::Text(digits.iter().map(String::as_str).collect())
        })
}

fn texts<'a>(
    cells: impl Iterator<Item = Result<Option<&'a str>, String>>,
) -> Result<Values, String> {
    let mut texts = Texts::default();
    for cell in cells {
        let cell = cell?.unwrap_or_default();
        if texts.data.len() + cell.len() > limits::BLOCK_BYTES {
            return Err(format!(
                "has over {} MiB of text in one block, which is the limit",
                limits::BLOCK_BYTES >> 20
            ));
        }
        texts.push(cell);
    }
    Ok(Values::Text(texts))
}

fn utf8(bytes: Option<&[u8]>) -> Result<Option<&str>, String> {
    bytes
        .map(str::from_utf8)
        .transpose()
        .map_err(|_| "holds bytes that are not text".to_owned())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

fn dictionary(array: &dyn Array) -> Result<Column, String> {
    let dictionary = array.as_any_dictionary();
    let levels = dictionary.values();
    if levels.is_empty() {
        return Ok(Column::nulls(
            &data_type(levels.data_type()).unwrap_or(DataType::Text),
            array.len(),
        ));
    }
    // A dictionary may serve a whole file, and then copying it for each block costs more than it saves.
    if levels.len() > array.len() {
        return column(
            &arrow_select::take::take(levels, dictionary.keys(), None)
                .map_err(|error| error.to_string())?,
        );
    }
    let codes: Vec<u32> = dictionary
        .normalized_keys()
        .into_iter()
        .map(|code| code as u32)
        .collect();
    let values = match column(levels)? {
        Column {
            values: Values::Text(levels),
            ..
        } => Values::Dictionary { codes, levels },
        other => other.take(&codes).values,
    };
    let validity = array
        .logical_nulls()
        .map(|nulls| nulls.inner().sliced().to_vec());
    Ok(Column { values, validity })
}

fn list<O: OffsetSizeTrait>(array: &dyn Array) -> Result<Values, String> {
    let list = array.as_list::<O>();
    list_of(
        list.values(),
        list.value_offsets().iter().map(|offset| offset.as_usize()),
    )
}

/// Items of any type become text, and null items are left out.
fn list_of(all_items: &dyn Array, bounds: impl Iterator<Item = usize>) -> Result<Values, String> {
    let bounds: Vec<usize> = bounds.collect();
    let first = bounds[0];
    let used = column(&all_items.slice(first, bounds[bounds.len() - 1] - first))?;
    let (mut offsets, mut items) = (vec![0], Texts::default());
    for row in bounds.windows(2) {
        for at in row[0] - first..row[1] - first {
            match used.text(at) {
                Some(text) => items.push(text),
                None => used
                    .scalar(at)
                    .into_iter()
                    .for_each(|item| items.push(&item.to_string())),
            }
        }
        offsets.push(items.len() as u32);
    }
    Ok(Values::List { offsets, items })
}

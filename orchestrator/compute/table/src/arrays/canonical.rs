//! One form for equal values, whatever lay under the nulls and whether text came as a dictionary.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, BooleanArray, DictionaryArray,
    ListArray, PrimitiveArray, StringArray, UInt32Array,
    cast::AsArray,
    types::{Float32Type, Float64Type, Int64Type, TimestampMicrosecondType, UInt32Type},
};
use arrow_buffer::{BooleanBuffer, NullBuffer, ToByteSlice};
use arrow_schema::DataType as Arrow;

use super::{
    as_dictionary, build::take_or_null, dictionary, for_each_null, interner::Interner, plain,
};

/// The form in which these values are stored: nulls are settled, and text is a dictionary just if
/// it has at most half as many levels as rows.
pub fn canonical(array: &ArrayRef) -> ArrayRef {
    let array = settle_nulls(array);
    to_dictionary(&array).unwrap_or_else(|| plain(&array))
}

/// Gives nulls the form that they have in a table: NaN is null, a null's slot holds zero or
/// nothing, and there is no bitmap without a null. Values are copied only if they must change.
pub fn settle_nulls(array: &ArrayRef) -> ArrayRef {
    let nulls = trimmed(array.nulls());
    match array.data_type() {
        Arrow::Int64 => Arc::new(settle_numbers::<Int64Type>(array, nulls)),
        Arrow::Float32 => Arc::new(settle_numbers::<Float32Type>(array, nulls)),
        Arrow::Float64 => Arc::new(settle_numbers::<Float64Type>(array, nulls)),
        Arrow::Timestamp(..) => Arc::new(settle_numbers::<TimestampMicrosecondType>(array, nulls)),
        Arrow::List(_) => settle_lists(array.as_list(), nulls),
        _ if array.nulls().is_none() => array.clone(),
        Arrow::Boolean => {
            let values = array.as_boolean().values();
            let values = match &nulls {
                Some(nulls) => values & nulls.inner(),
                None => values.clone(),
            };
            Arc::new(BooleanArray::new(values, nulls))
        }
        Arrow::Dictionary(..) => {
            let old = array.as_dictionary::<UInt32Type>();
            let codes = settle_numbers::<UInt32Type>(old.keys(), nulls);
            // SAFETY: the same rows are null as in `old`, and the others keep their codes.
            Arc::new(unsafe { DictionaryArray::new_unchecked(codes, old.values().clone()) })
        }
        _ => {
            let old = array.as_string::<i32>();
            if old.offsets().has_non_empty_nulls(nulls.as_ref()) {
                return without_hidden_items(old);
            }
            let (offsets, bytes, _) = old.clone().into_parts();
            // SAFETY: the offsets and bytes are those of `old`, whose nulls these equal.
            Arc::new(unsafe { StringArray::new_unchecked(offsets, bytes, nulls) })
        }
    }
}

/// The bitmap from the start of its buffer and with its padding clear, if it has a null.
fn trimmed(nulls: Option<&NullBuffer>) -> Option<NullBuffer> {
    let bits = nulls.filter(|nulls| nulls.null_count() > 0)?.inner();
    let words = bits.bit_chunks().iter_padded();
    let mut bytes: Vec<u8> = words.flat_map(u64::to_le_bytes).collect();
    bytes.truncate(bits.len().div_ceil(8));
    NullBuffer::from_unsliced_buffer(bytes, bits.len())
}

fn settle_numbers<T: ArrowPrimitiveType>(
    array: &dyn Array,
    mut nulls: Option<NullBuffer>,
) -> PrimitiveArray<T> {
    fn is_nan<T: PartialOrd>(value: &T) -> bool {
        value.partial_cmp(value).is_none()
    }
    let values = array.as_primitive::<T>().values();
    // Without a short cut, the common case of no NaN vectorises.
    if values.iter().fold(false, |any, value| any | is_nan(value)) {
        let numbers = BooleanBuffer::collect_bool(values.len(), |row| !is_nan(&values[row]));
        nulls = trimmed(NullBuffer::union(nulls.as_ref(), Some(&numbers.into())).as_ref());
    }
    let mut settled = PrimitiveArray::<T>::new(values.clone(), nulls.clone());
    let zero = T::Native::ZERO;
    let mut copy = None;
    for_each_null(&settled, |row| {
        // By its bytes, since -0 equals 0.
        if values[row].to_byte_slice() != zero.to_byte_slice() {
            copy.get_or_insert_with(|| values.to_vec())[row] = zero;
        }
    });
    if let Some(copy) = copy {
        settled = PrimitiveArray::new(copy.into(), nulls);
    }
    settled.with_data_type(array.data_type().clone())
}

/// Also lets go of the items outside a slice.
fn settle_lists(lists: &ListArray, nulls: Option<NullBuffer>) -> ArrayRef {
    if lists.offsets().has_non_empty_nulls(nulls.as_ref()) {
        return without_hidden_items(lists);
    }
    let (item, offsets, items, _) = lists.clone().into_parts();
    let first = offsets.first();
    let items = items.slice(first as usize, (offsets.last() - first) as usize);
    Arc::new(ListArray::new(item, offsets.subtract(first), items, nulls))
}

fn without_hidden_items(array: &dyn Array) -> ArrayRef {
    let rows = (0..array.len() as u32).collect();
    take_or_null(array, &UInt32Array::new(rows, trimmed(array.nulls())))
}

/// Text with its levels in order of first appearance, unless they are too many to be worth it.
fn to_dictionary(array: &dyn Array) -> Option<ArrayRef> {
    let most_levels = array.len() / 2;
    let old = as_dictionary(array);
    let texts = old.map(|(_, levels)| levels).or(array.as_string_opt())?;
    let nulls = array.nulls();
    let mut interner = Interner::new(texts, texts.len().min(most_levels + 1));
    let mut codes = vec![0; array.len()];
    let slots = codes.iter_mut().enumerate();
    let present = slots.filter(|(row, _)| nulls.is_none_or(|nulls| nulls.is_valid(*row)));
    if let Some((old_codes, _)) = old {
        let mut renumbered = vec![u32::MAX; texts.len()];
        for (row, code) in present {
            let old = old_codes[row] as usize;
            if renumbered[old] == u32::MAX {
                renumbered[old] = interner.code(old);
                if interner.count() > most_levels {
                    return None;
                }
            }
            *code = renumbered[old];
        }
    } else {
        for (row, code) in present {
            *code = interner.code(row);
            if interner.count() > most_levels {
                return None;
            }
        }
    }
    if interner.count() == 0 {
        return None;
    }
    dictionary(codes, interner.into_levels(), nulls.cloned())
}

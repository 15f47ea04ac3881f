//! One block of one column as bytes: its flags, a bitmap if it has nulls, and then its values.

use std::{hash::Hasher, sync::Arc};

use arrow_array::{
    Array, ArrayRef, BooleanArray, Float32Array, Float64Array, Int64Array, StringArray,
    cast::AsArray,
    types::{Float32Type, Float64Type, Int64Type, TimestampMicrosecondType},
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::DataType as Arrow;
use twox_hash::XxHash64;

use super::{
    numbers::{self, Layout, Number},
    packing::{self, pack_decimals, pack_integers, pack_times},
};
use crate::{
    DataType,
    arrays::{self, Vectors, values},
};

const HAS_NULLS: u8 = 1;
const DICTIONARY: u8 = 2;
const PACKED: u8 = 4;

/// One block of one column, ready to be stored.
pub struct Chunk {
    /// Empty when the block is to be read from the column's earlier source.
    pub(super) bytes: Vec<u8>,
    pub(super) nulls: u32,
    /// Of the bytes.
    pub(super) checksum: u64,
    /// The checksum before packing, which is the same for these values in every release.
    pub(super) identity: u64,
}

impl Chunk {
    /// Equal values give equal bytes.
    pub fn encode(array: &ArrayRef) -> Self {
        Self::encode_canonical(&arrays::canonical(array))
    }

    /// For an array that came from [`arrays::canonical`].
    pub fn encode_canonical(array: &dyn Array) -> Self {
        let mut out = vec![0];
        if let Some(nulls) = array.nulls() {
            out[0] |= HAS_NULLS;
            out.extend_from_slice(&nulls.validity()[..array.len().div_ceil(8)]);
        }
        let nulls = array.null_count() as u32;
        match array.data_type() {
            Arrow::Int64 => Self::wide(out, nulls, values::<Int64Type>(array), pack_integers),
            Arrow::Float64 => Self::wide(out, nulls, values::<Float64Type>(array), pack_decimals),
            Arrow::Timestamp(..) => {
                let micros = values::<TimestampMicrosecondType>(array);
                Self::wide(out, nulls, micros, pack_times)
            }
            _ => {
                encode_others(array, &mut out);
                Self::new(out, nulls)
            }
        }
    }

    /// Numbers of eight bytes are packed, if no other layout saves room and that does.
    fn wide<T: Number>(
        mut header: Vec<u8>,
        nulls: u32,
        values: &[T],
        pack: fn(&[T], &mut Vec<u8>) -> Option<()>,
    ) -> Self {
        let layout = Layout::of(values);
        if layout == Layout::Plain {
            let unpacked = [&header[..], &[numbers::PLAIN], bytemuck::cast_slice(values)];
            let unpacked_len = unpacked.iter().map(|piece| piece.len()).sum();
            let mut packed = header.clone();
            packed[0] |= PACKED;
            if pack(values, &mut packed).is_some() && packed.len() < unpacked_len {
                return Self {
                    identity: checksum_of_pieces(&unpacked),
                    ..Self::new(packed, nulls)
                };
            }
        }
        layout.encode(values, &mut header);
        Self::new(header, nulls)
    }

    /// A block of a hidden column, which has no nulls.
    pub(crate) fn of_numbers<T: Number>(values: &[T]) -> Self {
        let mut out = vec![0];
        numbers::encode(values, &mut out);
        Self::new(out, 0)
    }

    pub(crate) fn unchanged(nulls: u32) -> Self {
        Self {
            bytes: Vec::new(),
            nulls,
            checksum: 0,
            identity: 0,
        }
    }

    fn new(bytes: Vec<u8>, nulls: u32) -> Self {
        let checksum = checksum(&bytes);
        Self {
            bytes,
            nulls,
            checksum,
            identity: checksum,
        }
    }
}

/// Chunks are read many times, and need a guard against damage and not against an author. For that
/// this is several times faster than the hash that names objects.
pub(super) fn checksum(bytes: &[u8]) -> u64 {
    XxHash64::oneshot(0, bytes)
}

/// The [`checksum`] of the pieces, end to end.
fn checksum_of_pieces(pieces: &[&[u8]]) -> u64 {
    let mut hasher = XxHash64::with_seed(0);
    for piece in pieces {
        hasher.write(piece);
    }
    hasher.finish()
}

/// Appends to a chunk's header the values of a type that is never packed.
fn encode_others(array: &dyn Array, out: &mut Vec<u8>) {
    if let Some((codes, levels)) = arrays::as_dictionary(array) {
        out[0] |= DICTIONARY;
        out.extend((levels.len() as u32).to_le_bytes());
        encode_texts(levels, out);
        return numbers::encode(codes, out);
    }
    match array.data_type() {
        Arrow::Boolean => {
            let bytes: Vec<u8> = array.as_boolean().values().iter().map(u8::from).collect();
            numbers::encode(&bytes, out);
        }
        Arrow::Float32 => numbers::encode(values::<Float32Type>(array), out),
        Arrow::List(_) => {
            let lists = array.as_list::<i32>();
            encode_offsets(lists.offsets(), out);
            if let Some(vectors) = Vectors::of(array) {
                numbers::encode(vectors.indices, out);
                numbers::encode(vectors.values, out);
            } else {
                encode_texts(lists.values().as_string(), out);
            }
        }
        _ => encode_texts(array.as_string(), out),
    }
}

fn encode_offsets(offsets: &OffsetBuffer<i32>, out: &mut Vec<u8>) {
    let lengths: Vec<u32> = offsets.lengths().map(|len| len as u32).collect();
    numbers::encode(&lengths, out);
}

fn encode_texts(texts: &StringArray, out: &mut Vec<u8>) {
    encode_offsets(texts.offsets(), out);
    out.extend_from_slice(arrays::joined(texts).as_bytes());
}

/// `None` unless the bytes are a sound array, since anyone can upload them.
pub(crate) fn decode(mut bytes: &[u8], data_type: &DataType, rows: usize) -> Option<ArrayRef> {
    let bytes = &mut bytes;
    let flags = *bytes.split_off_first()?;
    let mut nulls = None;
    if flags & HAS_NULLS != 0 {
        nulls = NullBuffer::from_unsliced_buffer(bytes.split_off(..rows.div_ceil(8))?, rows);
    }
    let array: ArrayRef = match data_type {
        DataType::Bool => {
            let bits = numbers::nonzero_bitmap::<u8>(&numbers::decode(bytes, rows)?);
            let values = BooleanBuffer::new(bits.into(), 0, rows);
            Arc::new(BooleanArray::new(values, nulls))
        }
        DataType::Int => {
            let values = decode_integers(bytes, flags, rows)?;
            Arc::new(Int64Array::new(values.into(), nulls))
        }
        DataType::F32 => {
            let values = numbers::decode(bytes, rows)?;
            Arc::new(Float32Array::new(values.into(), nulls))
        }
        DataType::F64 => {
            let values = match flags & PACKED {
                0 => numbers::decode(bytes, rows)?,
                _ => packing::unpack_decimals(bytes, rows)?,
            };
            Arc::new(Float64Array::new(values.into(), nulls))
        }
        DataType::Timestamp => arrays::timestamps(decode_integers(bytes, flags, rows)?, nulls),
        DataType::Text if flags & DICTIONARY == 0 => Arc::new(decode_texts(bytes, rows, nulls)?),
        DataType::Text => {
            let count = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
            let levels = decode_texts(bytes, count as usize, None)?;
            arrays::dictionary(numbers::decode(bytes, rows)?, levels, nulls)?
        }
        DataType::List => {
            let offsets = decode_offsets(bytes, rows)?;
            let items = decode_texts(bytes, offsets.last() as usize, None)?;
            arrays::lists(offsets, items, nulls)
        }
        DataType::Vector { .. } => {
            let offsets = decode_offsets(bytes, rows)?;
            let indices = numbers::decode(bytes, offsets.last() as usize)?;
            let values = numbers::decode(bytes, indices.len())?;
            arrays::vectors(offsets, indices, values, nulls)
        }
    };
    bytes.is_empty().then_some(array)
}

/// The inverse of [`Chunk::of_numbers`].
pub(crate) fn decode_numbers<T: Number>(bytes: &[u8], rows: usize) -> Option<Vec<T>> {
    let mut bytes = bytes.strip_prefix(&[0])?;
    let values = numbers::decode(&mut bytes, rows)?;
    bytes.is_empty().then_some(values)
}

fn decode_integers(bytes: &mut &[u8], flags: u8, rows: usize) -> Option<Vec<i64>> {
    match flags & PACKED {
        0 => numbers::decode(bytes, rows),
        _ => packing::unpack_integers(bytes, rows),
    }
}

fn decode_offsets(bytes: &mut &[u8], len: usize) -> Option<OffsetBuffer<i32>> {
    let lengths: Vec<u32> = numbers::decode(bytes, len)?;
    OffsetBuffer::try_from_lengths(lengths.into_iter().map(|len| len as usize)).ok()
}

fn decode_texts(bytes: &mut &[u8], len: usize, nulls: Option<NullBuffer>) -> Option<StringArray> {
    let offsets = decode_offsets(bytes, len)?;
    let data = Buffer::from_vec(bytes.split_off(..offsets.last() as usize)?.to_vec());
    if !data.is_ascii() || nulls.as_ref().is_some_and(|nulls| nulls.len() != len) {
        return StringArray::try_new(offsets, data, nulls).ok();
    }
    // SAFETY: the offsets ascend to the end of the data, in which every byte is a whole character,
    // and the nulls are as many as the strings.
    Some(unsafe { StringArray::new_unchecked(offsets, data, nulls) })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A model from 0.1 knows its training table only by these.
    #[test]
    fn packing_leaves_the_identity_as_it_was() {
        let values = [Some(70_000), None, Some(-3), Some(5)].repeat(16);
        let array: ArrayRef = Arc::new(Int64Array::from(values.clone()));
        let mut unpacked = vec![HAS_NULLS];
        unpacked.extend([0b1101_1101; 8]);
        unpacked.push(0);
        for value in values {
            unpacked.extend(value.unwrap_or(0).to_le_bytes());
        }

        let chunk = Chunk::encode(&array);
        assert!(chunk.bytes.len() < unpacked.len() / 2);
        assert_eq!(chunk.identity, checksum(&unpacked));
        for bytes in [chunk.bytes, unpacked] {
            assert_eq!(&decode(&bytes, &DataType::Int, 64).unwrap(), &array);
        }
    }
}

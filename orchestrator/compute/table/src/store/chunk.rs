//! One block of one column as bytes.
//!
//! Equal values give equal bytes, whatever lay under the nulls and whether text came as a dictionary.

use twox_hash::XxHash64;

use super::numbers::{self, Number};
use crate::{Column, Csr, DataType, Texts, Values, bitmap, texts::Interner};

const HAS_NULLS: u8 = 1;
const DICTIONARY: u8 = 2;

pub(crate) struct Chunk {
    /// Empty when the block is to be read from the column's earlier source.
    pub bytes: Vec<u8>,
    pub nulls: u32,
    pub checksum: u64,
}

impl Chunk {
    pub(crate) fn unchanged(nulls: u32) -> Self {
        Self {
            bytes: Vec::new(),
            nulls,
            checksum: 0,
        }
    }

    pub(crate) fn encode(column: Column) -> Self {
        Self::encode_canonical(&column.canonical())
    }

    /// For a column that came from [`Column::canonical`].
    pub(crate) fn encode_canonical(column: &Column) -> Self {
        let nulls = column.null_count() as u32;
        let is_dictionary = matches!(column.values, Values::Dictionary { .. });
        let mut bytes =
            vec![(u8::from(nulls > 0) * HAS_NULLS) | (u8::from(is_dictionary) * DICTIONARY)];
        let out = &mut bytes;
        out.extend_from_slice(column.validity.as_deref().unwrap_or_default());
        match &column.values {
            Values::Bool(values) => numbers::encode(values, out),
            Values::Int(values) | Values::Timestamp(values) => numbers::encode(values, out),
            Values::F32(values) => numbers::encode(values, out),
            Values::F64(values) => numbers::encode(values, out),
            Values::Text(texts) => encode_texts(texts, out),
            Values::Dictionary { codes, levels } => {
                out.extend((levels.len() as u32).to_le_bytes());
                encode_texts(levels, out);
                numbers::encode(codes, out);
            }
            Values::List { offsets, items } => {
                encode_offsets(offsets, out);
                encode_texts(items, out);
            }
            Values::Vector(csr) => {
                encode_offsets(&csr.offsets, out);
                numbers::encode(&csr.indices, out);
                numbers::encode(&csr.values, out);
            }
        }
        Self {
            checksum: checksum(&bytes),
            bytes,
            nulls,
        }
    }
}

/// Guards against damage, several times faster than the hash that names objects.
pub(super) fn checksum(bytes: &[u8]) -> u64 {
    XxHash64::oneshot(0, bytes)
}

pub(super) fn decode(mut bytes: &[u8], data_type: &DataType, rows: usize) -> Option<Column> {
    let bytes = &mut bytes;
    let flags = *bytes.split_off_first()?;
    let validity = if flags & HAS_NULLS == 0 {
        None
    } else {
        Some(bytes.split_off(..rows.div_ceil(8))?.to_vec())
    };
    let values = match data_type {
        DataType::Bool => Values::Bool(numbers::decode(bytes, rows)?),
        DataType::Int => Values::Int(numbers::decode(bytes, rows)?),
        DataType::F32 => Values::F32(numbers::decode(bytes, rows)?),
        DataType::F64 => Values::F64(numbers::decode(bytes, rows)?),
        DataType::Timestamp => Values::Timestamp(numbers::decode(bytes, rows)?),
        DataType::Text if flags & DICTIONARY == 0 => Values::Text(decode_texts(bytes, rows)?),
        DataType::Text => {
            let count = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
            let levels = decode_texts(bytes, count as usize)?;
            Values::Dictionary {
                codes: numbers::decode(bytes, rows)?,
                levels,
            }
        }
        DataType::List => {
            let offsets = decode_offsets(bytes, rows)?;
            Values::List {
                items: decode_texts(bytes, offsets[rows] as usize)?,
                offsets,
            }
        }
        DataType::Vector { .. } => {
            let offsets = decode_offsets(bytes, rows)?;
            let cells = offsets[rows] as usize;
            let (indices, values) = (
                numbers::decode(bytes, cells)?,
                numbers::decode(bytes, cells)?,
            );
            Values::Vector(Csr {
                offsets,
                indices,
                values,
            })
        }
    };
    bytes.is_empty().then_some(Column { values, validity })
}

fn encode_offsets(offsets: &[u32], out: &mut Vec<u8>) {
    let lengths: Vec<u32> = offsets[1..]
        .iter()
        .zip(offsets)
        .map(|(end, start)| end - start)
        .collect();
    numbers::encode(&lengths, out);
}

fn decode_offsets(bytes: &mut &[u8], len: usize) -> Option<Vec<u32>> {
    let mut offsets: Vec<u32> = numbers::decode(bytes, len)?;
    let mut end = 0u32;
    for slot in &mut offsets {
        end = end.checked_add(std::mem::replace(slot, end))?;
    }
    offsets.push(end);
    Some(offsets)
}

fn encode_texts(texts: &Texts, out: &mut Vec<u8>) {
    encode_offsets(&texts.offsets, out);
    out.extend_from_slice(texts.data.as_bytes());
}

fn decode_texts(bytes: &mut &[u8], len: usize) -> Option<Texts> {
    let offsets = decode_offsets(bytes, len)?;
    let data = str::from_utf8(bytes.split_off(..offsets[len] as usize)?)
        .ok()?
        .to_owned();
    Some(Texts { offsets, data })
}

/// The column with its levels in order of first appearance, unless they are too many to be worth it.
fn dictionary(column: &Column) -> Option<Values> {
    let rows = column.len();
    let (Values::Text(texts) | Values::Dictionary { levels: texts, .. }) = &column.values else {
        return None;
    };
    let mut interner = Interner::new(texts);
    let mut codes = vec![0; rows];
    let present = codes
        .iter_mut()
        .enumerate()
        .filter(|(row, _)| column.is_valid(*row));
    if let Values::Dictionary {
        codes: old_codes, ..
    } = &column.values
    {
        let mut renumbered = vec![u32::MAX; texts.len()];
        for (row, code) in present {
            let old = old_codes[row] as usize;
            if renumbered[old] == u32::MAX {
                renumbered[old] = interner.code(old);
            }
            *code = renumbered[old];
        }
    } else {
        for (row, code) in present {
            *code = interner.code(row);
            if *code as usize > rows / 2 {
                return None;
            }
        }
    }
    (1..=rows / 2)
        .contains(&interner.levels.len())
        .then_some(Values::Dictionary {
            codes,
            levels: interner.levels,
        })
}

impl Column {
    /// The one form in which these values are stored.
    pub(crate) fn canonical(mut self) -> Self {
        self.settle_nulls();
        match &self.values {
            Values::Text(_) | Values::Dictionary { .. } => match dictionary(&self) {
                Some(values) => Self { values, ..self },
                None => self.into_plain(),
            },
            _ => self,
        }
    }

    /// Gives nulls the form they have in a stored table: NaN is null, a null's slot holds zero or nothing,
    /// and there is no bitmap without a null.
    pub fn settle_nulls(&mut self) {
        fn null_where_nan<T: Copy + PartialOrd>(values: &[T], validity: &mut Option<Vec<u8>>) {
            let is_nan = |value: &T| value.partial_cmp(value).is_none();
            // Without a short cut, the common case of no NaN vectorises.
            if values.iter().fold(false, |any, value| any | is_nan(value)) {
                let bits = validity.get_or_insert_with(|| vec![0xff; values.len().div_ceil(8)]);
                (0..values.len())
                    .filter(|&row| is_nan(&values[row]))
                    .for_each(|row| bitmap::clear(bits, row));
            }
        }
        fn zero_nulls<T: Number>(values: &mut [T], bits: &[u8]) {
            bitmap::for_each(bits, values.len(), false, |row| values[row] = T::zeroed());
        }

        match &self.values {
            Values::F32(values) => null_where_nan(values, &mut self.validity),
            Values::F64(values) => null_where_nan(values, &mut self.validity),
            _ => {}
        }
        let rows = self.len();
        let Some(mut bits) = self
            .validity
            .take()
            .filter(|bits| bitmap::count(bits, rows, false) > 0)
        else {
            return;
        };
        bits.truncate(rows.div_ceil(8));
        (rows..bits.len() * 8).for_each(|padding| bitmap::clear(&mut bits, padding));
        match &mut self.values {
            Values::Bool(values) => zero_nulls(values, &bits),
            Values::Int(values) | Values::Timestamp(values) => zero_nulls(values, &bits),
            Values::F32(values) => zero_nulls(values, &bits),
            Values::F64(values) => zero_nulls(values, &bits),
            Values::Dictionary { codes, .. } => zero_nulls(codes, &bits),
            Values::Text(Texts { offsets, .. })
            | Values::List { offsets, .. }
            | Values::Vector(Csr { offsets, .. }) => {
                let mut hidden = false;
                bitmap::for_each(&bits, rows, false, |row| {
                    hidden |= offsets[row] != offsets[row + 1]
                });
                if hidden {
                    // Take every null row from an empty one added at the end.
                    offsets.push(offsets[rows]);
                    let source = |row| {
                        if bitmap::get(&bits, row) {
                            row as u32
                        } else {
                            rows as u32
                        }
                    };
                    *self = self.take(&(0..rows).map(source).collect::<Vec<_>>());
                }
            }
        }
        self.validity = Some(bits);
    }
}

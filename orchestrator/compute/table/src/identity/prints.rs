//! Hashes of rows. They follow the values alone, so a row keeps its print in another file or
//! format, with its columns in another order, and with its numbers read as other types.

use std::ops::Range;

use arrow_array::{
    Array, ArrowPrimitiveType,
    cast::AsArray,
    types::{Float32Type, Float64Type, Int64Type, TimestampMicrosecondType},
};
use arrow_schema::DataType as Arrow;
use millrace_contract::Failure;
use rayon::prelude::*;
use twox_hash::XxHash64;

use crate::{
    BLOCK_ROWS, Schema, Spread, Table,
    arrays::{self, Vectors},
};

/// So many columns of a block are read together, which keeps them in the processor's cache.
const COLUMNS_AT_ONCE: usize = 8;

/// Beyond this, single precision cannot tell one whole number from the next.
const EXACT_IN_F32: u64 = 1 << f32::MANTISSA_DIGITS;

/// Longer numbers are codes, which a float would round.
const MAX_FLOAT_DIGITS: usize = 17;

/// The print of a null, and so of a row of nulls.
pub(super) const NOTHING: u64 = 0;

/// A twin's key is a hash of what it holds, then in these bits its number among its equals.
pub(super) const NUMBER_BITS: u32 = 24;

/// The columns by which a table's rows are known.
#[derive(Clone, Debug)]
pub struct KeyColumns {
    pub features: Vec<usize>,
    pub label: Option<usize>,
    pub ids: Vec<usize>,
}

impl KeyColumns {
    /// By the schema's roles.
    pub fn of(schema: &Schema) -> Self {
        let ids = schema.roles.id.iter().filter_map(|id| schema.position(id));
        Self {
            features: schema.features(),
            label: schema.label(),
            ids: ids.collect(),
        }
    }
}

/// The hashes of each row in a run of blocks.
pub struct Prints {
    pub(crate) features: Vec<u64>,
    pub(super) labels: Vec<u64>,
    pub(super) ids: Vec<u64>,
}

impl Prints {
    pub fn of(table: &Table, columns: &KeyColumns, blocks: Range<usize>) -> Result<Self, Failure> {
        let features = by_block(table, blocks.clone(), |block, prints| {
            match table.stored_prints(block, &columns.features)? {
                Some(stored) => prints.copy_from_slice(&stored),
                None => add_columns(table, block, &columns.features, prints)?,
            }
            Ok(())
        })?;
        // A label may go by another name in another file.
        let labels = by_block(table, blocks.clone(), |block, prints| {
            if let Some(label) = columns.label {
                add_column(&table.read_column(block, label)?, salt(""), prints);
            }
            Ok(())
        })?;
        let ids = by_block(table, blocks, |block, prints| {
            add_columns(table, block, &columns.ids, prints)
        })?;
        Ok(Self {
            features,
            labels,
            ids,
        })
    }

    /// A key for each row of the table, which is never 0 and does not depend on where the row
    /// stands. These are the prints of one rank's blocks.
    pub fn row_keys(&self, spread: &Spread) -> Result<Vec<u64>, Failure> {
        let own: Vec<u8> = self.whole_rows().flat_map(u64::to_le_bytes).collect();
        let shares = match spread.gang() {
            Some(gang) => gang.all_gather(own)?,
            None => vec![own],
        };
        let hashes = shares.iter().flat_map(|share| share.as_chunks().0);
        let keys = numbered(hashes.copied().map(u64::from_le_bytes));
        Ok(keys.into_iter().map(|key| mix(key).max(1)).collect())
    }

    /// Each row's key if it is a twin. Rows alike in everything are numbered in the table's order.
    pub(super) fn twin_keys(&self) -> Vec<u64> {
        numbered(self.whole_rows())
    }

    /// For each row, one hash of its features, label and ids.
    fn whole_rows(&self) -> impl Iterator<Item = u64> {
        (0..self.rows())
            .map(|row| mix(mix(self.features[row] ^ mix(self.labels[row])) ^ self.ids[row]))
    }

    pub(super) fn rows(&self) -> usize {
        self.features.len()
    }
}

/// A hash of the given columns for each of the table's rows. It is 0 where they are all null.
pub fn print_rows(table: &Table, columns: &[usize]) -> Result<Vec<u64>, Failure> {
    by_block(table, 0..table.blocks(), |block, prints| {
        add_columns(table, block, columns, prints)
    })
}

/// As [`print_rows`], for the rows of one block.
pub fn print_block(table: &Table, block: usize, columns: &[usize]) -> Result<Vec<u64>, Failure> {
    let mut prints = vec![NOTHING; table.block_rows(block)];
    add_columns(table, block, columns, &mut prints)?;
    Ok(prints)
}

/// One step of SplitMix64.
#[inline]
pub fn mix(value: u64) -> u64 {
    millrace_sdk::splitmix64(value, 0)
}

/// Twins' keys, from a hash of all that each row holds.
fn numbered(hashes: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut sorted: Vec<(u64, usize)> = hashes.map(|hash| hash >> NUMBER_BITS).zip(0..).collect();
    sorted.par_sort_unstable();
    let mut keys = vec![0; sorted.len()];
    for alike in sorted.chunk_by(|a, b| a.0 == b.0) {
        for (number, &(hash, row)) in (0..).zip(alike) {
            keys[row] = hash << NUMBER_BITS | u64::min(number, (1 << NUMBER_BITS) - 1);
        }
    }
    keys
}

fn by_block(
    table: &Table,
    blocks: Range<usize>,
    fill: impl Fn(usize, &mut [u64]) -> Result<(), Failure> + Sync,
) -> Result<Vec<u64>, Failure> {
    let mut prints = vec![NOTHING; blocks.clone().map(|block| table.block_rows(block)).sum()];
    let by_block = prints.par_chunks_mut(BLOCK_ROWS).zip(blocks);
    by_block.try_for_each(|(prints, block)| fill(block, prints))?;
    Ok(prints)
}

fn add_columns(
    table: &Table,
    block: usize,
    columns: &[usize],
    prints: &mut [u64],
) -> Result<(), Failure> {
    for columns in columns.chunks(COLUMNS_AT_ONCE) {
        let batch = table.read(block, columns)?;
        for (values, &column) in batch.columns().iter().zip(columns) {
            add_column(values, salt(&table.schema().fields[column].name), prints);
        }
    }
    Ok(())
}

/// The same for all spellings of a name that [`find_name`](crate::find_name) takes as one.
fn salt(name: &str) -> u64 {
    let folded = name.replace(|c: char| c.is_whitespace() || c == '_', "");
    XxHash64::oneshot(0, folded.to_lowercase().as_bytes())
}

/// A row's print is the sum of its cells' hashes, so the order of the columns does not matter.
fn add_column(array: &dyn Array, salt: u64, prints: &mut [u64]) {
    let sums = Sums {
        array,
        salt,
        prints,
    };
    if let Some((codes, levels)) = arrays::as_dictionary(array) {
        let levels: Vec<Option<u64>> = levels.iter().flatten().map(text).collect();
        return sums.add(|row| *levels.get(codes[row] as usize)?);
    }
    if let Some(vectors) = Vectors::of(array) {
        return sums.add(|row| {
            let entries = vectors.entries(row).filter(|(_, value)| *value != 0.0);
            let hashes = entries.map(|(index, value)| mix(mix(index.into()) ^ float(value.into())));
            Some(hashes.fold(0, u64::wrapping_add))
        });
    }
    match (array.data_type(), arrays::texts(array)) {
        (Arrow::List(_), Some(items)) => sums.add(|row| {
            let row = arrays::span(array.as_list().offsets(), row);
            let hashes = row.filter_map(|item| text(items.value(item)));
            hashes.map(mix).reduce(u64::wrapping_add)
        }),
        (_, Some(texts)) => sums.add(|row| text(texts.value(row))),
        (Arrow::Int64, _) => sums.add_numbers::<Int64Type>(integer),
        (Arrow::Float32, _) => sums.add_numbers::<Float32Type>(single),
        (Arrow::Float64, _) => sums.add_numbers::<Float64Type>(float),
        (Arrow::Timestamp(..), _) => sums.add_numbers::<TimestampMicrosecondType>(integer),
        _ => {
            let values = array.as_boolean().values();
            sums.add(|row| Some(integer(values.value(row).into())));
        }
    }
}

/// The prints of a block's rows, and a column to add to them.
struct Sums<'a> {
    array: &'a dyn Array,
    salt: u64,
    prints: &'a mut [u64],
}

impl Sums<'_> {
    fn add_numbers<T: ArrowPrimitiveType>(self, hash: impl Fn(T::Native) -> u64) {
        let values = arrays::values::<T>(self.array);
        self.add(|row| Some(hash(values[row])));
    }

    #[inline]
    fn add(self, cell: impl Fn(usize) -> Option<u64>) {
        // One multiplication a cell. Each column has its own factor, so that cells cannot cancel.
        let salt = self.salt;
        let factor = u128::from(mix(salt) | 1);
        let hash = |row| {
            cell(row).map_or(NOTHING, |cell| {
                let product = u128::from(cell ^ salt) * factor;
                product as u64 ^ (product >> u64::BITS) as u64
            })
        };
        for (row, print) in self.prints.iter_mut().enumerate() {
            *print = print.wrapping_add(hash(row));
        }
        // Taking the few nulls back out is faster than testing every row.
        arrays::for_each_null(self.array, |row| {
            self.prints[row] = self.prints[row].wrapping_sub(hash(row));
        });
    }
}

#[inline]
fn integer(value: i64) -> u64 {
    if value.unsigned_abs() > EXACT_IN_F32 {
        mix(value as u64)
    } else {
        (value as f32).to_bits().into()
    }
}

/// As [`float`], without a conversion for the usual values.
#[inline]
fn single(value: f32) -> u64 {
    if value.abs() > EXACT_IN_F32 as f32 {
        float(value.into())
    } else {
        (value + 0.0).to_bits().into()
    }
}

/// In single precision, since a value stored so and then printed comes back a little different.
#[inline]
fn float(value: f64) -> u64 {
    if value.abs() > EXACT_IN_F32 as f64 && (value as i64) as f64 == value {
        return integer(value as i64);
    }
    // Adding zero turns -0 into 0.
    (value as f32 + 0.0).to_bits().into()
}

/// `None` for blank text, which some formats cannot tell from a null.
fn text(text: &str) -> Option<u64> {
    let text = text.trim();
    let first = text.bytes().next()?;
    if first.is_ascii_digit() || first == b'-' {
        if let Ok(whole) = text.parse() {
            return Some(integer(whole));
        }
        if text.len() <= MAX_FLOAT_DIGITS
            && let Ok(number) = text.parse()
        {
            return Some(float(number));
        }
    }
    let is_folded = text.is_ascii() && !text.bytes().any(|byte| byte.is_ascii_uppercase());
    if is_folded {
        return Some(XxHash64::oneshot(0, text.as_bytes()));
    }
    Some(XxHash64::oneshot(0, text.to_lowercase().as_bytes()))
}

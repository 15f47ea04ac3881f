//! Hashes of rows. They follow the values alone, so a row keeps its print in another file or format, with its
//! columns in another order, and with its numbers read as other types.

use std::ops::Range;

use millrace_contract::Failure;
use rayon::prelude::*;
use twox_hash::XxHash64;

use super::twins;
use crate::{BLOCK_ROWS, Column, Schema, Spread, Table, Values};

/// So many columns of a block are read together, which keeps them in the processor's cache.
const COLUMNS_AT_ONCE: usize = 8;

/// Beyond this, single precision cannot tell one whole number from the next.
const EXACT_IN_F32: u64 = 1 << f32::MANTISSA_DIGITS;

/// Longer numbers are codes, which a float would round.
const MAX_FLOAT_DIGITS: usize = 17;

/// The print of a null, and so of a row of nulls.
pub(super) const NOTHING: u64 = 0;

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
        let ids = schema
            .roles
            .id
            .iter()
            .filter_map(|id| schema.position(id))
            .collect();
        Self {
            features: schema.features(),
            label: schema.label(),
            ids,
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
            let labels = columns
                .label
                .map(|label| table.read_column(block, label))
                .transpose()?;
            labels.inspect(|labels| add_column(labels, salt(""), prints));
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

    /// A key for each row of the table, which is never 0 and does not depend on where the row stands. These are
    /// the prints of one rank's blocks.
    pub fn row_keys(&self, spread: &Spread) -> Result<Vec<u64>, Failure> {
        let own: Vec<u8> = self.whole_rows().flat_map(u64::to_le_bytes).collect();
        let shares = match spread.gang() {
            Some(gang) => gang.all_gather(own)?,
            None => vec![own],
        };
        let hashes = shares
            .iter()
            .flat_map(|share| share.as_chunks().0)
            .copied()
            .map(u64::from_le_bytes);
        Ok(twins::numbered(hashes)
            .into_iter()
            .map(|key| mix(key).max(1))
            .collect())
    }

    /// For each row, one hash of its features, label and ids.
    pub(super) fn whole_rows(&self) -> impl Iterator<Item = u64> {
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

/// One step of SplitMix64.
pub fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

fn by_block(
    table: &Table,
    blocks: Range<usize>,
    fill: impl Fn(usize, &mut [u64]) -> Result<(), Failure> + Sync,
) -> Result<Vec<u64>, Failure> {
    let mut prints = vec![NOTHING; blocks.clone().map(|block| table.block_rows(block)).sum()];
    prints
        .par_chunks_mut(BLOCK_ROWS)
        .zip(blocks)
        .try_for_each(|(prints, block)| fill(block, prints))?;
    Ok(prints)
}

fn add_columns(
    table: &Table,
    block: usize,
    columns: &[usize],
    prints: &mut [u64],
) -> Result<(), Failure> {
    for columns in columns.chunks(COLUMNS_AT_ONCE) {
        for (values, &column) in table.read(block, columns)?.iter().zip(columns) {
            add_column(values, salt(&table.schema().fields[column].name), prints);
        }
    }
    Ok(())
}

/// The same for all spellings of a name that [`find_name`](crate::find_name) takes as one.
fn salt(name: &str) -> u64 {
    let folded: String = name
        .chars()
        .filter(|c| !c.is_whitespace() && *c != '_')
        .collect();
    XxHash64::oneshot(0, folded.to_lowercase().as_bytes())
}

/// A row's print is the sum of its cells' hashes, so the order of the columns does not matter.
fn add_column(column: &Column, salt: u64, prints: &mut [u64]) {
    match &column.values {
        Values::Bool(values) => {
            add_cells(column, salt, prints, |row| Some(float(values[row].into())))
        }
        Values::Int(values) | Values::Timestamp(values) => {
            add_cells(column, salt, prints, |row| Some(integer(values[row])));
        }
        Values::F32(values) => add_cells(column, salt, prints, |row| Some(single(values[row]))),
        Values::F64(values) => add_cells(column, salt, prints, |row| Some(float(values[row]))),
        Values::Text(texts) => add_cells(column, salt, prints, |row| text(texts.get(row))),
        Values::Dictionary { codes, levels } => {
            let levels: Vec<Option<u64>> = levels.iter().map(text).collect();
            add_cells(column, salt, prints, |row| {
                *levels.get(codes[row] as usize)?
            });
        }
        Values::List { offsets, items } => add_cells(column, salt, prints, |row| {
            let items =
                (offsets[row]..offsets[row + 1]).filter_map(|item| text(items.get(item as usize)));
            items.map(mix).reduce(u64::wrapping_add)
        }),
        Values::Vector(rows) => add_cells(column, salt, prints, |row| {
            let (slots, values) = rows.row(row);
            let cells = slots.iter().zip(values).filter(|(_, value)| **value != 0.0);
            let hashes = cells.map(|(&slot, &value)| mix(mix(slot.into()) ^ float(value.into())));
            Some(hashes.fold(0, u64::wrapping_add))
        }),
    }
}

#[inline]
fn add_cells(column: &Column, salt: u64, prints: &mut [u64], cell: impl Fn(usize) -> Option<u64>) {
    // One multiplication for each cell. The factor is the column's own, so that cells cannot cancel each other.
    let factor = u128::from(mix(salt) | 1);
    let hash = |row| {
        cell(row).map_or(NOTHING, |cell| {
            let product = u128::from(cell ^ salt) * factor;
            product as u64 ^ (product >> u64::BITS) as u64
        })
    };
    for (row, print) in prints.iter_mut().enumerate() {
        *print = print.wrapping_add(hash(row));
    }
    // Taking the few nulls back out is faster than testing every row.
    column.for_each_null(|row| prints[row] = prints[row].wrapping_sub(hash(row)));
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

/// In single precision, since a value that was stored so and then printed comes back a little different.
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
        if let Some(number) = text.parse().ok().filter(|_| text.len() <= MAX_FLOAT_DIGITS) {
            return Some(float(number));
        }
    }
    let is_folded = text.is_ascii() && !text.bytes().any(|byte| byte.is_ascii_uppercase());
    Some(match is_folded {
        true => XxHash64::oneshot(0, text.as_bytes()),
        false => XxHash64::oneshot(0, text.to_lowercase().as_bytes()),
    })
}

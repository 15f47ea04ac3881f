//! Adds rows to *packed* cells, which hold a gradient and a hessian in one word, and drains those into
//! a histogram.

use std::iter::zip;

use crate::{
    gbdt::{
        layout::{Feature, PLANE_COLUMNS},
        matrix::{Plane, SparseCells},
        quantize::{Sums, unpack},
    },
    simd::prefetch,
};

/// A dense column's packed cells. The padding keeps one bin of different columns out of one cache
/// set.
pub(super) type PackedColumn = [u64; 256 + 8];

/// Columns added in one sweep over a tile. Their cells fill the first-level cache; whole rows take
/// about a third longer.
const GROUP_COLUMNS: usize = 16;
/// How far ahead rows are asked for.
const PREFETCH_ROWS: usize = 16;

/// A histogram's cells for a dense plane, or for all the sparse features.
pub(super) struct Part<'a> {
    features: &'a [Feature],
    cells: &'a mut [Sums],
    /// They still hold an earlier histogram. Overwriting it spares a pass to clear it.
    is_stale: bool,
}

/// Grows `packed` to hold any plane's.
pub(super) fn columns(packed: &mut Vec<u64>) -> &mut [PackedColumn] {
    cells(packed, PLANE_COLUMNS * size_of::<PackedColumn>() / 8)
        .as_chunks_mut()
        .0
}

pub(super) fn cells(packed: &mut Vec<u64>, count: usize) -> &mut [u64] {
    packed.resize(packed.len().max(count), 0);
    &mut packed[..count]
}

impl<'a> Part<'a> {
    pub(super) fn new(features: &'a [Feature], cells: &'a mut [Sums]) -> Self {
        Self {
            features,
            cells,
            is_stale: true,
        }
    }

    #[inline(always)]
    pub(super) fn drain_sparse(&mut self, packed: &mut Vec<u64>) {
        let packed = cells(packed, self.cells.len());
        drain(packed, self.cells, std::mem::take(&mut self.is_stale));
    }

    /// The `columns` have so many `codes` each.
    #[inline(always)]
    pub(super) fn drain_plane(&mut self, codes: &[usize], columns: &mut [PackedColumn]) {
        let is_stale = std::mem::take(&mut self.is_stale);
        let first = self.features[0].cells.start;
        let mut shared = [false; PLANE_COLUMNS];
        for feature in self.features {
            let cells = &mut self.cells[feature.cells.start - first..][..feature.cells.len()];
            let digit = feature.digit();
            let column = &mut columns[digit.column][..codes[digit.column]];
            if column.len() == cells.len() {
                drain(column, cells, is_stale);
            } else {
                drain(
                    &mut by_bin(column, digit.step.into(), cells.len()),
                    cells,
                    is_stale,
                );
                shared[digit.column] = true;
            }
        }
        for (column, _) in zip(columns, shared).filter(|&(_, is_shared)| is_shared) {
            column.fill(0);
        }
    }
}

#[inline(always)]
fn drain(packed: &mut [u64], cells: &mut [Sums], is_stale: bool) {
    let pairs = zip(cells, packed).map(|(cell, packed)| (cell, unpack(std::mem::take(packed))));
    if is_stale {
        pairs.for_each(|(cell, sums)| *cell = sums);
    } else {
        pairs.for_each(|(cell, sums)| *cell += sums);
    }
}

/// One feature's packed cells, from those of a column that it shares. It has at most 128 `bins`.
#[inline(always)]
fn by_bin(column: &[u64], step: usize, bins: usize) -> [u64; 128] {
    let mut sums = [0u64; 128];
    for cycle in column.chunks_exact(step * bins) {
        if step == 1 {
            zip(&mut sums, cycle).for_each(|(sum, &cell)| *sum = sum.wrapping_add(cell));
        } else {
            for (sum, cells) in zip(&mut sums, cycle.chunks_exact(step)) {
                *sum = cells.iter().copied().fold(*sum, u64::wrapping_add);
            }
        }
    }
    sums
}

/// The additions are scalar: gathering and scattering takes three times as long.
pub(super) fn add_dense(
    plane: &Plane,
    rows: &[u32],
    values: &[u64],
    mut columns: &mut [PackedColumn],
) {
    let mut first = 0;
    // A narrow last group would cost nearly as much as a full one, so all have about as many words.
    for groups in (1..=columns.len().div_ceil(GROUP_COLUMNS)).rev() {
        let width = (4 * columns.len().div_ceil(4 * groups)).min(columns.len());
        let group = columns.split_off_mut(..width).expect("so many are left");
        let codes = &plane.codes[first..];
        macro_rules! by_width {
            ($($width:literal)+) => {
                match width {
                    $($width => add_columns::<$width>(codes, plane.stride, rows, values, group),)+
                    _ => unreachable!("a group has at most 16 columns"),
                }
            };
        }
        by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
        first += width;
    }
}

#[inline(never)]
fn add_columns<const WIDTH: usize>(
    bins: &[u8],
    stride: usize,
    rows: &[u32],
    values: &[u64],
    columns: &mut [PackedColumn],
) {
    let columns: &mut [PackedColumn; WIDTH] = columns.try_into().expect("the width matches");
    for (index, (&row, &value)) in rows.iter().zip(values).enumerate() {
        if let Some(&ahead) = rows.get(index + PREFETCH_ROWS) {
            prefetch(bins, ahead as usize * stride);
        }
        // Loads are what limits this loop, so bins are read four at a time.
        let own = &bins[row as usize * stride..][..WIDTH.next_multiple_of(4)];
        let (words, _) = own.as_chunks::<4>();
        for column in 0..WIDTH {
            let bin = (u32::from_le_bytes(words[column / 4]) >> (8 * (column % 4))) as u8;
            let cell = &mut columns[column][usize::from(bin)];
            *cell = cell.wrapping_add(value);
        }
    }
}

#[inline(never)]
pub(super) fn add_sparse(sparse: &SparseCells, rows: &[u32], values: &[u64], packed: &mut [u64]) {
    for (index, (&row, &value)) in rows.iter().zip(values).enumerate() {
        if let Some(&far) = rows.get(index + 2 * PREFETCH_ROWS) {
            prefetch(&sparse.offsets, far as usize);
            let start = sparse.offsets[rows[index + PREFETCH_ROWS] as usize];
            prefetch(&sparse.cells, start);
            prefetch(&sparse.cells, start + 16);
            prefetch(&sparse.cells, start + 32);
        }
        let mut add =
            |&cell: &u32| packed[cell as usize] = packed[cell as usize].wrapping_add(value);
        let (quads, rest) = sparse.row(row as usize).as_chunks::<4>();
        quads.iter().for_each(|quad| quad.iter().for_each(&mut add));
        rest.iter().for_each(add);
    }
}

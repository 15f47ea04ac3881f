//! Sums a node's gradients and hessians by bin. Most of training's time is spent here.

use std::{cell::RefCell, sync::Mutex};

use rayon::prelude::*;

use super::{
    layout::{Feature, Layout, PLANE_COLUMNS, Storage},
    matrix::{Matrix, Plane, SparseCells},
    quantize::{HEAVY, PACKED_ROWS, Quantized, Sums, pack, unpack},
};
use crate::{Simd, simd::prefetch};

/// A dense column's packed cells. The padding keeps one bin of different columns out of one cache set.
type PackedColumn = [u64; 256 + 8];

/// Rows whose gradients are gathered at once.
const TILE_ROWS: usize = 1024;
/// Columns added in one sweep over a tile. Their cells fill the first-level cache.
const GROUP_COLUMNS: usize = 16;
/// How far ahead rows are asked for.
const PREFETCH_ROWS: usize = 16;
/// The fewest additions worth handing to another thread.
const TASK_ADDITIONS: usize = 1 << 15;

thread_local! {
    /// Packed cells, all zero between uses.
    static PACKED: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy)]
pub(super) struct Builder<'a> {
    pub layout: &'a Layout,
    pub matrix: &'a Matrix,
    pub quantized: &'a Quantized<'a>,
    pub simd: Simd,
}

impl Builder<'_> {
    /// Makes `histogram` that of `rows`, but for the cells that [`fill_usual_bins`] sets.
    pub(super) fn build(&self, rows: &[u32], histogram: &mut Vec<Sums>) {
        histogram.clear();
        histogram.resize(self.layout.cells, Sums::default());
        if rows.is_empty() {
            return;
        }
        self.add_light_rows(rows, histogram);
        if self.quantized.has_heavy_rows {
            let heavy = rows
                .iter()
                .filter(|&&row| self.quantized.narrow[row as usize] == HEAVY);
            heavy.for_each(|&row| self.add_row(row as usize, histogram));
        }
    }

    fn add_row(&self, row: usize, histogram: &mut [Sums]) {
        let (sums, base) = (self.quantized.row(row), self.layout.sparse_cells().start);
        for (plane, features) in self.matrix.planes.iter().zip(&self.layout.planes) {
            for (feature, &bin) in self.layout.features[features.clone()]
                .iter()
                .zip(&plane.bins[row * plane.stride..])
            {
                histogram[feature.cells.start + usize::from(bin)] += sums;
            }
        }
        self.matrix
            .sparse
            .row(row)
            .iter()
            .for_each(|&cell| histogram[base + cell as usize] += sums);
    }

    /// A task is a run of rows in one part of the matrix: a dense plane, or all the sparse features.
    fn add_light_rows(&self, rows: &[u32], mut histogram: &mut [Sums]) {
        let dense = self
            .layout
            .planes
            .iter()
            .map(|features| &self.layout.features[features.clone()]);
        let parts: Vec<_> = dense
            .chain([self.layout.sparse_features()])
            .filter(|features| !features.is_empty())
            .map(|features| {
                let cells = features[features.len() - 1].cells.end - features[0].cells.start;
                (
                    features,
                    Mutex::new(
                        histogram
                            .split_off_mut(..cells)
                            .expect("parts tile the histogram"),
                    ),
                )
            })
            .collect();

        let row_additions = self.layout.features.len() - self.layout.sparse_features().len()
            + self.matrix.sparse.cells.len().div_ceil(self.matrix.rows);
        let threads = rayon::current_num_threads()
            .min(rows.len() * row_additions / TASK_ADDITIONS)
            .max(1);
        // Every run pays for unpacking its cells, so a run has at least a few additions for each.
        let worthwhile = (rows.len() * row_additions / (4 * self.layout.cells).max(1)).max(1);
        let runs = rows
            .len()
            .div_ceil(PACKED_ROWS)
            .next_multiple_of(threads.min(worthwhile));
        let run_rows = rows.len().div_ceil(runs.max(1)).max(1);
        let run_task = |task: usize| {
            let (part, rows) = (
                task % parts.len(),
                rows.chunks(run_rows)
                    .nth(task / parts.len())
                    .unwrap_or_default(),
            );
            PACKED.with_borrow_mut(|packed| {
                self.add_run(part, parts[part].0, rows, packed, &parts[part].1)
            });
        };
        if threads == 1 {
            (0..runs * parts.len()).for_each(run_task);
        } else {
            (0..runs * parts.len())
                .into_par_iter()
                .with_max_len(1)
                .for_each(run_task);
        }
    }

    /// The packed values of some rows, with zero for the heavy ones.
    fn gather(&self, rows: &[u32], values: &mut [u64; TILE_ROWS]) {
        let mut scattered = [0; TILE_ROWS];
        let (all, first) = (self.quantized.narrow, rows[0] as usize);
        let narrow = if rows[rows.len() - 1] as usize - first < rows.len() {
            &all[first..first + rows.len()]
        } else {
            scattered
                .iter_mut()
                .zip(rows)
                .for_each(|(narrow, &row)| *narrow = all[row as usize]);
            &scattered[..rows.len()]
        };
        self.simd.run(
            #[inline(always)]
            || {
                for (value, &narrow) in values.iter_mut().zip(narrow) {
                    *value = pack(if narrow == HEAVY { 0 } else { narrow });
                }
            },
        );
    }

    fn add_run(
        &self,
        part: usize,
        features: &[Feature],
        rows: &[u32],
        packed: &mut Vec<u64>,
        cells: &Mutex<&mut [Sums]>,
    ) {
        let plane = self.matrix.planes.get(part);
        let needed = if plane.is_some() {
            PLANE_COLUMNS * size_of::<PackedColumn>() / 8
        } else {
            self.layout.sparse_cells().len()
        };
        packed.resize(packed.len().max(needed), 0);

        let mut values = [0; TILE_ROWS];
        for start in (0..rows.len()).step_by(TILE_ROWS) {
            let (rows, count) = (&rows[start..], TILE_ROWS.min(rows.len() - start));
            self.gather(&rows[..count], &mut values);
            match plane {
                Some(plane) => add_dense(
                    plane,
                    rows,
                    &values[..count],
                    &mut packed.as_chunks_mut().0[..features.len()],
                ),
                None => add_sparse(&self.matrix.sparse, rows, &values[..count], packed),
            }
        }

        let mut cells = cells.lock().expect("no task panics");
        self.simd.run(
            #[inline(always)]
            || match plane {
                Some(_) => {
                    let columns: &mut [PackedColumn] = packed.as_chunks_mut().0;
                    for (feature, column) in features.iter().zip(columns) {
                        drain(
                            column,
                            &mut cells[feature.cells.start - features[0].cells.start..]
                                [..feature.cells.len()],
                        );
                    }
                }
                None => drain(packed, &mut cells),
            },
        );
    }
}

#[inline(always)]
fn drain(packed: &mut [u64], cells: &mut [Sums]) {
    for (cell, packed) in cells.iter_mut().zip(packed) {
        *cell += unpack(std::mem::take(packed));
    }
}

/// Adds `values` for the first rows of `rows`; the later rows are only prefetched. The additions are scalar,
/// since AVX2 has no scatter.
fn add_dense(plane: &Plane, rows: &[u32], values: &[u64], columns: &mut [PackedColumn]) {
    for (index, columns) in columns.chunks_mut(GROUP_COLUMNS).enumerate() {
        let bins = &plane.bins[index * GROUP_COLUMNS..];
        macro_rules! by_width {
            ($($width:literal)+) => {
                match columns.len() {
                    $($width => add_columns::<$width>(bins, plane.stride, rows, values, columns),)+
                    _ => unreachable!("a group has at most 16 columns"),
                }
            };
        }
        by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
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
        let words = bins[row as usize * stride..][..WIDTH.next_multiple_of(4)]
            .as_chunks::<4>()
            .0;
        for column in 0..WIDTH {
            let cell = &mut columns[column]
                [usize::from((u32::from_le_bytes(words[column / 4]) >> (8 * (column % 4))) as u8)];
            *cell = cell.wrapping_add(value);
        }
    }
}

#[inline(never)]
fn add_sparse(sparse: &SparseCells, rows: &[u32], values: &[u64], packed: &mut [u64]) {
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

/// Gives each sparse feature's usual bin what its other bins leave of `total`. The histogram is of `features`.
pub(super) fn fill_usual_bins(features: &[Feature], total: Sums, histogram: &mut [Sums]) {
    for feature in features {
        if let Storage::Sparse { usual } = feature.storage {
            let cells = &mut histogram[feature.cells.start - features[0].cells.start..]
                [..feature.cells.len()];
            cells[usual] = cells.iter().fold(total, |rest, &cell| rest - cell);
        }
    }
}

/// Turns a parent's histogram into that of one child, given the other's.
pub(super) fn subtract(simd: Simd, parent: &mut [Sums], child: &[Sums]) {
    simd.run(
        #[inline(always)]
        || {
            parent
                .iter_mut()
                .zip(child)
                .for_each(|(parent, &child)| *parent = *parent - child)
        },
    );
}

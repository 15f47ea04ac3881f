//! Sums a node's gradients and hessians by bin. Most of training's time is spent here.

use std::{cell::RefCell, iter::zip, sync::Mutex};

use rayon::prelude::*;

use super::{
    layout::{Feature, Layout, PLANE_COLUMNS, Storage},
    matrix::{Matrix, Plane, SparseCells},
    partition::Router,
    quantize::{HEAVY, PACKED_ROWS, Quantized, Sums, pack, unpack},
};
use crate::{Simd, simd::prefetch};

/// A dense column's packed cells. The padding keeps one bin of different columns out of one cache
/// set.
type PackedColumn = [u64; 256 + 8];

/// Rows whose gradients are gathered at once.
const TILE_ROWS: usize = 1024;
/// Columns added in one sweep over a tile. Their cells fill the first-level cache; whole rows take
/// about a third longer.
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

impl<'a> Builder<'a> {
    pub(super) fn router(&self) -> Router<'a> {
        Router {
            layout: self.layout,
            matrix: self.matrix,
            simd: self.simd,
        }
    }

    /// Makes `histogram` that of `rows`, but for the cells that [`fill_usual_bins`] sets.
    pub(super) fn build(&self, rows: &[u32], histogram: &mut Vec<Sums>) {
        histogram.clear();
        histogram.resize(self.layout.cells, Sums::default());
        if rows.is_empty() {
            return;
        }
        self.add_light_rows(rows, histogram);
        if self.quantized.has_heavy_rows {
            for &row in rows {
                if self.quantized.narrow[row as usize] == HEAVY {
                    self.add_row(row as usize, histogram);
                }
            }
        }
    }

    fn add_row(&self, row: usize, histogram: &mut [Sums]) {
        let sums = self.quantized.row(row);
        for (plane, features) in zip(&self.matrix.planes, &self.layout.planes) {
            let features = &self.layout.features[features.clone()];
            for (feature, &bin) in zip(features, &plane.bins[row * plane.stride..]) {
                histogram[feature.cells.start + usize::from(bin)] += sums;
            }
        }
        let base = self.layout.sparse_cells().start;
        for &cell in self.matrix.sparse.row(row) {
            histogram[base + cell as usize] += sums;
        }
    }

    /// A task is a run of rows in one part of the matrix: a dense plane, or all the sparse
    /// features.
    fn add_light_rows(&self, rows: &[u32], mut histogram: &mut [Sums]) {
        let planes = self.layout.planes.iter();
        let dense = planes.map(|features| &self.layout.features[features.clone()]);
        let mut parts = Vec::new();
        for features in dense.chain([self.layout.sparse_features()]) {
            if let (Some(first), Some(last)) = (features.first(), features.last()) {
                let cells = histogram.split_off_mut(..last.cells.end - first.cells.start);
                let cells = cells.expect("parts tile the histogram");
                parts.push((features, Mutex::new(cells)));
            }
        }

        let (threads, runs) = self.threads_and_runs(rows.len());
        let run_rows = rows.len().div_ceil(runs.max(1)).max(1);
        let run_task = |task: usize| {
            let part = task % parts.len();
            let (features, cells) = &parts[part];
            let run = rows.chunks(run_rows).nth(task / parts.len());
            let rows = run.unwrap_or_default();
            PACKED.with_borrow_mut(|packed| self.add_run(part, features, rows, packed, cells));
        };
        let tasks = 0..runs * parts.len();
        if threads == 1 {
            tasks.for_each(run_task);
        } else {
            tasks.into_par_iter().with_max_len(1).for_each(run_task);
        }
    }

    /// How many threads so many rows are worth, and how many runs to cut them into.
    fn threads_and_runs(&self, rows: usize) -> (usize, usize) {
        let dense = self.layout.features.len() - self.layout.sparse_features().len();
        let sparse = self.matrix.sparse.cells.len().div_ceil(self.matrix.rows);
        let additions = rows * (dense + sparse);
        let threads = (additions / TASK_ADDITIONS).clamp(1, rayon::current_num_threads());
        // Every run pays for unpacking its cells, so a run has at least a few additions for each.
        let worthwhile = (additions / (4 * self.layout.cells).max(1)).clamp(1, threads);
        let least_runs = rows.div_ceil(PACKED_ROWS);
        (threads, least_runs.next_multiple_of(worthwhile))
    }

    /// The packed values of some rows, with zero for the heavy ones.
    fn gather(&self, rows: &[u32], values: &mut [u64; TILE_ROWS]) {
        let mut scattered = [0; TILE_ROWS];
        let all = self.quantized.narrow;
        let first = rows[0] as usize;
        let narrow = if rows[rows.len() - 1] as usize - first < rows.len() {
            &all[first..first + rows.len()]
        } else {
            for (narrow, &row) in zip(&mut scattered, rows) {
                *narrow = all[row as usize];
            }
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
        let needed = match plane {
            Some(_) => PLANE_COLUMNS * size_of::<PackedColumn>() / 8,
            None => self.layout.sparse_cells().len(),
        };
        packed.resize(packed.len().max(needed), 0);

        let mut values = [0; TILE_ROWS];
        for start in (0..rows.len()).step_by(TILE_ROWS) {
            let rows = &rows[start..];
            let count = rows.len().min(TILE_ROWS);
            self.gather(&rows[..count], &mut values);
            if let Some(plane) = plane {
                let columns = &mut packed.as_chunks_mut().0[..features.len()];
                add_dense(plane, rows, &values[..count], columns);
            } else {
                add_sparse(&self.matrix.sparse, rows, &values[..count], packed);
            }
        }

        let mut cells = cells.lock().expect("no task panics");
        self.simd.run(
            #[inline(always)]
            || match plane {
                Some(_) => {
                    let columns: &mut [PackedColumn] = packed.as_chunks_mut().0;
                    for (feature, column) in features.iter().zip(columns) {
                        let start = feature.cells.start - features[0].cells.start;
                        drain(column, &mut cells[start..][..feature.cells.len()]);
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

/// Adds `values` for the first rows of `rows`; the later rows are only prefetched. The additions
/// are scalar, since AVX2 has no scatter.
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

/// Gives each sparse feature's usual bin what its other bins leave of `total`. The histogram is of
/// `features`.
pub(super) fn fill_usual_bins(features: &[Feature], total: Sums, histogram: &mut [Sums]) {
    for feature in features {
        if let Storage::Sparse { usual } = feature.storage {
            let start = feature.cells.start - features[0].cells.start;
            let cells = &mut histogram[start..][..feature.cells.len()];
            cells[usual] = cells.iter().fold(total, |rest, &cell| rest - cell);
        }
    }
}

/// Turns a parent's histogram into that of one child, given the other's.
pub(super) fn subtract(simd: Simd, parent: &mut [Sums], child: &[Sums]) {
    simd.run(
        #[inline(always)]
        || zip(parent, child).for_each(|(parent, &child)| *parent = *parent - child),
    );
}

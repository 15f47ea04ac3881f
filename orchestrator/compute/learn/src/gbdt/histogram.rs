//! Sums a node's gradients and hessians by bin. Most of training's time is spent here.

use std::{cell::RefCell, iter::zip, sync::Mutex};

use rayon::prelude::*;

use super::{
    layout::{Feature, Layout, PLANE_COLUMNS, Storage},
    matrix::{Matrix, Plane, SparseCells},
    partition::Router,
    quantize::{HEAVY, PACKED_ROWS, Quantized, Sums, pack, unpack},
    rows::{Rows, Run, TILE_ROWS},
};
use crate::{Simd, simd::prefetch};

/// A dense column's packed cells. The padding keeps one bin of different columns out of one cache
/// set.
type PackedColumn = [u64; 256 + 8];

/// Columns added in one sweep over a tile. Their cells fill the first-level cache; whole rows take
/// about a third longer.
const GROUP_COLUMNS: usize = 16;
/// How far ahead rows are asked for.
const PREFETCH_ROWS: usize = 16;
/// The fewest additions worth handing to another thread.
const TASK_ADDITIONS: usize = 1 << 14;
/// The fewest cells worth handing to another thread, to add or subtract.
const TASK_CELLS: usize = 1 << 13;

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

/// The cells of a dense plane, or of all the sparse features.
struct Part<'a> {
    features: &'a [Feature],
    cells: &'a mut [Sums],
    /// They are cleared only as they are first added to, and so while they are in the cache.
    is_stale: bool,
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
    pub(super) fn build(&self, rows: &Rows, histogram: &mut Vec<Sums>) {
        histogram.resize(self.layout.cells, Sums::default());
        self.add_light_rows(rows, histogram);
        if self.quantized.has_heavy_rows {
            rows.whole().for_each_tile(self.simd, |rows| {
                for &row in rows {
                    if self.quantized.narrow[row as usize] == HEAVY {
                        self.add_row(row as usize, histogram);
                    }
                }
            });
        }
    }

    fn add_row(&self, row: usize, histogram: &mut [Sums]) {
        let sums = self.quantized.row(row);
        let base = self.layout.sparse_cells().start;
        for plane in &self.layout.planes {
            for feature in &self.layout.features[plane.features.clone()] {
                histogram[feature.cells.start + self.matrix.bin(feature, base, row)] += sums;
            }
        }
        if base < self.layout.cells {
            for &cell in self.matrix.sparse.row(row) {
                histogram[base + cell as usize] += sums;
            }
        }
    }

    /// A task is a run of rows in one part of the histogram.
    fn add_light_rows(&self, rows: &Rows, mut histogram: &mut [Sums]) {
        let planes = self.layout.planes.iter();
        let dense = planes.map(|plane| &self.layout.features[plane.features.clone()]);
        let mut parts = Vec::new();
        for features in dense.chain([self.layout.sparse_features()]) {
            if let (Some(first), Some(last)) = (features.first(), features.last()) {
                let cells = histogram.split_off_mut(..last.cells.end - first.cells.start);
                parts.push(Mutex::new(Part {
                    features,
                    cells: cells.expect("parts tile the histogram"),
                    is_stale: true,
                }));
            }
        }

        let (threads, runs) = self.threads_and_runs(rows.len());
        let runs = rows.runs(self.simd, runs);
        let run_task = |task: usize| {
            let (run, part) = (runs[task / parts.len()], task % parts.len());
            PACKED.with_borrow_mut(|packed| self.add_run(part, run, packed, &parts[part]));
        };
        let tasks = 0..runs.len() * parts.len();
        if threads == 1 {
            tasks.for_each(run_task);
        } else {
            tasks.into_par_iter().with_max_len(1).for_each(run_task);
        }
    }

    /// How many threads so many rows are worth, and how many runs to cut them into.
    fn threads_and_runs(&self, rows: usize) -> (usize, usize) {
        let additions = (rows as f64 * self.layout.additions) as usize;
        let work = additions + self.layout.cells;
        let threads = (work / TASK_ADDITIONS).clamp(1, rayon::current_num_threads());
        // Every run pays for unpacking its cells, so a run has at least a few additions for each.
        let worthwhile = (additions / (8 * self.layout.cells).max(1)).clamp(1, threads);
        let least_runs = (rows / PACKED_ROWS).max(1);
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

    /// `index` is the part's, and its plane's if it has one.
    fn add_run(&self, index: usize, run: Run<'_>, packed: &mut Vec<u64>, part: &Mutex<Part<'_>>) {
        let plane = self.matrix.planes.get(index);
        let codes = self.layout.planes.get(index).map(|plane| &plane.codes[..]);
        let needed = match plane {
            Some(_) => PLANE_COLUMNS * size_of::<PackedColumn>() / 8,
            None => self.layout.sparse_cells().len(),
        };
        packed.resize(packed.len().max(needed), 0);
        let drain = |packed: &mut [u64]| {
            let mut part = part.lock().expect("no task panics");
            self.simd.run(
                #[inline(always)]
                || part.drain(codes, packed),
            );
        };

        let mut values = [0; TILE_ROWS];
        let mut held = 0;
        run.for_each_tile(self.simd, |rows| {
            held += rows.len();
            if held > PACKED_ROWS {
                drain(packed);
                held = rows.len();
            }
            self.gather(rows, &mut values);
            let values = &values[..rows.len()];
            if let Some((plane, codes)) = plane.zip(codes) {
                add_dense(
                    plane,
                    rows,
                    values,
                    &mut packed.as_chunks_mut().0[..codes.len()],
                );
            } else {
                add_sparse(&self.matrix.sparse, rows, values, packed);
            }
        });
        drain(packed);
    }
}

impl Part<'_> {
    /// Moves `packed` cells into these. A plane's come in columns, with so many `codes` each.
    #[inline(always)]
    fn drain(&mut self, codes: Option<&[usize]>, packed: &mut [u64]) {
        let is_stale = std::mem::take(&mut self.is_stale);
        let Some(codes) = codes else {
            return drain(packed, self.cells, is_stale);
        };
        let columns: &mut [PackedColumn] = packed.as_chunks_mut().0;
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
    for (cell, packed) in zip(cells, packed) {
        let earlier = if is_stale { Sums::default() } else { *cell };
        *cell = earlier + unpack(std::mem::take(packed));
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
fn add_dense(plane: &Plane, rows: &[u32], values: &[u64], mut columns: &mut [PackedColumn]) {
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
    combine(simd, parent, child, |parent, child| parent - child);
}

/// Turns one child's histogram into its parent's, given the other's.
pub(super) fn add(simd: Simd, child: &mut [Sums], sibling: &[Sums]) {
    combine(simd, child, sibling, |child, sibling| child + sibling);
}

fn combine(simd: Simd, own: &mut [Sums], other: &[Sums], of: impl Fn(Sums, Sums) -> Sums + Sync) {
    let tasks = own
        .par_chunks_mut(TASK_CELLS)
        .zip(other.par_chunks(TASK_CELLS));
    tasks.for_each(|(own, other)| {
        simd.run(
            #[inline(always)]
            || zip(own, other).for_each(|(own, &other)| *own = of(*own, other)),
        );
    });
}

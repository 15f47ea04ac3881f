//! Sums a node's gradients and hessians by bin. Most of training's time is spent here.

mod packed;
mod roots;

use std::{cell::RefCell, iter::zip, sync::Mutex};

use rayon::prelude::*;

use self::packed::{Part, add_dense, add_sparse};
pub(super) use self::roots::{TOGETHER, build_together};
use super::{
    layout::{Feature, Layout, Storage},
    matrix::Matrix,
    partition::Router,
    quantize::{HEAVY, PACKED_ROWS, Quantized, Sums, pack},
    rows::{Rows, Run, TILE_ROWS},
};
use crate::Simd;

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
        self.add_light_rows(rows, &self.parts(histogram));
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

    /// Each plane's part of a histogram, and then that of the sparse features if there are any.
    fn parts(&self, histogram: &'a mut Vec<Sums>) -> Vec<Mutex<Part<'a>>> {
        histogram.resize(self.layout.cells, Sums::default());
        let mut histogram = &mut histogram[..];
        let planes = self.layout.planes.iter();
        let dense = planes.map(|plane| &self.layout.features[plane.features.clone()]);
        let mut parts = Vec::new();
        for features in dense.chain([self.layout.sparse_features()]) {
            if let (Some(first), Some(last)) = (features.first(), features.last()) {
                let cells = histogram.split_off_mut(..last.cells.end - first.cells.start);
                let cells = cells.expect("parts tile the histogram");
                parts.push(Mutex::new(Part::new(features, cells)));
            }
        }
        parts
    }

    /// A task is a run of rows in one part.
    fn add_light_rows(&self, rows: &Rows, parts: &[Mutex<Part<'_>>]) {
        let (threads, runs) = self.threads_and_runs(rows.len());
        let runs = rows.runs(self.simd, runs);
        let run_task = |task: usize| {
            let (run, part) = (runs[task / parts.len()], task % parts.len());
            self.add_run(part, run, &parts[part]);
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
    fn add_run(&self, index: usize, run: Run<'_>, part: &Mutex<Part<'_>>) {
        let mut values = [0; TILE_ROWS];
        let mut held = 0;
        PACKED.with_borrow_mut(|packed| {
            run.for_each_tile(self.simd, |rows| {
                held += rows.len();
                if held > PACKED_ROWS {
                    self.drain(index, packed, part);
                    held = rows.len();
                }
                self.gather(rows, &mut values);
                self.add_tile(index, rows, &values[..rows.len()], packed);
            });
            self.drain(index, packed, part);
        });
    }

    fn add_tile(&self, index: usize, rows: &[u32], values: &[u64], packed: &mut Vec<u64>) {
        if let Some(plane) = self.layout.planes.get(index) {
            let columns = &mut packed::columns(packed)[..plane.codes.len()];
            add_dense(&self.matrix.planes[index], rows, values, columns);
        } else {
            let cells = packed::cells(packed, self.layout.sparse_cells().len());
            add_sparse(&self.matrix.sparse, rows, values, cells);
        }
    }

    fn drain(&self, index: usize, packed: &mut Vec<u64>, part: &Mutex<Part<'_>>) {
        let mut part = part.lock().expect("no task panics");
        self.simd.run(
            #[inline(always)]
            || match self.layout.planes.get(index) {
                Some(plane) => part.drain_plane(&plane.codes, packed::columns(packed)),
                None => part.drain_sparse(packed),
            },
        );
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
    let tasks = (
        parent.par_chunks_mut(TASK_CELLS),
        child.par_chunks(TASK_CELLS),
    );
    tasks.into_par_iter().for_each(|(parent, child)| {
        simd.run(
            #[inline(always)]
            || zip(parent, child).for_each(|(parent, &child)| *parent = *parent - child),
        );
    });
}

/// Makes `parent` the sum of two children's histograms.
pub(super) fn add(simd: Simd, children: &[Vec<Sums>; 2], parent: &mut Vec<Sums>) {
    parent.resize(children[0].len(), Sums::default());
    let [left, right] = children
        .each_ref()
        .map(|child| child.par_chunks(TASK_CELLS));
    let tasks = (parent.par_chunks_mut(TASK_CELLS), left, right).into_par_iter();
    tasks.for_each(|(parent, left, right)| {
        simd.run(
            #[inline(always)]
            || zip(parent, zip(left, right)).for_each(|(parent, (&a, &b))| *parent = a + b),
        );
    });
}

//! The bin numbers of some rows.

use std::{collections::HashMap, ops::Range};

use rayon::prelude::*;

use super::layout::{Feature, Layout, Storage};
use crate::pages::{self, Pages};

/// Kept row by row, which suits histograms. Partitioning wants one feature of many rows, so the features
/// that are split on most are also copied out as columns, up to a budget.
pub(super) struct Matrix {
    pub rows: usize,
    pub planes: Vec<Plane>,
    pub sparse: SparseCells,
    /// By feature.
    columns: HashMap<usize, Copied>,
    /// How many times over each feature's rows have been read without a column.
    reads: HashMap<usize, f64>,
    column_bytes: usize,
    least_column_budget: usize,
}

pub(super) struct Plane {
    pub bins: Pages,
    pub stride: usize,
}

/// Each row's histogram cells, counted from the first sparse cell.
pub(super) struct SparseCells {
    pub offsets: Vec<usize>,
    pub cells: Vec<u32>,
}

pub(super) enum Copied {
    Narrow(Vec<u8>),
    Wide(Vec<u16>),
}

/// Columns may take a third of what the rows take, or this much over the whole gang if that is more.
const LEAST_COLUMN_BUDGET: usize = 64 << 20;

impl Matrix {
    pub(super) fn zeroed(layout: &Layout, rows: usize, ranks: usize) -> Self {
        let plane = |index| {
            let stride = layout.stride(index);
            Plane {
                bins: Pages::zeroed(rows * stride),
                stride,
            }
        };
        Self {
            rows,
            planes: (0..layout.planes.len()).map(plane).collect(),
            sparse: SparseCells {
                offsets: vec![0],
                cells: Vec::new(),
            },
            columns: HashMap::new(),
            reads: HashMap::new(),
            column_bytes: 0,
            least_column_budget: LEAST_COLUMN_BUDGET / ranks,
        }
    }

    /// For each of some adjacent ranges of rows, its part of every plane.
    pub(super) fn planes_by_rows(
        &mut self,
        ranges: impl Iterator<Item = Range<usize>>,
    ) -> Vec<Vec<&mut [u8]>> {
        let mut ranges = ranges.peekable();
        let first = ranges.peek().map_or(0, |rows| rows.start);
        let mut rests: Vec<_> = self
            .planes
            .iter_mut()
            .map(|plane| (&mut plane.bins[first * plane.stride..], plane.stride))
            .collect();
        let mut take = |rows: usize| {
            let parts = rests
                .iter_mut()
                .map(|(rest, stride)| rest.split_off_mut(..rows * *stride));
            parts
                .map(|part| part.expect("the ranges lie within the matrix"))
                .collect()
        };
        ranges.map(|rows| take(rows.len())).collect()
    }

    /// Adds the next rows' sparse cells.
    pub(super) fn append_sparse<'a>(
        &mut self,
        blocks: impl Iterator<Item = &'a SparseCells> + Clone,
    ) {
        let SparseCells { offsets, cells } = &mut self.sparse;
        let rows = offsets.len() - 1
            + blocks
                .clone()
                .map(|block| block.offsets.len() - 1)
                .sum::<usize>();
        let needed = cells.len() + blocks.clone().map(|block| block.cells.len()).sum::<usize>();
        pages::reserve(offsets, self.rows + 1);
        if needed > cells.capacity() {
            // Room for the remaining rows too, if they are like these.
            pages::reserve(cells, needed + (needed / rows + 1) * (self.rows - rows));
        }
        for block in blocks {
            offsets.extend(block.offsets[1..].iter().map(|offset| cells.len() + offset));
            cells.extend_from_slice(&block.cells);
        }
    }

    pub(super) fn column(&self, feature: usize) -> Option<&Copied> {
        self.columns.get(&feature)
    }

    /// One row's bin. The plain twin of every faster way to read one.
    #[inline(always)]
    pub(super) fn bin(&self, feature: &Feature, sparse_base: usize, row: usize) -> usize {
        match feature.storage {
            Storage::Dense { plane, column } => {
                self.planes[plane].bins[row * self.planes[plane].stride + column].into()
            }
            Storage::Sparse { usual } => {
                let (first, count) = (
                    (feature.cells.start - sparse_base) as u32,
                    feature.cells.len() as u32,
                );
                let least = self
                    .sparse
                    .row(row)
                    .iter()
                    .fold(u32::MAX, |least, cell| least.min(cell.wrapping_sub(first)));
                if least < count { least as usize } else { usual }
            }
        }
    }

    /// Notes that a feature was read for a `share` of the rows, and copies it out once that has cost about
    /// as much as the copy will.
    pub(super) fn note_read(&mut self, layout: &Layout, index: usize, share: f64) {
        let reads = self.reads.entry(index).or_default();
        *reads += share;
        let row_bytes = self
            .planes
            .iter()
            .map(|plane| plane.bins.len())
            .sum::<usize>()
            + 4 * self.sparse.cells.len();
        let within_budget =
            self.column_bytes + self.rows <= self.least_column_budget.max(row_bytes / 3);
        if *reads < 0.5 || !within_budget || self.columns.contains_key(&index) {
            return;
        }
        let (feature, base) = (&layout.features[index], layout.sparse_cells().start);
        let (column, width) = match feature.storage {
            Storage::Dense { plane, column } => {
                let (bins, stride) = (&self.planes[plane].bins[..], self.planes[plane].stride);
                (
                    Copied::Narrow(self.collect(|row| bins[row * stride + column])),
                    1,
                )
            }
            _ if feature.bins.len() <= 256 => (
                Copied::Narrow(self.collect(|row| self.bin(feature, base, row) as u8)),
                1,
            ),
            _ => (
                Copied::Wide(self.collect(|row| self.bin(feature, base, row) as u16)),
                2,
            ),
        };
        self.column_bytes += width * self.rows;
        self.columns.insert(index, column);
    }

    fn collect<T: Clone + Default + Send>(&self, of_row: impl Fn(usize) -> T + Sync) -> Vec<T> {
        const TASK_ROWS: usize = 1 << 15;
        let mut column = Vec::new();
        pages::resize(&mut column, self.rows);
        column
            .par_chunks_mut(TASK_ROWS)
            .enumerate()
            .for_each(|(task, bins)| {
                bins.iter_mut()
                    .zip(task * TASK_ROWS..)
                    .for_each(|(bin, row)| *bin = of_row(row));
            });
        column
    }
}

impl SparseCells {
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[u32] {
        &self.cells[self.offsets[row]..self.offsets[row + 1]]
    }

    /// Sorts (place, cell) pairs from a block of `rows` into the rows of two subsets.
    pub(super) fn group(found: &[(u16, u32)], rows: usize, places: [&[u16]; 2]) -> [Self; 2] {
        let mut ends = vec![0; rows + 1];
        found
            .iter()
            .for_each(|&(place, _)| ends[usize::from(place) + 1] += 1);
        (0..rows).for_each(|place| ends[place + 1] += ends[place]);
        let mut all = Self {
            offsets: ends.clone(),
            cells: vec![0; found.len()],
        };
        for &(place, cell) in found {
            all.cells[ends[usize::from(place)]] = cell;
            ends[usize::from(place)] += 1;
        }
        places.map(|places| {
            let mut subset = Self {
                offsets: vec![0],
                cells: Vec::new(),
            };
            for &place in places {
                subset.cells.extend_from_slice(all.row(place.into()));
                subset.offsets.push(subset.cells.len());
            }
            subset
        })
    }
}

//! The bin numbers of some rows.

use std::{collections::HashMap, ops::Range};

use rayon::prelude::*;

use super::layout::{Feature, Layout, Storage};
use crate::pages::{self, Pages};

/// Kept row by row, which suits histograms. Partitioning wants one feature of many rows, so the
/// features that are split on most are also copied out as columns. That has a budget, since a full
/// second copy would not fit the largest jobs.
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

/// Columns may take a third of what the rows take, or this much over the whole gang if that is
/// more.
const LEAST_COLUMN_BUDGET: usize = 64 << 20;

impl Matrix {
    pub(super) fn zeroed(layout: &Layout, rows: usize, ranks: usize) -> Self {
        let planes = (0..layout.planes.len()).map(|index| {
            let stride = layout.stride(index);
            let bins = Pages::zeroed(rows * stride);
            Plane { bins, stride }
        });
        Self {
            rows,
            planes: planes.collect(),
            sparse: SparseCells::empty(),
            columns: HashMap::new(),
            reads: HashMap::new(),
            column_bytes: 0,
            least_column_budget: LEAST_COLUMN_BUDGET / ranks,
        }
    }

    /// For each of some adjacent ranges of rows, its part of every plane.
    pub(super) fn planes_by_rows(&mut self, ranges: &[Range<usize>]) -> Vec<Vec<&mut [u8]>> {
        let first = ranges.first().map_or(0, |rows| rows.start);
        let mut by_range = Vec::from_iter(ranges.iter().map(|_| Vec::new()));
        for Plane { bins, stride } in &mut self.planes {
            let mut rest = &mut bins[first * *stride..];
            for (parts, rows) in by_range.iter_mut().zip(ranges) {
                let part = rest.split_off_mut(..rows.len() * *stride);
                parts.push(part.expect("the ranges lie within the matrix"));
            }
        }
        by_range
    }

    /// Adds the next rows' sparse cells.
    pub(super) fn append_sparse(&mut self, blocks: &[&SparseCells]) {
        let SparseCells { offsets, cells } = &mut self.sparse;
        let more_rows: usize = blocks.iter().map(|block| block.offsets.len() - 1).sum();
        let rows = offsets.len() - 1 + more_rows;
        let needed = cells.len() + blocks.iter().map(|block| block.cells.len()).sum::<usize>();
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
                let first = (feature.cells.start - sparse_base) as u32;
                let count = feature.cells.len() as u32;
                // The cells of earlier features wrap round to large numbers.
                let cells = self.sparse.row(row).iter();
                let least = cells.fold(u32::MAX, |least, cell| least.min(cell.wrapping_sub(first)));
                if least < count { least as usize } else { usual }
            }
        }
    }

    /// Notes that a feature was read for a `share` of the rows, and copies it out once that has
    /// cost about as much as the copy will.
    pub(super) fn note_read(&mut self, layout: &Layout, index: usize, share: f64) {
        let reads = self.reads.entry(index).or_default();
        *reads += share;
        let dense_bytes: usize = self.planes.iter().map(|plane| plane.bins.len()).sum();
        let row_bytes = dense_bytes + 4 * self.sparse.cells.len();
        let budget = self.least_column_budget.max(row_bytes / 3);
        if *reads < 0.5
            || self.column_bytes + self.rows > budget
            || self.columns.contains_key(&index)
        {
            return;
        }
        let feature = &layout.features[index];
        let base = layout.sparse_cells().start;
        let is_wide = feature.bins.len() > 256;
        let column = match feature.storage {
            Storage::Dense { plane, column } => {
                let bins = &self.planes[plane].bins[..];
                let stride = self.planes[plane].stride;
                Copied::Narrow(self.collect(|row| bins[row * stride + column]))
            }
            _ if is_wide => Copied::Wide(self.collect(|row| self.bin(feature, base, row) as u16)),
            _ => Copied::Narrow(self.collect(|row| self.bin(feature, base, row) as u8)),
        };
        self.column_bytes += if is_wide { 2 * self.rows } else { self.rows };
        self.columns.insert(index, column);
    }

    fn collect<T: Clone + Default + Send>(&self, of_row: impl Fn(usize) -> T + Sync) -> Vec<T> {
        const TASK_ROWS: usize = 1 << 15;
        let mut column = Vec::new();
        pages::resize(&mut column, self.rows);
        let tasks = column.par_chunks_mut(TASK_ROWS).enumerate();
        tasks.for_each(|(task, bins)| {
            for (bin, row) in bins.iter_mut().zip(task * TASK_ROWS..) {
                *bin = of_row(row);
            }
        });
        column
    }
}

impl SparseCells {
    fn empty() -> Self {
        Self {
            offsets: vec![0],
            cells: Vec::new(),
        }
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[u32] {
        &self.cells[self.offsets[row]..self.offsets[row + 1]]
    }

    /// Sorts (place, cell) pairs from a block of `rows` into the rows of two subsets.
    pub(super) fn group(found: &[(u16, u32)], rows: usize, places: [&[u16]; 2]) -> [Self; 2] {
        let mut ends = vec![0; rows + 1];
        for &(place, _) in found {
            ends[usize::from(place) + 1] += 1;
        }
        for place in 0..rows {
            ends[place + 1] += ends[place];
        }
        let mut all = Self {
            offsets: ends.clone(),
            cells: vec![0; found.len()],
        };
        for &(place, cell) in found {
            all.cells[ends[usize::from(place)]] = cell;
            ends[usize::from(place)] += 1;
        }
        places.map(|places| {
            let mut subset = Self::empty();
            for &place in places {
                subset.cells.extend_from_slice(all.row(place.into()));
                subset.offsets.push(subset.cells.len());
            }
            subset
        })
    }
}

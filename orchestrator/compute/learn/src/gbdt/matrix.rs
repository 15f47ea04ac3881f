//! The bin numbers of some rows.

use std::{collections::HashMap, iter::zip, ops::Range, sync::Arc};

use rayon::prelude::*;

use super::{
    layout::{Feature, Layout, Storage},
    rows::WORD_ROWS,
};
use crate::pages::{self, Pages};

/// Kept row by row, which suits histograms. Partitioning wants one feature of many rows, so the
/// features that are split on most are also copied out as columns. That has a budget, since a full
/// second copy would not fit the largest jobs.
pub(super) struct Matrix {
    pub rows: usize,
    pub planes: Vec<Plane>,
    pub sparse: SparseCells,
    /// By feature.
    columns: HashMap<usize, Arc<Copied>>,
    /// How many times over each feature's rows have been read without a column.
    reads: HashMap<usize, f64>,
    column_bytes: usize,
    least_column_budget: usize,
}

pub(super) struct Plane {
    /// Row after row, a byte for each column.
    pub codes: Pages,
    pub stride: usize,
}

/// Each row's histogram cells, counted from the first sparse cell.
pub(super) struct SparseCells {
    pub offsets: Vec<usize>,
    pub cells: Vec<u32>,
}

/// A bin for each row, and padding up to a whole word of rows.
pub(super) enum Copied {
    Narrow(Vec<u8>),
    Wide(Vec<u16>),
}

/// Columns may take a fifth of what the rows take, or this much over the whole gang if that is
/// more.
const LEAST_COLUMN_BUDGET: usize = 64 << 20;
/// Rows that one task copies.
const TASK_ROWS: usize = 1 << 13;
/// Rows transposed at once, so that their lines stay in the first-level cache.
const TRANSPOSE_ROWS: usize = 256;

impl Matrix {
    pub(super) fn zeroed(layout: &Layout, rows: usize, ranks: usize) -> Self {
        let planes = layout.planes.iter().map(|plane| Plane {
            codes: Pages::zeroed(rows * plane.stride()),
            stride: plane.stride(),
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

    /// A copy of some `features`, whose own layout is `part`.
    pub(super) fn dense_part(&self, layout: &Layout, features: &[usize], part: &Layout) -> Self {
        let mut copy = Self::zeroed(part, self.rows, 1);
        for (plane, described) in zip(&mut copy.planes, &part.planes) {
            let tasks = plane.codes.par_chunks_mut(TASK_ROWS * plane.stride);
            tasks.enumerate().for_each(|(task, codes)| {
                let height = codes.len() / described.stride();
                let mut bins = vec![0; height];
                let mut columns = vec![0; described.codes.len() * height];
                for index in described.features.clone() {
                    self.read_bins(layout, features[index], task * TASK_ROWS, &mut bins);
                    let digit = part.features[index].digit();
                    for (code, bin) in zip(&mut columns[digit.column * height..], &bins) {
                        *code += bin * digit.step;
                    }
                }
                let places = Vec::from_iter(0..height as u16);
                transpose(&columns, height, &places, codes, described.stride());
            });
        }
        copy
    }

    /// Has a [`Matrix::dense_part`] of these `features` use the columns that its `whole` has.
    pub(super) fn share_columns(&mut self, whole: &Self, features: &[usize]) {
        let columns = features.iter().map(|index| whole.columns.get(index));
        let copied = columns
            .enumerate()
            .filter_map(|(own, it)| Some((own, it?.clone())));
        self.columns = copied.collect();
    }

    /// For each of some adjacent ranges of rows, its part of every plane.
    pub(super) fn planes_by_rows(&mut self, ranges: &[Range<usize>]) -> Vec<Vec<&mut [u8]>> {
        let first = ranges.first().map_or(0, |rows| rows.start);
        let mut by_range = Vec::from_iter(ranges.iter().map(|_| Vec::new()));
        for Plane { codes, stride } in &mut self.planes {
            let mut rest = &mut codes[first * *stride..];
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
        self.columns.get(&feature).map(Arc::as_ref)
    }

    /// One row's bin. The plain twin of every faster way to read one.
    #[inline(always)]
    pub(super) fn bin(&self, feature: &Feature, sparse_base: usize, row: usize) -> usize {
        match feature.storage {
            Storage::Dense(digit) => {
                let plane = &self.planes[digit.plane];
                digit
                    .of(plane.codes[row * plane.stride + digit.column])
                    .into()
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

    /// The bins of the rows from `first` on, for a feature with at most 256.
    fn read_bins(&self, layout: &Layout, index: usize, first: usize, bins: &mut [u8]) {
        let feature = &layout.features[index];
        match (self.column(index), feature.storage) {
            (Some(Copied::Narrow(all)), _) => bins.copy_from_slice(&all[first..][..bins.len()]),
            (_, Storage::Dense(digit)) => {
                let Plane { codes, stride } = &self.planes[digit.plane];
                for (bin, row) in zip(bins, codes[first * stride..].chunks_exact(*stride)) {
                    *bin = digit.of(row[digit.column]);
                }
            }
            (_, Storage::Sparse { .. }) => {
                let base = layout.sparse_cells().start;
                for (bin, row) in zip(bins, first..) {
                    *bin = self.bin(feature, base, row) as u8;
                }
            }
        }
    }

    /// Notes that a feature was read for a `share` of the rows, and copies it out once that has
    /// cost about as much as the copy will.
    pub(super) fn note_read(&mut self, layout: &Layout, index: usize, share: f64) {
        let reads = self.reads.entry(index).or_default();
        *reads += share;
        let dense_bytes: usize = self.planes.iter().map(|plane| plane.codes.len()).sum();
        let row_bytes = dense_bytes + 4 * self.sparse.cells.len();
        let budget = self.least_column_budget.max(row_bytes / 5);
        if *reads < 0.5
            || self.column_bytes + self.rows > budget
            || self.columns.contains_key(&index)
        {
            return;
        }
        let feature = &layout.features[index];
        let base = layout.sparse_cells().start;
        let is_wide = feature.bins.len() > 256;
        let column = if is_wide {
            Copied::Wide(self.collect(|first, bins| {
                for (bin, row) in zip(bins, first..) {
                    *bin = self.bin(feature, base, row) as u16;
                }
            }))
        } else {
            Copied::Narrow(self.collect(|first, bins| self.read_bins(layout, index, first, bins)))
        };
        self.column_bytes += if is_wide { 2 * self.rows } else { self.rows };
        self.columns.insert(index, Arc::new(column));
    }

    /// `fill` is given a run of the column, and its first row.
    fn collect<T: Clone + Default + Send>(&self, fill: impl Fn(usize, &mut [T]) + Sync) -> Vec<T> {
        let mut column = Vec::new();
        pages::resize(&mut column, self.rows.next_multiple_of(WORD_ROWS));
        let tasks = column[..self.rows].par_chunks_mut(TASK_ROWS).enumerate();
        tasks.for_each(|(task, bins)| fill(task * TASK_ROWS, bins));
        column
    }
}

/// Copies the rows at `places` from columns of `height` bytes to rows of `stride` bytes.
pub(super) fn transpose(
    columns: &[u8],
    height: usize,
    places: &[u16],
    rows: &mut [u8],
    stride: usize,
) {
    // Four columns at a time make a quarter as many scattered stores.
    let mut interleaved: Vec<u32> = Vec::new();
    let tiles = rows.chunks_mut(TRANSPOSE_ROWS * stride);
    for (places, rows) in places.chunks(TRANSPOSE_ROWS).zip(tiles) {
        let span = usize::from(places[0])..=usize::from(places[places.len() - 1]);
        for (index, four) in columns.chunks(4 * height).enumerate() {
            interleaved.clear();
            interleaved.resize(span.end() - span.start() + 1, 0);
            for (column, codes) in four.chunks_exact(height).enumerate() {
                for (word, &code) in zip(&mut interleaved, &codes[span.clone()]) {
                    *word |= u32::from(code) << (8 * column);
                }
            }
            for (row, &place) in zip(rows.chunks_exact_mut(stride), places) {
                let word = interleaved[usize::from(place) - span.start()];
                row[4 * index..][..4].copy_from_slice(&word.to_le_bytes());
            }
        }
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

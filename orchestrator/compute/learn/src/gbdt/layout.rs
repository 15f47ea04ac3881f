//! Where each feature's bin numbers are kept, and where its cells lie in a histogram.

use std::ops::Range;

use super::bins::{Binned, Bins};
use crate::{Input, InputKind, input::FeatureMap};

/// A row of a dense plane is at most one cache line: a node's rows are scattered, and each then
/// costs only one.
pub(super) const PLANE_COLUMNS: usize = 64;

/// A feature is kept sparse when at most this share of its rows is outside its usual bin. Past
/// that, a byte for every row is both faster and about as small. Rows in the usual bin cost
/// nothing, since its cell is the node's total less the others.
const SPARSE_SHARE: f64 = 0.25;

pub(super) struct Layout {
    /// The dense features, plane after plane, and then the sparse ones. Cells ascend in the same
    /// order.
    pub features: Vec<Feature>,
    /// Each dense plane's features.
    pub planes: Vec<Range<usize>>,
    pub cells: usize,
}

pub(super) struct Feature {
    /// Its number in the model.
    pub number: usize,
    pub input: usize,
    pub slot: usize,
    pub bins: Bins,
    pub cells: Range<usize>,
    pub storage: Storage,
    /// 1 if predictions may only rise with it, -1 if they may only fall.
    pub monotone: i8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    /// A byte for every row.
    Dense { plane: usize, column: usize },
    /// The histogram cell of each row that is not in the `usual` bin. Features with more bins than
    /// a byte can number are kept this way too.
    Sparse { usual: usize },
}

impl Layout {
    pub(super) fn new(binned: Vec<(usize, Binned)>, inputs: &[Input], monotone: &[i8]) -> Self {
        let map = FeatureMap::new(inputs);
        let usual_bin = |number: usize, binned: &Binned| match inputs[map.locate(number).0].kind {
            InputKind::Sparse { .. } => binned.bins.of_number(0.0),
            InputKind::Number | InputKind::Category { .. } => binned.fullest,
        };
        let (dense, sparse): (Vec<_>, Vec<_>) = binned.into_iter().partition(|(number, binned)| {
            let mostly_usual = binned.fullest == usual_bin(*number, binned)
                && 1.0 - binned.fullest_share <= SPARSE_SHARE;
            binned.bins.len() <= 256 && !mostly_usual
        });
        let dense_count = dense.len();
        let starts = (0..dense_count).step_by(PLANE_COLUMNS);
        let planes = starts.map(|start| start..dense_count.min(start + PLANE_COLUMNS));

        let mut layout = Self {
            features: Vec::new(),
            planes: planes.collect(),
            cells: 0,
        };
        for (index, (number, binned)) in dense.into_iter().chain(sparse).enumerate() {
            let storage = if index < dense_count {
                let plane = index / PLANE_COLUMNS;
                let column = index % PLANE_COLUMNS;
                Storage::Dense { plane, column }
            } else {
                let usual = usual_bin(number, &binned);
                Storage::Sparse { usual }
            };
            let (input, slot) = map.locate(number);
            let cells = layout.cells..layout.cells + binned.bins.len();
            layout.cells = cells.end;
            layout.features.push(Feature {
                number,
                input,
                slot,
                bins: binned.bins,
                cells,
                storage,
                monotone: monotone[number],
            });
        }
        layout
    }

    /// The bytes from one row of a plane to the next: a power of two, so that no row straddles a
    /// cache line, and at least the word in which bins are read.
    pub(super) fn stride(&self, plane: usize) -> usize {
        self.planes[plane].len().next_power_of_two().max(4)
    }

    pub(super) fn sparse_features(&self) -> &[Feature] {
        &self.features[self.planes.last().map_or(0, |plane| plane.end)..]
    }

    pub(super) fn sparse_cells(&self) -> Range<usize> {
        let first = self.sparse_features().first();
        first.map_or(self.cells, |feature| feature.cells.start)..self.cells
    }
}

//! Where each feature's bin numbers are kept, and where its cells lie in a histogram.

use std::{cmp::Reverse, ops::Range};

use super::bins::{Binned, Bins};
use crate::{Input, InputKind, input::FeatureMap};

/// A row of a dense plane is at most one cache line: a node's rows are scattered, and each then
/// costs only one.
pub(super) const PLANE_COLUMNS: usize = 64;

/// A feature is kept sparse when at most this share of its rows is outside its usual bin. Past
/// that, a byte for every row is both faster and about as small. Rows in the usual bin cost
/// nothing, since its cell is the node's total less the others.
const SPARSE_SHARE: f64 = 0.25;

/// With fewer rows, telling apart the features that share a byte costs more than sharing saves.
const LEAST_ROWS_TO_SHARE: usize = 20_000;

pub(super) struct Layout {
    /// The dense features, plane after plane, and then the sparse ones. Cells ascend in the same
    /// order.
    pub features: Vec<Feature>,
    pub planes: Vec<PlaneLayout>,
    pub cells: usize,
    /// About how many cells one row is added to. It is the same at every rank.
    pub additions: f64,
}

/// Some dense features, with a byte of each row for each column.
pub(super) struct PlaneLayout {
    pub features: Range<usize>,
    /// By column, how many values its byte can have.
    pub codes: Vec<usize>,
}

#[derive(Clone)]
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
    Dense(Digit),
    /// The histogram cell of each row that is not in the `usual` bin. Features with more bins than
    /// a byte can number are kept this way too.
    Sparse {
        usual: usize,
    },
}

/// A feature's part of a byte of every row. Features with few bins share one, as the digits of a
/// number, and a row is then added to all their histograms at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Digit {
    pub plane: usize,
    pub column: usize,
    /// What one more bin adds to the byte.
    pub step: u8,
    bins: u32,
    /// 2¹⁶ over `step`, and over `step * bins`, rounded up. For a byte, multiplying by them divides
    /// exactly.
    inverses: [u32; 2],
}

impl Digit {
    fn new(plane: usize, column: usize, step: usize, bins: usize) -> Self {
        Self {
            plane,
            column,
            step: step as u8,
            bins: bins as u32,
            inverses: [step, step * bins].map(|divisor| (1u32 << 16).div_ceil(divisor as u32)),
        }
    }

    /// The feature's bin, given its column's byte.
    #[inline(always)]
    pub(super) fn of(&self, code: u8) -> u8 {
        let divided = |inverse: u32| (u32::from(code) * inverse) >> 16;
        (divided(self.inverses[0]) - divided(self.inverses[1]) * self.bins) as u8
    }
}

impl Layout {
    /// `rows` are the training rows of all ranks.
    pub(super) fn new(
        binned: Vec<(usize, Binned)>,
        inputs: &[Input],
        monotone: &[i8],
        rows: usize,
    ) -> Self {
        let map = FeatureMap::new(inputs);
        let (mut dense, mut sparse) = (Vec::new(), Vec::new());
        let mut sparse_additions = 0.0;
        for (number, binned) in binned {
            let (input, slot) = map.locate(number);
            let usual = match inputs[input].kind {
                InputKind::Sparse { .. } => binned.bins.of_number(0.0),
                InputKind::Number | InputKind::Category { .. } => binned.fullest,
            };
            let unusual_share = match binned.fullest == usual {
                true => 1.0 - binned.fullest_share,
                false => 1.0,
            };
            let feature = Feature {
                number,
                input,
                slot,
                bins: binned.bins,
                cells: 0..0,
                storage: Storage::Sparse { usual },
                monotone: monotone[number],
            };
            if feature.bins.len() <= 256 && unusual_share > SPARSE_SHARE {
                dense.push(feature);
            } else {
                sparse_additions += unusual_share;
                sparse.push(feature);
            }
        }
        let mut layout = Self::arrange(dense, sparse, rows >= LEAST_ROWS_TO_SHARE);
        layout.additions += sparse_additions;
        layout
    }

    /// For only these features, all of them dense. None may have more than 256 bins.
    pub(super) fn dense_part(&self, features: &[usize]) -> Self {
        let features = features.iter().map(|&index| self.features[index].clone());
        Self::arrange(features.collect(), Vec::new(), true)
    }

    fn arrange(mut features: Vec<Feature>, sparse: Vec<Feature>, may_share: bool) -> Self {
        let mut planes = Vec::new();
        for (plane, features) in features.chunks_mut(PLANE_COLUMNS).enumerate() {
            planes.push(PlaneLayout {
                codes: assign_digits(plane, features, may_share),
                features: plane * PLANE_COLUMNS..plane * PLANE_COLUMNS + features.len(),
            });
        }
        features.extend(sparse);
        let mut cells = 0;
        for feature in &mut features {
            feature.cells = cells..cells + feature.bins.len();
            cells = feature.cells.end;
        }
        Self {
            additions: planes.iter().map(|plane| plane.codes.len() as f64).sum(),
            features,
            planes,
            cells,
        }
    }

    pub(super) fn sparse_features(&self) -> &[Feature] {
        &self.features[self.planes.last().map_or(0, |plane| plane.features.end)..]
    }

    pub(super) fn sparse_cells(&self) -> Range<usize> {
        let first = self.sparse_features().first();
        first.map_or(self.cells, |feature| feature.cells.start)..self.cells
    }
}

impl PlaneLayout {
    /// The bytes from one row to the next: a power of two, so that no row straddles a cache line,
    /// and at least the word in which they are read.
    pub(super) fn stride(&self) -> usize {
        self.codes.len().next_power_of_two().max(4)
    }
}

impl Feature {
    /// For a feature of a plane.
    pub(super) fn digit(&self) -> &Digit {
        match &self.storage {
            Storage::Dense(digit) => digit,
            Storage::Sparse { .. } => unreachable!("a plane has only dense features"),
        }
    }
}

/// Puts each feature, from the most bins to the fewest, into the first column with room for it.
/// Returns how many codes each column then has.
fn assign_digits(plane: usize, features: &mut [Feature], may_share: bool) -> Vec<usize> {
    let mut features = Vec::from_iter(features);
    features.sort_by_key(|feature| Reverse(feature.bins.len()));
    let mut codes = Vec::new();
    for feature in features {
        let bins = feature.bins.len();
        let has_room = |&taken: &usize| may_share && taken < 256 && taken * bins <= 256;
        let column = codes.iter().position(has_room).unwrap_or_else(|| {
            codes.push(1);
            codes.len() - 1
        });
        feature.storage = Storage::Dense(Digit::new(plane, column, codes[column], bins));
        codes[column] *= bins;
    }
    codes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_digit_of_every_byte_is_read_exactly() {
        for step in 1..256 {
            for bins in 1..=256 / step {
                let digit = Digit::new(0, 0, step, bins);
                for code in 0..=u8::MAX {
                    assert_eq!(usize::from(digit.of(code)), usize::from(code) / step % bins);
                }
            }
        }
    }
}

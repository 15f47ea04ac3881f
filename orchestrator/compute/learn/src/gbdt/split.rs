//! Finds a leaf's best split in its histogram.

use rayon::prelude::*;

use super::{
    Options, Rule,
    bins::Bins,
    categorical,
    gain::{Limits, Penalty},
    layout::{Feature, Layout},
    quantize::{Sums, Units},
};
use crate::Simd;

/// The fewest cells worth handing to another thread.
pub(super) const TASK_CELLS: usize = 8192;

#[derive(Clone, Debug)]
pub(super) struct Candidate {
    /// An index into the layout's features.
    pub feature: usize,
    pub cut: Cut,
    pub left: Sums,
    /// Over the leaf as it is.
    pub gain: f64,
    /// Of the left and the right child.
    pub values: [f64; 2],
}

/// The bins that go left.
#[derive(Clone, Debug)]
pub(super) enum Cut {
    /// `nulls_left` counts only for a feature with a bin for nulls.
    UpTo {
        bin: usize,
        nulls_left: bool,
    },
    Among(Vec<usize>),
}

/// The search in one leaf.
pub(super) struct Search<'a> {
    pub options: &'a Options,
    pub units: Units,
    pub total: Sums,
    pub penalty: Penalty,
    /// Histograms hold no counts. As in LightGBM, rows are estimated from hessians, at this many to the unit.
    pub rows_per_unit: f64,
    /// The least hessian of a child, in units.
    pub least_hessian: i64,
    pub leaf_gain: f64,
    simd: Simd,
}

/// Running sums over the bins that are not empty, and the gain of cutting after each.
#[derive(Default)]
struct Scan {
    bins: Vec<u16>,
    gradients: Vec<f64>,
    hessians: Vec<f64>,
    gains: Vec<f64>,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        options: &'a Options,
        units: Units,
        total: Sums,
        rows: usize,
        limits: Limits,
        simd: Simd,
    ) -> Self {
        let penalty = Penalty::new(options, limits);
        let rows_per_unit = rows as f64 / total.hessian.max(1) as f64;
        let by_rows = (options.min_data_in_leaf as f64 - 0.5) / rows_per_unit;
        // At least one unit, so that neither child can be empty.
        let least_hessian = (by_rows
            .max(options.min_sum_hessian_in_leaf / units.hessian)
            .ceil() as i64)
            .max(1);
        let leaf_gain = penalty.leaf_gain(units.of(total));
        Self {
            options,
            units,
            total,
            penalty,
            rows_per_unit,
            least_hessian,
            leaf_gain,
            simd,
        }
    }

    /// The best split on one of `features`, from a histogram that begins at `first_cell`.
    pub(super) fn best(
        &self,
        layout: &Layout,
        features: &[usize],
        histogram: &[Sums],
        first_cell: usize,
    ) -> Option<Candidate> {
        let better = |a, b| better(layout, a, b);
        let search = |features: &[usize]| {
            let mut scan = Scan::default();
            let mut best: Option<Candidate> = None;
            for &index in features {
                let (feature, to_beat) = (
                    &layout.features[index],
                    best.as_ref().map_or(0.0, |best| best.gain),
                );
                let cells = &histogram[feature.cells.start - first_cell..][..feature.cells.len()];
                let found = match feature.bins {
                    Bins::Numbers { nulls, .. } => self.simd.run(
                        #[inline(always)]
                        || {
                            self.best_threshold(
                                index,
                                feature.monotone,
                                cells,
                                nulls,
                                to_beat,
                                &mut scan,
                            )
                        },
                    ),
                    Bins::Levels { .. } => categorical::best(self, index, cells),
                };
                best = found.into_iter().chain(best).reduce(better);
            }
            best
        };
        let tasks = (histogram.len() / TASK_CELLS).clamp(1, 4 * rayon::current_num_threads());
        if tasks == 1 || features.is_empty() {
            return search(features);
        }
        features
            .par_chunks(features.len().div_ceil(tasks))
            .filter_map(search)
            .reduce_with(better)
    }

    /// A split with `left` on one side, if the two leaves' `gain` is enough.
    pub(super) fn candidate(
        &self,
        feature: usize,
        cut: Cut,
        left: Sums,
        gain: f64,
        penalty: &Penalty,
    ) -> Option<Candidate> {
        let values = [left, self.total - left].map(|sums| penalty.value(self.units.of(sums)));
        // Rounding can leave a trace of gain where there is none.
        let least = self.options.min_gain_to_split + 1e-12 * self.leaf_gain.abs();
        (gain - self.leaf_gain > least).then_some(Candidate {
            feature,
            cut,
            left,
            gain: gain - self.leaf_gain,
            values,
        })
    }

    #[inline(always)]
    fn best_threshold(
        &self,
        feature: usize,
        monotone: i8,
        cells: &[Sums],
        nulls: bool,
        to_beat: f64,
        scan: &mut Scan,
    ) -> Option<Candidate> {
        let (cells, null) = if nulls {
            (&cells[..cells.len() - 1], cells[cells.len() - 1])
        } else {
            (cells, Sums::default())
        };
        let count = scan.accumulate(cells);
        let mut best = (
            self.scan_gains(scan, count, Sums::default(), monotone, to_beat),
            null == Sums::default(),
        );
        if null != Sums::default() {
            let with_nulls = self.scan_gains(scan, count, null, monotone, to_beat);
            if with_nulls.0 > best.0.0 {
                best = (with_nulls, true);
            }
        }
        let ((gain, Some(bin)), nulls_left) = best else {
            return None;
        };
        let left = cells[..=bin].iter().fold(
            if nulls_left { null } else { Sums::default() },
            |sum, &cell| sum + cell,
        );
        self.candidate(
            feature,
            Cut::UpTo { bin, nulls_left },
            left,
            gain,
            &self.penalty,
        )
    }

    /// The highest gain of a cut with `extra` on its left, and its bin if that is at least `to_beat`.
    #[inline(always)]
    fn scan_gains(
        &self,
        scan: &mut Scan,
        count: usize,
        extra: Sums,
        monotone: i8,
        to_beat: f64,
    ) -> (f64, Option<usize>) {
        let penalty = self.penalty;
        let top = if penalty.is_plain() && monotone == 0 {
            self.fill_gains(scan, count, extra, |left, right| {
                penalty.plain_gain(left, right)
            })
        } else {
            self.fill_gains(scan, count, extra, |left, right| {
                penalty.gain(left, right, monotone)
            })
        };
        let wins = top > 0.0 && top - self.leaf_gain >= to_beat;
        let place = if wins {
            scan.gains[..count].iter().position(|&gain| gain == top)
        } else {
            None
        };
        (top, place.map(|place| scan.bins[place].into()))
    }

    #[inline(always)]
    fn fill_gains(
        &self,
        scan: &mut Scan,
        count: usize,
        extra: Sums,
        gain_of: impl Fn((f64, f64), (f64, f64)) -> f64,
    ) -> f64 {
        let (units, extra, total) = (self.units, self.units.of(extra), self.units.of(self.total));
        let least = self.least_hessian as f64 * units.hessian;
        // Positive floats order as their bits do, and an integer maximum vectorises.
        let mut top = 0;
        for (gain, (gradient, hessian)) in scan.gains[..count]
            .iter_mut()
            .zip(scan.gradients.iter().zip(&scan.hessians))
        {
            let left = (
                gradient * units.gradient + extra.0,
                hessian * units.hessian + extra.1,
            );
            let right = (total.0 - left.0, total.1 - left.1);
            let found = gain_of(left, right);
            *gain = if (left.1 >= least) & (right.1 >= least) {
                found
            } else {
                0.0
            };
            top = top.max(gain.to_bits() as i64);
        }
        f64::from_bits(top as u64)
    }
}

/// Of equal gains, the lowest feature number wins.
pub(super) fn better(layout: &Layout, a: Candidate, b: Candidate) -> Candidate {
    let earlier = layout.features[a.feature].number < layout.features[b.feature].number;
    if a.gain > b.gain || (a.gain == b.gain && earlier) {
        a
    } else {
        b
    }
}

impl Scan {
    /// Returns how many bins are not empty.
    #[inline(always)]
    fn accumulate(&mut self, cells: &[Sums]) -> usize {
        if self.bins.len() < cells.len() {
            self.bins.resize(cells.len(), 0);
            for values in [&mut self.gradients, &mut self.hessians, &mut self.gains] {
                values.resize(cells.len(), 0.0);
            }
        }
        let size = cells.len();
        let (bins, gradients, hessians) = (
            &mut self.bins[..size],
            &mut self.gradients[..size],
            &mut self.hessians[..size],
        );
        let (mut sum, mut count) = (Sums::default(), 0);
        for (bin, &cell) in cells.iter().enumerate() {
            sum += cell;
            (bins[count], gradients[count], hessians[count]) =
                (bin as u16, sum.gradient as f64, sum.hessian as f64);
            count += usize::from(cell.gradient | cell.hessian != 0);
        }
        count
    }
}

impl Cut {
    /// The same cut in terms of raw values.
    pub(super) fn rule(&self, feature: &Feature) -> Rule {
        match (self, &feature.bins) {
            (Self::UpTo { bin, nulls_left }, Bins::Numbers { bounds, nulls }) => {
                match bounds.get(*bin) {
                    Some(&threshold) => Rule::AtMost {
                        threshold,
                        nulls_left: if *nulls {
                            *nulls_left
                        } else {
                            0.0 <= threshold
                        },
                    },
                    None => Rule::Present,
                }
            }
            (Self::Among(bins), Bins::Levels { codes }) => {
                let mut codes: Vec<u32> = bins.iter().map(|&bin| codes[bin]).collect();
                codes.sort_unstable();
                Rule::Levels(codes)
            }
            _ => unreachable!("a cut is made for its feature's bins"),
        }
    }

    /// 1 for each bin that goes left and 0 for the others, padded so that any byte is an index.
    pub(super) fn sides(&self, feature: &Feature) -> Vec<u8> {
        let mut sides = vec![0; feature.bins.len().max(256)];
        match self {
            Self::UpTo { bin, nulls_left } => {
                sides[..=*bin].fill(1);
                sides[feature.bins.len() - 1] = u8::from(
                    *nulls_left && matches!(feature.bins, Bins::Numbers { nulls: true, .. }),
                );
            }
            Self::Among(bins) => bins.iter().for_each(|&bin| sides[bin] = 1),
        }
        sides
    }
}

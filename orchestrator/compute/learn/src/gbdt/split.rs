//! A possible split of a leaf, and what one is judged by.

use super::{
    Options, Rule,
    bins::Bins,
    gain::{Limits, Penalty, Smoothing},
    layout::{Feature, Layout},
    quantize::{Sums, Units},
};
use crate::random::Stream;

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
    /// Histograms hold no counts. As in LightGBM, rows are estimated from hessians, at this many to
    /// the unit.
    pub rows_per_unit: f64,
    /// The least hessian of a child, in units.
    pub least_hessian: i64,
    pub leaf_gain: f64,
    /// With `extra_trees`, draws the one cut that is tried for each feature.
    pub cuts: Option<Stream>,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        options: &'a Options,
        units: Units,
        total: Sums,
        rows: usize,
        value: f64,
        limits: Limits,
        cuts: Stream,
    ) -> Self {
        let rows_per_unit = rows as f64 / total.hessian.max(1) as f64;
        let mut penalty = Penalty::new(options, limits);
        if options.path_smooth > 0.0 {
            penalty.smoothing = Some(Smoothing {
                parent_value: value,
                hessian: options.path_smooth / rows_per_unit * units.hessian,
            });
        }
        let by_rows = (options.min_data_in_leaf as f64 - 0.5) / rows_per_unit;
        // At least one unit, so that neither child can be empty.
        let by_weight = options.min_sum_hessian_in_leaf / units.hessian;
        let least_hessian = (by_rows.max(by_weight).ceil() as i64).max(1);
        let leaf_gain = penalty.leaf_gain(units.of(total));
        Self {
            options,
            units,
            total,
            penalty,
            rows_per_unit,
            least_hessian,
            leaf_gain,
            cuts: options.extra_trees.then_some(cuts),
        }
    }

    /// With `extra_trees`, which one of a feature's `count` cuts to try.
    #[inline(always)]
    pub(super) fn drawn_cut(&self, feature: usize, count: usize) -> Option<usize> {
        self.cuts.map(|cuts| cuts.below(feature, count))
    }

    /// The gain of two leaves with `left` in one of them, if they are allowed.
    #[inline(always)]
    pub(super) fn gain_of(&self, penalty: &Penalty, left: Sums, monotone: i8) -> Option<f64> {
        let right = self.total - left;
        if left.hessian.min(right.hessian) < self.least_hessian {
            return None;
        }
        Some(penalty.gain(self.units.of(left), self.units.of(right), monotone))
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
        (gain > 0.0 && gain - self.leaf_gain > least).then_some(Candidate {
            feature,
            cut,
            left,
            gain: gain - self.leaf_gain,
            values,
        })
    }
}

/// Of equal gains, the lowest feature number wins.
pub(super) fn better(layout: &Layout, a: Candidate, b: Candidate) -> Candidate {
    let is_earlier = layout.features[a.feature].number < layout.features[b.feature].number;
    let wins = a.gain > b.gain || (a.gain == b.gain && is_earlier);
    if wins { a } else { b }
}

impl Cut {
    /// The same cut in terms of raw values.
    pub(super) fn rule(&self, feature: &Feature) -> Rule {
        match (self, &feature.bins) {
            (Self::UpTo { bin, nulls_left }, Bins::Numbers { bounds, nulls }) => {
                let Some(&threshold) = bounds.get(*bin) else {
                    return Rule::Present;
                };
                // Without a bin of its own, a null counts as 0.
                let nulls_left = if *nulls {
                    *nulls_left
                } else {
                    0.0 <= threshold
                };
                Rule::AtMost {
                    threshold,
                    nulls_left,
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
                let has_nulls = matches!(feature.bins, Bins::Numbers { nulls: true, .. });
                sides[feature.bins.len() - 1] = u8::from(*nulls_left && has_nulls);
            }
            Self::Among(bins) => {
                for &bin in bins {
                    sides[bin] = 1;
                }
            }
        }
        sides
    }
}

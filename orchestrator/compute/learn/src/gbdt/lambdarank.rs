//! The derivatives of `lambdarank`, as LightGBM defines them.
//!
//! Each pair of a group's rows with unequal gains is pushed apart by a logistic loss, in proportion
//! to what swapping the two would do to the group's NDCG.

use std::{f64::consts::LN_2, iter::zip};

use rayon::prelude::*;

use super::{Options, gradients::Derivatives};
use crate::{
    Collective, Error, Groups, Simd, Subset,
    groups::TASK_GROUPS,
    math::{self, exp_f32},
};

pub(super) struct Lambdarank<'a> {
    /// The training rows of all ranks.
    pub groups: &'a Groups,
    pub train: &'a Subset,
    pub options: &'a Options,
    pub simd: Simd,
}

/// One group's rows by their place in its ranking. The memory is reused from group to group.
#[derive(Default)]
struct Ranking {
    rows: Vec<(f64, u32)>,
    /// Less the highest, so that single precision is enough.
    scores: Vec<f32>,
    /// As shares of the ideal DCG.
    gains: Vec<f32>,
    discounts: Vec<f32>,
    gradients: Vec<f64>,
    hessians: Vec<f64>,
    /// For the pairs of one row with each below it: the lower row's gradient, and the hessian of
    /// both.
    pushes: Vec<f64>,
    curvatures: Vec<f64>,
}

impl Lambdarank<'_> {
    /// Fills `output` for this rank's rows, whose `scores` these are.
    pub(super) fn differentiate(
        &self,
        gang: &dyn Collective,
        scores: &[f64],
        output: &mut Derivatives,
    ) -> Result<(), Error> {
        let Self { groups, train, .. } = *self;
        let scores = train.gather(gang, scores)?;
        let own = train.first_row()..train.first_row() + train.len();
        let is_own = |row: u32| own.contains(&(row as usize));
        let all = (0..groups.count())
            .into_par_iter()
            .with_min_len(TASK_GROUPS);
        let needed = all.filter(|&group| {
            groups.has_order(group) && groups.rows(group).iter().copied().any(is_own)
        });
        let found = needed.map_init(Ranking::default, |ranking, group| {
            self.of_group(group, &scores, ranking)
        });
        let found: Vec<_> = found.collect();

        output.gradients.fill(0.0);
        output.hessians.fill(0.0);
        for (row, gradient, hessian) in found.into_iter().flatten() {
            if is_own(row) {
                let row = row as usize - own.start;
                output.gradients[row] = (gradient * train.weight(row)) as f32;
                output.hessians[row] = (hessian * train.weight(row)) as f32;
            }
        }
        Ok(())
    }

    /// Each of the group's rows, with its gradient and its hessian.
    fn of_group(
        &self,
        group: usize,
        scores: &[f64],
        ranking: &mut Ranking,
    ) -> Vec<(u32, f64, f64)> {
        let Self {
            groups, options, ..
        } = *self;
        let top = options.lambdarank_truncation_level;
        groups.rank(group, scores, &mut ranking.rows);
        ranking.prepare(groups, groups.ideal_dcg(group, top));
        let strength = self.simd.run(
            #[inline(always)]
            || ranking.compare_pairs(options),
        );
        // A large group has more pairs, and would otherwise outweigh many small ones.
        let scale = if options.lambdarank_norm && strength > 0.0 {
            math::ln(1.0 + strength) / LN_2 / strength
        } else {
            1.0
        };
        let rows = zip(&ranking.rows, zip(&ranking.gradients, &ranking.hessians));
        rows.map(|(&(_, row), (gradient, hessian))| (row, gradient * scale, hessian * scale))
            .collect()
    }
}

impl Ranking {
    /// Sets all else up for `rows`.
    fn prepare(&mut self, groups: &Groups, ideal_dcg: f64) {
        let highest = self.rows[0].0;
        self.scores.clear();
        self.gains.clear();
        self.discounts.clear();
        for (&(score, row), &discount) in zip(&self.rows, groups.discounts()) {
            self.scores.push((score - highest) as f32);
            self.gains.push((groups.gain(row) / ideal_dcg) as f32);
            self.discounts.push(discount as f32);
        }
        for sums in [
            &mut self.gradients,
            &mut self.hessians,
            &mut self.pushes,
            &mut self.curvatures,
        ] {
            sums.clear();
            sums.resize(self.rows.len(), 0.0);
        }
    }

    /// Adds up the derivatives of the pairs that have a row above the truncation level. Returns the
    /// summed size of their gradients.
    #[inline(always)]
    fn compare_pairs(&mut self, options: &Options) -> f64 {
        let count = self.rows.len();
        let by_distance = options.lambdarank_norm && self.scores[count - 1] < 0.0;
        let mut strength = 0.0;
        for upper in 0..options.lambdarank_truncation_level.min(count - 1) {
            self.compare_with_lower(upper, options.sigmoid as f32, by_distance);
            let pushes = &mut self.pushes[upper + 1..];
            let curvatures = &self.curvatures[upper + 1..];
            self.gradients[upper] -= math::sum(pushes);
            self.hessians[upper] += math::sum(curvatures);
            for (hessian, curvature) in zip(&mut self.hessians[upper + 1..], curvatures) {
                *hessian += curvature;
            }
            for (gradient, push) in zip(&mut self.gradients[upper + 1..], &mut *pushes) {
                *gradient += *push;
                *push = push.abs();
            }
            strength += 2.0 * math::sum(pushes);
        }
        strength
    }

    /// Fills `pushes` and `curvatures` below the place `upper`. With `by_distance`, a pair counts
    /// for less the further apart its scores are.
    #[inline(always)]
    fn compare_with_lower(&mut self, upper: usize, sigmoid: f32, by_distance: bool) {
        let score = self.scores[upper];
        let gain = self.gains[upper];
        let discount = self.discounts[upper];
        let lower = upper + 1..;
        let places = zip(&self.gains[lower.clone()], &self.discounts[lower.clone()]);
        let rows = zip(&self.scores[lower.clone()], places);
        let pairs = zip(&mut self.pushes[lower.clone()], &mut self.curvatures[lower]);
        for ((push, curvature), (lower_score, (lower_gain, lower_discount))) in zip(pairs, rows) {
            let distance = score - lower_score;
            // What a swap would cost. It is negative if the lower row is the better one.
            let cost = (gain - lower_gain) * (discount - lower_discount);
            let cost = cost / if by_distance { 0.01 + distance } else { 1.0 };
            let chance_wrong = 1.0 / (1.0 + exp_f32(sigmoid * distance.copysign(cost)));
            let gradient = sigmoid * cost * chance_wrong;
            *push = gradient.into();
            *curvature = (sigmoid * gradient.abs() * (1.0 - chance_wrong)).into();
        }
    }
}

//! The metrics that trainers watch and report. Scores here are raw, and laid out output after
//! output.
//!
//! `evaluate` shares the definitions in [`millrace_sdk::stats`], and one of its tests holds the two
//! together. Only the summing is apart: here it is vectorised, and the same for any gang.

use std::{iter::zip, ops::Range};

use millrace_sdk::stats::{ClassTotals, top_class};
use rayon::prelude::*;

use crate::{Collective, Error, Objective, Simd, Subset, math, options::named_enum, ranking};

named_enum! {
    Metric {
        Logloss = "logloss" | "binary_logloss" | "binary" | "multi_logloss"
            | "multiclass" | "softmax",
        Error = "error" | "binary_error" | "multi_error",
        Auc = "auc",
        PrAuc = "pr_auc" | "average_precision",
        Mse = "mse" | "l2" | "mean_squared_error" | "regression" | "regression_l2",
        Rmse = "rmse" | "l2_root" | "root_mean_squared_error",
        Mae = "mae" | "l1" | "mean_absolute_error" | "regression_l1",
        Quantile = "quantile",
        Huber = "huber",
        Poisson = "poisson",
        Tweedie = "tweedie",
        Gamma = "gamma",
        GammaDeviance = "gamma_deviance",
        Ndcg = "ndcg" | "lambdarank",
    }
}

impl Metric {
    /// The loss that training lowers.
    pub fn of(objective: Objective) -> Self {
        match objective {
            Objective::Binary | Objective::Multiclass { .. } => Self::Logloss,
            Objective::Regression => Self::Mse,
            Objective::Quantile { .. } => Self::Quantile,
            Objective::Huber { .. } => Self::Huber,
            Objective::Poisson => Self::Poisson,
            Objective::Tweedie { .. } => Self::Tweedie,
            Objective::Gamma => Self::Gamma,
            Objective::Lambdarank => Self::Ndcg,
        }
    }

    pub fn suits(self, objective: Objective) -> bool {
        match self {
            Self::Ndcg => objective.outputs() == 1,
            _ if objective == Objective::Lambdarank => false,
            Self::Logloss | Self::Error | Self::Auc | Self::PrAuc => objective.classes().is_some(),
            Self::Mse | Self::Rmse | Self::Mae => objective.classes().is_none(),
            Self::Quantile | Self::Huber | Self::Poisson | Self::Tweedie => {
                self == Self::of(objective)
            }
            Self::Gamma | Self::GammaDeviance => objective == Objective::Gamma,
        }
    }

    pub fn higher_is_better(self) -> bool {
        matches!(self, Self::Auc | Self::PrAuc | Self::Ndcg)
    }
}

/// A model's quality on some rows. A value that is undefined there is NaN.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub overall: Vec<(String, f64)>,
    /// Precision and recall, by class.
    pub by_class: Vec<[f64; 2]>,
}

/// This rank's rows with their scores. Metrics cover the rows of all ranks, and are the same at
/// each.
#[derive(Clone, Copy)]
pub(crate) struct Scored<'a> {
    pub objective: Objective,
    pub subset: &'a Subset,
    pub scores: &'a [f64],
    pub simd: Simd,
}

/// The fewest rows worth handing to another thread.
const RUN_ROWS: usize = 8192;

impl Scored<'_> {
    pub(crate) fn summary(&self, gang: &dyn Collective) -> Result<Summary, Error> {
        match self.objective.classes() {
            Some(classes) => self.summary_of_classes(gang, classes),
            None => self.summary_of_values(gang),
        }
    }

    fn summary_of_values(&self, gang: &dyn Collective) -> Result<Summary, Error> {
        let mean = self.subset.mean_label(gang)?;
        let variance = self.mean_of(gang, |_, label| (label - mean) * (label - mean))?;
        // Rounding in the mean leaves constant labels a trace of variance.
        let trace = (mean * f64::EPSILON * self.subset.total_rows() as f64).powi(2);
        let variance = if variance > trace { variance } else { f64::NAN };
        let mut overall = self.named(gang, &[Metric::Rmse, Metric::Mae])?;
        let r2 = 1.0 - self.metric(gang, Metric::Mse)? / variance;
        overall.push(("r2".to_owned(), r2));
        if self.objective != Objective::Regression {
            overall.extend(self.named(gang, &[Metric::of(self.objective)])?);
        }
        let by_class = Vec::new();
        Ok(Summary { overall, by_class })
    }

    fn summary_of_classes(&self, gang: &dyn Collective, classes: usize) -> Result<Summary, Error> {
        let rows = 0..self.subset.len();
        let guesses: Vec<u16> = rows.map(|row| self.predicted_class(row) as u16).collect();
        let sums = gang.fold_in_order(vec![0.0; 2 * classes], |sums| {
            let (right, predicted) = sums.split_at_mut(classes);
            for (row, (&label, &guess)) in zip(&self.subset.labels, &guesses).enumerate() {
                let class = usize::from(guess);
                let weight = self.subset.weight(row);
                predicted[class] += weight;
                right[class] += weight * f64::from(class == label as usize);
            }
        })?;
        let (right, predicted) = sums.split_at(classes);
        let actual = self.subset.class_totals(gang, classes)?;
        let accuracy = right.iter().sum::<f64>() / actual.iter().sum::<f64>();
        let mut overall = self.named(gang, &[Metric::Logloss, Metric::Auc])?;
        overall.push(("accuracy".to_owned(), accuracy));
        let totals = (0..classes).map(|class| ClassTotals {
            actual: actual[class],
            predicted: predicted[class],
            right: right[class],
        });
        let by_class = Vec::from_iter(totals.map(|class| [class.precision(), class.recall()]));
        Ok(Summary { overall, by_class })
    }

    /// Each of `metrics`, with its name.
    pub(crate) fn named(
        &self,
        gang: &dyn Collective,
        metrics: &[Metric],
    ) -> Result<Vec<(String, f64)>, Error> {
        let mut values = Vec::new();
        for &metric in metrics {
            values.push((metric.name().to_owned(), self.metric(gang, metric)?));
        }
        Ok(values)
    }

    /// The metric must suit the objective. NDCG is not among these: see [`Groups`](crate::Groups).
    pub(crate) fn metric(&self, gang: &dyn Collective, metric: Metric) -> Result<f64, Error> {
        let is_log = self.objective.has_log_link();
        let miss = move |score, label: f64| if is_log { math::exp(score) } else { score } - label;
        match (metric, self.objective) {
            (Metric::Logloss, Objective::Binary) => self.mean(
                gang,
                #[inline(always)]
                |rows, losses| self.binary_cross_entropy(rows, losses),
            ),
            (Metric::Logloss, _) => self.mean(
                gang,
                #[inline(always)]
                |rows, losses| self.cross_entropy(rows, losses),
            ),
            (Metric::Error, _) => self.mean(gang, |rows, losses| {
                for (row, loss) in rows.zip(losses) {
                    *loss =
                        f64::from(self.predicted_class(row) != self.subset.labels[row] as usize);
                }
            }),
            (Metric::Auc, _) => Ok(self.ranking(gang)?[0]),
            (Metric::PrAuc, _) => Ok(self.ranking(gang)?[1]),
            (Metric::Mse, _) => {
                self.mean_of(gang, |score, label| miss(score, label) * miss(score, label))
            }
            (Metric::Rmse, _) => self.metric(gang, Metric::Mse).map(f64::sqrt),
            (Metric::Mae, _) => self.mean_of(gang, |score, label| miss(score, label).abs()),
            (Metric::Quantile, Objective::Quantile { alpha }) => self
                .mean_of(gang, |score, label| {
                    (alpha * (label - score)).max((alpha - 1.0) * (label - score))
                }),
            (Metric::Huber, Objective::Huber { delta }) => self.mean_of(gang, |score, label| {
                let inside = (score - label).abs().min(delta);
                inside * ((score - label).abs() - 0.5 * inside)
            }),
            (Metric::Tweedie, Objective::Tweedie { power }) if power > 1.0 => self.mean_of(
                gang,
                #[inline(always)]
                |score, label| {
                    let term = |exponent: f64| math::exp(exponent * score) / exponent;
                    term(2.0 - power) - label * term(1.0 - power)
                },
            ),
            (Metric::Poisson | Metric::Tweedie, _) => {
                self.mean_of(gang, |score, label| math::exp(score) - label * score)
            }
            (Metric::Gamma, _) => {
                self.mean_of(gang, |score, label| label * math::exp(-score) + score)
            }
            (Metric::GammaDeviance, _) => self.mean_of(gang, |score, label| {
                2.0 * (label * math::exp(-score) + score - math::ln(label) - 1.0)
            }),
            (Metric::Quantile | Metric::Huber | Metric::Ndcg, _) => Ok(f64::NAN),
        }
    }

    #[inline(always)]
    fn output(&self, output: usize) -> &[f64] {
        &self.scores[output * self.subset.len()..][..self.subset.len()]
    }

    fn predicted_class(&self, row: usize) -> usize {
        if self.objective == Objective::Binary {
            return usize::from(self.scores[row] > 0.0);
        }
        top_class(self.objective.outputs(), |class| self.output(class)[row])
    }

    /// The log of the sum of each row's exponentiated scores.
    #[inline(always)]
    fn log_partition(&self, rows: Range<usize>, results: &mut [f64]) {
        let mut tops = self.output(0)[rows.clone()].to_vec();
        for class in 1..self.objective.outputs() {
            for (top, &score) in tops.iter_mut().zip(&self.output(class)[rows.clone()]) {
                *top = if score > *top { score } else { *top };
            }
        }
        results.fill(0.0);
        for class in 0..self.objective.outputs() {
            let scores = &self.output(class)[rows.clone()];
            for ((total, top), score) in results.iter_mut().zip(&tops).zip(scores) {
                *total += math::exp(score - top);
            }
        }
        for (total, top) in results.iter_mut().zip(&tops) {
            *total = top + math::ln(*total);
        }
    }

    /// [`math::softplus`] in two passes, since the processor overlaps more rows of a short loop.
    #[inline(always)]
    fn binary_cross_entropy(&self, rows: Range<usize>, losses: &mut [f64]) {
        let scores = &self.scores[rows.clone()];
        for (loss, score) in zip(&mut *losses, scores) {
            *loss = 1.0 + math::exp(-score.abs());
        }
        for (loss, (score, label)) in zip(losses, zip(scores, &self.subset.labels[rows])) {
            *loss = (score * (1.0 - 2.0 * label)).max(0.0) + math::ln(*loss);
        }
    }

    #[inline(always)]
    fn cross_entropy(&self, rows: Range<usize>, losses: &mut [f64]) {
        self.log_partition(rows.clone(), losses);
        for (row, loss) in rows.zip(losses) {
            *loss -= self.output(self.subset.labels[row] as usize)[row];
        }
    }

    /// The weighted mean of a function of the first output's score and the label.
    fn mean_of(
        &self,
        gang: &dyn Collective,
        loss_of: impl Fn(f64, f64) -> f64 + Sync,
    ) -> Result<f64, Error> {
        self.mean(
            gang,
            #[inline(always)]
            |rows, losses| {
                let pairs = zip(&self.scores[rows.clone()], &self.subset.labels[rows]);
                for (loss, (&score, &label)) in losses.iter_mut().zip(pairs) {
                    *loss = loss_of(score, label);
                }
            },
        )
    }

    /// Each block is summed alone and the blocks in order, so it does not matter which rank has
    /// which.
    fn mean(
        &self,
        gang: &dyn Collective,
        fill: impl Fn(Range<usize>, &mut [f64]) + Sync,
    ) -> Result<f64, Error> {
        let own = (0..self.subset.blocks()).into_par_iter().map(|block| {
            let rows = self.subset.rows_of(block);
            let mut losses = vec![0.0; rows.len()];
            self.simd.run(
                #[inline(always)]
                || fill(rows.clone(), &mut losses),
            );
            let Some(weights) = &self.subset.weights else {
                return [math::sum(&losses), rows.len() as f64];
            };
            let weights = weights[rows].iter().map(|&weight| f64::from(weight));
            zip(losses, weights).fold([0.0; 2], |[sum, all], (loss, w)| [sum + loss * w, all + w])
        });
        let blocks = gang.all_gather_values(&own.collect::<Vec<_>>())?.concat();
        let loss: f64 = blocks.iter().map(|[loss, _]| loss).sum();
        let weight: f64 = blocks.iter().map(|[_, weight]| weight).sum();
        Ok(loss / weight)
    }

    /// AUC and average precision. With several classes, the mean over each that occurs against the
    /// rest.
    fn ranking(&self, gang: &dyn Collective) -> Result<[f64; 2], Error> {
        if self.objective == Objective::Binary {
            return self.rank_class(gang, 1, |row| self.scores[row]);
        }
        let mut partition = vec![0.0; self.subset.len()];
        let runs = partition.par_chunks_mut(RUN_ROWS).enumerate();
        runs.for_each(|(run, results)| {
            self.simd.run(
                #[inline(always)]
                || self.log_partition(run * RUN_ROWS..run * RUN_ROWS + results.len(), results),
            );
        });
        let by_class = (0..self.objective.outputs())
            .map(|k| self.rank_class(gang, k, |row| self.output(k)[row] - partition[row]));
        let mut defined = by_class.collect::<Result<Vec<_>, _>>()?;
        defined.retain(|[auc, _]| auc.is_finite());
        let sums = [0, 1].map(|which| defined.iter().map(|pair| pair[which]).sum::<f64>());
        Ok(sums.map(|sum| sum / defined.len() as f64))
    }

    fn rank_class(
        &self,
        gang: &dyn Collective,
        class: usize,
        score: impl Fn(usize) -> f64 + Sync,
    ) -> Result<[f64; 2], Error> {
        let rows = (0..self.subset.len()).into_par_iter();
        let keys = rows.with_min_len(RUN_ROWS).map(|row| {
            let is_positive = self.subset.labels[row] as usize == class;
            ranking::key(score(row), is_positive, self.subset.weight(row))
        });
        ranking::measure(gang, keys.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measure(objective: Objective, metric: Metric, rows: &[(f64, f32)], scores: &[f64]) -> f64 {
        let mut subset = Subset::default();
        rows.iter()
            .zip(0..)
            .for_each(|(&(label, weight), place)| subset.push(place, label, Some(weight)));
        subset.end_block();
        Scored {
            objective,
            subset: &subset,
            scores,
            simd: Simd::detect(),
        }
        .metric(&crate::Solo, metric)
        .unwrap()
    }

    #[test]
    fn auc_counts_weighted_pairs_and_halves_ties() {
        let rows = [(0.0, 1.0), (1.0, 2.0), (0.0, 1.0), (1.0, 1.0)];
        // Of a pair weight of 6, the heavy positive wins 2 and ties 2, and the light one wins 2.
        assert_eq!(
            measure(
                Objective::Binary,
                Metric::Auc,
                &rows,
                &[-1.0, 0.5, 0.5, 3.0]
            ),
            5.0 / 6.0
        );
    }

    #[test]
    fn auc_of_one_class_is_undefined() {
        assert!(
            measure(
                Objective::Binary,
                Metric::Auc,
                &[(1.0, 1.0), (1.0, 1.0)],
                &[0.0, 1.0]
            )
            .is_nan()
        );
    }

    #[test]
    fn equal_scores_lose_the_log_of_the_class_count() {
        let loss = measure(
            Objective::Multiclass { classes: 3 },
            Metric::Logloss,
            &[(2.0, 1.0)],
            &[7.0; 3],
        );
        assert!((loss - 3f64.ln()).abs() < 1e-12);
    }

    #[test]
    fn the_pinball_loss_charges_alpha_for_predicting_too_little() {
        let objective = Objective::Quantile { alpha: 0.75 };
        assert_eq!(
            measure(objective, Metric::Quantile, &[(4.0, 1.0)], &[0.0]),
            3.0
        );
        assert_eq!(
            measure(objective, Metric::Quantile, &[(0.0, 1.0)], &[4.0]),
            1.0
        );
    }
}

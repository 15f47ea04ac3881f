//! Each objective's starting score, gradients and hessians, as LightGBM defines them.

use std::iter::zip;

use rayon::prelude::*;

use super::{Options, quantile::quantiles};
use crate::{Collective, Error, Objective, Simd, Subset, math::exp_f32};

/// Rows worked on at once. Their scores for a few classes fit the first-level cache.
const RUN_ROWS: usize = 1024;
/// The fewest runs worth handing to another thread.
const TASK_RUNS: usize = 16;

/// The loss's derivatives for one output, by training row.
pub(super) struct Derivatives {
    pub gradients: Vec<f32>,
    pub hessians: Vec<f32>,
}

/// One output's gradients and hessians for a run of rows.
type Piece<'a> = (&'a mut [f32], &'a mut [f32]);

pub(super) struct Loss<'a> {
    pub objective: Objective,
    pub train: &'a Subset,
    pub options: &'a Options,
    /// For a binary label's negative and positive rows. They tilt the derivatives, but not the
    /// starting score.
    pub class_factors: [f32; 2],
    pub simd: Simd,
}

impl Loss<'_> {
    /// The best constant score for each output.
    pub(super) fn base(&self, gang: &dyn Collective) -> Result<Vec<f64>, Error> {
        let train = self.train;
        match self.objective {
            _ if !self.options.boost_from_average => Ok(vec![0.0; self.objective.outputs()]),
            Objective::Lambdarank => Ok(vec![0.0]),
            Objective::Quantile { alpha } => {
                let rows = Vec::from_iter(0..train.len() as u32);
                quantiles(gang, train, &[&rows], |row| train.labels[row], alpha)
            }
            objective => train.mean_scores(gang, objective, 1e-15),
        }
    }

    /// Fills `outputs` from `scores`, which are laid out output after output.
    pub(super) fn differentiate(&self, scores: &[f64], outputs: &mut [Derivatives]) {
        let mut runs: Vec<Vec<Piece<'_>>> = Vec::new();
        runs.resize_with(self.train.len().div_ceil(RUN_ROWS), Vec::new);
        for output in outputs {
            let gradients = output.gradients.chunks_mut(RUN_ROWS);
            let pieces = gradients.zip(output.hessians.chunks_mut(RUN_ROWS));
            for (run, piece) in zip(&mut runs, pieces) {
                run.push(piece);
            }
        }
        let tasks = runs.into_par_iter().enumerate().with_min_len(TASK_RUNS);
        tasks.for_each(|(run, mut outputs)| {
            self.simd.run(
                #[inline(always)]
                || self.differentiate_run(scores, run * RUN_ROWS, &mut outputs),
            );
        });
    }

    #[inline(always)]
    fn differentiate_run(&self, scores: &[f64], first: usize, outputs: &mut [Piece<'_>]) {
        let rows = first..first + outputs[0].0.len();
        let labels = &self.train.labels[rows.clone()];
        let own = &scores[rows.clone()];
        let output = &mut outputs[0];
        let [negative, positive] = self.class_factors;
        match self.objective {
            Objective::Binary => fill_single(output, own, labels, |score, label| {
                // Working from the wrong class's probability keeps small gradients exact.
                let sign = 1.0 - 2.0 * label;
                let wrong = 1.0 / (1.0 + exp_f32(-sign * score));
                let factor = if label > 0.0 { positive } else { negative };
                (sign * wrong * factor, wrong * (1.0 - wrong) * factor)
            }),
            Objective::Regression => fill(output, own, labels, |score, label| {
                ((score - label) as f32, 1.0)
            }),
            Objective::Huber { delta } => fill(output, own, labels, |score, label| {
                ((score - label).max(-delta).min(delta) as f32, 1.0)
            }),
            Objective::Quantile { alpha } => fill(output, own, labels, |score, label| {
                let alpha = alpha as f32;
                (if score >= label { 1.0 - alpha } else { -alpha }, 1.0)
            }),
            Objective::Poisson => {
                let damping = exp_f32(self.options.poisson_max_delta_step as f32);
                fill_single(output, own, labels, |score, label| {
                    let expected = exp_f32(score);
                    (expected - label, expected * damping)
                });
            }
            Objective::Tweedie { power } => {
                let power = power as f32;
                fill_single(output, own, labels, |score, label| {
                    let rising = exp_f32((2.0 - power) * score);
                    let falling = label * exp_f32((1.0 - power) * score);
                    (
                        rising - falling,
                        (2.0 - power) * rising + (power - 1.0) * falling,
                    )
                });
            }
            Objective::Gamma => fill_single(output, own, labels, |score, label| {
                let ratio = label * exp_f32(-score);
                (1.0 - ratio, ratio)
            }),
            Objective::Lambdarank => unreachable!("its derivatives are found group by group"),
            Objective::Multiclass { .. } => {
                softmax(outputs, &scores[first..], self.train.len(), labels)
            }
        }
        if let Some(weights) = &self.train.weights {
            for (gradients, hessians) in outputs {
                for values in [gradients, hessians] {
                    for (value, weight) in values.iter_mut().zip(&weights[rows.clone()]) {
                        *value *= weight;
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn fill(
    piece: &mut Piece<'_>,
    scores: &[f64],
    labels: &[f64],
    of: impl Fn(f64, f64) -> (f32, f32),
) {
    let derivatives = zip(&mut *piece.0, &mut *piece.1);
    for ((gradient, hessian), (&score, &label)) in derivatives.zip(zip(scores, labels)) {
        (*gradient, *hessian) = of(score, label);
    }
}

/// The same in single precision. Narrowing in a pass of its own lets `of` fill whole vectors.
#[inline(always)]
fn fill_single(
    piece: &mut Piece<'_>,
    scores: &[f64],
    labels: &[f64],
    of: impl Fn(f32, f32) -> (f32, f32),
) {
    fill(piece, scores, labels, |score, label| {
        (score as f32, label as f32)
    });
    for (gradient, hessian) in zip(&mut *piece.0, &mut *piece.1) {
        (*gradient, *hessian) = of(*gradient, *hessian);
    }
}

/// Each class's scores start `stride` after the last's.
#[inline(always)]
fn softmax(outputs: &mut [Piece<'_>], scores: &[f64], stride: usize, labels: &[f64]) {
    let mut tops = [f64::NEG_INFINITY; RUN_ROWS];
    let mut totals = [0f32; RUN_ROWS];
    for scores in scores.chunks(stride) {
        for (top, &score) in tops.iter_mut().zip(&scores[..labels.len()]) {
            *top = if score > *top { score } else { *top };
        }
    }
    for ((powers, _), scores) in outputs.iter_mut().zip(scores.chunks(stride)) {
        for (power, (score, top)) in zip(&mut **powers, zip(scores, &tops)) {
            *power = (score - top) as f32;
        }
        for (power, total) in zip(&mut **powers, &mut totals) {
            *power = exp_f32(*power);
            *total += *power;
        }
    }
    let mut classes = [0; RUN_ROWS];
    zip(&mut classes, labels).for_each(|(class, &label)| *class = label as u32);
    let factor = outputs.len() as f32 / (outputs.len() - 1) as f32;
    for (class, (gradients, hessians)) in outputs.iter_mut().enumerate() {
        let derivatives = zip(&mut **gradients, &mut **hessians);
        for ((gradient, hessian), (total, &label)) in derivatives.zip(zip(&totals, &classes)) {
            let probability = *gradient / total;
            *gradient = probability - if label == class as u32 { 1.0 } else { 0.0 };
            *hessian = factor * probability * (1.0 - probability);
        }
    }
}

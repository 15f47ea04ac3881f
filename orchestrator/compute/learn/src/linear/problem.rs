//! The objective, its gradient and its curvature. Weights are laid out output after output.

use std::iter::zip;

use super::{Options, design::Run, sums::Stretches, terms::TermMap};
use crate::{Dataset, Error, Objective, Simd, Subset, collective::Collective, math};

pub(super) struct Problem<'a> {
    pub objective: Objective,
    pub gang: &'a dyn Collective,
    /// This rank's rows.
    pub train: &'a Subset,
    pub runs: &'a [Run],
    pub terms: usize,
    /// The penalties on each weight, in the terms' scale.
    pub l1: Vec<f64>,
    pub l2: Vec<f64>,
    pub simd: Simd,
    stretches: Stretches<'a>,
}

/// The objective at some weights.
pub(super) struct Point {
    pub weights: Vec<f64>,
    /// With both penalties.
    pub value: f64,
    /// Of the loss and the L2 penalty.
    pub gradient: Vec<f64>,
    /// The diagonal of their Hessian.
    pub diagonal: Vec<f64>,
    /// By run: what the link function gives for each row, output after output.
    predictions: Vec<Vec<f64>>,
}

impl<'a> Problem<'a> {
    pub(super) fn new(
        data: &'a Dataset<'a>,
        runs: &'a [Run],
        map: &TermMap,
        options: &Options,
        simd: Simd,
    ) -> Result<Self, Error> {
        let mut l1 = Vec::from_iter(map.scales.iter().map(|scale| options.l1 / scale));
        let mut l2 = Vec::from_iter(map.scales.iter().map(|scale| options.l2 / (scale * scale)));
        // The intercept has no penalty.
        l1[0] = 0.0;
        l2[0] = 0.0;
        Ok(Self {
            objective: data.objective,
            gang: data.gang,
            train: &data.train,
            runs,
            terms: map.len(),
            l1: l1.repeat(data.objective.outputs()),
            l2: l2.repeat(data.objective.outputs()),
            simd,
            stretches: Stretches::new(data.gang, runs, map.len())?,
        })
    }

    /// The best weights that use only the intercepts.
    pub(super) fn start(&self) -> Result<Vec<f64>, Error> {
        let intercepts = self.train.mean_scores(self.gang, self.objective, 1e-9)?;
        let mut weights = vec![0.0; self.l2.len()];
        for (output, intercept) in intercepts.into_iter().enumerate() {
            weights[output * self.terms] = intercept;
        }
        Ok(weights)
    }

    pub(super) fn evaluate(&self, weights: Vec<f64>) -> Result<Point, Error> {
        let size = weights.len();
        let mut predictions = vec![Vec::new(); self.runs.len()];
        // The gradient, the diagonal, then the loss.
        let mut sums =
            self.stretches
                .sum(2 * size + 1, &mut predictions, |runs, predictions, sums| {
                    for (run, predictions) in runs.iter().zip(predictions) {
                        self.simd.run(
                            #[inline(always)]
                            || *predictions = self.evaluate_run(run, &weights, sums),
                        );
                    }
                })?;
        let mut value = sums.pop().unwrap_or_default();
        let mut diagonal = sums.split_off(size);
        let mut gradient = sums;
        for (index, &weight) in weights.iter().enumerate() {
            value += self.l1[index] * weight.abs() + 0.5 * self.l2[index] * weight * weight;
            gradient[index] += self.l2[index] * weight;
            diagonal[index] += self.l2[index];
        }
        Ok(Point {
            weights,
            value,
            gradient,
            diagonal,
            predictions,
        })
    }

    #[inline(always)]
    fn evaluate_run(&self, run: &Run, weights: &[f64], sums: &mut [f64]) -> Vec<f64> {
        let rows = run.rows.len();
        let outputs = self.objective.outputs();
        let mut predictions = vec![0.0; rows * outputs];
        run.multiply(weights, self.terms, &mut predictions);
        let labels = &self.train.labels[run.rows.clone()];
        let mut losses = vec![0.0; rows];
        link(self.objective, &mut predictions, labels, &mut losses);

        let mut slopes = predictions.clone();
        let mut curvatures = predictions.clone();
        for output in 0..outputs {
            for (row, &label) in labels.iter().enumerate() {
                let at = output * rows + row;
                let weight = self.train.weight(run.rows.start + row);
                slopes[at] = weight * (predictions[at] - target(self.objective, output, label));
                curvatures[at] = weight * self.curvature(predictions[at]);
            }
        }
        let (gradient, rest) = sums.split_at_mut(weights.len());
        let (diagonal, loss) = rest.split_at_mut(weights.len());
        run.add_all::<false>(&slopes, self.terms, gradient);
        run.add_all::<true>(&curvatures, self.terms, diagonal);
        loss[0] += match &self.train.weights {
            Some(weights) => math::dot(&weights[run.rows.clone()], &losses),
            None => math::sum(&losses),
        };
        predictions
    }

    #[inline(always)]
    fn curvature(&self, prediction: f64) -> f64 {
        match self.objective {
            Objective::Regression => 1.0,
            _ => prediction * (1.0 - prediction),
        }
    }

    /// The Hessian of the loss and the L2 penalty at `point`, times `direction`.
    pub(super) fn hessian_times(
        &self,
        point: &Point,
        direction: &[f64],
    ) -> Result<Vec<f64>, Error> {
        let size = direction.len();
        let mut by_run: Vec<&[f64]> = point.predictions.iter().map(Vec::as_slice).collect();
        let mut product = self
            .stretches
            .sum(size, &mut by_run, |runs, by_run, sums| {
                let mut changes = Vec::new();
                for (run, predictions) in zip(runs, by_run) {
                    changes.resize(predictions.len(), 0.0);
                    self.simd.run(
                        #[inline(always)]
                        || {
                            run.multiply(direction, self.terms, &mut changes);
                            self.apply_curvature(run, predictions, &mut changes);
                            run.add_all::<false>(&changes, self.terms, sums);
                        },
                    );
                }
            })?;
        for (sum, (step, l2)) in zip(&mut product, zip(direction, &self.l2)) {
            *sum += step * l2;
        }
        Ok(product)
    }

    /// Turns changes in a run's scores into the changes in the loss's slopes that they cause.
    #[inline(always)]
    fn apply_curvature(&self, run: &Run, predictions: &[f64], changes: &mut [f64]) {
        let rows = run.rows.len();
        if self.objective.outputs() == 1 {
            for (change, &prediction) in zip(&mut *changes, predictions) {
                *change *= self.curvature(prediction);
            }
        } else {
            let mut means = vec![0.0; rows];
            for (changes, predictions) in changes.chunks(rows).zip(predictions.chunks(rows)) {
                for (mean, (change, probability)) in zip(&mut means, zip(changes, predictions)) {
                    *mean += change * probability;
                }
            }
            for (changes, predictions) in changes.chunks_mut(rows).zip(predictions.chunks(rows)) {
                for (change, (mean, probability)) in zip(changes, zip(&means, predictions)) {
                    *change = probability * (*change - mean);
                }
            }
        }
        if let Some(weights) = &self.train.weights {
            for changes in changes.chunks_mut(rows) {
                for (change, &weight) in zip(changes, &weights[run.rows.clone()]) {
                    *change *= f64::from(weight);
                }
            }
        }
    }
}

/// What one output should predict for a label.
#[inline(always)]
pub(super) fn target(objective: Objective, output: usize, label: f64) -> f64 {
    if objective.outputs() == 1 {
        label
    } else {
        f64::from(u8::from(label == output as f64))
    }
}

/// Turns scores, output after output, into predictions, and gives each row's loss.
#[inline(always)]
fn link(objective: Objective, scores: &mut [f64], labels: &[f64], losses: &mut [f64]) {
    match objective {
        Objective::Binary => {
            for ((score, label), loss) in scores.iter_mut().zip(labels).zip(losses) {
                *loss = math::softplus(*score * (1.0 - 2.0 * label));
                *score = math::sigmoid(*score);
            }
        }
        Objective::Multiclass { classes } => {
            let mut own = vec![0.0; classes as usize];
            for (row, (&label, loss)) in labels.iter().zip(losses).enumerate() {
                for (class, score) in own.iter_mut().enumerate() {
                    *score = scores[class * labels.len() + row];
                }
                *loss = -own[label as usize];
                *loss += math::softmax(&mut own);
                for (class, &probability) in own.iter().enumerate() {
                    scores[class * labels.len() + row] = probability;
                }
            }
        }
        _ => {
            for ((score, label), loss) in scores.iter().zip(labels).zip(losses) {
                *loss = 0.5 * (score - label) * (score - label);
            }
        }
    }
}

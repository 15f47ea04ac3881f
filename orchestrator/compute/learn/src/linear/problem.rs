//! The objective, its gradient and its curvature. Weights are laid out output after output.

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
        let penalties = |of: &dyn Fn(f64) -> f64| {
            let one_output: Vec<f64> = [0.0]
                .into_iter()
                .chain(map.scales[1..].iter().map(|&scale| of(scale)))
                .collect();
            one_output.repeat(data.objective.outputs())
        };
        Ok(Self {
            objective: data.objective,
            gang: data.gang,
            train: &data.train,
            runs,
            terms: map.len(),
            l1: penalties(&|scale| options.l1 / scale),
            l2: penalties(&|scale| options.l2 / (scale * scale)),
            simd,
            stretches: Stretches::new(data.gang, runs, map.len())?,
        })
    }

    /// The best weights that use only the intercepts.
    pub(super) fn start(&self) -> Result<Vec<f64>, Error> {
        let log = |x: f64| math::ln(x.max(1e-9));
        let intercepts = match self.objective {
            Objective::Binary => {
                let mean = self.train.mean_label(self.gang)?;
                vec![log(mean) - log(1.0 - mean)]
            }
            Objective::Multiclass { classes } => {
                let total = self.train.total_weight(self.gang)?;
                let totals = self.train.class_totals(self.gang, classes as usize)?;
                totals.iter().map(|weight| log(weight / total)).collect()
            }
            _ => vec![self.train.mean_label(self.gang)?],
        };
        let mut weights = vec![0.0; self.l2.len()];
        weights
            .iter_mut()
            .step_by(self.terms)
            .zip(intercepts)
            .for_each(|(weight, intercept)| *weight = intercept);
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
        let (mut diagonal, mut gradient) = (sums.split_off(size), sums);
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
        let (rows, outputs) = (run.rows.len(), self.objective.outputs());
        let mut predictions = vec![0.0; rows * outputs];
        run.multiply(weights, self.terms, &mut predictions);
        let labels = &self.train.labels[run.rows.clone()];
        let mut losses = vec![0.0; rows];
        link(self.objective, &mut predictions, labels, &mut losses);

        let (mut slopes, mut curvatures) = (predictions.clone(), predictions.clone());
        for output in 0..outputs {
            for (row, &label) in labels.iter().enumerate() {
                let (place, weight) =
                    (output * rows + row, self.train.weight(run.rows.start + row));
                slopes[place] =
                    weight * (predictions[place] - target(self.objective, output, label));
                curvatures[place] = weight * self.curvature(predictions[place]);
            }
        }
        let (gradient, rest) = sums.split_at_mut(weights.len());
        let (diagonal, loss) = rest.split_at_mut(weights.len());
        run.add_all::<false>(&slopes, self.terms, gradient);
        run.add_all::<true>(&curvatures, self.terms, diagonal);
        loss[0] += self.train.weights.as_ref().map_or_else(
            || math::sum(&losses),
            |weights| math::dot(&weights[run.rows.clone()], &losses),
        );
        predictions
    }

    #[inline(always)]
    fn curvature(&self, prediction: f64) -> f64 {
        if self.objective == Objective::Regression {
            1.0
        } else {
            prediction * (1.0 - prediction)
        }
    }

    /// The Hessian of the loss and the L2 penalty at `point`, times `direction`.
    pub(super) fn hessian_times(
        &self,
        point: &Point,
        direction: &[f64],
    ) -> Result<Vec<f64>, Error> {
        let mut predictions: Vec<&[f64]> = point.predictions.iter().map(Vec::as_slice).collect();
        let mut product = self.stretches.sum(
            direction.len(),
            &mut predictions,
            |runs, predictions, product| {
                let mut changes = Vec::new();
                for (run, predictions) in runs.iter().zip(predictions) {
                    changes.resize(predictions.len(), 0.0);
                    self.simd.run(
                        #[inline(always)]
                        || {
                            run.multiply(direction, self.terms, &mut changes);
                            self.bend(run, predictions, &mut changes);
                            run.add_all::<false>(&changes, self.terms, product);
                        },
                    );
                }
            },
        )?;
        product
            .iter_mut()
            .zip(direction.iter().zip(&self.l2))
            .for_each(|(sum, (step, l2))| *sum += step * l2);
        Ok(product)
    }

    /// Turns changes in a run's scores into the changes in the loss's slopes that they cause.
    #[inline(always)]
    fn bend(&self, run: &Run, predictions: &[f64], changes: &mut [f64]) {
        let rows = run.rows.len();
        if self.objective.outputs() == 1 {
            changes
                .iter_mut()
                .zip(predictions)
                .for_each(|(change, &prediction)| *change *= self.curvature(prediction));
        } else {
            let mut means = vec![0.0; rows];
            for (changes, predictions) in changes.chunks(rows).zip(predictions.chunks(rows)) {
                means
                    .iter_mut()
                    .zip(changes.iter().zip(predictions))
                    .for_each(|(mean, (change, p))| *mean += change * p);
            }
            for (changes, predictions) in changes.chunks_mut(rows).zip(predictions.chunks(rows)) {
                changes
                    .iter_mut()
                    .zip(means.iter().zip(predictions))
                    .for_each(|(change, (mean, p))| *change = p * (*change - mean));
            }
        }
        if let Some(weights) = &self.train.weights {
            for changes in changes.chunks_mut(rows) {
                changes
                    .iter_mut()
                    .zip(&weights[run.rows.clone()])
                    .for_each(|(change, &weight)| *change *= f64::from(weight));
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
                own.iter_mut()
                    .enumerate()
                    .for_each(|(class, score)| *score = scores[class * labels.len() + row]);
                *loss = -own[label as usize];
                *loss += math::softmax(&mut own);
                own.iter()
                    .enumerate()
                    .for_each(|(class, &p)| scores[class * labels.len() + row] = p);
            }
        }
        _ => {
            for ((score, label), loss) in scores.iter().zip(labels).zip(losses) {
                *loss = 0.5 * (score - label) * (score - label);
            }
        }
    }
}

//! Mini-batch SGD and Adam.
//!
//! A batch touches only the terms in its rows. Each term's penalty is spread evenly over the rows that have
//! it, so that an epoch applies all of it, and it is applied as a proximal step, which cannot overshoot.

use serde::{Deserialize, Serialize};

use super::{
    Optimizer, Options,
    design::Run,
    problem::{Problem, target},
};
use crate::{
    Monitor, Objective,
    random::{Purpose, Stream},
};

const MEAN_DECAY: f64 = 0.9;
const SQUARE_DECAY: f64 = 0.999;

/// Adam's running means of each weight's gradient and its square. Empty for SGD.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Momentum {
    moments: Vec<[f64; 2]>,
    /// How much of each mean is made of gradients, and not of its starting zero.
    warmth: [f64; 2],
}

pub(super) struct Descent<'a> {
    problem: &'a Problem<'a>,
    options: &'a Options,
    /// How many training rows have each term.
    counts: &'a [u32],
    learning_rate: f64,
    mean_weight: f64,
}

/// A mini-batch's gradient, which is zero outside the terms that it has `touched`.
struct Batch {
    gradient: Vec<f64>,
    counts: Vec<u32>,
    touched: Vec<u32>,
}

impl<'a> Descent<'a> {
    pub(super) fn new(problem: &'a Problem<'a>, options: &'a Options, counts: &'a [u32]) -> Self {
        let train = problem.train;
        let learning_rate =
            options.learning_rate.unwrap_or_else(|| match (options.optimizer, problem.objective) {
                // Adam's steps are in the weights' own units, which for a regression are the label's.
                (Optimizer::Adam, Objective::Regression) => {
                    let mean = train.mean_label();
                    0.01 * (train.labels.iter().map(|label| (label - mean) * (label - mean)).sum::<f64>()
                        / train.len() as f64)
                        .sqrt()
                }
                (Optimizer::Adam, _) => 0.01,
                // The mean squared length of a row bounds the curvature of least squares; a logistic loss has less.
                (_, objective) => {
                    let squares =
                        |values: &[f32]| values.iter().map(|&value| f64::from(value * value)).sum::<f64>();
                    let of_run = |run: &Run| {
                        squares(&run.dense)
                            + squares(&run.values)
                            + (run.terms.len() - run.values.len()) as f64
                    };
                    let bound = problem.runs.iter().map(of_run).sum::<f64>() / train.len() as f64;
                    (if objective == Objective::Regression { 0.5 } else { 2.0 }) / bound
                }
            });
        Self {
            problem,
            options,
            counts,
            learning_rate,
            mean_weight: train.total_weight() / train.len() as f64,
        }
    }

    pub(super) fn epoch(
        &self,
        epoch: usize,
        weights: &mut [f64],
        momentum: &mut Momentum,
        monitor: &dyn Monitor,
    ) {
        let runs = self.problem.runs.iter().zip(0u32..);
        let mut order: Vec<(u32, u32)> =
            runs.flat_map(|(run, index)| (0..run.rows.len() as u32).map(move |row| (index, row))).collect();
        let stream = Stream::new(self.options.seed, Purpose::Shuffle).branch(epoch);
        for place in 1..order.len() {
            order.swap(place, (stream.bits(place) % (place as u64 + 1)) as usize);
        }
        if self.options.optimizer == Optimizer::Adam {
            momentum.moments.resize(weights.len(), [0.0; 2]);
        }
        let rate = self.learning_rate / (1.0 + self.options.decay() * epoch as f64);
        let mut batch = Batch {
            gradient: vec![0.0; weights.len()],
            counts: vec![0; self.problem.terms],
            touched: Vec::new(),
        };
        let batch_size = self.options.batch_size().min(order.len());
        for (index, rows) in order.chunks(batch_size).enumerate() {
            self.problem.simd.run(
                #[inline(always)]
                || self.accumulate(rows, weights, &mut batch),
            );
            self.apply(&mut batch, batch_size, rate, weights, momentum);
            if index % 1024 == 1023 {
                monitor.progress("descending", index * batch_size, order.len());
            }
        }
    }

    #[inline(always)]
    fn accumulate(&self, rows: &[(u32, u32)], weights: &[f64], batch: &mut Batch) {
        let Problem { objective, train, runs, terms, .. } = *self.problem;
        let dense = runs[0].dense_width;
        batch.touched.extend(0..dense as u32);
        batch.counts[..dense].fill(rows.len() as u32);
        let mut predictions = vec![0.0; objective.outputs()];
        for &(run, row) in rows {
            let (run, row) = (&runs[run as usize], row as usize);
            for (prediction, weights) in predictions.iter_mut().zip(weights.chunks(terms)) {
                *prediction = run.dot(row, weights);
            }
            objective.apply_link(&mut predictions);
            let (label, weight) = (train.labels[run.rows.start + row], train.weight(run.rows.start + row));
            for (output, gradient) in batch.gradient.chunks_mut(terms).enumerate() {
                run.add::<false>(
                    row,
                    weight * (predictions[output] - target(objective, output, label)),
                    gradient,
                );
            }
            for &term in run.sparse_terms(row) {
                if batch.counts[term as usize] == 0 {
                    batch.touched.push(term);
                }
                batch.counts[term as usize] += 1;
            }
        }
    }

    fn apply(
        &self,
        batch: &mut Batch,
        batch_size: usize,
        rate: f64,
        weights: &mut [f64],
        momentum: &mut Momentum,
    ) {
        let per_row = 1.0 / (self.mean_weight * batch_size as f64);
        let blend = |means: [f64; 2], values: [f64; 2]| {
            [
                MEAN_DECAY * means[0] + (1.0 - MEAN_DECAY) * values[0],
                SQUARE_DECAY * means[1] + (1.0 - SQUARE_DECAY) * values[1],
            ]
        };
        momentum.warmth = blend(momentum.warmth, [1.0; 2]);
        for term in batch.touched.drain(..).map(|term| term as usize) {
            let share =
                per_row * f64::from(std::mem::take(&mut batch.counts[term])) / f64::from(self.counts[term]);
            for index in (term..weights.len()).step_by(self.problem.terms) {
                let (mut gradient, mut rate) = (per_row * std::mem::take(&mut batch.gradient[index]), rate);
                if let Some(moments) = momentum.moments.get_mut(index) {
                    *moments = blend(*moments, [gradient, gradient * gradient]);
                    gradient = moments[0] / momentum.warmth[0];
                    rate /= (moments[1] / momentum.warmth[1]).sqrt() + 1e-8;
                }
                let moved = weights[index] - rate * gradient;
                let pull = rate * share * self.problem.l1[index];
                weights[index] =
                    (moved - moved.min(pull).max(-pull)) / (1.0 + rate * share * self.problem.l2[index]);
            }
        }
    }
}

//! Weighs members by their out-of-fold scores, and calibrates the result.
//!
//! A blend's score is `base + Σ weight × gain`. That it is a plain sum keeps its explanations exact.
//! The weights need not add up to 1: their sum stretches scores that are too timid, and shrinks
//! those that are too sure.

use std::iter::zip;

use millrace_learn::{Objective, math::ln};

use crate::target::Target;

/// How strongly weights are drawn towards equal shares, against the log likelihood. Out-of-fold
/// scores of few rows cannot tell similar members apart.
const EVENNESS: f64 = 3.0;
/// A member with less weight than this is not worth its room in the model.
const LEAST_WEIGHT: f64 = 0.04;
/// See [`Mix::allow_for_averaging`]. It was chosen on the development tables.
const MOST_STRETCH: f64 = 0.12;
const NEWTON_STEPS: usize = 4;
const HALVINGS: usize = 8;

pub(crate) struct Mix {
    /// For each output.
    pub base: Vec<f64>,
    /// For each member.
    pub weights: Vec<f64>,
}

/// The loss around some weights, as a quadratic.
struct Quadratic {
    gradient: Vec<f64>,
    /// By member, then by member.
    hessian: Vec<Vec<f64>>,
}

struct Blender<'a> {
    target: &'a Target,
    gains: &'a [&'a [f64]],
    /// What the mean loss is multiplied by to make it a negative log likelihood.
    likelihood: f64,
}

/// `gains` has each member's for the rows of `target`, or none if it was not trained.
pub(crate) fn mix(target: &Target, gains: &[&[f64]]) -> Mix {
    let has_learnt = |gains: &&[f64]| gains.iter().any(|&gain| gain != 0.0);
    let useful = Vec::from_iter(gains.iter().map(|&gains| Some(gains).filter(has_learnt)));
    let mix = mix_useful(target, &Vec::from_iter(useful.iter().flatten().copied()));
    let mut found = mix.weights.into_iter();
    let weights = useful
        .iter()
        .map(|it| it.and_then(|_| found.next()).unwrap_or(0.0));
    Mix {
        base: mix.base,
        weights: weights.collect(),
    }
}

fn mix_useful(target: &Target, gains: &[&[f64]]) -> Mix {
    let mut mix = Mix {
        base: target.prior(),
        weights: vec![1.0 / gains.len() as f64; gains.len()],
    };
    let rows: f64 = target.weights.iter().sum();
    let likelihood = match target.objective.classes() {
        Some(_) => rows,
        None => 0.5 * rows / target.loss(&mix.scores(target, gains)).max(1e-300),
    };
    let blender = Blender {
        target,
        gains,
        likelihood,
    };
    let mut is_in = vec![true; gains.len()];
    for _ in 0..2 {
        zip(&mut mix.weights, &is_in).for_each(|(weight, &is_in)| *weight *= f64::from(is_in));
        for _ in 0..NEWTON_STEPS {
            blender.step(&mut mix, &is_in);
        }
        is_in = Vec::from_iter(
            mix.weights
                .iter()
                .map(|&it| it > LEAST_WEIGHT * mix.scale()),
        );
    }
    blender.centre(&mut mix);
    mix
}

impl Mix {
    pub(crate) fn scale(&self) -> f64 {
        self.weights.iter().sum()
    }

    /// Out of fold, a row is scored by one turn's models. A new row gets the mean of all `turns`, which
    /// is steadier and so can afford to be surer. That counts most where the classes are nearly apart.
    pub(crate) fn allow_for_averaging(&mut self, target: &Target, scores: &[f64], turns: usize) {
        if target.objective.classes().is_none() {
            return;
        }
        let of_prior = target.loss(&target.prior().repeat(target.rows()));
        let explained = (1.0 - target.loss(scores) / of_prior).max(0.0);
        let stretch = MOST_STRETCH * explained * explained * (1.0 - 1.0 / turns as f64);
        self.weights.iter_mut().for_each(|it| *it *= 1.0 + stretch);
    }

    pub(crate) fn scores(&self, target: &Target, gains: &[&[f64]]) -> Vec<f64> {
        let mut scores = self.base.repeat(target.rows());
        for (&weight, gains) in zip(&self.weights, gains) {
            zip(&mut scores, *gains).for_each(|(score, gain)| *score += weight * gain);
        }
        scores
    }
}

impl Blender<'_> {
    /// One step of Newton's method, over weights that are not negative.
    fn step(&self, mix: &mut Mix, is_in: &[bool]) {
        let start = mix.weights.clone();
        let before = self.cost(mix);
        let goal = self.quadratic(mix).minimum(&start, is_in);
        let mut length = 1.0;
        for _ in 0..HALVINGS {
            mix.weights = Vec::from_iter(zip(&start, &goal).map(|(a, b)| a + length * (b - a)));
            if self.cost(mix) <= before {
                return;
            }
            length /= 2.0;
        }
        mix.weights = start;
    }

    fn even_share(&self) -> f64 {
        1.0 / self.gains.len() as f64
    }

    fn cost(&self, mix: &Mix) -> f64 {
        let uneven = mix.weights.iter().map(|weight| weight - self.even_share());
        let penalty = 0.5 * EVENNESS * uneven.map(|x| x * x).sum::<f64>();
        self.likelihood * self.target.loss(&mix.scores(self.target, self.gains)) + penalty
    }

    fn quadratic(&self, mix: &Mix) -> Quadratic {
        let Self { target, gains, .. } = *self;
        let outputs = target.outputs();
        let predictions = target.predictions(mix.scores(target, gains));
        let is_multiclass = outputs > 1;
        let mut gradient = vec![0.0; gains.len()];
        let mut hessian = vec![vec![0.0; gains.len()]; gains.len()];
        let mut centres = vec![0.0; gains.len()];
        let mut own = vec![0.0; gains.len()];
        for (row, predictions) in predictions.chunks(outputs).enumerate() {
            let cells = row * outputs..(row + 1) * outputs;
            if is_multiclass {
                // Adding the same to every class's score changes nothing.
                for (centre, gains) in zip(&mut centres, gains) {
                    *centre = zip(&gains[cells.clone()], predictions)
                        .map(|(a, b)| a * b)
                        .sum();
                }
            }
            for (output, &prediction) in predictions.iter().enumerate() {
                for (own, (gains, centre)) in zip(&mut own, zip(gains, &centres)) {
                    *own = gains[cells.start + output] - centre;
                }
                let error = target.weights[row] * (prediction - target.ideal(row, output));
                let curvature = target.weights[row] * curvature(target.objective, prediction);
                for (member, &gain) in own.iter().enumerate() {
                    gradient[member] += error * gain;
                    for (sum, other) in zip(&mut hessian[member], &own) {
                        *sum += curvature * gain * other;
                    }
                }
            }
        }
        // A squared error's derivatives are twice those that were summed.
        let twice = if target.objective.classes().is_some() {
            1.0
        } else {
            2.0
        };
        let factor = twice * self.likelihood / target.weights.iter().sum::<f64>();
        for (member, weight) in mix.weights.iter().enumerate() {
            gradient[member] = factor * gradient[member] + EVENNESS * (weight - self.even_share());
            hessian[member].iter_mut().for_each(|sum| *sum *= factor);
            hessian[member][member] += EVENNESS;
        }
        Quadratic { gradient, hessian }
    }

    /// Moves the base so that the mean prediction is nearer the mean label, as far as there are rows
    /// to tell.
    fn centre(&self, mix: &mut Mix) {
        /// So many rows of no error are added to each output.
        const SMOOTHING: f64 = 20.0;
        let target = self.target;
        let predictions = target.predictions(mix.scores(target, self.gains));
        for (output, base) in mix.base.iter_mut().enumerate() {
            let mut found = 0.0;
            let mut expected = 0.0;
            let mut slope = SMOOTHING;
            for (row, weight) in target.weights.iter().enumerate() {
                let prediction = predictions[row * target.outputs() + output];
                found += weight * target.ideal(row, output);
                expected += weight * prediction;
                slope += weight * curvature(target.objective, prediction);
            }
            *base += match target.objective {
                Objective::Multiclass { .. } => ln((found + SMOOTHING) / (expected + SMOOTHING)),
                _ => (found - expected) / slope,
            };
        }
    }
}

/// What a row's squared gains count for in the loss's second derivatives.
fn curvature(objective: Objective, prediction: f64) -> f64 {
    match objective {
        Objective::Binary => prediction * (1.0 - prediction),
        Objective::Multiclass { .. } => prediction,
        _ => 1.0,
    }
}

impl Quadratic {
    /// By coordinate descent from `start`, where it was taken. Only members that are in may move.
    fn minimum(mut self, start: &[f64], is_in: &[bool]) -> Vec<f64> {
        const SWEEPS: usize = 5000;
        let mut weights = start.to_vec();
        for _ in 0..SWEEPS {
            for member in (0..weights.len()).filter(|&member| is_in[member]) {
                let unbounded = -self.gradient[member] / self.hessian[member][member];
                let change = unbounded.max(-weights[member]);
                weights[member] += change;
                for (gradient, curvature) in zip(&mut self.gradient, &self.hessian[member]) {
                    *gradient += change * curvature;
                }
            }
        }
        weights
    }
}

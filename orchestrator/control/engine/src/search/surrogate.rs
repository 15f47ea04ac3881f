//! A Gaussian process that stands in for running a trial.

use std::{
    f64::consts::{FRAC_1_SQRT_2, TAU},
    iter::zip,
};

use super::{
    matrix::{Factor, dot},
    space::{Point, Space},
};

/// What is believed before any trial, as a median and the spread of its logarithm. A reach is how
/// far along a side losses stay alike, and noise is a share of their variance.
const REACH: Prior = Prior {
    median: 0.8,
    spread: 1.0,
};
const NOISE: Prior = Prior {
    median: 0.01,
    spread: 2.0,
};

/// The moves by which the fit improves on the priors, in units of their spreads.
const FIT_STEPS: [f64; 5] = [0.8, 0.8, 0.5, 0.3, 0.2];

/// A loss that is more than so many times as far from the best as the median is counts as that.
const MAX_GAP: f64 = 30.0;

pub(super) struct Surrogate {
    kernel: Kernel,
    points: Vec<Point>,
    factor: Factor,
    /// The losses less their mean, whitened.
    residuals: Vec<f64>,
    variance: f64,
    /// The least loss that it predicts at any of the points, which is less lucky than the least
    /// that was seen.
    best: f64,
}

struct Prior {
    median: f64,
    spread: f64,
}

/// How alike the losses at two points are: Matérn's 5/2, with a reach for each side.
struct Kernel {
    ordered: Vec<bool>,
    reaches: Vec<f64>,
    noise: f64,
}

impl Surrogate {
    /// `ranked` has the best first. `None` if the losses are all the same, and so tell nothing.
    pub(super) fn fit(space: &Space<'_>, ranked: &[(Point, f64)]) -> Option<Self> {
        let (points, losses): (Vec<Point>, Vec<f64>) = ranked.iter().cloned().unzip();
        let losses = tamed(&losses)?;
        let ordered = space.ordered();
        let fitted = |deviations: &[f64]| {
            let surrogate = Self::new(Kernel::new(&ordered, deviations), &points, &losses);
            (surrogate.misfit() + dot(deviations, deviations), surrogate)
        };

        let mut deviations = vec![0.0; space.dimensions() + 1];
        let (mut least, mut best) = fitted(&deviations);
        for step in FIT_STEPS {
            for at in 0..deviations.len() {
                for step in [step, -step] {
                    let mut moved = deviations.clone();
                    moved[at] += step;
                    let (misfit, surrogate) = fitted(&moved);
                    if misfit < least {
                        least = misfit;
                        best = surrogate;
                        deviations = moved;
                        break;
                    }
                }
            }
        }
        let predicted = points.iter().map(|point| best.predict(point).0);
        best.best = predicted.fold(f64::INFINITY, f64::min);
        Some(best)
    }

    fn new(kernel: Kernel, points: &[Point], losses: &[f64]) -> Self {
        let mut factor = Factor::default();
        for (at, point) in points.iter().enumerate() {
            factor.push(kernel.row(point, &points[..at]), 1.0 + kernel.noise);
        }
        // This mean counts a crowd of trials in one place about once.
        let ones = factor.whiten(vec![1.0; points.len()]);
        let losses = factor.whiten(losses.to_vec());
        let mean = dot(&ones, &losses) / dot(&ones, &ones);
        let residuals = Vec::from_iter(zip(losses, ones).map(|(loss, one)| loss - mean * one));
        Self {
            variance: dot(&residuals, &residuals) / points.len() as f64,
            best: f64::INFINITY,
            points: points.to_vec(),
            kernel,
            factor,
            residuals,
        }
    }

    /// Twice the negative log likelihood of the losses, less a constant.
    fn misfit(&self) -> f64 {
        self.points.len() as f64 * libm::log(self.variance) + self.factor.log_determinant()
    }

    /// The mean of the loss at `point`, and its standard deviation.
    fn predict(&self, point: &[f64]) -> (f64, f64) {
        let weights = self.factor.whiten(self.kernel.row(point, &self.points));
        let unexplained = (1.0 - dot(&weights, &weights)).max(f64::EPSILON);
        let mean = dot(&weights, &self.residuals);
        (mean, (self.variance * unexplained).sqrt())
    }

    pub(super) fn expected_improvement(&self, point: &[f64]) -> f64 {
        let (mean, deviation) = self.predict(point);
        let z = (self.best - mean) / deviation;
        let chance = 0.5 * libm::erfc(-z * FRAC_1_SQRT_2);
        let density = libm::exp(-0.5 * z * z) / TAU.sqrt();
        // Where all that is unknown is noise, another trial would teach nothing.
        let noise = self.variance * self.kernel.noise;
        let news = 1.0 - (noise / (noise + deviation * deviation)).sqrt();
        news * deviation * (z * chance + density)
    }

    /// Supposes that a trial at `point` will end as predicted, so that the rest of its wave looks
    /// elsewhere.
    pub(super) fn expect(&mut self, point: Point) {
        self.best = self.best.min(self.predict(&point).0);
        let row = self.kernel.row(&point, &self.points);
        self.factor.push(row, 1.0 + self.kernel.noise);
        self.residuals.push(0.0);
        self.points.push(point);
    }
}

impl Kernel {
    /// `deviations` are from the priors: that of the noise, then each side's.
    fn new(ordered: &[bool], deviations: &[f64]) -> Self {
        Self {
            ordered: ordered.to_vec(),
            noise: NOISE.at(deviations[0]),
            reaches: deviations[1..].iter().map(|&it| REACH.at(it)).collect(),
        }
    }

    fn row(&self, point: &[f64], others: &[Point]) -> Vec<f64> {
        Vec::from_iter(others.iter().map(|other| self.between(point, other)))
    }

    fn between(&self, a: &[f64], b: &[f64]) -> f64 {
        let mut square = 0.0;
        for (side, (a, b)) in zip(a, b).enumerate() {
            let gap = match self.ordered[side] {
                true => a - b,
                false if a == b => 0.0,
                false => 0.5,
            };
            let gap = gap / self.reaches[side];
            square += 5.0 * gap * gap;
        }
        let distance = f64::sqrt(square);
        (1.0 + distance + square / 3.0) * libm::exp(-distance)
    }
}

impl Prior {
    fn at(&self, deviation: f64) -> f64 {
        self.median * libm::exp(deviation * self.spread)
    }
}

/// Takes sorted losses to a scale that is nearly linear among the better half and logarithmic
/// beyond, so that one trial that diverged does not hide the differences between the good ones.
fn tamed(losses: &[f64]) -> Option<Vec<f64>> {
    let least = *losses.first()?;
    let mut gaps = losses[losses.len() / 2..].iter().map(|loss| loss - least);
    let unit = gaps.find(|&gap| gap > 0.0)?;
    let tame = |loss: &f64| libm::log1p(((loss - least) / unit).min(MAX_GAP));
    Some(losses.iter().map(tame).collect())
}

//! Newton's method, with each step found by conjugate gradients. The Hessian is never formed. About
//! ten steps suffice, so the metrics of each cost little.
//!
//! With an L1 penalty a step stays within one orthant, where the objective is smooth: a weight may
//! reach zero but not cross it, and leaves zero only downhill.

use std::iter::zip;

use super::problem::{Point, Problem};
use crate::{Error, Monitor, math::dot};

const MAX_PRODUCTS: usize = 250;
/// How often a step is solved again after weights that would cross zero are pinned to it.
const MAX_REPAIRS: usize = 4;
const MAX_HALVINGS: usize = 40;

/// Takes a step from `point`. Returns where it lands, and whether that is the optimum within
/// `tolerance`.
pub(super) fn step(
    problem: &Problem<'_>,
    point: Point,
    tolerance: f64,
    monitor: &dyn Monitor,
) -> Result<(Point, bool), Error> {
    let system = System::new(problem, &point, monitor);
    let direction = system.direction()?;
    let expected = -dot(&system.slope, &direction);
    let halvings = if expected > 0.0 { MAX_HALVINGS } else { 0 };
    let mut length = 1.0;
    for _ in 0..halvings {
        let changes = direction.iter().map(|step| length * step).enumerate();
        let weights = Vec::from_iter(changes.map(|(index, change)| system.project(index, change)));
        let moved = Vec::from_iter(zip(&weights, &point.weights).map(|(new, old)| new - old));
        let next = problem.evaluate(weights)?;
        if next.value < point.value + 1e-4 * dot(&system.slope, &moved).min(0.0) {
            let done = 0.5 * expected <= tolerance * next.value;
            return Ok((next, done));
        } else if length * expected <= 1e-14 * point.value {
            break;
        }
        length *= 0.5;
    }
    // No step lowers the objective by as much as its rounding error.
    Ok((point, true))
}

/// The quadratic model of the objective around a point.
struct System<'a> {
    problem: &'a Problem<'a>,
    point: &'a Point,
    monitor: &'a dyn Monitor,
    /// The gradient, the L1 penalty included; at a weight of zero, the subgradient nearest to zero.
    slope: Vec<f64>,
    /// The share of the diagonal that is added to the Hessian, so that it can be inverted when
    /// columns are collinear. It fades as the optimum nears.
    damping: f64,
    /// How far conjugate gradients must lower the squared residual.
    goal: f64,
}

impl<'a> System<'a> {
    fn new(problem: &'a Problem<'a>, point: &'a Point, monitor: &'a dyn Monitor) -> Self {
        let mut slope = point.gradient.clone();
        for (slope, (&weight, l1)) in zip(&mut slope, zip(&point.weights, &problem.l1)) {
            if weight == 0.0 {
                *slope = (slope.abs() - l1).max(0.0).copysign(*slope);
            } else {
                *slope += l1.copysign(weight);
            }
        }
        let scaled = zip(&slope, &point.diagonal).map(|(x, diagonal)| x * x / diagonal.max(1e-100));
        let size: f64 = scaled.sum();
        let distance = (size / point.value.max(1e-100)).sqrt().min(1.0);
        let has_l1 = problem.l1.iter().any(|&l1| l1 > 0.0);
        let damping = if has_l1 { 0.1 * distance } else { 0.0 } + 1e-12;
        Self {
            problem,
            point,
            monitor,
            slope,
            damping,
            goal: size * distance.clamp(1e-3, 0.03),
        }
    }

    /// A weight after a change, stopped at zero if it has an L1 penalty.
    fn project(&self, index: usize, change: f64) -> f64 {
        let weight = self.point.weights[index];
        let downhill = -self.slope[index];
        let side = if weight == 0.0 { downhill } else { weight };
        let crosses_zero = self.problem.l1[index] > 0.0 && (weight + change) * side <= 0.0;
        if crosses_zero { 0.0 } else { weight + change }
    }

    /// The inverse of the Hessian's diagonal, but zero for a weight that may not move.
    fn preconditioner(&self) -> Vec<f64> {
        let mut inverse = vec![0.0; self.slope.len()];
        for (index, &diagonal) in self.point.diagonal.iter().enumerate() {
            let rests_at_zero = self.point.weights[index] == 0.0 && self.slope[index] == 0.0;
            if (self.problem.l1[index] == 0.0 || !rests_at_zero) && diagonal > 1e-100 {
                inverse[index] = 1.0 / diagonal;
            }
        }
        inverse
    }

    fn direction(&self) -> Result<Vec<f64>, Error> {
        let weights = &self.point.weights;
        let mut inverse = self.preconditioner();
        let mut direction = vec![0.0; weights.len()];
        let downhill = self.slope.iter().map(|slope| -slope).collect();
        self.solve(&inverse, downhill, &mut direction)?;

        let first = direction.clone();
        for repair in 0..=MAX_REPAIRS {
            let mut has_pinned = false;
            for (index, (&weight, step)) in zip(weights, &mut direction).enumerate() {
                if inverse[index] > 0.0 && self.project(index, *step) != weight + *step {
                    *step = -weight;
                    inverse[index] = 0.0;
                    has_pinned = true;
                }
            }
            if !has_pinned && repair == 0 {
                return Ok(first);
            }
            let product = self.hessian_times(&direction)?;
            if !has_pinned || repair == MAX_REPAIRS {
                let lowers = dot(&self.slope, &direction) + 0.5 * dot(&product, &direction) < 0.0;
                return Ok(if lowers { direction } else { first });
            }
            let residual = zip(&self.slope, &product).map(|(slope, product)| -slope - product);
            self.solve(&inverse, residual.collect(), &mut direction)?;
        }
        Ok(first)
    }

    /// With the damping.
    fn hessian_times(&self, direction: &[f64]) -> Result<Vec<f64>, Error> {
        let mut product = self.problem.hessian_times(self.point, direction)?;
        for (product, (step, diagonal)) in zip(&mut product, zip(direction, &self.point.diagonal)) {
            *product += self.damping * diagonal * step;
        }
        Ok(product)
    }

    /// Preconditioned conjugate gradients: improves `direction`, whose residual is given.
    fn solve(
        &self,
        inverse: &[f64],
        mut residual: Vec<f64>,
        direction: &mut [f64],
    ) -> Result<(), Error> {
        let mut search: Vec<f64> = zip(&residual, inverse).map(|(a, b)| a * b).collect();
        let mut size = dot(&residual, &search);
        for products in 0..MAX_PRODUCTS {
            if size <= self.goal {
                break;
            }
            self.monitor.progress("solving", products, MAX_PRODUCTS);
            let product = self.hessian_times(&search)?;
            let length = size / dot(&search, &product);
            if !(length > 0.0 && length.is_finite()) {
                break;
            }
            let last_size = std::mem::take(&mut size);
            for index in 0..search.len() {
                direction[index] += length * search[index];
                residual[index] -= length * product[index];
                size += residual[index] * residual[index] * inverse[index];
            }
            let kept = size / last_size;
            for (search, (residual, inverse)) in zip(&mut search, zip(&residual, inverse)) {
                *search = residual * inverse + kept * *search;
            }
        }
        Ok(())
    }
}

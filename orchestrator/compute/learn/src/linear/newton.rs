//! Newton's method, with each step found by conjugate gradients. The Hessian is never formed.
//!
//! With an L1 penalty a step stays within one orthant, where the objective is smooth: a weight may reach
//! zero but not cross it, and leaves zero only downhill.

use super::problem::{Point, Problem};
use crate::{Error, Monitor, math::dot};

const MAX_PRODUCTS: usize = 250;
/// How often a step is solved again after weights that would cross zero are pinned to it.
const MAX_REPAIRS: usize = 4;
const MAX_HALVINGS: usize = 40;

/// Takes a step from `point`. Returns where it lands, and whether that is the optimum within `tolerance`.
pub(super) fn step(
    problem: &Problem<'_>,
    point: Point,
    tolerance: f64,
    monitor: &dyn Monitor,
) -> Result<(Point, bool), Error> {
    let system = System::new(problem, &point, monitor);
    let direction = system.direction()?;
    let expected = -dot(&system.slope, &direction);
    let mut length = 1.0;
    for _ in 0..if expected > 0.0 { MAX_HALVINGS } else { 0 } {
        let weights: Vec<f64> = (0..direction.len())
            .map(|index| system.land(index, length * direction[index]))
            .collect();
        let moved: Vec<f64> = weights
            .iter()
            .zip(&point.weights)
            .map(|(new, old)| new - old)
            .collect();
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
    /// The share of the diagonal that is added to the Hessian, so that it can be inverted when columns
    /// are collinear. It fades as the optimum nears.
    damping: f64,
    /// How far conjugate gradients must lower the squared residual.
    goal: f64,
}

impl<'a> System<'a> {
    fn new(problem: &'a Problem<'a>, point: &'a Point, monitor: &'a dyn Monitor) -> Self {
        let slope_at = |index: usize| {
            let (weight, gradient, l1) = (
                point.weights[index],
                point.gradient[index],
                problem.l1[index],
            );
            if weight == 0.0 {
                (gradient.abs() - l1).max(0.0).copysign(gradient)
            } else {
                gradient + l1.copysign(weight)
            }
        };
        let slope: Vec<f64> = (0..point.weights.len()).map(slope_at).collect();
        let size: f64 = slope
            .iter()
            .zip(&point.diagonal)
            .map(|(slope, diagonal)| slope * slope / diagonal.max(1e-100))
            .sum();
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
    fn land(&self, index: usize, change: f64) -> f64 {
        let weight = self.point.weights[index];
        let side = if weight == 0.0 {
            -self.slope[index]
        } else {
            weight
        };
        if self.problem.l1[index] > 0.0 && (weight + change) * side <= 0.0 {
            0.0
        } else {
            weight + change
        }
    }

    fn direction(&self) -> Result<Vec<f64>, Error> {
        let (weights, l1) = (&self.point.weights, &self.problem.l1);
        let is_free =
            |index: usize| l1[index] == 0.0 || weights[index] != 0.0 || self.slope[index] != 0.0;
        // The preconditioner, which is zero for a weight that may not move.
        let mut inverse: Vec<f64> = (self.point.diagonal.iter().enumerate())
            .map(|(index, &diagonal)| {
                if is_free(index) && diagonal > 1e-100 {
                    1.0 / diagonal
                } else {
                    0.0
                }
            })
            .collect();
        let mut direction = vec![0.0; weights.len()];
        self.solve(
            &inverse,
            self.slope.iter().map(|slope| -slope).collect(),
            &mut direction,
        )?;

        let first = direction.clone();
        for repair in 0..=MAX_REPAIRS {
            let crosses = |&index: &usize| {
                inverse[index] > 0.0
                    && self.land(index, direction[index]) != weights[index] + direction[index]
            };
            let crossing: Vec<usize> = (0..weights.len()).filter(crosses).collect();
            if crossing.is_empty() && repair == 0 {
                return Ok(first);
            }
            crossing
                .iter()
                .for_each(|&index| (direction[index], inverse[index]) = (-weights[index], 0.0));
            let bent = self.times(&direction)?;
            if crossing.is_empty() || repair == MAX_REPAIRS {
                let lowers = dot(&self.slope, &direction) + 0.5 * dot(&bent, &direction) < 0.0;
                return Ok(if lowers { direction } else { first });
            }
            self.solve(
                &inverse,
                bent.iter()
                    .zip(&self.slope)
                    .map(|(bent, slope)| -slope - bent)
                    .collect(),
                &mut direction,
            )?;
        }
        Ok(first)
    }

    fn times(&self, direction: &[f64]) -> Result<Vec<f64>, Error> {
        let mut product = self.problem.hessian_times(self.point, direction)?;
        for (product, (step, diagonal)) in product
            .iter_mut()
            .zip(direction.iter().zip(&self.point.diagonal))
        {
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
        let mut search: Vec<f64> = residual
            .iter()
            .zip(inverse)
            .map(|(residual, inverse)| residual * inverse)
            .collect();
        let mut size = dot(&residual, &search);
        for products in 0..MAX_PRODUCTS {
            if size <= self.goal {
                break;
            }
            self.monitor.progress("solving", products, MAX_PRODUCTS);
            let bent = self.times(&search)?;
            let length = size / dot(&search, &bent);
            if !(length > 0.0 && length.is_finite()) {
                break;
            }
            let last_size = std::mem::take(&mut size);
            for index in 0..search.len() {
                direction[index] += length * search[index];
                residual[index] -= length * bent[index];
                size += residual[index] * residual[index] * inverse[index];
            }
            let kept = size / last_size;
            for (search, (residual, inverse)) in search.iter_mut().zip(residual.iter().zip(inverse))
            {
                *search = residual * inverse + kept * *search;
            }
        }
        Ok(())
    }
}

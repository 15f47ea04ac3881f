//! Proposes a search's next trials: first spread over the space, then wherever a model of the
//! results so far expects the most improvement.
//!
//! A proposal follows from the seed and the earlier trials alone. Sums have a fixed order and
//! `libm` does the rest, so every machine proposes the same.

mod dice;
mod matrix;
mod space;
mod surrogate;
#[cfg(test)]
mod tests;

use std::ops::Range;

use millrace_contract::Options;

pub(crate) use self::space::Space;
use self::{dice::Dice, space::Point, surrogate::Surrogate};

/// The surrogate's cost grows with the cube of this.
const MAX_MODELLED: usize = 64;

/// How many points are tried for each proposal: anywhere, near the best trials, and then in each
/// round of closing in on the most promising.
const FAR_POINTS: usize = 192;
const NEAR_POINTS: usize = 192;
const CLOSER_POINTS: usize = 48;
const CLOSER_STEPS: [f64; 3] = [0.2, 0.1, 0.04];

/// How many of the best trials are looked near.
const LEADERS: usize = 4;

/// How often to draw for a point that has not been tried, before one is repeated.
const MAX_DRAWS: usize = 4096;

/// A trial that has ended.
pub(crate) struct Trial<'a> {
    pub options: &'a Options,
    /// Lower is better. `None` if it failed, or its metric is undefined.
    pub loss: Option<f64>,
}

/// The options of the trials of a `wave`, given all the trials before it.
pub(crate) fn propose(
    space: &Space<'_>,
    seed: u32,
    earlier: &[Trial<'_>],
    wave: Range<usize>,
) -> Vec<Options> {
    let mut dice = Dice::new(seed, wave.start);
    let mut tried = Vec::from_iter(earlier.iter().map(|trial| space.locate(trial.options)));
    let ranked = ranked(&tried, earlier);
    let spread = latin_hypercube(space, wave.len(), &mut dice);
    let mut surrogate = Surrogate::fit(space, &ranked);

    let mut proposals = Vec::new();
    for fallback in spread {
        let promising = match &surrogate {
            Some(surrogate) => promising_points(space, surrogate, &ranked, &mut dice),
            None => Vec::new(),
        };
        let drawn = (0..MAX_DRAWS).map(|_| space.draw(&mut dice));
        let mut candidates = (promising.into_iter())
            .chain([fallback.clone()])
            .chain(drawn)
            .map(|point| space.locate(&space.options(&point)));
        let untried = candidates.find(|point| !tried.contains(point));
        let point = untried.unwrap_or(fallback);
        if let Some(surrogate) = &mut surrogate {
            surrogate.expect(point.clone());
        }
        proposals.push(space.options(&point));
        tried.push(point);
    }
    proposals
}

/// The trials to model with their losses, the best first. One without a loss counts as the worst.
fn ranked(points: &[Point], trials: &[Trial<'_>]) -> Vec<(Point, f64)> {
    let losses = trials.iter().filter_map(|trial| trial.loss);
    let Some(worst) = losses.max_by(f64::total_cmp) else {
        return Vec::new();
    };
    let mut order = Vec::from_iter(0..trials.len());
    let loss = |trial: usize| trials[trial].loss.unwrap_or(f64::INFINITY);
    order.sort_by(|&a, &b| loss(a).total_cmp(&loss(b)));
    if order.len() > MAX_MODELLED {
        // The best say where to look, and a sample of the others where not to.
        let half = MAX_MODELLED / 2;
        let others = order.split_off(half);
        order.extend((1..=half).map(|nth| others[nth * others.len() / half - 1]));
    }
    let observed = |trial: usize| (points[trial].clone(), loss(trial).min(worst));
    order.into_iter().map(observed).collect()
}

/// `count` points, of which one lies in each of as many slices of every option.
fn latin_hypercube(space: &Space<'_>, count: usize, dice: &mut Dice) -> Vec<Point> {
    let mut points = vec![Point::new(); count];
    for _ in 0..space.dimensions() {
        let mut slices = Vec::from_iter(0..count);
        for point in &mut points {
            let slice = slices.swap_remove(dice.below(slices.len()));
            point.push((slice as f64 + dice.uniform()) / count as f64);
        }
    }
    points
}

/// Points by their expected improvement, the highest first.
fn promising_points(
    space: &Space<'_>,
    surrogate: &Surrogate,
    ranked: &[(Point, f64)],
    dice: &mut Dice,
) -> Vec<Point> {
    let score = |point: Point| (surrogate.expected_improvement(&point), point);
    let best_first = |a: &(f64, Point), b: &(f64, Point)| b.0.total_cmp(&a.0);
    let mut scored = Vec::from_iter((0..FAR_POINTS).map(|_| score(space.draw(dice))));
    for (leader, _) in ranked.iter().take(LEADERS).cycle().take(NEAR_POINTS) {
        let step = 0.4 * dice.uniform();
        scored.push(score(space.draw_near(leader, step, dice)));
    }
    scored.sort_by(best_first);
    for step in CLOSER_STEPS {
        let best = scored[0].1.clone();
        scored.extend((0..CLOSER_POINTS).map(|_| score(space.draw_near(&best, step, dice))));
        scored.sort_by(best_first);
    }
    scored.into_iter().map(|(_, point)| point).collect()
}

//! One rank's share of the parameters, and the step of SGD or Adam that moves them.
//!
//! Terms are dealt to the ranks in turn. They are numbered from the commonest, so that evens out
//! the load.
//!
//! A step moves only the terms in its rows. Each term's penalty is spread evenly over the rows that
//! have it, so that an epoch applies all of it, and it is applied as a proximal step, which cannot
//! overshoot.

use std::mem::take;

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use super::{gradient::Gradient, problem::Problem};
use crate::{Error, collective::require};

const MEAN_DECAY: f64 = 0.9;
const SQUARE_DECAY: f64 = 0.999;

/// Adam's running means of each weight's gradient and its square. Empty for SGD.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Momentum {
    moments: Vec<[f64; 2]>,
    /// How much of each mean is made of gradients, and not of its starting zero.
    warmth: [f64; 2],
}

/// The rank that owns `term`, and the term's slot there.
#[inline(always)]
pub(super) fn home(term: u32, ranks: usize) -> (usize, u32) {
    ((term % ranks as u32) as usize, term / ranks as u32)
}

/// How far a gradient moves the weights.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub rate: f64,
    /// What a row counts for in a step.
    pub per_row: f64,
    /// What one of a gradient's units does.
    pub per_unit: f64,
}

pub(super) struct Shard<'a> {
    problem: &'a Problem<'a>,
    /// How many of all training rows have each term.
    counts: &'a [u32],
    /// How many terms this rank owns.
    pub slots: usize,
    /// Output after output.
    pub weights: Vec<f64>,
    /// `None` for SGD.
    momentum: Option<Momentum>,
}

impl<'a> Shard<'a> {
    /// Takes this rank's share of all the weights and, for Adam, of all the momentum so far.
    pub(super) fn new(
        problem: &'a Problem<'a>,
        counts: &'a [u32],
        weights: &[f64],
        momentum: Option<Momentum>,
    ) -> Self {
        let weights = own(problem, weights);
        let momentum = momentum.map(|Momentum { moments, warmth }| {
            let mut moments = own(problem, &moments);
            moments.resize(weights.len(), [0.0; 2]);
            Momentum { moments, warmth }
        });
        Self {
            problem,
            counts,
            slots: slots(problem, problem.gang.rank()),
            weights,
            momentum,
        }
    }

    /// Takes a step against `gradient`, which is by slot, and leaves it empty.
    pub(super) fn step(&mut self, gradient: &mut Gradient, pace: Pace) {
        if take(&mut gradient.rows) == 0 {
            return;
        }
        if let Some(momentum) = &mut self.momentum {
            momentum.warmth = blend(momentum.warmth, [1.0; 2]);
        }
        let rank = self.problem.gang.rank();
        let ranks = self.problem.gang.size();
        for slot in gradient.touched.drain(..).map(|slot| slot as usize) {
            let term = slot * ranks + rank;
            let rows = f64::from(take(&mut gradient.counts[slot]));
            let share = pace.per_row * rows / f64::from(self.counts[term]);
            let l1 = share * self.problem.l1[term];
            let l2 = share * self.problem.l2[term];
            for index in (slot..self.weights.len()).step_by(self.slots) {
                let mut slope = pace.per_unit * take(&mut gradient.sums[index]) as f64;
                let mut rate = pace.rate;
                if let Some(Momentum { moments, warmth }) = &mut self.momentum {
                    moments[index] = blend(moments[index], [slope, slope * slope]);
                    slope = moments[index][0] / warmth[0];
                    rate /= (moments[index][1] / warmth[1]).sqrt() + 1e-8;
                }
                let moved = self.weights[index] - rate * slope;
                let shrunk = moved - moved.min(rate * l1).max(-rate * l1);
                self.weights[index] = shrunk / (1.0 + rate * l2);
            }
        }
    }

    /// The weights of all ranks. Every rank must call it.
    pub(super) fn all_weights(&self) -> Result<Vec<f64>, Error> {
        gather(self.problem, &self.weights)
    }

    /// The momentum of all ranks. Every rank must call it.
    pub(super) fn all_momentum(&self) -> Result<Momentum, Error> {
        let Some(Momentum { moments, warmth }) = &self.momentum else {
            return Ok(Momentum::default());
        };
        Ok(Momentum {
            moments: gather(self.problem, moments)?,
            warmth: *warmth,
        })
    }
}

/// Moves Adam's two running means towards `values`.
#[inline(always)]
fn blend(means: [f64; 2], values: [f64; 2]) -> [f64; 2] {
    let mean = MEAN_DECAY * means[0] + (1.0 - MEAN_DECAY) * values[0];
    let square = SQUARE_DECAY * means[1] + (1.0 - SQUARE_DECAY) * values[1];
    [mean, square]
}

/// How many terms `rank` owns.
fn slots(problem: &Problem<'_>, rank: usize) -> usize {
    let ranks = problem.gang.size();
    problem.terms.saturating_sub(rank).div_ceil(ranks)
}

/// This rank's share of a value for each weight.
fn own<T: Copy>(problem: &Problem<'_>, all: &[T]) -> Vec<T> {
    let gang = problem.gang;
    let outputs = all.chunks(problem.terms);
    let own = outputs.flat_map(|output| output.iter().skip(gang.rank()).step_by(gang.size()));
    own.copied().collect()
}

/// The inverse of [`own`].
fn gather<T: Pod>(problem: &Problem<'_>, own: &[T]) -> Result<Vec<T>, Error> {
    let outputs = problem.objective.outputs();
    let ranks = problem.gang.size();
    let mut all = vec![T::zeroed(); problem.terms * outputs];
    for (rank, share) in problem.gang.all_gather_values(own)?.into_iter().enumerate() {
        require(rank, share.len() == slots(problem, rank) * outputs)?;
        let by_output = all.chunks_mut(problem.terms);
        let places = by_output.flat_map(|output| output.iter_mut().skip(rank).step_by(ranks));
        for (place, value) in places.zip(share) {
            *place = value;
        }
    }
    Ok(all)
}

//! A ridge regression, in which each number may bend and each level has a weight.

use std::iter::zip;

use millrace_learn::{
    Error, Predictor, Session,
    linear::{self, Coefficients, Options},
};
use rayon::prelude::*;

use super::{Learnt, Member, Part};
use crate::{
    effort::Size,
    feature::Feature,
    reading::Kind,
    signals::sample_stride,
    study::{Study, Turn},
    tally::Tally,
};

/// The penalty that is tried first, and the factor between it and the next.
const FIRST_PENALTY: f64 = 10.0;
const PENALTY_STEP: f64 = 4.0;
const MAX_PENALTY_STEPS: usize = 5;
/// The penalty is chosen on so many turns.
const JUDGING_TURNS: usize = 2;
const MAX_BYTES: f64 = 2e9;
/// The solver holds a dozen vectors of the weights.
const BYTES_PER_WEIGHT: f64 = 100.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Recipe {
    /// The most knots in a number's curve; 0 for a straight line.
    pub knots: usize,
    /// How freely curves bend, against how freely lines slope.
    pub suppleness: f32,
}

impl Recipe {
    pub(crate) fn expected_work(self, study: &Study<'_>, size: Size) -> f64 {
        let turns = study.folds.turns;
        let fits = turns + 2 * turns.min(JUDGING_TURNS);
        self.work_of_fit(size) * fits as f64
    }

    /// Each turn that is being fitted holds its own copy of the rows, and its own weights.
    pub(crate) fn fits_in_memory(self, study: &Study<'_>, size: Size) -> bool {
        let terms = study.signals.kinds().map(|(_, kind)| match kind {
            Kind::Numbers => 2 + self.knots,
            Kind::Codes { levels } => levels,
            Kind::Sparse { width } => width as usize,
        });
        let groups = study.tallies[study.categories..].iter().map(Tally::len);
        let weights = (terms.chain(groups).sum::<usize>() * size.outputs) as f64;
        let per_cell = if self.knots == 0 { 8.0 } else { 24.0 };
        let bytes = per_cell * size.cells_in_row * size.rows as f64 + BYTES_PER_WEIGHT * weights;
        bytes * study.folds.turns as f64 <= MAX_BYTES
    }

    fn work_of_fit(self, size: Size) -> f64 {
        let per_cell = if self.knots == 0 { 130.0 } else { 350.0 };
        per_cell * size.cells_in_row * (size.rows * size.outputs) as f64
    }
}

/// One turn's model, whose scores are gains.
struct Fit {
    coefficients: Coefficients,
    held_out: Vec<f64>,
}

pub(crate) fn train(study: &Study<'_>, recipe: Recipe, size: Size) -> Result<Member, Error> {
    let features = features(study, recipe);
    let turns = study.turns(&features);
    let (judges, others) = turns.split_at(turns.len().min(JUDGING_TURNS));
    let (penalty, mut fits, attempts) = choose_penalty(study, judges)?;
    fits.extend(fit_each(study, others, penalty)?);
    let work = recipe.work_of_fit(size) * (attempts * judges.len() + others.len()) as f64;

    let held_out = fits.iter().flat_map(|fit| &fit.held_out).copied().collect();
    let by_turn = Vec::from_iter(fits.into_iter().map(|fit| fit.coefficients));
    Ok(Member {
        held_out,
        start: None,
        gains: Vec::new(),
        rounds: 0,
        work,
        part: Part {
            features: features.clone(),
            learnt: Learnt::Linear(mean(&by_turn)),
        },
        by_turn,
    })
}

fn features(study: &Study<'_>, recipe: Recipe) -> Vec<Feature> {
    let mut features = Vec::new();
    for (signal, kind) in study.signals.kinds() {
        match kind {
            Kind::Numbers => features.extend(of_numbers(study, signal, recipe)),
            Kind::Codes { .. } | Kind::Sparse { .. } => features.push(Feature::Plain { signal }),
        }
    }
    let interactions = study.categories..study.tallies.len();
    features.extend(interactions.map(|tally| Feature::Group { tally }));
    features
}

fn of_numbers(study: &Study<'_>, signal: usize, recipe: Recipe) -> Vec<Feature> {
    let stride = sample_stride(study.target.rows());
    let mut sorted: Vec<f32> = study.signals.numbers(signal).step_by(stride).collect();
    let has_nulls = sorted.iter().any(|number| number.is_nan());
    sorted.retain(|number| number.is_finite());
    sorted.sort_unstable_by(f32::total_cmp);
    if sorted.is_empty() {
        sorted.push(0.0);
    }
    let last = sorted.len() - 1;
    // A line would carry a wild value all the way into the prediction.
    let bounds = [sorted[last / 500], sorted[last - last / 500]];
    let kept = sorted
        .iter()
        .map(|number| number.clamp(bounds[0], bounds[1]));
    let scale = (1.0 / standard_deviation(kept)) as f32;
    let mut features = vec![Feature::Line {
        signal,
        bounds,
        scale: if scale.is_finite() && bounds[0] < bounds[1] {
            scale
        } else {
            0.0
        },
    }];
    let knots = knots(&sorted, recipe.knots.max(1));
    if has_nulls || knots.len() > 2 {
        features.push(Feature::Curve {
            signal,
            knots,
            height: recipe.suppleness,
        });
    }
    features
}

/// Each distinct value if there are few, and otherwise evenly spaced quantiles.
fn knots(sorted: &[f32], most: usize) -> Vec<f32> {
    let mut knots = sorted.to_vec();
    knots.dedup();
    if knots.len() > most {
        let quantile = |knot| sorted[(sorted.len() - 1) * (2 * knot + 1) / (2 * most)];
        knots = (0..most).map(quantile).collect();
        knots.dedup();
    }
    knots
}

fn standard_deviation(numbers: impl ExactSizeIterator<Item = f32> + Clone) -> f64 {
    let count = numbers.len() as f64;
    let numbers = numbers.map(f64::from);
    let mean = numbers.clone().sum::<f64>() / count;
    (numbers.map(|x| (x - mean) * (x - mean)).sum::<f64>() / count).sqrt()
}

/// Walks up or down from the first penalty for as long as the loss in these turns falls. Returns the
/// best with its fits, and how many were tried.
fn choose_penalty(study: &Study<'_>, turns: &[Turn<'_>]) -> Result<(f64, Vec<Fit>, usize), Error> {
    let rows = Vec::from_iter(turns.iter().flat_map(|turn| study.folds.rows_of(turn.fold)));
    let target = study.target.of_rows(&rows);
    let mut attempts = 0;
    let mut attempt = |penalty| -> Result<_, Error> {
        let fits = fit_each(study, turns, penalty)?;
        attempts += 1;
        let gains = Vec::from_iter(fits.iter().flat_map(|fit| &fit.held_out).copied());
        Ok((target.loss(&target.above_prior(&gains)), fits))
    };
    let mut penalty = FIRST_PENALTY;
    let (mut least_loss, mut best_fits) = attempt(penalty)?;
    for step in [PENALTY_STEP, 1.0 / PENALTY_STEP] {
        for _ in 0..MAX_PENALTY_STEPS {
            let (loss, fits) = attempt(penalty * step)?;
            if loss > 0.999 * least_loss {
                break;
            }
            penalty *= step;
            least_loss = loss;
            best_fits = fits;
        }
        if penalty != FIRST_PENALTY {
            break;
        }
    }
    Ok((penalty, best_fits, attempts))
}

fn fit_each(study: &Study<'_>, turns: &[Turn<'_>], penalty: f64) -> Result<Vec<Fit>, Error> {
    study.session.monitor.progress("fitting", 0, turns.len());
    turns.par_iter().map(|it| fit(study, it, penalty)).collect()
}

fn fit(study: &Study<'_>, turn: &Turn<'_>, penalty: f64) -> Result<Fit, Error> {
    let options = Options {
        l2: penalty,
        epochs: Some(12),
        tolerance: Some(1e-3),
        ..Options::default()
    };
    let session = Session {
        monitor: &(),
        checkpoint: None,
        ..study.session
    };
    let data = turn.dataset();
    let model = linear::train(&data, &options, session)?.model;
    let Predictor::Linear(mut coefficients) = model.predictor().clone() else {
        unreachable!("the model is linear");
    };
    let [_, mut held_out] = turn.scores(&model)?;
    let prior = study.target.prior();
    for scores in [&mut coefficients.intercepts, &mut held_out] {
        zip(scores, prior.iter().cycle()).for_each(|(score, prior)| *score -= prior);
    }
    Ok(Fit {
        coefficients,
        held_out,
    })
}

fn mean(models: &[Coefficients]) -> Coefficients {
    let share = 1.0 / models.len() as f64;
    let add = |sums: &mut [f64], own: &[f64]| {
        zip(sums, own).for_each(|(sum, own)| *sum += share * own);
    };
    let mut mean = models[0].clone();
    mean.intercepts.fill(0.0);
    for terms in &mut mean.terms {
        terms.weights.fill(0.0);
        terms.fill = 0.0;
    }
    for model in models {
        add(&mut mean.intercepts, &model.intercepts);
        for (sums, own) in zip(&mut mean.terms, &model.terms) {
            add(&mut sums.weights, &own.weights);
            sums.fill += share * own.fill;
        }
    }
    mean
}

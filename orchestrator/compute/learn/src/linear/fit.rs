//! The epochs of a linear model's training.

use std::mem::take;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    Optimizer, Options, coefficients::term_count, design::Run, newton, problem::Problem,
    shard::Momentum, stochastic::Descent, terms::TermMap,
};
use crate::{
    Dataset, Error, History, Objective, Predictor, Session, Subset, Summary, Trained,
    metrics::Scored,
};

/// The most weights, over all outputs. A solver holds a dozen vectors of them.
const MAX_WEIGHTS: usize = 1 << 26;

/// All that a checkpoint holds.
#[derive(Default, Serialize, Deserialize)]
struct State {
    weights: Vec<f64>,
    /// While training, it is with the ranks that own the weights.
    momentum: Momentum,
    converged: bool,
    history: History,
}

/// The objective is the dataset's, and class weights must already be in its rows' weights.
pub fn train(
    data: &Dataset<'_>,
    options: &Options,
    session: Session<'_>,
) -> Result<Trained, Error> {
    check(data, options)?;
    let (map, [train_runs, valid_runs]) = TermMap::load(data, session.monitor)?;
    let problem = Problem::new(data, &train_runs, &map, options, session.simd)?;
    let mut state = match session.resume::<State>() {
        Some(state) => {
            let epoch = state.history.rounds;
            let note = format!("resuming from the checkpoint at epoch {epoch}");
            session.monitor.note(&note);
            state
        }
        None => State {
            weights: problem.start()?,
            ..State::default()
        },
    };
    let mut descent = None;
    if options.optimizer != Optimizer::Newton {
        let momentum = take(&mut state.momentum);
        let started = Descent::new(&problem, options, &map.counts, &state.weights, momentum)?;
        descent = Some(started);
    }

    // Where Newton's last step ended, which spares evaluating it again.
    let mut point = None;
    while state.history.rounds < options.epochs() && !state.converged {
        let mut is_stable = true;
        if let Some(descent) = &mut descent {
            is_stable = descent.epoch(state.history.rounds, &mut state.weights, session.monitor)?;
        } else {
            let from = match point.take() {
                Some(point) => point,
                None => problem.evaluate(state.weights.clone())?,
            };
            let (next, converged) =
                newton::step(&problem, from, options.tolerance(), session.monitor)?;
            state.weights = point.insert(next).weights.clone();
            state.converged = converged;
            data.gang.set_clock(state.history.rounds as u64 + 1);
        }
        if !(is_stable && state.weights.iter().all(|weight| weight.abs() < 1e100)) {
            let problem = "training diverged: lower `learning_rate`, or use `optimizer: newton`";
            return Err(Error::Data(problem.into()));
        }
        state.record(data, &problem, &valid_runs)?;
        session.round_ended(&state.history, options.epochs());
        if session.checkpoint_due(data.gang)? {
            if let Some(descent) = &descent {
                state.momentum = descent.shard.all_momentum()?;
            }
            if data.gang.rank() == 0 {
                session.save(state.history.rounds, &state)?;
            }
            state.momentum = Momentum::default();
        }
    }

    let mut warnings = Vec::new();
    if descent.is_none() && !state.converged {
        warnings.push(cut_short(options)?);
    }
    let summary = match data.valid.total_rows() {
        0 => summarize(&problem, &state.weights, &data.train, &train_runs)?,
        _ => summarize(&problem, &state.weights, &data.valid, &valid_runs)?,
    };
    Ok(Trained {
        gave_up: false,
        model: data.model(Predictor::Linear(map.coefficients(&state.weights)))?,
        rounds_kept: state.history.rounds,
        history: state.history,
        summary,
        warnings,
    })
}

fn check(data: &Dataset<'_>, options: &Options) -> Result<(), Error> {
    if let Some(problem) = options.problems().into_iter().next() {
        return Err(problem);
    }
    if data.objective.classes().is_none() && data.objective != Objective::Regression {
        let problem = format!("cannot be `{}` for a linear model", data.objective.name());
        return Err(Error::option("objective", problem));
    }
    let terms: usize = data.inputs.iter().map(term_count).sum();
    let weights = terms * data.objective.outputs();
    if weights > MAX_WEIGHTS {
        return Err(Error::Data(format!(
            "the model would have {weights} weights, and the limit is {MAX_WEIGHTS}"
        )));
    }
    data.check()
}

/// Newton's method has run out of epochs: a warning if the user set their number, else an error.
fn cut_short(options: &Options) -> Result<String, Error> {
    let epochs = options.epochs();
    if options.epochs.is_none() {
        return Err(Error::Data(format!(
            "the optimum was not reached in {epochs} epochs: raise `l2`, or set `epochs` to take \
             the model as it then is"
        )));
    }
    Ok(format!(
        "`epochs: {epochs}` ended training before the optimum was reached"
    ))
}

impl State {
    /// Adds an epoch's metrics to the history.
    fn record(
        &mut self,
        data: &Dataset<'_>,
        problem: &Problem<'_>,
        valid_runs: &[Run],
    ) -> Result<(), Error> {
        let train = || summarize(problem, &self.weights, &data.train, problem.runs);
        let valid = || summarize(problem, &self.weights, &data.valid, valid_runs);
        // The ranks of a gang must ask for the two in one order.
        let (train, valid) = match data.gang.size() {
            1 => rayon::join(train, valid),
            _ => (Ok(train()?), valid()),
        };
        let train = name_by_class(train?, &data.classes);
        let valid = name_by_class(valid?, &data.classes);
        self.history.record(train, valid);
        Ok(())
    }
}

fn summarize(
    problem: &Problem<'_>,
    weights: &[f64],
    subset: &Subset,
    runs: &[Run],
) -> Result<Summary, Error> {
    if subset.total_rows() == 0 {
        return Ok(Summary::default());
    }
    let by_run = weights.par_chunks(problem.terms).flat_map(|weights| {
        runs.par_iter().map(move |run| {
            let mut scores = vec![0.0; run.rows.len()];
            problem.simd.run(
                #[inline(always)]
                || run.multiply(weights, problem.terms, &mut scores),
            );
            scores
        })
    });
    let scores = by_run.collect::<Vec<_>>().concat();
    let scored = Scored {
        objective: problem.objective,
        subset,
        scores: &scores,
        simd: problem.simd,
    };
    scored.summary(problem.gang)
}

fn name_by_class(summary: Summary, classes: &[String]) -> Vec<(String, f64)> {
    let mut metrics = summary.overall;
    for (class, [precision, recall]) in classes.iter().zip(summary.by_class) {
        metrics.push((format!("precision_{class}"), precision));
        metrics.push((format!("recall_{class}"), recall));
    }
    metrics
}

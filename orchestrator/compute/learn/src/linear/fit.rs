//! The epochs of a linear model's training.

use std::mem::take;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    Optimizer, Options, design::Run, newton, problem::Problem, shard::Momentum,
    stochastic::Descent, terms::TermMap,
};
use crate::{
    Dataset, Error, History, Model, Objective, Predictor, Session, Subset, Summary, Trained,
    metrics::Scored,
};

/// The most weights, over all outputs. A solver holds a dozen vectors of them.
const MAX_WEIGHTS: usize = 1 << 26;

/// All that a checkpoint holds.
#[derive(Serialize, Deserialize)]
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
    let (map, runs) = TermMap::load(data, session.monitor)?;
    let problem = Problem::new(data, &runs[0], &map, options, session.simd)?;
    let mut state = match session.resume::<State>() {
        Some(state) => {
            session.monitor.note(&format!(
                "resuming from the checkpoint at epoch {}",
                state.history.rounds
            ));
            state
        }
        None => State {
            weights: problem.start()?,
            momentum: Momentum::default(),
            converged: false,
            history: History::default(),
        },
    };
    let summarize = |weights: &[f64], subset: &Subset, runs: &[Run]| match subset.total_rows() {
        0 => Ok(Summary::default()),
        _ => Scored {
            objective: data.objective,
            subset,
            scores: &scores(&problem, runs, weights),
            simd: session.simd,
        }
        .summary(data.gang),
    };

    let mut descent = (options.optimizer != Optimizer::Newton)
        .then(|| {
            Descent::new(
                &problem,
                options,
                &map.counts,
                &state.weights,
                take(&mut state.momentum),
            )
        })
        .transpose()?;
    let mut point = None;
    while state.history.rounds < options.epochs() && !state.converged {
        let mut is_stable = true;
        if let Some(descent) = &mut descent {
            is_stable = descent.epoch(state.history.rounds, &mut state.weights, session.monitor)?;
        } else {
            let from = point
                .take()
                .map_or_else(|| problem.evaluate(state.weights.clone()), Ok)?;
            let (next, converged) =
                newton::step(&problem, from, options.tolerance(), session.monitor)?;
            (state.weights, state.converged) = (next.weights.clone(), converged);
            point = Some(next);
            data.gang.set_clock(state.history.rounds as u64 + 1);
        }
        if !(is_stable && state.weights.iter().all(|weight| weight.abs() < 1e100)) {
            return Err(Error::Data(
                "training diverged: lower `learning_rate`, or use `optimizer: newton`".into(),
            ));
        }
        let train = || summarize(&state.weights, &data.train, &runs[0]);
        let valid = || summarize(&state.weights, &data.valid, &runs[1]);
        // The ranks of a gang must ask for the two in one order.
        let (train, valid) = if data.gang.size() == 1 {
            rayon::join(train, valid)
        } else {
            (Ok(train()?), valid())
        };
        state.history.record(
            name_by_class(train?, &data.classes),
            name_by_class(valid?, &data.classes),
        );
        session.monitor.round_ended(&state.history);
        session
            .monitor
            .progress("training", state.history.rounds, options.epochs());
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
        let epochs = options.epochs();
        if options.epochs.is_none() {
            return Err(Error::Data(format!(
                "the optimum was not reached in {epochs} epochs: raise `l2`, or set `epochs` to take the model as it then is"
            )));
        }
        warnings.push(format!(
            "`epochs: {epochs}` ended training before the optimum was reached"
        ));
    }
    let summary = match data.valid.total_rows() {
        0 => summarize(&state.weights, &data.train, &runs[0])?,
        _ => summarize(&state.weights, &data.valid, &runs[1])?,
    };
    let model = Model::new(
        data.objective,
        data.inputs.to_vec(),
        Predictor::Linear(map.coefficients(&state.weights)),
    )?;
    Ok(Trained {
        model,
        rounds_kept: state.history.rounds,
        history: state.history,
        summary,
        warnings,
    })
}

fn check(data: &Dataset<'_>, options: &Options) -> Result<(), Error> {
    if let Some(problem) = options.problems().into_iter().next() {
        return Err(problem);
    } else if data.objective.classes().is_none() && data.objective != Objective::Regression {
        return Err(Error::option(
            "objective",
            format!("cannot be `{}` for a linear model", data.objective.name()),
        ));
    }
    let weights = data
        .inputs
        .iter()
        .map(super::coefficients::term_count)
        .sum::<usize>()
        * data.objective.outputs();
    if weights > MAX_WEIGHTS {
        return Err(Error::Data(format!(
            "the model would have {weights} weights, and the limit is {MAX_WEIGHTS}"
        )));
    }
    data.check()
}

/// Raw scores, output after output.
fn scores(problem: &Problem<'_>, runs: &[Run], weights: &[f64]) -> Vec<f64> {
    let score_run = |run: &Run, weights: &[f64]| {
        let mut scores = vec![0.0; run.rows.len()];
        problem.simd.run(
            #[inline(always)]
            || run.multiply(weights, problem.terms, &mut scores),
        );
        scores
    };
    let by_run = weights
        .par_chunks(problem.terms)
        .flat_map(|weights| runs.par_iter().map(move |run| score_run(run, weights)));
    by_run.collect::<Vec<_>>().concat()
}

fn name_by_class(summary: Summary, classes: &[String]) -> Vec<(String, f64)> {
    let by_class = classes
        .iter()
        .zip(summary.by_class)
        .flat_map(|(class, [precision, recall])| {
            [
                (format!("precision_{class}"), precision),
                (format!("recall_{class}"), recall),
            ]
        });
    summary.overall.into_iter().chain(by_class).collect()
}

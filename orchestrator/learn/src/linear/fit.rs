//! The epochs of a linear model's training.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    Optimizer, Options,
    design::Run,
    newton,
    problem::Problem,
    stochastic::{Descent, Momentum},
    terms::TermMap,
};
use crate::{
    Dataset, Error, History, Model, Objective, Predictor, Session, Subset, Summary, Trained, metrics::Scored,
};

/// The most weights, over all outputs. A solver holds a dozen vectors of them.
const MAX_WEIGHTS: usize = 1 << 26;

/// All that a checkpoint holds.
#[derive(Serialize, Deserialize)]
struct State {
    weights: Vec<f64>,
    momentum: Momentum,
    converged: bool,
    history: History,
}

/// The objective is the dataset's, and class weights must already be in its rows' weights.
pub fn train(data: &Dataset<'_>, options: &Options, session: Session<'_>) -> Result<Trained, Error> {
    check(data, options)?;
    let (map, runs) = TermMap::load(data, session.monitor)?;
    let problem = Problem::new(data.objective, &data.train, &runs[0], &map, options, session.simd);
    let mut state = match session.resume::<State>() {
        Some(state) => {
            session.monitor.note(&format!("resuming from the checkpoint at epoch {}", state.history.rounds));
            state
        }
        None => State {
            weights: problem.start(),
            momentum: Momentum::default(),
            converged: false,
            history: History::default(),
        },
    };
    let summarize = |weights: &[f64], subset: &Subset, runs: &[Run]| match subset.is_empty() {
        true => Summary::default(),
        false => Scored {
            objective: data.objective,
            subset,
            scores: &scores(&problem, runs, weights),
            simd: session.simd,
        }
        .summary(),
    };

    let descent =
        (options.optimizer != Optimizer::Newton).then(|| Descent::new(&problem, options, &map.counts));
    let mut point = None;
    while state.history.rounds < options.epochs() && !state.converged {
        if let Some(descent) = &descent {
            descent.epoch(state.history.rounds, &mut state.weights, &mut state.momentum, session.monitor);
        } else {
            let from = point.take().unwrap_or_else(|| problem.evaluate(state.weights.clone()));
            let (next, converged) = newton::step(&problem, from, options.tolerance(), session.monitor);
            (state.weights, state.converged) = (next.weights.clone(), converged);
            point = Some(next);
        }
        if !state.weights.iter().all(|weight| weight.abs() < 1e100) {
            return Err(Error::Data(
                "training diverged: lower `learning_rate`, or use `optimizer: newton`".into(),
            ));
        }
        let named = |subset, runs| name_by_class(summarize(&state.weights, subset, runs), &data.classes);
        let (train, valid) = rayon::join(|| named(&data.train, &runs[0]), || named(&data.valid, &runs[1]));
        state.history.record(train, valid);
        session.monitor.round_ended(&state.history);
        session.monitor.progress("training", state.history.rounds, options.epochs());
        session.save_if_due(state.history.rounds, &state)?;
    }

    let mut warnings = Vec::new();
    if descent.is_none() && !state.converged {
        warnings.push(format!(
            "the optimum was not reached in {} epochs: raise `epochs`, or `l2`",
            options.epochs()
        ));
    }
    let summary = match data.valid.is_empty() {
        true => summarize(&state.weights, &data.train, &runs[0]),
        false => summarize(&state.weights, &data.valid, &runs[1]),
    };
    let model =
        Model::new(data.objective, data.inputs.clone(), Predictor::Linear(map.coefficients(&state.weights)))?;
    Ok(Trained { model, rounds_kept: state.history.rounds, history: state.history, summary, warnings })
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
    let weights =
        data.inputs.iter().map(super::coefficients::term_count).sum::<usize>() * data.objective.outputs();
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
    let by_class = classes.iter().zip(summary.by_class).flat_map(|(class, [precision, recall])| {
        [(format!("precision_{class}"), precision), (format!("recall_{class}"), recall)]
    });
    summary.overall.into_iter().chain(by_class).collect()
}

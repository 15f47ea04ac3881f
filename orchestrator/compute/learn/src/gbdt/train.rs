//! The rounds of boosting, from the first tree or a checkpoint to the finished model.

use serde::{Deserialize, Serialize};

use super::{
    Forest, Options,
    booster::{Booster, TRAIN, VALID},
    gradients::Loss,
    stopping::{GivingUp, Stopping},
};
use crate::{Dataset, Error, History, Model, Predictor, Session, Trained};

const NO_SPLIT: &str = "no split was possible, so the model predicts a constant; with few rows, \
                        lower `min_data_in_leaf`";

/// All that a checkpoint holds. Bins and scores are worked out again from the rows, by the code
/// that also continues from a model.
#[derive(Serialize, Deserialize)]
struct State {
    forest: Forest,
    history: History,
}

/// Trains `options.num_iterations` rounds, on top of the trees of `start` if there is one.
///
/// The objective is the dataset's, and `class_weight` must already be in its rows' weights. Every
/// rank of a gang gets the same result.
pub fn train(
    data: &Dataset<'_>,
    options: &Options,
    start: Option<&Model>,
    session: Session<'_>,
) -> Result<Trained, Error> {
    check(data, options)?;
    let loss = Loss {
        objective: data.objective,
        train: &data.train,
        options,
        class_factors: options.class_factors(data.gang, &data.train)?,
        simd: session.simd,
    };
    let mut state = match session.resume::<State>() {
        Some(state) => {
            let round = state.history.rounds;
            let note = format!("resuming from the checkpoint at round {round}");
            session.monitor.note(&note);
            state
        }
        None => State {
            forest: first_forest(data, start, &loss)?,
            history: History::default(),
        },
    };
    let mut booster = Booster::new(data, options, loss, &state.forest, session)?;
    let giving_up = options.to_beat.as_ref().and_then(|to_beat| {
        let keeps_best = options.early_stopping_round > 0;
        GivingUp::new(to_beat, data.objective, options.num_iterations, keeps_best)
    });
    let (rounds_kept, kept_scores) = boost(&mut booster, &mut state, giving_up, session)?;
    let gave_up = giving_up.is_some_and(|rule| rule.is_due(&state.history));

    let mut forest = state.forest;
    let dropped = (state.history.rounds - rounds_kept) * forest.base.len();
    forest.trees.truncate(forest.trees.len() - dropped);
    let mut warnings = Vec::new();
    if forest.trees.iter().all(|tree| tree.splits.is_empty()) {
        warnings.push(NO_SPLIT.to_owned());
    }
    let model = data.model(Predictor::Trees(forest))?;
    if let Some(scores) = kept_scores {
        booster.scores[VALID] = scores;
    } else if dropped > 0 {
        booster.scores = data.raw_scores(&model, session.monitor)?;
    }
    let validates = data.valid.total_rows() > 0;
    let summary = booster.summary(if validates { VALID } else { TRAIN })?;
    Ok(Trained {
        model,
        history: state.history,
        rounds_kept,
        gave_up,
        summary,
        warnings,
    })
}

fn check(data: &Dataset<'_>, options: &Options) -> Result<(), Error> {
    let mut problems = options.problems();
    problems.extend(options.problems_with(data.objective));
    if let Some(problem) = problems.into_iter().next() {
        return Err(problem);
    }
    data.check()?;
    if options.early_stopping_round > 0 && data.valid.total_rows() == 0 {
        return Err(Options::no_rows_to_stop_on());
    }
    Ok(())
}

fn first_forest(
    data: &Dataset<'_>,
    start: Option<&Model>,
    loss: &Loss<'_>,
) -> Result<Forest, Error> {
    let Some(start) = start else {
        return Ok(Forest {
            base: loss.base(data.gang)?,
            trees: Vec::new(),
            single_precision: false,
        });
    };
    let forest = match start.predictor() {
        Predictor::Linear(_) => Err("it is a linear model".to_owned()),
        Predictor::Trees(_) if start.objective() != data.objective => {
            let name = start.objective().name();
            Err(format!("it was trained with another objective (`{name}`)"))
        }
        Predictor::Trees(forest) => forest.recoded(start.inputs(), &data.inputs),
    };
    forest.map_err(|why| Error::Data(format!("cannot continue from this model: {why}")))
}

/// Adds rounds until training ends. Returns how many to keep, with the validation scores after that
/// many if early stopping saved them.
fn boost(
    booster: &mut Booster<'_>,
    state: &mut State,
    giving_up: Option<GivingUp>,
    session: Session<'_>,
) -> Result<(usize, Option<Vec<f64>>), Error> {
    let Booster { data, options, .. } = *booster;
    let mut metrics = options.metrics(data.objective);
    let mut stopping = Stopping::new(options, &metrics);
    if let Some(rule) = giving_up.filter(|rule| !metrics.contains(&rule.metric)) {
        metrics.push(rule.metric);
    }
    stopping.follow(&state.history);
    let sent_before = data.gang.bytes_sent();
    let mut grown = 0;
    let mut best_scores = None;
    data.gang.set_clock(state.history.rounds as u64);
    while state.history.rounds < options.num_iterations && !stopping.should_stop() {
        if giving_up.is_some_and(|rule| rule.is_due(&state.history)) {
            let note = "this trial can no longer catch up with earlier ones, so it ends here";
            session.monitor.note(note);
            break;
        }
        let trees = booster.boost(state.forest.rounds())?;
        grown += trees.len() as u64;
        let is_stuck = !options.is_random() && trees.iter().all(|tree| tree.splits.is_empty());
        if is_stuck && !state.forest.trees.is_empty() {
            let note = "no split improves the model further, so training ends here";
            session.monitor.note(note);
            break;
        }
        state.forest.trees.extend(trees);
        booster.record(&metrics, &mut state.history)?;
        stopping.follow(&state.history);
        let round = state.history.rounds;
        if options.early_stopping_round > 0 && stopping.rounds_to_keep() == round {
            best_scores = Some((round, booster.scores[VALID].clone()));
        }
        data.gang.set_clock(round as u64);
        session.round_ended(&state.history, options.num_iterations);
        if session.monitor.checkpoint_due() {
            session.save(round, state)?;
        }
    }
    if data.gang.size() > 1 && grown > 0 {
        let each = (data.gang.bytes_sent() - sent_before) / grown;
        session.monitor.note(&format!(
            "sent {sent_before} bytes before the first tree, and {each} bytes per tree"
        ));
    }
    let kept = stopping.rounds_to_keep();
    match best_scores {
        Some((round, scores)) if round == kept => Ok((kept, Some(scores))),
        _ => Ok((kept, None)),
    }
}

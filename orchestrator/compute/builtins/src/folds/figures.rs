//! What each fold gives, and the figures of all folds together.

use std::collections::BTreeSet;

use millrace_contract::{Fold, Measurement, Output, ToBeat};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct FoldResult {
    pub figures: Fold,
    /// As in the trainer's [`Measurement`].
    pub left_out: u64,
    pub chose: bool,
    pub unchecked: bool,
    pub gave_up: bool,
    /// Those of the fold's model, which lacks any that only the fold's own rows have.
    pub classes: Option<Vec<String>>,
    /// How many numbers that model gives for a row.
    pub outputs: usize,
    /// The fold's rows that its model had seen, in order. They are not predicted.
    pub seen: Vec<usize>,
    /// For the others, row after row.
    #[serde(skip)]
    pub predictions: Vec<f64>,
}

/// The mean of the rounds that early stopping kept, if it was used.
pub(super) fn mean_rounds(results: &[FoldResult]) -> Option<u64> {
    let rounds = results.iter().map(|result| result.figures.rounds);
    let total: u64 = rounds.sum::<Option<u64>>()?;
    Some(((total as f64 / results.len() as f64).round() as u64).max(1))
}

/// What a search's trial must reach in the fold after these. A trial may be poor in one fold and
/// win all the same, so it is asked nothing until it has fallen short in each that it has finished.
pub(super) fn to_beat_next(whole: ToBeat, results: &[FoldResult]) -> Option<ToBeat> {
    let falls_short = |(result, &bar): (&FoldResult, &f64)| {
        let value = result.figures.metrics.get(&whole.metric).copied().flatten();
        value.is_some_and(|value| {
            if whole.maximize {
                value < bar
            } else {
                value > bar
            }
        })
    };
    let is_behind = !results.is_empty() && results.iter().zip(&whole.by_fold).all(falls_short);
    let value = *whole.by_fold.get(results.len()).filter(|_| is_behind)?;
    Some(ToBeat { value, ..whole })
}

/// Gives `output` each metric's mean over the folds, and returns what stands behind them.
pub(super) fn summarise(results: &[FoldResult], output: &mut Output) -> Measurement {
    let folds = Vec::from_iter(results.iter().map(|result| result.figures.clone()));
    let mut measured = Measurement {
        rows: folds.iter().map(|fold| fold.rows).sum(),
        part: Measurement::OUT_OF_FOLD.to_owned(),
        left_out: results.iter().map(|result| result.left_out).sum(),
        chose: results.iter().any(|result| result.chose),
        unchecked: results.iter().any(|result| result.unchecked),
        gave_up: results.iter().any(|result| result.gave_up),
        ..Measurement::default()
    };
    output.on_training_rows = false;
    output.metrics.clear();
    for name in BTreeSet::from_iter(folds.iter().flat_map(|fold| fold.metrics.keys())) {
        let defined = folds.iter().filter_map(|fold| *fold.metrics.get(name)?);
        let values = Vec::from_iter(defined);
        // A mean of the other folds alone could hide the worst.
        let summary = (values.len() == folds.len()).then(|| mean_and_deviation(&values));
        if values.is_empty() {
            output
                .warnings
                .push(format!("`{name}` is undefined in every fold"));
        } else if summary.is_none() {
            output.warnings.push(format!(
                "`{name}` is undefined in {} of the {} folds, so it has no mean; if a fold lacks \
                 a class, use `stratify: true` or fewer folds",
                folds.len() - values.len(),
                folds.len()
            ));
        }
        let (mean, deviation) = summary.unzip();
        output.metrics.insert(name.clone(), mean);
        measured.fold_spread.insert(name.clone(), deviation);
    }
    measured.folds = folds;
    measured
}

/// The standard deviation is that of a sample.
fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / (count - 1.0)).sqrt())
}

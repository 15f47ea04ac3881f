//! Whether what a model predicts is what comes about, from its lowest predictions to its highest.

use serde::Serialize;

use crate::{
    estimate::{Estimate, Scale},
    rounding::sorted_sample,
    scored::Scored,
    task::{POSITIVE, Task},
};

const BINS: usize = 10;

/// A point for each bin that has rows.
#[derive(Default, Serialize)]
pub(crate) struct Calibration {
    predicted: Vec<f64>,
    /// The share of positive rows, the share of right guesses among many classes, or the mean label.
    observed: Vec<f64>,
    /// The ends of its 95% interval.
    low: Vec<Option<f64>>,
    high: Vec<Option<f64>>,
    /// Their summed weight.
    rows: Vec<f64>,
}

impl Calibration {
    pub(crate) fn of(scored: &Scored) -> Self {
        let edges = edges(scored);
        let mut bins = vec![Vec::new(); edges.len() + 1];
        for (row, prediction) in (0..).zip(&scored.columns.predictions) {
            bins[edges.partition_point(|edge| edge <= prediction)].push(row);
        }
        let mut curve = Self::default();
        for bin in bins.iter().filter(|bin| !bin.is_empty()) {
            curve.add(scored, bin);
        }
        curve
    }

    fn add(&mut self, scored: &Scored, bin: &[u32]) {
        let rows = scored.rows.take(bin);
        let mean_of = |column: &[f64]| {
            Estimate::mean("", Scale::Unbounded, &rows, |at| column[bin[at] as usize])
        };
        self.predicted
            .push(mean_of(&scored.columns.predictions).value);
        let observed = match scored.task {
            Task::Binary { .. } => {
                Estimate::proportion("", &rows, |at| scored.class(bin[at] as usize) == POSITIVE)
            }
            Task::Multiclass { .. } => {
                Estimate::proportion("", &rows, |at| scored.is_right(bin[at] as usize))
            }
            Task::Values { .. } | Task::Ranking { .. } => mean_of(&scored.columns.labels),
        };
        let interval = observed.interval(&rows);
        self.observed.push(observed.value);
        self.low.push(interval.map(|[low, _]| low));
        self.high.push(interval.map(|[_, high]| high));
        self.rows.push(rows.total_weight());
    }
}

/// Tenths of probability, or else of the rows.
fn edges(scored: &Scored) -> Vec<f64> {
    if scored.task.classes().is_some() {
        return (1..BINS).map(|bin| bin as f64 / BINS as f64).collect();
    }
    let sample = sorted_sample(&scored.columns.predictions);
    let deciles = (1..BINS).filter_map(|bin| sample.get(sample.len() * bin / BINS));
    deciles.copied().collect()
}

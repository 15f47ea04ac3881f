//! What depends on the order of the scores: the areas under the ROC and precision-recall curves.

use millrace_sdk::{Value, json, stats::weights_by_sign};

/// A curve gains a point whenever its two rates together have moved this far.
const CURVE_STEP: f64 = 0.01;
const CALIBRATION_BINS: usize = 10;

/// Each row's score, and its weight, which is negated if the row is negative.
#[derive(Clone, Default)]
pub(crate) struct Ranking(Vec<(f64, f64)>);

pub(crate) struct Ranked {
    pub(crate) auc: f64,
    pub(crate) average_precision: f64,
    points: Vec<Point>,
    calibration: [Bin; CALIBRATION_BINS],
}

/// What comes of calling every row positive whose score is at least `threshold`.
#[derive(Clone, Copy)]
struct Point {
    threshold: f64,
    false_positive_rate: f64,
    recall: f64,
    precision: f64,
}

#[derive(Clone, Copy, Default)]
struct Bin {
    weight: f64,
    scores: f64,
    positive: f64,
}

impl Ranking {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn push(&mut self, score: f64, positive: bool, weight: f64) {
        let signed = if positive { weight } else { -weight };
        self.0.push((score, signed));
    }

    /// `None` unless there are both positive and negative rows.
    pub(crate) fn finish(mut self) -> Option<Ranked> {
        self.0.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let (positives, negatives) = weigh(&self.0);
        if positives == 0.0 || negatives == 0.0 {
            return None;
        }
        let mut last = Point {
            threshold: 1.0,
            false_positive_rate: 0.0,
            recall: 0.0,
            precision: 1.0,
        };
        let mut ranked = Ranked {
            auc: 0.0,
            average_precision: 0.0,
            points: vec![last],
            calibration: Default::default(),
        };
        let mut true_positives = 0.0;
        let mut false_positives = 0.0;
        let mut last_drawn = 0.0;
        let mut ties = self.0.chunk_by(|a, b| a.0 == b.0).peekable();
        while let Some(tied) = ties.next() {
            let threshold = tied[0].0;
            let (positive, negative) = weigh(tied);
            true_positives += positive;
            false_positives += negative;
            let point = Point {
                threshold,
                false_positive_rate: false_positives / negatives,
                recall: true_positives / positives,
                precision: true_positives / (true_positives + false_positives),
            };
            let width = point.false_positive_rate - last.false_positive_rate;
            ranked.auc += width * (point.recall + last.recall) / 2.0;
            ranked.average_precision += (point.recall - last.recall) * point.precision;
            let travelled = point.false_positive_rate + point.recall;
            if travelled >= last_drawn + CURVE_STEP || ties.peek().is_none() {
                last_drawn = travelled;
                ranked.points.push(point);
            }
            last = point;

            let index = (threshold * CALIBRATION_BINS as f64) as usize;
            let bin = &mut ranked.calibration[index.min(CALIBRATION_BINS - 1)];
            bin.weight += positive + negative;
            bin.scores += threshold * (positive + negative);
            bin.positive += positive;
        }
        Some(ranked)
    }
}

impl Ranked {
    pub(crate) fn curves(&self) -> Value {
        let along = |value: fn(&Point) -> f64| -> Value { self.points.iter().map(value).collect() };
        let bins = self.calibration.iter().filter(|bin| bin.weight > 0.0);
        let binned = |value: fn(&Bin) -> f64| -> Value { bins.clone().map(value).collect() };
        json!({
            "roc": {
                "false_positive_rate": along(|point| point.false_positive_rate),
                "true_positive_rate": along(|point| point.recall),
                "threshold": along(|point| point.threshold),
            },
            "precision_recall": {
                "recall": along(|point| point.recall),
                "precision": along(|point| point.precision),
                "threshold": along(|point| point.threshold),
            },
            "calibration": {
                "predicted": binned(|bin| bin.scores / bin.weight),
                "observed": binned(|bin| bin.positive / bin.weight),
                "rows": binned(|bin| bin.weight),
            },
        })
    }
}

/// The weight of the positive and of the negative rows.
fn weigh(rows: &[(f64, f64)]) -> (f64, f64) {
    weights_by_sign(rows.iter().map(|&(_, weight)| weight))
}

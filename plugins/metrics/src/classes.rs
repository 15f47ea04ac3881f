use std::collections::BTreeMap;

use millrace_sdk::{Report, Value, host, json};

use crate::ranking::{Ranked, Ranking};

/// With more classes, the report leaves out the confusion matrix.
const MAX_CONFUSION_CLASSES: usize = 100;
/// The AUC of many classes needs a score for each row and class; beyond this many, it is left undefined.
const MAX_MULTICLASS_SCORES: usize = 20_000_000;
const POSITIVE: usize = 1;

pub(crate) struct Classification {
    names: Vec<String>,
    /// For a model of two classes, of which the second is the positive one.
    threshold: Option<f64>,
    weight: f64,
    loss: f64,
    /// The weight of each pair of label and predicted class.
    confusion: BTreeMap<(usize, usize), f64>,
    /// Of the positive class alone, or of each against the rest. Empty once too large.
    rankings: Vec<Ranking>,
}

/// The weight of the rows that are of one class, that are predicted to be, and that are both.
#[derive(Clone, Copy, Default)]
struct Hits {
    actual: f64,
    predicted: f64,
    right: f64,
}

impl Classification {
    pub(crate) fn new(names: &[String], threshold: Option<f64>) -> Self {
        let rankings = vec![Ranking::default(); if threshold.is_some() { 1 } else { names.len() }];
        Self {
            names: names.to_vec(),
            threshold,
            weight: 0.0,
            loss: 0.0,
            confusion: BTreeMap::new(),
            rankings,
        }
    }

    pub(crate) fn observe(&mut self, label: usize, probabilities: &[f64], weight: f64) {
        let predicted = match self.threshold {
            Some(threshold) => usize::from(probabilities[POSITIVE] > threshold),
            None => (0..probabilities.len()).fold(0, |best, class| {
                if probabilities[class] > probabilities[best] {
                    class
                } else {
                    best
                }
            }),
        };
        self.weight += weight;
        self.loss -= weight
            * probabilities[label]
                .clamp(f64::EPSILON, 1.0 - f64::EPSILON)
                .ln();
        *self.confusion.entry((label, predicted)).or_default() += weight;

        let first_ranked = if self.threshold.is_some() {
            POSITIVE
        } else {
            0
        };
        for (ranking, class) in self.rankings.iter_mut().zip(first_ranked..) {
            ranking.push(probabilities[class], label == class, weight);
        }
        if self.rankings.len() > 1
            && self.rankings.len() * self.rankings[0].len() > MAX_MULTICLASS_SCORES
        {
            self.rankings.clear();
        }
    }

    pub(crate) fn report(mut self) -> Report {
        let mut hits = vec![Hits::default(); self.names.len()];
        for ((label, predicted), weight) in &self.confusion {
            hits[*label].actual += weight;
            hits[*predicted].predicted += weight;
            hits[*label].right += if label == predicted { *weight } else { 0.0 };
        }
        let too_many = self.rankings.is_empty();
        let ranked: Vec<Ranked> = self
            .rankings
            .drain(..)
            .filter_map(Ranking::finish)
            .collect();
        if too_many {
            host::warn(
                "`auc` and `pr_auc` are undefined, because there are too many rows and classes",
            );
        } else if ranked.is_empty() {
            host::warn("`auc` and `pr_auc` are undefined, because the rows are all of one class");
        }
        let mean = |values: &mut dyn ExactSizeIterator<Item = f64>| {
            let count = values.len() as f64;
            values.sum::<f64>() / count
        };
        let report = Report {
            details: Some(self.details(&hits, &ranked)),
            ..Report::default()
        }
        .with("auc", mean(&mut ranked.iter().map(|ranked| ranked.auc)))
        .with(
            "pr_auc",
            mean(&mut ranked.iter().map(|ranked| ranked.average_precision)),
        )
        .with("logloss", self.loss / self.weight)
        .with(
            "accuracy",
            hits.iter().map(|hits| hits.right).sum::<f64>() / self.weight,
        );

        let [precision, recall, f1] = if self.threshold.is_some() {
            let positive = hits[POSITIVE];
            if positive.predicted == 0.0 {
                host::warn("`precision` is undefined, because no row is predicted to be positive");
            }
            positive.scores()
        } else {
            // A plain mean over the classes that occur, in which one that is never predicted counts as 0.
            hits.retain(|hits| hits.actual + hits.predicted > 0.0);
            [0, 1, 2].map(|score| mean(&mut hits.iter().map(|hits| hits.scores()[score].max(0.0))))
        };
        report
            .with("precision", precision)
            .with("recall", recall)
            .with("f1", f1)
    }

    fn details(&self, hits: &[Hits], ranked: &[Ranked]) -> Value {
        let class = |(name, hits): (&String, &Hits)| {
            let [precision, recall, f1] = hits.scores();
            json!({"class": name, "rows": hits.actual, "precision": precision, "recall": recall, "f1": f1})
        };
        let mut details =
            json!({"classes": self.names.iter().zip(hits).map(class).collect::<Vec<_>>()});
        let count = self.names.len();
        if count <= MAX_CONFUSION_CLASSES {
            let mut matrix = vec![vec![0.0; count]; count];
            self.confusion
                .iter()
                .for_each(|((label, predicted), weight)| matrix[*label][*predicted] = *weight);
            details["confusion"] = matrix.into();
        }
        if let (Some(_), [ranked]) = (self.threshold, ranked) {
            details["curves"] = ranked.curves();
        }
        details
    }
}

impl Hits {
    /// Precision, recall and F1; NaN where undefined.
    fn scores(&self) -> [f64; 3] {
        [
            self.right / self.predicted,
            self.right / self.actual,
            2.0 * self.right / (self.actual + self.predicted),
        ]
    }
}

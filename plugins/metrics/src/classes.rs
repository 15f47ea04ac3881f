use std::collections::BTreeMap;

use millrace_sdk::{
    Report, Value, host, json,
    stats::{ClassTotals, top_class},
};

use crate::ranking::{Ranked, Ranking};

/// With more classes, the report leaves out the confusion matrix.
const MAX_CONFUSION_CLASSES: usize = 100;
/// The AUC of many classes needs a score for each row and class; beyond this many, it is left
/// undefined.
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
            None => top_class(probabilities.len(), |class| probabilities[class]),
        };
        let likelihood = probabilities[label].clamp(f64::EPSILON, 1.0 - f64::EPSILON);
        self.weight += weight;
        self.loss -= weight * likelihood.ln();
        *self.confusion.entry((label, predicted)).or_default() += weight;

        let is_binary = self.threshold.is_some();
        let first_ranked = if is_binary { POSITIVE } else { 0 };
        for (ranking, class) in self.rankings.iter_mut().zip(first_ranked..) {
            ranking.push(probabilities[class], label == class, weight);
        }
        let classes = self.rankings.len();
        if classes > 1 && classes * self.rankings[0].len() > MAX_MULTICLASS_SCORES {
            self.rankings.clear();
        }
    }

    pub(crate) fn report(mut self) -> Report {
        let totals = self.class_totals();
        let ranked = self.rank();
        let auc = mean(ranked.iter().map(|class| class.auc));
        let pr_auc = mean(ranked.iter().map(|class| class.average_precision));
        let right: f64 = totals.iter().map(|class| class.right).sum();
        let mut report = Report::default()
            .with("auc", auc)
            .with("pr_auc", pr_auc)
            .with("logloss", self.loss / self.weight)
            .with("accuracy", right / self.weight)
            .with("precision", self.overall(&totals, ClassTotals::precision))
            .with("recall", self.overall(&totals, ClassTotals::recall))
            .with("f1", self.overall(&totals, ClassTotals::f1));
        report.details = Some(self.details(&totals, &ranked));
        if self.threshold.is_some() && totals[POSITIVE].predicted == 0.0 {
            host::warn("`precision` is undefined, because no row is predicted to be positive");
        }
        report
    }

    fn class_totals(&self) -> Vec<ClassTotals> {
        let mut totals = vec![ClassTotals::default(); self.names.len()];
        for (&(label, predicted), weight) in &self.confusion {
            totals[label].actual += weight;
            totals[predicted].predicted += weight;
            if label == predicted {
                totals[label].right += weight;
            }
        }
        totals
    }

    /// Leaves out the classes whose areas are undefined.
    fn rank(&mut self) -> Vec<Ranked> {
        let too_many = self.rankings.is_empty();
        let ranked = Vec::from_iter(self.rankings.drain(..).filter_map(Ranking::finish));
        if too_many {
            host::warn(
                "`auc` and `pr_auc` are undefined, because there are too many rows and classes",
            );
        } else if ranked.is_empty() {
            host::warn("`auc` and `pr_auc` are undefined, because the rows are all of one class");
        }
        ranked
    }

    /// The positive class's score, or else a plain mean over the classes that occur, in which one
    /// that is never predicted counts as 0.
    fn overall(&self, totals: &[ClassTotals], score: fn(&ClassTotals) -> f64) -> f64 {
        if self.threshold.is_some() {
            return score(&totals[POSITIVE]);
        }
        let mut occurring = totals.to_vec();
        occurring.retain(|class| class.actual + class.predicted > 0.0);
        mean(occurring.iter().map(|class| score(class).max(0.0)))
    }

    fn details(&self, totals: &[ClassTotals], ranked: &[Ranked]) -> Value {
        let classes = self.names.iter().zip(totals).map(|(name, class)| {
            json!({
                "class": name,
                "rows": class.actual,
                "precision": class.precision(),
                "recall": class.recall(),
                "f1": class.f1(),
            })
        });
        let mut details = json!({"classes": Value::from_iter(classes)});
        let count = self.names.len();
        if count <= MAX_CONFUSION_CLASSES {
            let mut matrix = vec![vec![0.0; count]; count];
            for (&(label, predicted), &weight) in &self.confusion {
                matrix[label][predicted] = weight;
            }
            details["confusion"] = matrix.into();
        }
        if let (Some(_), [ranked]) = (self.threshold, ranked) {
            details["curves"] = ranked.curves();
        }
        details
    }
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

//! The metrics of one model, and of two side by side.

use std::{collections::BTreeMap, iter::zip};

use millrace_contract::{Difference, Intervals, Metrics};

use crate::{estimate::Estimate, metrics::estimates, rows::Rows, scored::Scored, task::Task};

#[derive(Debug, Default, PartialEq)]
pub struct Figures {
    pub metrics: Metrics,
    pub intervals: Intervals,
}

impl Figures {
    fn add(&mut self, estimate: &Estimate, rows: &Rows) {
        let name = estimate.name;
        self.metrics.insert(name.to_owned(), estimate.defined());
        if let Some(interval) = estimate.interval(rows) {
            self.intervals.insert(name.to_owned(), interval);
        }
    }
}

impl Scored {
    pub fn figures(&self) -> Figures {
        let mut figures = Figures::default();
        for estimate in estimates(self) {
            figures.add(&estimate, &self.rows);
        }
        figures
    }

    /// This model's figures, theirs, and by metric the paired test of this one's less theirs.
    ///
    /// # Panics
    ///
    /// Unless both were given the same rows.
    pub fn beside(&self, theirs: &Self) -> ([Figures; 2], BTreeMap<String, Difference>) {
        assert_eq!(self.rows.len(), theirs.rows.len(), "the rows are paired");
        let rows = &self.rows;
        let mut figures: [Figures; 2] = Default::default();
        let mut differences = BTreeMap::new();
        for (own, theirs) in zip(estimates(self), estimates(theirs)) {
            figures[0].add(&own, rows);
            figures[1].add(&theirs, rows);
            if let Some(difference) = own.less(&theirs, rows) {
                differences.insert(own.name.to_owned(), difference);
            }
        }
        (figures, differences)
    }

    /// Says why any of its `figures` are missing.
    pub fn warnings(&self, figures: &Figures) -> Vec<String> {
        if self.rows.len() == 0 {
            return vec!["the metrics are undefined, because every row has a weight of 0".into()];
        }
        let undefined = figures.metrics.iter().filter(|(_, value)| value.is_none());
        let mut warnings = Vec::from_iter(undefined.map(|(name, _)| self.why_undefined(name)));
        warnings.sort();
        warnings.dedup();
        if self.clusters().is_some() && figures.intervals.is_empty() {
            let why = "because nearly all the rows have one `id` or are of one group";
            warnings.push(format!("the metrics have no intervals, {why}"));
        }
        warnings
    }

    fn why_undefined(&self, metric: &str) -> String {
        let has_too_many_scores =
            matches!(self.task, Task::Multiclass { .. }) && self.columns.probabilities.is_empty();
        let labels = &self.columns.labels;
        let why = match metric {
            "auc" | "pr_auc" if has_too_many_scores => "there are too many rows and classes",
            "auc" | "pr_auc" => "the rows are all of one class",
            "precision" => "no row is predicted to be positive",
            "recall" => "no row is positive",
            "f1" => "no row is positive, or predicted to be",
            "r2" if labels.iter().all(|&it| it == labels[0]) => "every row has the same label",
            "deviance" => "a label or a prediction is too low for the model's objective",
            _ => "a label or a prediction is not a finite number",
        };
        match metric {
            "auc" | "pr_auc" => format!("`auc` and `pr_auc` are undefined, because {why}"),
            _ => format!("`{metric}` is undefined, because {why}"),
        }
    }
}

//! The metrics behind `evaluate`, with scikit-learn's definitions. Rows count by their weight.

mod classes;
mod ranking;
#[cfg(test)]
mod tests;
mod values;

use millrace_sdk::{Error, Metric, Report, Result, Scored, Target};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{classes::Classification, values::Regression};

pub struct Metrics(Tally);

enum Tally {
    Classes(Classification),
    Values(Regression),
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// For accuracy, precision, recall and F1 of two classes: the probability above which a row counts as
    /// positive. The model is passed on with it, and then predicts by it. By default, the model's own.
    #[schemars(range(min = 0, max = 1))]
    threshold: f64,
    /// Set by the host: the last class stands for all that the model does not have.
    #[serde(rename = "$has_other_class")]
    #[schemars(skip)]
    has_other_class: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threshold: 0.5,
            has_other_class: false,
        }
    }
}

impl Metric for Metrics {
    type Options = Options;

    fn new(options: Options, target: &Target) -> Result<Self> {
        let two_classes = 2 + usize::from(options.has_other_class);
        let threshold = match target {
            Target::Classes(names) if names.len() == two_classes => Some(options.threshold),
            _ if options.threshold == Options::default().threshold => None,
            _ => return Err(Error::invalid("`threshold` needs a model of two classes")),
        };
        Ok(Self(match target {
            Target::Classes(names) => Tally::Classes(Classification::new(names, threshold)),
            Target::Values => Tally::Values(Regression::default()),
        }))
    }

    fn observe(&mut self, scored: &Scored) -> Result<()> {
        for (label, prediction, weight) in scored.rows().filter(|(_, _, weight)| *weight > 0.0) {
            match &mut self.0 {
                Tally::Classes(tally) => tally.observe(label as usize, prediction, weight),
                Tally::Values(tally) => tally.observe(label, prediction[0], weight),
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<Report> {
        Ok(match self.0 {
            Tally::Classes(tally) => tally.report(),
            Tally::Values(tally) => tally.report(),
        })
    }
}

millrace_sdk::export!(metric: Metrics, name: "metrics");

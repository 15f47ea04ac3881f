use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Result, Target};

/// Judges a model's predictions. As a step it has the ports of `evaluate`, and sees the same rows.
///
/// ```
/// use millrace_sdk::{Metric, NoOptions, Report, Result, Scored, Target};
///
/// struct WorstError(f64);
///
/// impl Metric for WorstError {
///     type Options = NoOptions;
///
///     fn new(_: NoOptions, _: &Target) -> Result<Self> {
///         Ok(Self(0.0))
///     }
///
///     fn observe(&mut self, scored: &Scored) -> Result<()> {
///         for (label, prediction, _weight) in scored.rows() {
///             self.0 = self.0.max((label - prediction[0]).abs());
///         }
///         Ok(())
///     }
///
///     fn finish(self) -> Result<Report> {
///         Ok(Report::default().with("worst_error", self.0))
///     }
/// }
///
/// millrace_sdk::export!(metric: WorstError);
/// ```
pub trait Metric: Sized + 'static {
    /// The step's `with`. Doc comments become the options' documentation.
    type Options: DeserializeOwned + JsonSchema;

    /// Checks the options against what the model predicts.
    fn new(options: Self::Options, target: &Target) -> Result<Self>;

    /// Takes in the next rows.
    fn observe(&mut self, scored: &Scored) -> Result<()>;

    /// Sums up all rows.
    fn finish(self) -> Result<Report>;
}

/// Labels with their predictions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scored {
    /// Values, or class indexes. Rows without a label are left out.
    pub labels: Vec<f64>,
    /// One prediction after another, each of [`Target::width`] numbers.
    pub predictions: Vec<f64>,
    /// Present if the table has a weight column.
    pub weights: Option<Vec<f64>>,
}

impl Scored {
    /// Each row's label, prediction and weight.
    pub fn rows(&self) -> impl Iterator<Item = (f64, &[f64], f64)> {
        let width = self.predictions.len() / self.labels.len().max(1);
        let predictions = self.predictions.chunks_exact(width.max(1));
        let rows = self.labels.iter().zip(predictions).enumerate();
        rows.map(|(row, (label, prediction))| {
            let weight = self.weights.as_ref().map_or(1.0, |weights| weights[row]);
            (*label, prediction, weight)
        })
    }
}

/// What a metric found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// Numbers that gates and conditions can use. NaN stands for an undefined one.
    pub metrics: Vec<(String, f64)>,
    /// An object with curves and whatever else is too long to be a metric.
    pub details: Option<Value>,
}

impl Report {
    /// Adds a metric.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: f64) -> Self {
        self.metrics.push((name.into(), value));
        self
    }

    /// The metric called `name`.
    pub fn get(&self, name: &str) -> Option<f64> {
        let (_, value) = self.metrics.iter().find(|(known, _)| known == name)?;
        Some(*value)
    }
}

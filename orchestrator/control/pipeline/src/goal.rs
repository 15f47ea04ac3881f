//! The metric that decides between trials.

use millrace_contract::{Failure, Metrics, Output, nearest};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Goal {
    pub metric: String,
    /// Whether higher is better.
    pub maximize: bool,
}

impl Goal {
    /// `None` unless exactly one is given.
    pub(crate) fn either(maximize: Option<&str>, minimize: Option<&str>) -> Option<Self> {
        Some(Self {
            metric: maximize.xor(minimize)?.to_owned(),
            maximize: maximize.is_some(),
        })
    }

    /// The key under which a pipeline gives the metric.
    pub(crate) fn key(&self) -> &'static str {
        if self.maximize {
            "maximize"
        } else {
            "minimize"
        }
    }

    /// A value of the metric, turned so that lower is better.
    pub fn loss(&self, value: f64) -> f64 {
        if self.maximize { -value } else { value }
    }

    /// The metric, if it is defined for `output`.
    pub fn value(&self, output: &Output) -> Option<f64> {
        *output.metrics.get(&self.metric)?
    }

    /// Refuses a trial that has no such metric. It may be undefined.
    pub fn require_metric(&self, trial: &Output) -> Result<(), Failure> {
        if trial.metrics.contains_key(&self.metric) {
            return Ok(());
        }
        let hint = metric_hint(&self.metric, &trial.metrics);
        let message = format!("the trial has no metric `{}`; {hint}", self.metric);
        Err(Failure::bad_input(message))
    }

    pub fn require_held_out(&self, trial: &Output) -> Result<(), Failure> {
        if !trial.on_training_rows {
            return Ok(());
        }
        Err(Failure::bad_input(format!(
            "`{}` was taken on training rows, where the trial that overfits most would win; put a \
             `split` with validation rows before the trainer",
            self.metric
        )))
    }
}

/// What to say after "has no metric".
pub(crate) fn metric_hint(metric: &str, known: &Metrics) -> String {
    let known: Vec<&str> = known.keys().map(String::as_str).collect();
    match nearest(metric, known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "it has no metrics at all".to_owned(),
        None => format!("it has {}", known.join(", ")),
    }
}

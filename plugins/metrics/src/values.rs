use millrace_sdk::{Report, host, json};

/// The most rows that the plot of predictions against labels shows.
const SAMPLE: usize = 512;

#[derive(Default)]
pub(crate) struct Regression {
    weight: f64,
    squared_error: f64,
    absolute_error: f64,
    mean_label: f64,
    /// The sum of squared distances from the mean label, by Welford's method.
    label_spread: f64,
    rows: u64,
    /// Every 2^`thinning`th row's label and prediction.
    sample: Vec<(f64, f64)>,
    thinning: u32,
}

impl Regression {
    pub(crate) fn observe(&mut self, label: f64, prediction: f64, weight: f64) {
        let error = prediction - label;
        self.weight += weight;
        self.squared_error += weight * error * error;
        self.absolute_error += weight * error.abs();
        let distance = label - self.mean_label;
        self.mean_label += distance * (weight / self.weight);
        self.label_spread += weight * distance * (label - self.mean_label);

        if self.rows.trailing_zeros() >= self.thinning {
            if self.sample.len() == SAMPLE {
                self.sample = self.sample.iter().copied().step_by(2).collect();
                self.thinning += 1;
            }
            self.sample.push((label, prediction));
        }
        self.rows += 1;
    }

    pub(crate) fn report(self) -> Report {
        let r2 = if self.label_spread > 0.0 {
            1.0 - self.squared_error / self.label_spread
        } else {
            host::warn("`r2` is undefined, because every row has the same label");
            f64::NAN
        };
        let (labels, predictions): (Vec<f64>, Vec<f64>) = self.sample.into_iter().unzip();
        let details =
            json!({"curves": {"predictions": {"label": labels, "prediction": predictions}}});
        let mut report = Report::default()
            .with("rmse", (self.squared_error / self.weight).sqrt())
            .with("mae", self.absolute_error / self.weight)
            .with("r2", r2);
        report.details = Some(details);
        report
    }
}

//! What is too long to be a metric: curves, the confusion matrix, and scores by class.

use serde_json::{Value, json};

use crate::{calibration::Calibration, scored::Scored, task::Task};

/// Stands for every class that the model does not have.
pub const OTHER_CLASS: &str = "(other)";

/// With more classes, the report leaves out the confusion matrix.
const MAX_CONFUSION_CLASSES: usize = 100;

/// The most rows that the plot of predictions against labels shows.
const PLOTTED_ROWS: usize = 512;

/// A curve gains a point whenever its two rates together have moved this far.
const CURVE_STEP: f64 = 0.01;

/// What comes of calling every row positive whose score is at least `threshold`.
struct Point {
    threshold: f64,
    false_positive_rate: f64,
    recall: f64,
    precision: f64,
}

impl Scored {
    /// `classes` are the names of the model's. A ranking has no report.
    pub fn report(&self, classes: &[String]) -> Option<Value> {
        let mut report = match self.task {
            Task::Binary { .. } | Task::Multiclass { .. } => self.by_class(classes),
            Task::Values { .. } => json!({"curves": {"predictions": self.plotted_rows()}}),
            Task::Ranking { .. } => return None,
        };
        let curves = &mut report["curves"];
        curves["calibration"] = json!(Calibration::of(self));
        if let Some(points) = self.points() {
            let along = |value: fn(&Point) -> f64| Value::from_iter(points.iter().map(value));
            curves["roc"] = json!({
                "false_positive_rate": along(|point| point.false_positive_rate),
                "true_positive_rate": along(|point| point.recall),
                "threshold": along(|point| point.threshold),
            });
            curves["precision_recall"] = json!({
                "recall": along(|point| point.recall),
                "precision": along(|point| point.precision),
                "threshold": along(|point| point.threshold),
            });
        }
        Some(report)
    }

    fn by_class(&self, names: &[String]) -> Value {
        let mut totals = self.class_totals().to_vec();
        totals.pop_if(|other| other.actual == 0.0);
        let names = names.iter().map(String::as_str).chain([OTHER_CLASS]);
        let classes = names.zip(&totals).map(|(name, class)| {
            json!({
                "class": name,
                "rows": class.actual,
                "precision": class.precision(),
                "recall": class.recall(),
                "f1": class.f1(),
            })
        });
        let mut report = json!({"classes": Value::from_iter(classes)});
        if totals.len() <= MAX_CONFUSION_CLASSES {
            let mut matrix = vec![vec![0.0; totals.len()]; totals.len()];
            for row in 0..self.rows.len() {
                matrix[self.class(row)][self.guess(row)] += self.rows.weight(row);
            }
            report["confusion"] = json!(matrix);
        }
        report
    }

    fn plotted_rows(&self) -> Value {
        let stride = self.rows.len().div_ceil(PLOTTED_ROWS).max(1);
        let thinned = |column: &[f64]| Value::from_iter(column.iter().copied().step_by(stride));
        json!({
            "label": thinned(&self.columns.labels),
            "prediction": thinned(&self.columns.predictions),
        })
    }

    /// `None` unless the model is binary, and both classes occur.
    fn points(&self) -> Option<Vec<Point>> {
        let order = self.task.is_binary().then(|| self.order())?;
        let all = order.totals(&self.rows)?;
        let mut points = vec![Point {
            threshold: 1.0,
            false_positive_rate: 0.0,
            recall: 0.0,
            precision: 1.0,
        }];
        let mut last_drawn = 0.0;
        let mut ties = order.ties(&self.rows).peekable();
        while let Some(tie) = ties.next() {
            let totals = tie.so_far.as_predicted(all);
            let point = Point {
                threshold: tie.score,
                false_positive_rate: tie.so_far.negative / all.negative,
                recall: totals.recall(),
                precision: totals.precision(),
            };
            let travelled = point.false_positive_rate + point.recall;
            if travelled >= last_drawn + CURVE_STEP || ties.peek().is_none() {
                last_drawn = travelled;
                points.push(point);
            }
        }
        Some(points)
    }
}

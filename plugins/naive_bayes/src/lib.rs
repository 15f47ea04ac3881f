//! Naive Bayes: numbers are Gaussian, text and booleans categorical, and vectors multinomial. A null tells
//! nothing. This plugin is not built in; it shows how to write a trainer.

mod feature;

use millrace_sdk::{Batch, DataType, Field, Pass, Problem, Result, Target, Trainer, host};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::feature::{Feature, Row};

pub struct NaiveBayes {
    options: Options,
    features: Vec<Field>,
    classes: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// What is added to the count of every level and slot.
    #[schemars(extend("exclusiveMinimum" = 0))]
    alpha: f64,
    /// The share of a column's overall variance that is added to each class's.
    #[schemars(extend("exclusiveMinimum" = 0))]
    var_smoothing: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Model {
    /// The weight of each class's rows.
    priors: Vec<f64>,
    features: Vec<Feature>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            alpha: 1.0,
            var_smoothing: 1e-9,
        }
    }
}

impl Trainer for NaiveBayes {
    type Options = Options;
    type Model = Model;

    const ACCEPTS: &[DataType] = &[
        DataType::Boolean,
        DataType::Integer,
        DataType::Float32,
        DataType::Float64,
        DataType::Text,
        DataType::Vector,
    ];
    const PROBLEM: Problem = Problem::Classification;

    fn new(options: Options, features: &[Field], target: &Target) -> Result<Self> {
        Ok(Self {
            options,
            features: features.to_vec(),
            classes: target.width(),
        })
    }

    fn start(&self) -> Model {
        let features = self
            .features
            .iter()
            .map(|field| Feature::new(field, self.classes))
            .collect();
        Model {
            priors: vec![0.0; self.classes],
            features,
        }
    }

    fn learn(&self, model: &mut Model, batch: &Batch) -> Result<()> {
        let weight = |row: usize| batch.weights.as_ref().map_or(1.0, |weights| weights[row]);
        let labels = batch.label()?.integers()?.flatten().enumerate();
        let rows: Vec<Row> = labels
            .map(|(row, class)| Row {
                class: class as usize,
                weight: weight(row),
            })
            .collect();
        rows.iter()
            .for_each(|row| model.priors[row.class] += row.weight);
        model
            .features
            .iter_mut()
            .zip(&batch.columns)
            .try_for_each(|(feature, column)| feature.learn(column, &rows))
    }

    fn finish(&self, model: &mut Model) -> Result<Pass> {
        host::metric("training_weight", model.priors.iter().sum());
        Ok(Pass::Done)
    }

    fn predict(&self, model: &Model, batch: &Batch) -> Result<Vec<f64>> {
        let mut scores = model
            .priors
            .iter()
            .map(|weight| weight.ln())
            .collect::<Vec<_>>()
            .repeat(batch.rows);
        for (position, (feature, column)) in model.features.iter().zip(&batch.columns).enumerate() {
            let unseen =
                feature.add_evidence(column, &self.options, scores.chunks_mut(self.classes))?;
            host::count_unseen(position, unseen);
        }
        for row in scores.chunks_mut(self.classes) {
            let best = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            row.iter_mut().for_each(|score| {
                *score = if *score == best {
                    1.0
                } else {
                    (*score - best).exp()
                }
            });
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|score| *score /= total);
        }
        Ok(scores)
    }
}

millrace_sdk::export!(trainer: NaiveBayes, name: "naive_bayes");

#[cfg(test)]
mod tests {
    use millrace_sdk::{Batch, Column, Target, Vectors, json, testing};

    use super::NaiveBayes;

    /// The probability of the second class, after training on rows of classes 0, 0, 1, 1.
    fn positive(training: Column, row: Column) -> f64 {
        let target = Target::Classes(vec!["no".to_owned(), "yes".to_owned()]);
        let training = Batch::new(vec![training]).with_label(vec![0_i64, 0, 1, 1].into());
        let trained = testing::train::<NaiveBayes>(json!({}), &["x"], &target, &training).unwrap();
        trained.predict(Batch::new(vec![row])).unwrap()[1]
    }

    #[test]
    fn numbers_are_gaussian() {
        // Means 0 and 2 with variance 1, so at 2 the odds are e².
        let found = positive(vec![-1.0_f64, 1.0, 1.0, 3.0].into(), vec![2.0_f64].into());
        assert!(
            (found - 1.0 / (1.0 + (-2.0_f64).exp())).abs() < 1e-8,
            "{found}"
        );
    }

    #[test]
    fn levels_are_counted_and_a_new_one_tells_nothing() {
        let training = || ["a", "a", "a", "b"].into_iter().collect();
        // (1 + 1) / 4 against (0 + 1) / 4.
        assert!((positive(training(), ["b"].into_iter().collect()) - 2.0 / 3.0).abs() < 1e-12);
        assert_eq!(positive(training(), ["z"].into_iter().collect()), 0.5);
    }

    #[test]
    fn vectors_are_multinomial() {
        let vectors = |rows: &[(u32, f32)]| {
            let mut vectors = Vectors::default();
            rows.iter().for_each(|cell| vectors.push(&mut vec![*cell]));
            Column::from(vectors)
        };
        // Twice a slot whose shares are 3/4 and 1/4.
        let found = positive(
            vectors(&[(0, 1.0), (0, 1.0), (1, 1.0), (1, 1.0)]),
            vectors(&[(1, 2.0)]),
        );
        assert!((found - 0.9).abs() < 1e-12, "{found}");
    }
}

//! Naive Bayes: numbers are Gaussian, text and booleans categorical, and vectors multinomial. A
//! null tells nothing. This plugin is not built in; it shows how to write a trainer.

mod feature;
mod options;

use millrace_sdk::{Batch, DataType, Field, Pass, Problem, Result, Target, Trainer, host};
use serde::{Deserialize, Serialize};

use crate::feature::{Feature, Row};
pub use crate::options::Options;

pub struct NaiveBayes {
    options: Options,
    features: Vec<Field>,
    classes: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Model {
    /// The weight of each class's rows.
    priors: Vec<f64>,
    features: Vec<Feature>,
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
        let fields = self.features.iter();
        let features = fields.map(|field| Feature::new(field, self.classes));
        Model {
            priors: vec![0.0; self.classes],
            features: features.collect(),
        }
    }

    fn learn(&self, model: &mut Model, batch: &Batch) -> Result<()> {
        let mut rows = Vec::with_capacity(batch.rows);
        for (row, label) in batch.label()?.integers()?.flatten().enumerate() {
            let class = label as usize;
            let weight = batch.weights.as_ref().map_or(1.0, |weights| weights[row]);
            model.priors[class] += weight;
            rows.push(Row { class, weight });
        }
        for (feature, column) in model.features.iter_mut().zip(&batch.columns) {
            feature.learn(column, &rows)?;
        }
        Ok(())
    }

    fn finish(&self, model: &mut Model) -> Result<Pass> {
        host::metric("training_weight", model.priors.iter().sum());
        Ok(Pass::Done)
    }

    fn predict(&self, model: &Model, batch: &Batch) -> Result<Vec<f64>> {
        let log_priors: Vec<f64> = model.priors.iter().map(|weight| weight.ln()).collect();
        let mut scores = log_priors.repeat(batch.rows);
        for (position, (feature, column)) in model.features.iter().zip(&batch.columns).enumerate() {
            let unseen =
                feature.add_evidence(column, &self.options, scores.chunks_mut(self.classes))?;
            host::count_unseen(position, unseen);
        }
        scores.chunks_mut(self.classes).for_each(softmax);
        Ok(scores)
    }
}

/// Turns one row's log-likelihoods into probabilities.
fn softmax(scores: &mut [f64]) {
    let best = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    for score in scores.iter_mut() {
        // The best may be infinite, and infinity less itself is NaN.
        let gap = if *score == best { 0.0 } else { *score - best };
        *score = gap.exp();
    }
    let total: f64 = scores.iter().sum();
    for score in scores {
        *score /= total;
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

//! Boosting a few rounds at a time, for a caller that decides itself when to stop.

use super::{
    Forest, Options,
    booster::{Booster, VALID},
    gradients::Loss,
};
use crate::{Dataset, Error, Session, Simd};

/// Trees that are being added to given scores, by a lone worker. Scores come row after row.
pub struct Boosting<'a> {
    booster: Booster<'a>,
    forest: Forest,
    work: f64,
}

impl<'a> Boosting<'a> {
    /// `scores` are where those of the training and of the validation rows start. With a
    /// `symmetric_depth`, all leaves of one depth are split by the same cut.
    pub fn new(
        data: &'a Dataset<'a>,
        options: &'a Options,
        symmetric_depth: Option<usize>,
        scores: [Vec<f64>; 2],
        simd: Simd,
    ) -> Result<Self, Error> {
        data.check()?;
        let outputs = data.objective.outputs();
        let forest = Forest {
            base: vec![0.0; outputs],
            trees: Vec::new(),
            single_precision: false,
        };
        let loss = Loss {
            objective: data.objective,
            train: &data.train,
            options,
            class_factors: [1.0; 2],
            simd,
        };
        let session = Session {
            monitor: &(),
            simd,
            checkpoint: None,
        };
        let mut booster = Booster::new(data, options, loss, &forest, session)?;
        booster.symmetric_depth = symmetric_depth;
        booster.scores = scores.map(|scores| transposed(&scores, outputs));
        Ok(Self {
            booster,
            forest,
            work: 0.0,
        })
    }

    pub fn add_rounds(&mut self, rounds: usize) -> Result<(), Error> {
        for _ in 0..rounds {
            let trees = self.booster.boost(self.forest.rounds())?;
            self.work += trees.iter().map(|it| self.booster.work(it)).sum::<f64>();
            self.forest.trees.extend(trees);
        }
        Ok(())
    }

    pub fn validation_scores(&self) -> Vec<f64> {
        transposed(&self.booster.scores[VALID], self.booster.data.valid.len())
    }

    /// About the nanoseconds of one core that the rounds have taken. It is reckoned from counts of
    /// rows and bins, so it is the same on every machine.
    pub fn work(&self) -> f64 {
        self.work
    }

    /// The first so many rounds. Its scores are what they add to the given ones.
    pub fn into_forest(mut self, rounds: usize) -> Forest {
        self.forest.trees.truncate(rounds * self.forest.base.len());
        self.forest
    }
}

/// `cells` are a matrix's rows, each of this `width`.
fn transposed(cells: &[f64], width: usize) -> Vec<f64> {
    let column = |first: usize| cells[first..].iter().step_by(width).copied();
    (0..width.min(cells.len())).flat_map(column).collect()
}

//! Labels with their weights, and the loss of scores against them.
//!
//! Scores are raw, as before the sigmoid or softmax, and come row after row.

use std::iter::zip;

use millrace_learn::{Objective, math};

#[derive(Clone)]
pub(crate) struct Target {
    pub objective: Objective,
    pub labels: Vec<f64>,
    /// Their mean is 1, so that a penalty means the same whatever their unit.
    pub weights: Vec<f64>,
    /// The best constant prediction, for each output.
    pub means: Vec<f64>,
}

impl Target {
    pub(crate) fn new(objective: Objective, labels: Vec<f64>, weights: Option<&[f32]>) -> Self {
        let rows = labels.len() as f64;
        let mut weights = match weights {
            Some(weights) => Vec::from_iter(weights.iter().copied().map(f64::from)),
            None => vec![1.0; labels.len()],
        };
        let mean_weight = weights.iter().sum::<f64>() / rows;
        weights.iter_mut().for_each(|weight| *weight /= mean_weight);
        let mut target = Self {
            objective,
            labels,
            weights,
            means: Vec::new(),
        };
        for output in 0..target.outputs() {
            let weighted =
                (0..target.rows()).map(|row| target.weights[row] * target.ideal(row, output));
            target.means.push(weighted.sum::<f64>() / rows);
        }
        target
    }

    /// Some of the rows. The means stay those of all.
    pub(crate) fn of_rows(&self, rows: &[usize]) -> Self {
        Self {
            objective: self.objective,
            labels: rows.iter().map(|&row| self.labels[row]).collect(),
            weights: rows.iter().map(|&row| self.weights[row]).collect(),
            means: self.means.clone(),
        }
    }

    pub(crate) fn rows(&self) -> usize {
        self.labels.len()
    }

    pub(crate) fn outputs(&self) -> usize {
        self.objective.outputs()
    }

    /// What a perfect model would predict.
    #[inline]
    pub(crate) fn ideal(&self, row: usize, output: usize) -> f64 {
        match self.objective {
            Objective::Multiclass { .. } => f64::from(self.labels[row] == output as f64),
            _ => self.labels[row],
        }
    }

    /// The scores that predict the means. Members learn what to add to them.
    pub(crate) fn prior(&self) -> Vec<f64> {
        let log = |share: f64| math::ln(share.max(1e-12));
        let score = |&mean: &f64| match self.objective {
            Objective::Binary => log(mean) - log(1.0 - mean),
            Objective::Multiclass { .. } => log(mean),
            _ => mean,
        };
        self.means.iter().map(score).collect()
    }

    /// The scores of a member that adds `gains` to the prior.
    pub(crate) fn above_prior(&self, gains: &[f64]) -> Vec<f64> {
        let prior = self.prior();
        Vec::from_iter(zip(gains, prior.iter().cycle()).map(|(gain, prior)| gain + prior))
    }

    pub(crate) fn predictions(&self, mut scores: Vec<f64>) -> Vec<f64> {
        self.objective.apply_link(&mut scores);
        scores
    }

    /// The mean log loss, or the mean squared error.
    pub(crate) fn loss(&self, scores: &[f64]) -> f64 {
        let mut scratch = vec![0.0; self.outputs()];
        let mut total = 0.0;
        for (row, scores) in scores.chunks(self.outputs()).enumerate() {
            let label = self.labels[row];
            let loss = match self.objective {
                Objective::Binary => math::softplus(scores[0] * (1.0 - 2.0 * label)),
                Objective::Multiclass { .. } => {
                    scratch.copy_from_slice(scores);
                    math::softmax(&mut scratch) - scores[label as usize]
                }
                _ => (scores[0] - label) * (scores[0] - label),
            };
            total += self.weights[row] * loss;
        }
        total / self.weights.iter().sum::<f64>()
    }

    /// The log loss, or the RMSE.
    pub(crate) fn shown_loss(&self, scores: &[f64]) -> f64 {
        match self.objective.classes() {
            Some(_) => self.loss(scores),
            None => self.loss(scores).sqrt(),
        }
    }

    /// The outputs that get statistics of their own: the one, or the commonest classes.
    pub(crate) fn main_outputs(&self) -> Vec<usize> {
        const MOST: usize = 8;
        let mut outputs = Vec::from_iter(0..self.outputs());
        outputs.sort_by(|&a, &b| self.means[b].total_cmp(&self.means[a]));
        outputs.truncate(MOST);
        outputs
    }
}

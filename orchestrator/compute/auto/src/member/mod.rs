//! A *member* is one kind of model, trained once in each turn. It predicts the mean of their scores.

pub(crate) mod linear;
pub(crate) mod trees;

use millrace_learn::{Error, Model, Objective, Predictor, linear::Coefficients};
use serde::{Deserialize, Serialize};

use crate::{
    feature::{Encoder, Feature},
    packed::{self, PackedTree},
};

/// All its scores are gains: what it adds to the prior.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Member {
    pub part: Part,
    /// The gains of the held-out rows, from the turn in which each was held out.
    pub held_out: Vec<f64>,
    /// The member whose scores it was boosted from. Those are in `held_out`, but not in `part`.
    pub start: Option<usize>,
    /// A linear member's model from each turn, for others to be boosted from.
    pub by_turn: Vec<Coefficients>,
    /// For each raw column, how much of the loss its splits removed.
    pub gains: Vec<(usize, f64)>,
    /// The rounds that were kept; 0 for a linear member.
    pub rounds: usize,
    /// What training it took, in about nanoseconds of one core, as reckoned from counts.
    pub work: f64,
}

/// What a model keeps of a member.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Part {
    pub features: Vec<Feature>,
    pub learnt: Learnt,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Learnt {
    Trees(Vec<PackedTree>),
    Linear(Coefficients),
}

impl Part {
    /// Fails if it does not fit the encoder or the objective.
    pub(crate) fn model(&self, encoder: Encoder<'_>, objective: Objective) -> Result<Model, Error> {
        if !self.features.iter().all(|it| encoder.can_make(it)) {
            return Err(Error::Model("a feature has no source".to_owned()));
        }
        let predictor = match &self.learnt {
            Learnt::Trees(trees) => Predictor::Trees(packed::unpack(trees, objective.outputs())),
            Learnt::Linear(coefficients) => Predictor::Linear(coefficients.clone()),
        };
        Model::new(objective, encoder.inputs(&self.features), predictor)
    }
}

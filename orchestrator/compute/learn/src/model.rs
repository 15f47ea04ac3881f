use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use crate::{
    Cell, Error, Input, InputKind, Inputs, Objective, Simd,
    block::{Block, Column, NO_LEVEL},
    gbdt::{Forest, ForestScorer},
    input::FeatureMap,
    linear::Coefficients,
    math::to_single,
};

/// A trained model. It is checked as it is deserialised, so one that exists can be applied.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Stored")]
pub struct Model {
    stored: Stored,
    features: FeatureMap,
    reads: Vec<bool>,
    forest_scorer: ForestScorer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Stored {
    version: u32,
    objective: Objective,
    inputs: Inputs,
    predictor: Predictor,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Predictor {
    Trees(Forest),
    Linear(Coefficients),
}

impl Model {
    /// The version of the serialised form. Every earlier one stays readable.
    pub const VERSION: u32 = 1;
    /// The most features, counting every slot of a sparse column.
    pub const MAX_FEATURES: usize = 1 << 25;
    pub const MAX_CLASSES: usize = 1000;

    pub fn new(
        objective: Objective,
        inputs: Vec<Input>,
        predictor: Predictor,
    ) -> Result<Self, Error> {
        Self::try_from(Stored {
            version: Self::VERSION,
            objective,
            inputs: inputs.into(),
            predictor,
        })
    }

    /// Reads the version first, since the rest of a later format may not parse.
    pub fn from_json(bytes: &[u8]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let invalid = |error: serde_json::Error| Error::Data(error.to_string());
        let header: Header = serde_json::from_slice(bytes).map_err(invalid)?;
        check_version(header.version)?;
        serde_json::from_slice(bytes).map_err(invalid)
    }

    pub fn objective(&self) -> Objective {
        self.stored.objective
    }

    /// The columns that a record batch must have, in order.
    pub fn inputs(&self) -> &[Input] {
        &self.stored.inputs
    }

    pub fn predictor(&self) -> &Predictor {
        &self.stored.predictor
    }

    /// Whether predictions depend on this input. If not, its column is not looked at.
    pub fn reads(&self, input: usize) -> bool {
        self.reads[input]
    }

    pub fn feature_name(&self, feature: usize) -> String {
        let (input, slot) = self.features.locate(feature);
        self.inputs()[input].feature_name(slot)
    }

    /// Predicts each row, giving [`Objective::outputs`] numbers a row, row after row: the
    /// probability of class 1, each class's probability, or the quantity.
    ///
    /// Columns are matched with [`Model::inputs`] by position. Runs on the calling thread.
    pub fn predict(&self, batch: &RecordBatch) -> Result<Vec<f64>, Error> {
        Ok(self.linked(self.raw_scores(batch)?))
    }

    /// As [`Model::predict`]. `unseen` has a counter for each input, to which this adds the rows
    /// whose level training never saw, whether or not the model reads that input.
    pub fn predict_counting_unseen(
        &self,
        batch: &RecordBatch,
        unseen: &mut [u64],
    ) -> Result<Vec<f64>, Error> {
        let inputs = &self.stored.inputs;
        let block = inputs.view(batch.clone(), |input| {
            self.reads[input] || !inputs[input].levels().is_empty()
        })?;
        for ((column, array), unseen) in block.columns.iter().zip(batch.columns()).zip(unseen) {
            if let Column::Codes(codes) = column {
                let unknown = codes.iter().filter(|&&code| code == NO_LEVEL).count();
                *unseen += (unknown - array.logical_null_count()) as u64;
            }
        }
        Ok(self.linked(self.score(&block)))
    }

    pub fn has_trees(&self) -> bool {
        matches!(self.predictor(), Predictor::Trees(_))
    }

    /// As [`Model::predict`] for one row, without the cost of arrays. `cell` gives an input's value,
    /// which must be of its kind. `unseen` is told each input whose level training never saw.
    ///
    /// # Panics
    ///
    /// Unless the model [has trees](Model::has_trees).
    pub fn predict_row<'a>(
        &self,
        cell: impl Fn(usize) -> Cell<'a>,
        mut unseen: impl FnMut(usize),
    ) -> Vec<f64> {
        let Predictor::Trees(forest) = self.predictor() else {
            panic!("only trees take a lone row");
        };
        let inputs = &self.stored.inputs;
        for (index, input) in inputs.iter().enumerate() {
            if matches!(input.kind, InputKind::Category { .. })
                && (self.reads[index] || !input.levels().is_empty())
                && let Cell::Level(level) = cell(index)
                && !inputs.codes(index).contains_key(level)
            {
                unseen(index);
            }
        }
        self.linked(self.forest_scorer.score_row(forest, inputs, cell))
    }

    /// As [`Model::predict`], but before the sigmoid, softmax or exponential.
    pub fn raw_scores(&self, batch: &RecordBatch) -> Result<Vec<f64>, Error> {
        let inputs = &self.stored.inputs;
        let block = inputs.view(batch.clone(), |input| self.reads[input])?;
        Ok(self.score(&block))
    }

    /// Turns raw scores into predictions.
    fn linked(&self, mut scores: Vec<f64>) -> Vec<f64> {
        self.objective().apply_link(&mut scores);
        if matches!(self.predictor(), Predictor::Trees(forest) if forest.single_precision) {
            scores.iter_mut().for_each(|x| *x = to_single(*x));
        }
        scores
    }

    /// The raw scores of a block that was made for this model's inputs.
    pub(crate) fn score(&self, block: &Block) -> Vec<f64> {
        match self.predictor() {
            Predictor::Trees(forest) => self.forest_scorer.score(forest, block, Simd::detect()),
            Predictor::Linear(coefficients) => coefficients.score(block),
        }
    }
}

impl TryFrom<Stored> for Model {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self, Error> {
        let features = FeatureMap::new(&stored.inputs);
        check_version(stored.version)?;
        stored.check(&features).map_err(Error::Model)?;
        let forest_scorer = match &stored.predictor {
            Predictor::Trees(forest) => ForestScorer::new(forest, &features),
            Predictor::Linear(_) => ForestScorer::default(),
        };
        let reads = match &stored.predictor {
            Predictor::Trees(_) => forest_scorer.reads(stored.inputs.len()),
            Predictor::Linear(_) => vec![true; stored.inputs.len()],
        };
        Ok(Self {
            stored,
            features,
            reads,
            forest_scorer,
        })
    }
}

impl Stored {
    fn check(&self, features: &FeatureMap) -> Result<(), String> {
        let outputs = self.objective.outputs();
        if features.len() > Model::MAX_FEATURES || !(1..=Model::MAX_CLASSES).contains(&outputs) {
            return Err("it has too many features or classes".to_owned());
        }
        for input in self.inputs.iter() {
            if !input.levels().is_sorted_by(|a, b| a < b) {
                return Err(format!("the levels of `{}` are out of order", input.name));
            }
        }
        match &self.predictor {
            Predictor::Trees(forest) => forest.check(outputs, &self.inputs, features),
            Predictor::Linear(coefficients) => coefficients.check(outputs, &self.inputs),
        }
    }
}

fn check_version(version: u32) -> Result<(), Error> {
    if version > Model::VERSION {
        let problem = format!("the model has format {version}, which needs a newer millrace");
        return Err(Error::Data(problem));
    }
    Ok(())
}

impl Serialize for Model {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.stored.serialize(serializer)
    }
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        self.stored == other.stored
    }
}

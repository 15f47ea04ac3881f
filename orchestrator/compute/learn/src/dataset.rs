use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::RecordBatch;
use rayon::prelude::*;

use crate::{
    Collective, Error, Input, Inputs, Model, Monitor, Objective, Predictor, Subset, block::Block,
    subset,
};

/// Gives a trainer its features a block at a time, so that they never have to be in memory
/// together.
pub trait Source: Sync {
    /// A column for each of the dataset's inputs, in order, of at most 65,536 rows. An array that
    /// nothing else holds is converted in place.
    ///
    /// Called from many threads, and more than once for a block. Each rank numbers its own blocks
    /// from 0.
    fn read(&self, block: usize) -> Result<RecordBatch, Error>;
}

/// All that a trainer learns from. In a gang each rank has one run of whole blocks, which may be
/// empty, and the runs are in rank order.
pub struct Dataset<'a> {
    pub gang: &'a dyn Collective,
    pub inputs: Inputs,
    pub source: &'a dyn Source,
    pub objective: Objective,
    /// The name of each class, for metrics; none when the label is a quantity.
    pub classes: Vec<String>,
    pub train: Subset,
    /// May have no rows, but has as many blocks as `train`.
    pub valid: Subset,
}

impl Dataset<'_> {
    /// Rows are numbered in 32 bits.
    pub const MAX_ROWS: usize = subset::MAX_ROWS;
    /// Gradients are single-precision, and must survive being weighted.
    pub const MAX_LABEL: f64 = 1e30;

    pub(crate) fn blocks(&self) -> usize {
        self.train.blocks()
    }

    pub(crate) fn model(&self, predictor: Predictor) -> Result<Model, Error> {
        Model::new(self.objective, self.inputs.to_vec(), predictor)
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let features: usize = self.inputs.iter().map(Input::width).sum();
        let problem = if self.train.total_rows() == 0 && self.train.weights.is_none() {
            "there are no training rows".into()
        } else if features == 0 {
            "there are no feature columns: every column has a role".into()
        } else if features > Model::MAX_FEATURES {
            let limit = Model::MAX_FEATURES;
            format!("there are {features} features, and the limit is {limit}")
        } else if self.train.total_rows().max(self.valid.total_rows()) > Self::MAX_ROWS {
            format!("there are more than {} rows", Self::MAX_ROWS)
        } else if self.train.total_weight(self.gang)? <= 0.0 {
            "every training row has a weight of 0".into()
        } else {
            return self.check_labels();
        };
        Err(Error::Data(problem))
    }

    fn check_labels(&self) -> Result<(), Error> {
        let (least, most) = match (self.objective, self.objective.classes()) {
            (_, Some(classes)) => (0.0, (classes - 1) as f64),
            (Objective::Poisson | Objective::Tweedie { .. }, _) => (0.0, Self::MAX_LABEL),
            (Objective::Gamma, _) => (1e-30, Self::MAX_LABEL),
            _ => (-Self::MAX_LABEL, Self::MAX_LABEL),
        };
        let mut labels = self.train.labels.iter().chain(&self.valid.labels);
        if self.objective == Objective::Gamma && labels.clone().any(|&label| label == 0.0) {
            let problem = "a `gamma` label must be above 0, but one is 0; `tweedie` allows zeros";
            return Err(Error::Data(problem.into()));
        }
        match labels.find(|label| !(least..=most).contains(*label)) {
            Some(label) => Err(Error::Data(format!(
                "a `{}` label must be between {least:?} and {most:?}, but one is {label:?}",
                self.objective.name()
            ))),
            None => Ok(()),
        }
    }

    /// Reads a block, and checks it against the inputs and the subsets.
    pub(crate) fn read(&self, index: usize) -> Result<Block, Error> {
        let block = self.inputs.view(self.source.read(index)?, |_| true)?;
        let last = Ord::max(
            self.train.places(index).last(),
            self.valid.places(index).last(),
        );
        if last.is_some_and(|&place| usize::from(place) >= block.rows) {
            let problem = format!("block {index} has fewer rows than labels");
            return Err(Error::Data(problem));
        }
        Ok(block)
    }

    /// Runs `visit` on every block in parallel, and returns the results in order.
    pub(crate) fn map_blocks<T: Send>(
        &self,
        monitor: &dyn Monitor,
        phase: &str,
        visit: impl Fn(usize, &Block) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let done = AtomicUsize::new(0);
        let results = (0..self.blocks()).into_par_iter().map(|index| {
            let result = visit(index, &self.read(index)?);
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            monitor.progress(phase, done, self.blocks());
            result
        });
        results.collect()
    }

    /// A model's raw scores for the training and the validation rows, output after output. It must
    /// have this dataset's inputs.
    pub(crate) fn raw_scores(
        &self,
        model: &Model,
        monitor: &dyn Monitor,
    ) -> Result<[Vec<f64>; 2], Error> {
        let outputs = model.objective().outputs();
        let blocks = self.map_blocks(monitor, "scoring", |_, block| Ok(model.score(block)))?;
        Ok([&self.train, &self.valid].map(|subset| {
            let mut scores = Vec::with_capacity(subset.len() * outputs);
            for output in 0..outputs {
                for (index, block) in blocks.iter().enumerate() {
                    let places = subset.places(index).iter();
                    scores.extend(places.map(|&at| block[usize::from(at) * outputs + output]));
                }
            }
            scores
        }))
    }
}

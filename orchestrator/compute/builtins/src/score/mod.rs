//! From raw rows to predictions. `predict`, `evaluate`, file scoring and the HTTP route all go through
//! [`Scoring`], so they give the same numbers.

mod drift;
mod predictions;
mod rows;
mod tables;

use foldhash::HashMap;
use millrace_contract::{Blobs, Failure};
use millrace_table::{Column, Command, Field};

use self::drift::Drift;
pub(crate) use self::{rows::LoadedModels, tables::TableScoring};
use crate::{
    model::{Model, Trainer},
    plugin, train,
};

/// A fitted transform, ready to apply. Many threads call it, each with at most a block of rows.
pub(crate) trait Replay: Send + Sync {
    /// From the stage's inputs to its outputs.
    ///
    /// `unseen` has a counter for each input, to which this adds the rows that have a value of which nothing
    /// is known from training: a new level, or no known token. `keys` are those of the rows that the stage learnt
    /// from, and 0 for others; none at all for new rows.
    fn apply(
        &self,
        inputs: Vec<Column>,
        rows: usize,
        keys: &[u64],
        unseen: &mut [u64],
    ) -> Result<Vec<Column>, Failure>;
}

/// A trainer's result, ready to predict.
pub(crate) trait Predictor: Send + Sync {
    /// Gives [`Model::outputs`] numbers for each row in turn. `unseen` is as for [`Replay::apply`].
    fn predict(
        &self,
        features: &[Column],
        rows: usize,
        unseen: &mut [u64],
    ) -> Result<Vec<f64>, Failure>;
}

/// A model with its plugins and trainer loaded.
///
/// Columns live in numbered slots: first the raw features, then each stage's outputs. Names are resolved to
/// slots once, here, and not for each batch.
pub(crate) struct Scoring {
    model: Model,
    /// Positions in the model's input.
    raw: Vec<usize>,
    stages: Vec<(Box<dyn Replay>, Vec<usize>)>,
    predictor: Box<dyn Predictor>,
    features: Vec<usize>,
    /// For each slot, the raw feature that it stands for in a warning.
    stems: Vec<Option<usize>>,
}

impl Scoring {
    /// For rows as they come from a file or a request.
    pub(crate) fn new(
        plugins: &plugin::Runtime,
        blobs: &dyn Blobs,
        model: Model,
    ) -> Result<Self, Failure> {
        Self::after(&[], plugins, blobs, model)
    }

    /// For rows that have gone through these `commands`.
    pub(crate) fn after(
        commands: &[Command],
        plugins: &plugin::Runtime,
        blobs: &dyn Blobs,
        model: Model,
    ) -> Result<Self, Failure> {
        model.require_commands(commands)?;
        let raw = model.input.features();
        let mut fields: Vec<&Field> = raw
            .iter()
            .map(|&column| &model.input.fields[column])
            .collect();
        let raw_slots: HashMap<&str, usize> =
            fields.iter().map(|field| &*field.name).zip(0..).collect();
        let mut live = raw_slots.clone();
        let take = |live: &mut HashMap<&str, usize>, name: &str| {
            live.remove(name).ok_or_else(|| {
                Failure::bad_input(format!(
                    "the model's recipe does not make its column `{name}`"
                ))
            })
        };
        let mut stages = Vec::new();
        for stage in &model.recipe {
            let slots = stage
                .inputs
                .iter()
                .map(|name| take(&mut live, name))
                .collect::<Result<Vec<_>, _>>()?;
            let inputs: Vec<Field> = slots.iter().map(|&slot| fields[slot].clone()).collect();
            stages.push((plugins.replay(blobs, stage, &inputs)?, slots));
            live.extend(
                stage
                    .outputs
                    .iter()
                    .map(|field| &*field.name)
                    .zip(fields.len()..),
            );
            fields.extend(&stage.outputs);
        }
        let features = model
            .features
            .iter()
            .map(|field| take(&mut live, &field.name))
            .collect::<Result<_, _>>()?;
        let predictor = match &model.trainer {
            Trainer::Native { name, state } => train::predictor(&model, name, &blobs.get(*state)?)?,
            Trainer::Plugin { .. } => plugins.predictor(blobs, &model)?,
        };
        let stems = fields
            .iter()
            .map(|field| raw_slots.get(&*field.name).copied())
            .collect();
        Ok(Self {
            model,
            raw,
            stages,
            predictor,
            features,
            stems,
        })
    }

    pub(crate) fn model(&self) -> &Model {
        &self.model
    }

    /// What the trainer takes for [`Scoring::raw_fields`], which have the model's types. There is one of
    /// the `keys` of [`Replay::apply`] for each row.
    pub(crate) fn features(&self, raw: Vec<Column>, keys: &[u64]) -> Result<Vec<Column>, Failure> {
        self.encode(raw, keys.len(), keys, &mut Drift::new(self))
    }

    fn raw_fields(&self) -> impl Iterator<Item = &Field> {
        self.raw
            .iter()
            .map(|&column| &self.model.input.fields[column])
    }

    /// Predicts for [`Scoring::raw_fields`], which have the model's types.
    fn predict(
        &self,
        raw: Vec<Column>,
        rows: usize,
        drift: &mut Drift,
    ) -> Result<Vec<f64>, Failure> {
        if rows == 0 {
            return Ok(Vec::new());
        }
        drift.count_nulls(&raw, rows);
        let features = self.encode(raw, rows, &[], drift)?;
        let mut unseen = vec![0; self.features.len()];
        let numbers = self.predictor.predict(&features, rows, &mut unseen)?;
        drift.count_unseen(self.features.iter().map(|&slot| self.stems[slot]), &unseen);
        if numbers.len() != rows * self.model.outputs() {
            return Err(Failure::crash(format!(
                "the trainer gave {} numbers for {rows} rows",
                numbers.len()
            )));
        }
        Ok(numbers)
    }

    fn encode(
        &self,
        raw: Vec<Column>,
        rows: usize,
        keys: &[u64],
        drift: &mut Drift,
    ) -> Result<Vec<Column>, Failure> {
        let mut slots: Vec<Option<Column>> = raw.into_iter().map(Some).collect();
        let take = |slots: &mut [Option<Column>], wanted: &[usize]| -> Vec<Column> {
            wanted
                .iter()
                .map(|&slot| {
                    slots[slot]
                        .take()
                        .expect("a slot is filled once and taken once")
                })
                .collect()
        };
        for ((replay, inputs), stage) in self.stages.iter().zip(&self.model.recipe) {
            let mut unseen = vec![0; inputs.len()];
            let keys = if stage.fitted { keys } else { &[] };
            let outputs = replay.apply(take(&mut slots, inputs), rows, keys, &mut unseen)?;
            assert_eq!(
                outputs.len(),
                stage.outputs.len(),
                "a stage gives each of its outputs"
            );
            drift.count_unseen(inputs.iter().map(|&slot| self.stems[slot]), &unseen);
            // As when the training table was stored.
            slots.extend(outputs.into_iter().map(|mut column| {
                column.settle_nulls();
                Some(column)
            }));
        }
        Ok(take(&mut slots, &self.features))
    }
}

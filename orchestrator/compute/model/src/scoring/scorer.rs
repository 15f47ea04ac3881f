use std::{
    borrow::Borrow,
    collections::HashMap,
    path::Path,
    sync::{Arc, OnceLock},
};

use arrow_array::{ArrayRef, RecordBatch};
use millrace_contract::{Blobs, Failure, Scores};
use millrace_interpreter::Pythons;
use millrace_sandbox::Sandbox;
use millrace_table::{Command, Field, arrays};
use serde_json::Value;

use super::{
    drift::Drift,
    predictor::LoadedPredictor,
    row::{Parts, RowPlan},
    stage::{LoadedStage, in_stage},
};
use crate::{code::Code, file, memory::MemoryStore, model::Model};

/// A model with its stages and predictor loaded. Many threads may score with it at once.
///
/// It needs neither its file nor its store again.
pub struct Scorer {
    model: Model,
    /// Each with the slots of its inputs.
    stages: Vec<(LoadedStage, Vec<usize>)>,
    predictor: LoadedPredictor,
    feature_slots: Vec<usize>,
    /// For each slot, the raw feature of the same name, which a warning is then about.
    raw_by_slot: Vec<Option<usize>>,
    /// Made when the first lone row comes.
    row_plan: OnceLock<Option<RowPlan>>,
}

/// Numbers the columns: first the raw features, then each stage's outputs. So names are looked up
/// once, and not for each batch.
#[derive(Default)]
struct Slots<'a> {
    fields: Vec<&'a Field>,
    /// The columns that no stage has taken yet.
    untaken: HashMap<&'a str, usize>,
}

impl Scorer {
    /// Loads a `.millrace` file. The `sandbox` compiles the model's plugins, if it has any.
    pub fn open(path: impl AsRef<Path>, sandbox: &Sandbox, code: Code) -> Result<Self, Failure> {
        let store = MemoryStore::default();
        let digest = file::open(path.as_ref(), &store)?;
        Self::new(Model::load(&store, digest)?, &[], &store, sandbox, code)
    }

    /// Loads a model whose parts are in `blobs`, for rows that have gone through `commands`. Rows
    /// from a file or a request have gone through none.
    ///
    /// An estimator's requirements are installed in `environments`, beside the sandbox's folder.
    pub fn new(
        model: Model,
        commands: &[Command],
        blobs: &dyn Blobs,
        sandbox: &Sandbox,
        code: Code,
    ) -> Result<Self, Failure> {
        let pythons = Arc::new(Pythons::new(
            sandbox.cache_folder().with_file_name("environments"),
        ));
        Self::with_pythons(model, commands, blobs, sandbox, code, &pythons)
    }

    /// As [`Scorer::new`], in a process that keeps its interpreters warm.
    pub fn with_pythons(
        model: Model,
        commands: &[Command],
        blobs: &dyn Blobs,
        sandbox: &Sandbox,
        code: Code,
        pythons: &Arc<Pythons>,
    ) -> Result<Self, Failure> {
        code.admit(&model)?;
        model.require_commands(commands)?;
        let mut slots = Slots::default();
        slots.add(model.raw_features());
        let raw_slots = slots.untaken.clone();
        let mut stages = Vec::new();
        for stage in &model.recipe {
            let inputs = slots.take(stage.inputs.iter())?;
            let fields: Vec<_> = inputs.iter().map(|&slot| slots.fields[slot]).collect();
            stages.push((LoadedStage::load(stage, &fields, blobs, sandbox)?, inputs));
            slots.add(&stage.outputs);
        }
        let feature_slots = slots.take(model.features.iter().map(|field| &field.name))?;
        let names = slots.fields.iter().map(|field| &*field.name);
        Ok(Self {
            raw_by_slot: names.map(|name| raw_slots.get(name).copied()).collect(),
            predictor: LoadedPredictor::load(&model, blobs, sandbox, pythons)?,
            model,
            stages,
            feature_slots,
            row_plan: OnceLock::new(),
        })
    }

    /// What it was loaded from: the columns that it takes, its classes, and so on.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Predicts from the [`Model::raw_features`] of at most a block, in the model's types.
    pub(super) fn predict(
        &self,
        raw: Vec<ArrayRef>,
        rows: usize,
        drift: &mut Drift,
    ) -> Result<Vec<f64>, Failure> {
        if rows == 0 {
            return Ok(Vec::new());
        }
        drift.count_nulls(&raw, rows);
        let features = self.encode(raw, rows, &[], drift)?;
        let mut unseen = vec![0; features.num_columns()];
        let numbers = self.predictor.predict(features, &mut unseen)?;
        self.count_unseen(&self.feature_slots, &unseen, drift);
        if numbers.len() != rows * self.model.outputs() {
            let given = numbers.len();
            return Err(Failure::crash(format!(
                "the trainer gave {given} numbers for {rows} rows"
            )));
        }
        Ok(numbers)
    }

    /// `None` unless the short cut for a lone row suits both the model and this row.
    pub(super) fn score_alone<N, V>(&self, row: &[(N, V)]) -> Option<Result<Scores, Failure>>
    where
        N: AsRef<str>,
        V: Borrow<Value>,
    {
        let LoadedPredictor::Native(native) = &self.predictor else {
            return None;
        };
        let parts = Parts {
            model: &self.model,
            stages: &self.stages,
            native,
            feature_slots: &self.feature_slots,
            raw_by_slot: &self.raw_by_slot,
        };
        let plan = self.row_plan.get_or_init(|| RowPlan::new(&parts));
        plan.as_ref()?.score(&parts, row)
    }

    /// Takes raw features through the recipe. Only rows that it learnt from have `keys`.
    pub(super) fn encode(
        &self,
        raw: Vec<ArrayRef>,
        rows: usize,
        keys: &[u64],
        drift: &mut Drift,
    ) -> Result<RecordBatch, Failure> {
        let mut columns: Vec<Option<ArrayRef>> = raw.into_iter().map(Some).collect();
        for ((loaded, slots), stage) in self.stages.iter().zip(&self.model.recipe) {
            let keys = if stage.fitted { keys } else { &[] };
            let mut unseen = vec![0; slots.len()];
            let outputs = loaded
                .apply(take(&mut columns, slots), rows, keys, &mut unseen)
                .map_err(|failure| in_stage(stage, failure))?;
            assert_eq!(outputs.len(), stage.outputs.len(), "{}", stage.name);
            self.count_unseen(slots, &unseen, drift);
            // NaN becomes null, as when the training table was stored.
            columns.extend(outputs.iter().map(arrays::settle_nulls).map(Some));
        }
        let names = self.model.features.iter().map(|field| &*field.name);
        let features = take(&mut columns, &self.feature_slots);
        Ok(arrays::batch(names, features, rows))
    }

    fn count_unseen(&self, slots: &[usize], unseen: &[u64], drift: &mut Drift) {
        for (&slot, &rows) in slots.iter().zip(unseen) {
            if let Some(feature) = self.raw_by_slot[slot] {
                drift.count_unseen(feature, rows);
            }
        }
    }
}

impl<'a> Slots<'a> {
    fn add(&mut self, fields: impl IntoIterator<Item = &'a Field>) {
        for field in fields {
            self.untaken.insert(&field.name, self.fields.len());
            self.fields.push(field);
        }
    }

    fn take(&mut self, names: impl Iterator<Item = &'a String>) -> Result<Vec<usize>, Failure> {
        let mut slots = Vec::new();
        for name in names {
            let Some(slot) = self.untaken.remove(&**name) else {
                return Err(Failure::bad_input(format!(
                    "the model's recipe does not make its column `{name}`"
                )));
            };
            slots.push(slot);
        }
        Ok(slots)
    }
}

/// Moves columns out, so that their buffers can move on to a guest without a copy.
fn take(columns: &mut [Option<ArrayRef>], slots: &[usize]) -> Vec<ArrayRef> {
    let taken: Option<Vec<_>> = slots.iter().map(|&slot| columns[slot].take()).collect();
    taken.expect("a slot is filled once and taken once")
}

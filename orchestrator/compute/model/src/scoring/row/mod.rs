//! Scoring a lone row without Arrow, whose arrays would cost far more than the work on their one
//! value.
//!
//! This serves trees behind any plugins. Other models go the way of a batch, and so does a row that
//! lacks a column or has a bad cell, so that there is one source of those messages.

mod cell;
mod memo;
mod stage;

use std::{borrow::Borrow, iter::zip};

use foldhash::HashMap;
use millrace_contract::{Failure, Scores};
use millrace_formats::{PlainReader, TrainedColumn};
use millrace_learn::{self as learn, InputKind};
use millrace_sandbox::arrow::to_guest;
use millrace_table::{DataType, Field, Operation, find_name};
use serde_json::Value;

use self::{cell::Cell, stage::RowStage};
use super::{
    drift::{self, Drift},
    reply::{self, Row},
    stage::{LoadedStage, in_stage},
};
use crate::model::Model;

/// Those of a [`Scorer`](crate::Scorer), which says what slots are.
pub(super) struct Parts<'a> {
    pub model: &'a Model,
    pub stages: &'a [(LoadedStage, Vec<usize>)],
    pub native: &'a learn::Model,
    pub feature_slots: &'a [usize],
    pub raw_by_slot: &'a [Option<usize>],
}

/// What is worked out once about a model. A row's values lie in a list of cells, in which the raw
/// features have the first places.
pub(super) struct RowPlan {
    raw: Vec<RawFeature>,
    by_name: HashMap<String, usize>,
    stages: Vec<RowStage>,
    /// The place of each of the trees' inputs.
    features: Vec<usize>,
    places: usize,
    prediction_fields: Vec<Field>,
}

struct RawFeature {
    name: Box<str>,
    /// Among the model's input.
    column: usize,
    reader: PlainReader,
    warns_of_null: bool,
}

impl RowPlan {
    /// `None` for a model whose rows must go the way of a batch.
    pub(super) fn new(parts: &Parts<'_>) -> Option<Self> {
        let model = parts.model;
        let mut inputs = zip(&model.features, parts.native.inputs());
        let is_served = parts.native.has_trees() && inputs.all(|(it, input)| suits(it, input));
        let raw = RawFeature::all(model);
        let names = raw.iter().map(|feature| &*feature.name);
        let by_name = HashMap::from_iter(names.clone().map(str::to_owned).zip(0..));
        // Ids are looked for only among a row's other members.
        let mut ids = model.input.roles.keys();
        let id_is_like_a_feature = ids.any(|id| {
            let mut names = names.clone();
            names.any(|name| find_name(id, [name].into_iter()).is_some())
        });
        if !is_served || id_is_like_a_feature || by_name.len() < raw.len() {
            return None;
        }

        let mut places = raw.len();
        let mut place_by_slot = Vec::from_iter(0..places);
        let mut stages = Vec::new();
        for ((_, slots), stage) in zip(parts.stages, &model.recipe) {
            let Operation::Plugin(fitted) = &stage.operation else {
                return None;
            };
            if slots.is_empty() {
                return None;
            }
            let inputs = slots.iter().map(|&slot| place_by_slot[slot]).collect();
            let stage = RowStage::new(inputs, stage.outputs.len(), fitted.cellwise, &mut places);
            place_by_slot.extend(&stage.outputs);
            stages.push(stage);
        }
        let features = parts.feature_slots.iter().map(|&slot| place_by_slot[slot]);
        Some(Self {
            features: features.collect(),
            prediction_fields: model.prediction_fields(),
            raw,
            by_name,
            stages,
            places,
        })
    }

    /// `None` if the row must go the way of a batch.
    pub(super) fn score<N: AsRef<str>, V: Borrow<Value>>(
        &self,
        parts: &Parts<'_>,
        row: &[(N, V)],
    ) -> Option<Result<Scores, Failure>> {
        let model = parts.model;
        let has_ids = model.input.roles.keys().next().is_some();
        let mut values = vec![None; self.raw.len()];
        let mut others = Row::new();
        let mut next = 0;
        for (name, value) in row {
            match self.find(name.as_ref(), next) {
                Some(feature) => {
                    values[feature] = Some(value.borrow());
                    next = feature + 1;
                }
                None if has_ids => {
                    others.insert(name.as_ref().to_owned(), value.borrow().clone());
                }
                None => {}
            }
        }
        let cells = self.read(model, &values)?;
        Some(self.predict(parts, cells, &others))
    }

    /// Members mostly come in the model's order, so the `likely` feature is tried first.
    #[inline]
    fn find(&self, name: &str, likely: usize) -> Option<usize> {
        match self.raw.get(likely) {
            Some(feature) if *feature.name == *name => Some(likely),
            _ => self.by_name.get(name).copied(),
        }
    }

    fn read<'a>(&self, model: &Model, values: &[Option<&'a Value>]) -> Option<Vec<Cell<'a>>> {
        let mut cells = Vec::with_capacity(self.places);
        for (feature, &value) in zip(&self.raw, values) {
            cells.push(match feature.reader.read(value?) {
                Some(plain) => Cell::Plain(plain),
                None => feature.parse(model, value?)?,
            });
        }
        cells.resize(self.places, Cell::NULL);
        Some(cells)
    }

    fn predict(
        &self,
        parts: &Parts<'_>,
        mut cells: Vec<Cell<'_>>,
        others: &Row,
    ) -> Result<Scores, Failure> {
        let model = parts.model;
        let nulls = Vec::from_iter((0..self.raw.len()).filter(|&at| cells[at].is_null()));
        let mut unseen_slots = Vec::new();
        for (index, (loaded, slots)) in parts.stages.iter().enumerate() {
            let LoadedStage::Plugin(applier) = loaded else {
                unreachable!("a plan has only plugins");
            };
            self.stages[index]
                .apply(applier, &mut cells, |input| unseen_slots.push(slots[input]))
                .map_err(|failure| in_stage(&model.recipe[index], failure))?;
        }
        let numbers = parts.native.predict_row(
            |input| cells[self.features[input]].to_feature(),
            |input| unseen_slots.push(parts.feature_slots[input]),
        );

        let mut predictions = Vec::with_capacity(1);
        let fields = &self.prediction_fields;
        reply::extend(&mut predictions, model, fields, [others], numbers)?;
        Ok(Scores {
            predictions,
            warnings: self.warnings(parts, &nulls, &unseen_slots),
        })
    }

    fn warnings(&self, parts: &Parts<'_>, nulls: &[usize], unseen_slots: &[usize]) -> Vec<String> {
        let has_odd_null = nulls.iter().any(|&feature| self.raw[feature].warns_of_null);
        if !has_odd_null && unseen_slots.is_empty() {
            return Vec::new();
        }
        let mut drift = Drift::new(parts.model);
        drift.count_row(nulls);
        for feature in unseen_slots
            .iter()
            .filter_map(|&slot| parts.raw_by_slot[slot])
        {
            drift.count_unseen(feature, 1);
        }
        drift.warnings(parts.model)
    }
}

impl RawFeature {
    fn all(model: &Model) -> Vec<Self> {
        let features = model.input.features().into_iter().map(|column| {
            let field = &model.input.fields[column];
            Self {
                name: field.name.as_str().into(),
                column,
                reader: PlainReader::new(field, &model.spellings),
                warns_of_null: drift::nulls_are_odd(1, 1, model.null_shares[column]),
            }
        });
        features.collect()
    }

    /// `None` if the value does not fit.
    #[cold]
    fn parse(&self, model: &Model, value: &Value) -> Option<Cell<'static>> {
        let reader = TrainedColumn::new(&model.input.fields[self.column], &model.spellings);
        let array = reader.read_json(&[value]).ok()?;
        to_guest(array).ok().map(Cell::of)
    }
}

fn suits(field: &Field, input: &learn::Input) -> bool {
    match field.data_type {
        DataType::Bool | DataType::Int | DataType::F32 | DataType::F64 | DataType::Timestamp => {
            input.kind == InputKind::Number
        }
        DataType::Text => matches!(input.kind, InputKind::Category { .. }),
        DataType::Vector { .. } => matches!(input.kind, InputKind::Sparse { .. }),
        DataType::List => false,
    }
}

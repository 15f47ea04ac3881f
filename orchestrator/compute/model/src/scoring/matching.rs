//! Finds a model's raw features among the columns of some rows, and scores them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow_array::{ArrayRef, RecordBatch};
use millrace_contract::{Failure, nearest};
use millrace_formats::{Misfit, TrainedColumn};
use millrace_table::{Field, Roles, Schema, arrays, find_name};

use super::{drift::Drift, predictions, scorer::Scorer};
use crate::{commands, model::Model};

/// A scorer matched to a schema. Any thread may score any block.
pub(super) struct Matched<'a> {
    pub scorer: &'a Scorer,
    /// Where each raw feature is, but for the unread ones that are absent.
    pub columns: Vec<usize>,
    /// Where the group and the ids are, which are passed on.
    pub ids: Vec<usize>,
    /// How to read each raw feature, unless it is absent.
    readers: Vec<Option<TrainedColumn<'a>>>,
    drift: Mutex<Drift>,
}

impl<'a> Matched<'a> {
    /// `adapt` may change how the column at a position is read, or refuse it.
    pub(super) fn new(
        scorer: &'a Scorer,
        schema: &Schema,
        adapt: impl Fn(TrainedColumn<'a>, usize) -> Result<TrainedColumn<'a>, String>,
    ) -> Result<Self, Failure> {
        let model = scorer.model();
        let mut columns = Vec::new();
        let mut readers = Vec::new();
        let mut missing = Vec::new();
        for field in model.raw_features() {
            let Some(column) = find_name(&field.name, schema.names()) else {
                missing.extend(Some(&*field.name).filter(|&name| !model.unread.contains(name)));
                readers.push(None);
                continue;
            };
            let reader = adapt(TrainedColumn::new(field, &model.spellings), column);
            readers.push(Some(reader.map_err(|problem| misread(field, &problem))?));
            columns.push(column);
        }
        if !missing.is_empty() {
            let problem = lacks(model, &missing, schema.names());
            return Err(Failure::bad_input(format!("the table {problem}")));
        }
        let has_own_ids = !schema.roles.id.is_empty();
        let ids = &if has_own_ids { schema } else { &model.input }.roles.id;
        let ids = Vec::from_iter(ids.iter().filter_map(|id| find_name(id, schema.names())));
        let group = model.group_in(schema).filter(|group| !ids.contains(group));
        Ok(Self {
            scorer,
            columns,
            ids: group.into_iter().chain(ids).collect(),
            readers,
            drift: Mutex::new(Drift::new(model)),
        })
    }

    /// The group and the ids, then the predictions.
    pub(super) fn output_schema(&self, schema: &Schema) -> Result<Schema, Failure> {
        let ids = self.ids.iter().map(|&column| &schema.fields[column]);
        let passed_on = Schema {
            fields: ids.clone().cloned().collect(),
            roles: Roles {
                id: ids.map(|field| field.name.clone()).collect(),
                ..Roles::default()
            },
        };
        passed_on.replaced(&[], &self.scorer.model().prediction_fields())
    }

    /// Gives the raw features the values that they would have had in training. For messages,
    /// `place` says where one of these rows is among all.
    pub(super) fn conform(
        &self,
        raw: &[ArrayRef],
        rows: usize,
        place: impl Fn(usize) -> usize,
    ) -> Result<Vec<ArrayRef>, Failure> {
        let fields = self.scorer.model().raw_features();
        let mut conformed = Vec::new();
        let mut raw = raw.iter();
        for (reader, field) in self.readers.iter().zip(fields) {
            let Some(reader) = reader else {
                conformed.push(arrays::nulls(&field.data_type, rows));
                continue;
            };
            match reader.conform(raw.next().expect("each reader has a column")) {
                Ok(column) => conformed.push(column),
                Err(misfit) => return Err(refuse_cell(place(misfit.row), field, &misfit)),
            }
        }
        Ok(conformed)
    }

    /// Predicts from conformed features, and notes how they differ from training's.
    pub(super) fn predict(&self, raw: Vec<ArrayRef>, rows: usize) -> Result<Vec<f64>, Failure> {
        let mut drift = Drift::new(self.scorer.model());
        let numbers = self.scorer.predict(raw, rows, &mut drift)?;
        self.drift().add(&drift);
        Ok(numbers)
    }

    /// Predicts for at most a block of rows with the whole schema, which come after `earlier` rows.
    pub(super) fn predict_batch(
        &self,
        batch: &RecordBatch,
        earlier: usize,
    ) -> Result<Vec<f64>, Failure> {
        let rows = batch.num_rows();
        let raw = self.conform(&select(batch, &self.columns), rows, |row| earlier + row)?;
        self.predict(raw, rows)
    }

    /// The columns of [`Matched::output_schema`], given a batch and the numbers predicted for it.
    pub(super) fn output_columns(&self, batch: &RecordBatch, numbers: Vec<f64>) -> Vec<ArrayRef> {
        let mut columns = select(batch, &self.ids);
        columns.extend(predictions::columns(self.scorer.model(), numbers));
        columns
    }

    /// Over the rows scored so far.
    pub(super) fn drift(&self) -> MutexGuard<'_, Drift> {
        self.drift.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn select(batch: &RecordBatch, columns: &[usize]) -> Vec<ArrayRef> {
    columns.iter().map(|&at| batch.column(at).clone()).collect()
}

/// `row` counts from 0.
pub(super) fn refuse_cell(row: usize, field: &Field, misfit: &Misfit) -> Failure {
    let number = row + 1;
    let name = &field.name;
    let problem = misfit.in_scoring();
    Failure::bad_input(format!("row {number}, column `{name}`: {problem}"))
}

/// For a column that was read in a way that lost what the model needs.
pub(super) fn misread(field: &Field, problem: &str) -> Failure {
    let name = &field.name;
    Failure::bad_input(format!(
        "column `{name}` {problem}; give its `read` step `in: {{schema: MODEL_STEP}}` to read it \
         as training did"
    ))
}

/// Completes a sentence about rows that have only the `present` columns.
pub(super) fn lacks<'a>(
    model: &Model,
    missing: &[&str],
    present: impl Iterator<Item = &'a str>,
) -> String {
    const LISTED: usize = 10;
    let mut names = format!("`{}`", missing[..missing.len().min(LISTED)].join("`, `"));
    if missing.len() > LISTED {
        names += &format!(", and {} more", missing.len() - LISTED);
    }
    let spare = present.filter(|name| model.input.position(name).is_none());
    let hint = nearest(missing[0], spare).map(|name| format!("; is `{name}` misspelt?"));
    let hint = commands::makers_of(&model.commands, missing).or(hint);
    let hint = hint.unwrap_or_default();
    format!("has no column {names}, which the model needs{hint}")
}

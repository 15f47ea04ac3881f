//! Scoring rows of JSON, as the HTTP route does.

use std::sync::{Arc, Mutex, PoisonError};

use millrace_contract::{Blobs, Digest, Failure, Scores};
use millrace_table::{BLOCK_ROWS, Column, Field, TrainedColumn, find_name};
use serde_json::{Map, Value};

use super::{Drift, Scoring, predictions};
use crate::{model::Model, plugin};

const MAX_LOADED_MODELS: usize = 8;

type Row = Map<String, Value>;

/// The models used most recently, the latest last.
#[derive(Default)]
pub(crate) struct LoadedModels(Mutex<Vec<(Digest, Arc<Scoring>)>>);

impl LoadedModels {
    pub(crate) fn get(
        &self,
        plugins: &plugin::Runtime,
        blobs: &dyn Blobs,
        model: Digest,
    ) -> Result<Arc<Scoring>, Failure> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let loaded = lock()
            .iter()
            .find(|(digest, _)| *digest == model)
            .map(|(_, scoring)| scoring.clone());
        // Loading may compile plugins, so it must not hold up the models that are ready.
        let scoring = match loaded {
            Some(scoring) => scoring,
            None => Arc::new(Scoring::new(plugins, blobs, Model::load(blobs, model)?)?),
        };
        let mut models = lock();
        models.retain(|(digest, _)| *digest != model);
        if models.len() == MAX_LOADED_MODELS {
            models.remove(0);
        }
        models.push((model, scoring.clone()));
        Ok(scoring)
    }
}

impl Scoring {
    pub(crate) fn score_rows(&self, rows: &[Row]) -> Result<Scores, Failure> {
        let fields = predictions::fields(&self.model);
        let mut drift = Drift::new(self);
        let mut predictions = Vec::with_capacity(rows.len());
        for batch in rows.chunks(BLOCK_ROWS) {
            let raw = self
                .raw_fields()
                .map(|field| self.column(field, batch, predictions.len()))
                .collect::<Result<_, _>>()?;
            let columns =
                predictions::columns(&self.model, self.predict(raw, batch.len(), &mut drift)?);
            for (at, row) in batch.iter().enumerate() {
                let mut scored = self.ids(row, predictions.len() + 1)?;
                scored.extend(
                    fields
                        .iter()
                        .zip(&columns)
                        .map(|(field, column)| (field.name.clone(), column.json(at))),
                );
                predictions.push(scored);
            }
        }
        Ok(Scores {
            predictions,
            warnings: drift.warnings(self),
        })
    }

    /// The ids that the row with this number has, as they came.
    fn ids(&self, row: &Row, number: usize) -> Result<Row, Failure> {
        const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        let mut ids = Row::new();
        for name in &self.model.input.roles.id {
            let Some(id) = cell(row, name) else { continue };
            if id.is_f64() && id.as_f64().is_some_and(|id| id.abs() >= EXACT) {
                return Err(Failure::bad_input(format!(
                    "row {number}, column `{name}`: the id is too long for a number, which would round it; send it as text"
                )));
            }
            ids.insert(name.clone(), id.clone());
        }
        Ok(ids)
    }

    /// One raw feature of a batch that comes after `earlier` rows.
    fn column(&self, field: &Field, batch: &[Row], earlier: usize) -> Result<Column, Failure> {
        let mut values = Vec::with_capacity(batch.len());
        for (number, row) in (earlier + 1..).zip(batch) {
            let Some(value) = cell(row, &field.name) else {
                let missing: Vec<_> = self
                    .raw_fields()
                    .map(|field| &*field.name)
                    .filter(|name| cell(row, name).is_none())
                    .collect();
                let problem = self.lacks(&missing, row.keys().map(String::as_str));
                return Err(Failure::bad_input(format!(
                    "row {number} {problem} (send null for a missing value)"
                )));
            };
            values.push(value);
        }
        TrainedColumn::new(field, &self.model.spellings)
            .read_json(&values)
            .map_err(|misfit| {
                let number = earlier + misfit.row + 1;
                Failure::bad_input(format!(
                    "row {number}, column `{}`: {}",
                    field.name,
                    misfit.in_scoring()
                ))
            })
    }
}

fn cell<'a>(row: &'a Row, name: &str) -> Option<&'a Value> {
    row.get(name).or_else(|| {
        row.values()
            .nth(find_name(name, row.keys().map(String::as_str))?)
    })
}

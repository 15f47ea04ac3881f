//! Scoring rows of JSON, as the HTTP route does.

use std::borrow::Borrow;

use arrow_array::ArrayRef;
use millrace_contract::{Failure, Scores};
use millrace_formats::TrainedColumn;
use millrace_table::BLOCK_ROWS;
use serde_json::Value;

use super::{
    drift::Drift,
    matching::{lacks, refuse_cell},
    reply::{self, Row, cell},
    scorer::Scorer,
};
use crate::model::Model;

impl Scorer {
    /// As [`Scorer::score`], on the calling thread. Every row needs every column that the
    /// model reads, if only as null.
    pub fn score_json(&self, rows: &[Row]) -> Result<Scores, Failure> {
        if let [row] = rows
            && let Some(scores) = self.score_alone(&Vec::from_iter(row))
        {
            return scores;
        }
        self.score_as_batch(rows)
    }

    /// As [`Scorer::score_json`] for one row, whose members need not be gathered in a map. Of two
    /// with one name, the later counts.
    pub fn score_row<N, V>(&self, row: &[(N, V)]) -> Result<Scores, Failure>
    where
        N: AsRef<str>,
        V: Borrow<Value>,
    {
        self.score_alone(row).unwrap_or_else(|| {
            let members = row.iter();
            let members =
                members.map(|(name, value)| (name.as_ref().into(), value.borrow().clone()));
            self.score_as_batch(&[members.collect()])
        })
    }

    /// As [`Scorer::score_json`] without the short cut for a lone row, which tests compare with it.
    #[doc(hidden)]
    pub fn score_as_batch(&self, rows: &[Row]) -> Result<Scores, Failure> {
        let model = self.model();
        let fields = model.prediction_fields();
        let mut drift = Drift::new(model);
        let mut predictions = Vec::with_capacity(rows.len());
        for block in rows.chunks(BLOCK_ROWS) {
            let raw = raw_features(model, block, predictions.len())?;
            let numbers = self.predict(raw, block.len(), &mut drift)?;
            reply::extend(&mut predictions, model, &fields, block, numbers)?;
        }
        Ok(Scores {
            predictions,
            warnings: drift.warnings(model),
        })
    }
}

/// The columns of a block that comes after `earlier` rows.
fn raw_features(model: &Model, block: &[Row], earlier: usize) -> Result<Vec<ArrayRef>, Failure> {
    let mut columns = Vec::new();
    for field in model.raw_features() {
        let if_absent = model.unread.contains(&field.name).then_some(&Value::Null);
        let mut cells = Vec::with_capacity(block.len());
        for (row, number) in block.iter().zip(earlier + 1..) {
            cells.push(
                cell(row, &field.name)
                    .or(if_absent)
                    .ok_or_else(|| incomplete(model, row, number))?,
            );
        }
        match TrainedColumn::new(field, &model.spellings).read_json(&cells) {
            Ok(column) => columns.push(column),
            Err(misfit) => return Err(refuse_cell(earlier + misfit.row, field, &misfit)),
        }
    }
    Ok(columns)
}

fn incomplete(model: &Model, row: &Row, number: usize) -> Failure {
    let names = model.raw_features().map(|field| &*field.name);
    let names = names.filter(|&name| !model.unread.contains(name));
    let missing: Vec<_> = names.filter(|name| cell(row, name).is_none()).collect();
    let problem = lacks(model, &missing, row.keys().map(String::as_str));
    Failure::bad_input(format!(
        "row {number} {problem} (send null for a missing value)"
    ))
}

//! Scoring rows of JSON, as the HTTP route does.

use arrow_array::ArrayRef;
use millrace_contract::{Failure, Scores};
use millrace_formats::TrainedColumn;
use millrace_table::{BLOCK_ROWS, arrays, find_name};
use serde_json::{Map, Value};

use super::{
    drift::Drift,
    matching::{lacks, refuse_cell},
    predictions,
    scorer::Scorer,
};
use crate::model::Model;

/// From here on, a JSON number with a fraction or an exponent may have been rounded.
const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

type Row = Map<String, Value>;

impl Scorer {
    /// As [`Scorer::score`], on the calling thread. Every row needs every column, if only as null.
    pub fn score_json(&self, rows: &[Row]) -> Result<Scores, Failure> {
        let model = self.model();
        let fields = model.prediction_fields();
        let mut drift = Drift::new(model);
        let mut predictions = Vec::with_capacity(rows.len());
        for block in rows.chunks(BLOCK_ROWS) {
            let raw = raw_features(model, block, predictions.len())?;
            let numbers = self.predict(raw, block.len(), &mut drift)?;
            let columns = predictions::columns(model, numbers);
            for (at, row) in block.iter().enumerate() {
                let mut scored = ids(model, row, predictions.len() + 1)?;
                for (field, column) in fields.iter().zip(&columns) {
                    scored.insert(field.name.clone(), arrays::json(column, at));
                }
                predictions.push(scored);
            }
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
        let mut cells = Vec::with_capacity(block.len());
        for (row, number) in block.iter().zip(earlier + 1..) {
            cells.push(cell(row, &field.name).ok_or_else(|| incomplete(model, row, number))?);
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
    let missing: Vec<_> = names.filter(|name| cell(row, name).is_none()).collect();
    let problem = lacks(model, &missing, row.keys().map(String::as_str));
    Failure::bad_input(format!(
        "row {number} {problem} (send null for a missing value)"
    ))
}

/// The group and ids that the row with this number has, as they came.
fn ids(model: &Model, row: &Row, number: usize) -> Result<Row, Failure> {
    let mut ids = Row::new();
    for name in model.input.roles.keys() {
        let Some(id) = cell(row, name) else { continue };
        if id.is_f64() && id.as_f64().is_some_and(|id| id.abs() >= LARGEST_EXACT) {
            return Err(Failure::bad_input(format!(
                "row {number}, column `{name}`: the id is too long for a number, which would \
                 round it; send it as text"
            )));
        }
        ids.insert(name.clone(), id.clone());
    }
    Ok(ids)
}

fn cell<'a>(row: &'a Row, name: &str) -> Option<&'a Value> {
    if let Some(exact) = row.get(name) {
        return Some(exact);
    }
    let alike = find_name(name, row.keys().map(String::as_str))?;
    row.values().nth(alike)
}

//! Predictions as JSON, beside the ids of their rows.

use millrace_contract::Failure;
use millrace_table::{Field, arrays, find_name};
use serde_json::{Map, Value};

use super::predictions;
use crate::model::Model;

/// From here on, a JSON number with a fraction or an exponent may have been rounded.
const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

pub(super) type Row = Map<String, Value>;

/// Adds the reply to each of `rows`, for which the predictor gave these `numbers`. `fields` are the
/// model's [`Model::prediction_fields`].
pub(super) fn extend<'a>(
    replies: &mut Vec<Row>,
    model: &Model,
    fields: &[Field],
    rows: impl IntoIterator<Item = &'a Row>,
    numbers: Vec<f64>,
) -> Result<(), Failure> {
    let columns = predictions::columns(model, numbers);
    for (at, row) in rows.into_iter().enumerate() {
        let mut reply = ids(model, row, replies.len() + 1)?;
        for (field, column) in fields.iter().zip(&columns) {
            reply.insert(field.name.clone(), arrays::json(column, at));
        }
        replies.push(reply);
    }
    Ok(())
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

/// By its name, or else by the only one like it.
pub(super) fn cell<'a>(row: &'a Row, name: &str) -> Option<&'a Value> {
    if let Some(exact) = row.get(name) {
        return Some(exact);
    }
    let alike = find_name(name, row.keys().map(String::as_str))?;
    row.values().nth(alike)
}

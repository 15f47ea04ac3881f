//! The table of out-of-fold predictions: for each row of a fold, what the model that was trained
//! without that fold says of it.
//!
//! Its columns are `row`, the ids, `fold`, the label, and those of `predict`. It is no part of the
//! model, whose file must hold no row's values.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use millrace_contract::{Blobs, Failure};
use millrace_model::{CrossValidation, Model};
use millrace_table::{
    BLOCK_ROWS, DataType, Field, Folds, KeyColumns, Part, Roles, Scalar, Schema, Spread, Table,
    arrays,
};

use super::figures::FoldResult;
use crate::{
    cells::gather,
    job::Job,
    labels::{self, ClassIndex},
};

/// A model's out-of-fold predictions, by the rows of the table that it was trained on.
pub(crate) struct OutOfFold {
    outputs: usize,
    /// The rows that have one, in order.
    rows: Vec<usize>,
    /// `outputs` for each of them.
    numbers: Vec<f64>,
}

impl OutOfFold {
    /// `None` unless the model at the port `model` was cross-validated on this very table.
    pub(crate) fn load(job: &Job<'_>, table: &Table) -> Result<Option<Self>, Failure> {
        let given = job.input("model").and_then(|it| it.out_of_fold.as_ref());
        let (Some(folds), Some(given)) = (table.folds_digest(), given) else {
            return Ok(None);
        };
        let model = job.model("model")?;
        let predictions = given.digest;
        if model.cross_validation != Some(CrossValidation { folds, predictions }) {
            return Ok(None);
        }
        let stored = Table::open(job.context.blobs(), predictions)?;
        let outputs = model.outputs();
        let width = stored.schema().fields.len();
        let mut rows = Vec::new();
        let mut numbers = Vec::new();
        for block in 0..stored.blocks() {
            let read = |column| {
                let cells = stored.read_column(block, column)?;
                arrays::to_f64(&cells)
                    .ok_or_else(|| Failure::bad_input("the out-of-fold predictions are not valid"))
            };
            rows.extend(read(0)?.into_iter().map(|row| row as usize - 1));
            let by_output = (width - outputs..width).map(read);
            let by_output = by_output.collect::<Result<Vec<_>, _>>()?;
            for row in 0..stored.block_rows(block) {
                numbers.extend(by_output.iter().map(|column| column[row]));
            }
        }
        Ok(Some(Self {
            outputs,
            rows,
            numbers,
        }))
    }

    /// The `raw` table, with the rows that have a prediction as its validation rows.
    pub(crate) fn as_validation_rows(&self, raw: &Table) -> Result<Table, Failure> {
        let mut parts = raw.all_parts()?;
        for &row in &self.rows {
            parts[row] = Part::Valid;
        }
        raw.with_parts(&[], &parts)
    }

    /// The model's numbers for some validation rows of a block.
    pub(crate) fn predict(&self, block: usize, rows: &[u32]) -> Vec<f64> {
        let mut numbers = Vec::with_capacity(rows.len() * self.outputs);
        for &row in rows {
            let place = self
                .rows
                .binary_search(&(block * BLOCK_ROWS + row as usize));
            let place = place.expect("a validation row has a prediction");
            numbers.extend_from_slice(&self.numbers[place * self.outputs..][..self.outputs]);
        }
        numbers
    }
}

/// Stores the folds' predictions for the `raw` rows, in the classes of the final `model`.
pub(super) fn store(
    blobs: &Arc<dyn Blobs>,
    raw: &Table,
    folds: &Folds,
    results: &[FoldResult],
    model: &Model,
) -> Result<Table, Failure> {
    let translations = results.iter().map(|result| Translation::new(result, model));
    let translations = translations.collect::<Result<Vec<_>, _>>()?;
    let places = places(folds, results);
    let mut copied = KeyColumns::of(raw.schema()).ids;
    copied.push(labels::column(raw)?);

    let schema = schema(raw.schema(), &copied, model);
    Table::from_blocks(
        &Spread::ALONE,
        blobs,
        schema,
        places.len() as u64,
        |block| {
            let places = places.chunks(BLOCK_ROWS).nth(block).unwrap_or_default();
            let rows = Vec::from_iter(places.iter().map(|place| place.row));
            let mut numbers = Vec::new();
            for place in places {
                translations[place.fold].append(place.among_its_fold, &mut numbers);
            }
            let mut columns = gather(raw, &rows, &copied)?;
            let before_label = columns.len() - 1;
            columns.insert(before_label, from_one(places.iter().map(|it| it.fold)));
            columns.insert(0, from_one(rows.into_iter()));
            columns.extend(model.prediction_columns(numbers));
            Ok(columns)
        },
    )
}

/// Where a row's prediction is.
struct Place {
    row: usize,
    fold: usize,
    among_its_fold: usize,
}

fn places(folds: &Folds, results: &[FoldResult]) -> Vec<Place> {
    let mut places = Vec::new();
    let mut taken = vec![0; results.len()];
    for (row, &fold) in folds.of_rows.iter().enumerate() {
        let fold = usize::from(fold);
        if let Some(result) = results.get(fold)
            && result.seen.binary_search(&row).is_err()
        {
            places.push(Place {
                row,
                fold,
                among_its_fold: taken[fold],
            });
            taken[fold] += 1;
        }
    }
    places
}

/// `copied` are the ids and then the label. A new column gives way to one of these of its name.
fn schema(raw: &Schema, copied: &[usize], model: &Model) -> Schema {
    let mut fields = Vec::from_iter(copied.iter().map(|&column| raw.fields[column].clone()));
    let apart = |mut field: Field| {
        while copied.iter().any(|&it| raw.fields[it].name == field.name) {
            field.name.push('_');
        }
        field
    };
    fields.insert(copied.len() - 1, apart(Field::new("fold", DataType::Int)));
    fields.insert(0, apart(Field::new("row", DataType::Int)));
    fields.extend(model.prediction_fields().into_iter().map(apart));
    let roles = Roles {
        label: raw.roles.label.clone(),
        id: raw.roles.id.clone(),
        ..Roles::default()
    };
    Schema { fields, roles }
}

fn from_one(indexes: impl Iterator<Item = usize>) -> ArrayRef {
    let numbers = indexes.map(|index| index as i64 + 1);
    Arc::new(Int64Array::from_iter_values(numbers))
}

/// Gives a fold's predictions as the final model would. A class that the fold's model lacked has a
/// probability of 0.
struct Translation<'a> {
    result: &'a FoldResult,
    /// For each output of the final model, its class among the fold's. Empty for a quantity.
    sources: Vec<Option<usize>>,
}

impl<'a> Translation<'a> {
    fn new(result: &'a FoldResult, model: &Model) -> Result<Self, Failure> {
        let mut sources = Vec::new();
        match (&result.classes, &model.classes) {
            (None, None) => {}
            (Some(own), Some(classes)) => {
                let own = Vec::from_iter(own.iter().cloned().map(Scalar::Text));
                let own = ClassIndex::new(&own);
                let predicted = &classes[classes.len() - model.outputs()..];
                sources.extend(predicted.iter().map(|class| own.find(class)));
            }
            _ => {
                return Err(Failure::bad_input(
                    "the trainer took the label for classes in some folds and for a quantity in \
                     others; give it an `objective`",
                ));
            }
        }
        Ok(Self { result, sources })
    }

    fn append(&self, row: usize, numbers: &mut Vec<f64>) {
        let outputs = self.result.outputs;
        let own = &self.result.predictions[row * outputs..][..outputs];
        if self.sources.is_empty() {
            return numbers.extend_from_slice(own);
        }
        numbers.extend(self.sources.iter().map(|source| match (*source, own) {
            (None, _) => 0.0,
            (Some(0), [positive]) => 1.0 - positive,
            (Some(_), [positive]) => *positive,
            (Some(class), _) => own[class],
        }));
    }
}

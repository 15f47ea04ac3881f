//! Drafts a pipeline for a table, for `millrace init`.

mod pipeline;
mod treatment;

use std::path::Path;

use millrace_contract::{Failure, Options};
use millrace_table::{DataType, Scalar, Table};

use self::treatment::{Sample, Treatment};
use crate::{
    files::{local_files, scratch_store},
    labels,
    read::reader_options,
};

/// A whole-number label with more values than this is a quantity.
const MAX_NUMBERED_CLASSES: usize = 20;

/// A text label with more values than this is most likely numbers with a flaw, or the wrong column.
const MAX_NAMED_CLASSES: usize = 200;

/// Target encoding makes a column for each class.
const MAX_ENCODED_CLASSES: usize = 10;

#[derive(Debug)]
pub struct Draft {
    pub yaml: String,
    /// From reading the table.
    pub warnings: Vec<String>,
}

/// `with` holds the options for `read`, with `path` as the pipeline is to name `data`, and `label`.
pub fn draft_pipeline(data: &Path, with: &Options) -> Result<Draft, Failure> {
    let (_folder, scratch) = scratch_store()?;
    let reader = reader_options(data, with.clone())?;
    let reading = millrace_table::read(&scratch, &local_files(data)?, &reader, &|_, _| {})?;
    let table = &reading.table;
    let classes = classes(table)?;
    let mut treatments = Vec::new();
    for column in table.schema().features() {
        let treatment = match Sample::of(table, column)?.treatment(table, column)? {
            Treatment::ManyLevels if classes.len() > MAX_ENCODED_CLASSES => Treatment::AsItIs,
            treatment => treatment,
        };
        treatments.push((&*table.schema().fields[column].name, treatment));
    }
    if treatments.iter().all(|(_, treatment)| {
        matches!(
            treatment,
            Treatment::Id | Treatment::SharedId | Treatment::Prose
        )
    }) {
        return Err(Failure::bad_input("the table has no column to learn from"));
    }

    Ok(Draft {
        yaml: pipeline::write(data, with, table, &classes, treatments),
        warnings: reading.warnings,
    })
}

/// Each class with its number of rows; none when the label is a quantity.
fn classes(table: &Table) -> Result<Vec<(Scalar, u64)>, Failure> {
    let label = labels::column(table)?;
    let (field, sample) = (&table.schema().fields[label], Sample::of(table, label)?);
    let is_quantity = match field.data_type {
        DataType::Int => {
            sample.distinct() > MAX_NUMBERED_CLASSES
                || sample.distinct() > 2.max(sample.values() / 5)
        }
        DataType::F32 | DataType::F64 => sample.distinct() > 2,
        _ => false,
    };
    let refuse = |problem: String| {
        Err(Failure::bad_input(format!(
            "label `{}` {problem}",
            field.name
        )))
    };
    if is_quantity {
        return Ok(Vec::new());
    }
    let classes = labels::counted_classes(table)?;
    match classes.len() {
        1 => refuse("has only one value".to_owned()),
        count if count > MAX_NAMED_CLASSES => refuse(format!(
            "is {} with {count} different values, which is too many for classes",
            field.data_type
        )),
        _ => Ok(classes),
    }
}

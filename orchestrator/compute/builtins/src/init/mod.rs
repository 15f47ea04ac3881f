//! Drafts a pipeline for a table, for `millrace init`.

mod pipeline;
mod treatment;

use std::path::Path;

use millrace_contract::{Failure, Options};
use millrace_table::{DataType, Table};

use self::treatment::{Sample, Treatment};
use crate::{
    files::read_alone,
    labels::{self, Counted},
    steps::read::reader_options,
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

/// `with` holds the options for `read`: `label`, and `path` as the pipeline is to name `data`.
pub fn draft_pipeline(data: &Path, with: &Options) -> Result<Draft, Failure> {
    let (_folder, reading) = read_alone(data, &reader_options(data, with.clone())?)?;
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
    if !treatments.iter().any(|(_, it)| it.keeps_a_feature()) {
        return Err(Failure::bad_input("the table has no column to learn from"));
    }

    Ok(Draft {
        yaml: pipeline::write(data, with, table, &classes, treatments),
        warnings: reading.warnings,
    })
}

/// Each class with its number of rows; none when the label is a quantity.
fn classes(table: &Table) -> Result<Vec<Counted>, Failure> {
    let label = labels::column(table)?;
    let data_type = &table.schema().fields[label].data_type;
    let sample = Sample::of(table, label)?;
    let most_classes = match data_type {
        DataType::Int => (sample.values() / 5).clamp(2, MAX_NUMBERED_CLASSES),
        DataType::F32 | DataType::F64 => 2,
        _ => usize::MAX,
    };
    if sample.distinct() > most_classes {
        return Ok(Vec::new());
    }
    let classes = labels::counted_classes(table)?;
    match classes.len() {
        1 => labels::refuse(table, "has only one value"),
        count if count > MAX_NAMED_CLASSES => labels::refuse(
            table,
            format!("is {data_type} with {count} different values, which is too many for classes"),
        ),
        _ => Ok(classes),
    }
}

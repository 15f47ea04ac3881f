//! Drafts a pipeline for a table, for `millrace init` and for `millrace.fit` in Python.

mod choices;
mod frame;
mod pipeline;
mod treatment;
mod yaml;

use std::path::Path;

use millrace_contract::{Failure, Options};
use millrace_model::Objective;
use millrace_table::Table;

use self::treatment::{Sample, Treatment};
pub use self::{choices::Choices, frame::draft_for_frame};
use crate::{
    files::read_alone,
    label_kind::guess_classes,
    labels::{self, Counted},
    steps::read::reader_options,
};

/// Target encoding makes a column for each class.
const MAX_ENCODED_CLASSES: usize = 10;

const HEADING: &str = "\
# Drafted by `millrace init`. Before trusting its score, `drop` every column that
# will not be known at the moment of prediction.
";

#[derive(Debug)]
pub struct Draft {
    pub yaml: String,
    pub warnings: Vec<String>,
}

/// `with` holds the options for `read`: `label`, and `path` as the pipeline is to name `data`.
pub fn draft_pipeline(data: &Path, with: &Options) -> Result<Draft, Failure> {
    let (_folder, reading) = read_alone(data, &reader_options(data, with.clone())?)?;
    let table = &reading.table;
    let classes = classes(table, None)?;
    let choices = Choices::named(name_for(data));
    let treatments = treatments(table, &classes, &choices, false)?;
    Ok(Draft {
        yaml: HEADING.to_owned() + &pipeline::write(&choices, with, table, &classes, treatments),
        warnings: reading.warnings,
    })
}

/// What each feature needs. Those that the user would `keep` stay features.
fn treatments<'a>(
    table: &'a Table,
    classes: &[Counted],
    choices: &Choices,
    has_other_features: bool,
) -> Result<Vec<(&'a str, Treatment)>, Failure> {
    let mut treatments = Vec::new();
    for column in table.schema().features() {
        let name = &table.schema().fields[column].name;
        let sample = Sample::of(table, column)?;
        let mut treatment = sample.treatment(table, column)?;
        let is_read_by_auto = treatment == Treatment::Prose && choices.suit_auto();
        if is_read_by_auto || !treatment.keeps_a_feature() && choices.keep.contains(name) {
            treatment = sample.as_a_feature();
        }
        if treatment == Treatment::ManyLevels && classes.len() > MAX_ENCODED_CLASSES {
            treatment = Treatment::AsItIs;
        }
        treatments.push((name.as_str(), treatment));
    }
    if !has_other_features && !treatments.iter().any(|(_, it)| it.keeps_a_feature()) {
        return Err(Failure::bad_input("the table has no column to learn from"));
    }
    Ok(treatments)
}

/// Each class with its number of rows; none when the label is a quantity.
fn classes(table: &Table, objective: Option<Objective>) -> Result<Vec<Counted>, Failure> {
    match objective {
        Some(Objective::Binary | Objective::Multiclass) => labels::counted_classes(table),
        Some(_) => Ok(Vec::new()),
        None => guess_classes(table),
    }
}

/// The file's stem, as far as it makes a pipeline's name.
fn name_for(data: &Path) -> String {
    let file = data.file_name().unwrap_or_default().to_string_lossy();
    let stem: String = file.chars().take_while(|&c| c != '.').take(60).collect();
    let name = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    match name.trim_matches('-') {
        name if name.starts_with(char::is_alphabetic) => name.to_lowercase(),
        _ => "model".to_owned(),
    }
}

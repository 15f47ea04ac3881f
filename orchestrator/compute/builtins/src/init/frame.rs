//! Drafts a pipeline for a frame, for `millrace.fit` in Python.

use std::sync::Arc;

use millrace_contract::{Blobs, Failure, Options};
use millrace_formats::{ReadOptions, import_type};
use millrace_model::MemoryStore;
use millrace_table::{DataType, Scalar, find_name, matches_pattern, no_such_column};

use super::{Choices, Draft, classes, pipeline, treatment::Treatment, treatments};
use crate::{frame::Frame, labels::Counted, steps::read::frame_options};

const HEADING: &str = "# Drafted by `millrace.fit`, which gives its frame to the step `raw`.\n";

/// `with` holds the options for `read`. The warnings are about the columns that it sets aside.
pub fn draft_for_frame(
    frame: &Frame,
    with: &Options,
    mut choices: Choices,
) -> Result<Draft, Failure> {
    let names = frame.schema.fields().iter().map(|it| it.name().as_str());
    for name in &mut choices.keep {
        let found = find_name(name, names.clone());
        let column = found.ok_or_else(|| no_such_column(name, names.clone()))?;
        name.clone_from(frame.schema.field(column).name());
    }

    // The frame can be stored only once the draft has found its ids. So this reading is in memory,
    // and passes over the columns that no draft would touch.
    let mut reader = frame_options(with.clone())?;
    let untouched = untouched_columns(frame, &reader);
    let has_other_features = !untouched.is_empty();
    reader.drop.extend(untouched);
    let memory: Arc<dyn Blobs> = Arc::new(MemoryStore::default());
    let table = &frame.read(&memory, &reader)?.table;
    if table.rows() == 0 {
        return Err(Failure::bad_input(format!("{} has no rows", frame.name)));
    }

    let classes = classes(table, choices.objective())?;
    let treatments = treatments(table, &classes, &choices, has_other_features)?;
    if let Some(yes) = affirmative(&classes)
        && choices.allows_positive()
    {
        let positive = choices.train.entry("positive");
        positive.or_insert_with(|| serde_json::json!(yes));
    }
    let warnings = treatments
        .iter()
        .filter_map(|(name, it)| set_aside(name, *it));
    Ok(Draft {
        warnings: warnings.collect(),
        yaml: HEADING.to_owned() + &pipeline::write(&choices, with, table, &classes, treatments),
    })
}

/// The features that hold floats or booleans.
fn untouched_columns(frame: &Frame, reader: &ReadOptions) -> Vec<String> {
    let mut columns = Vec::new();
    for field in frame.schema.fields() {
        let name = field.name();
        let is_plain = matches!(
            import_type(field.data_type()),
            Some(DataType::F32 | DataType::F64 | DataType::Bool)
        );
        // A dictionary of numbers is a category.
        let is_coded = matches!(field.data_type(), arrow_schema::DataType::Dictionary(..));
        if is_plain && !is_coded && !is_mentioned(name, reader) {
            columns.push(name.clone());
        }
    }
    columns
}

fn is_mentioned(column: &str, reader: &ReadOptions) -> bool {
    let roles = reader
        .label
        .iter()
        .chain(&reader.weight)
        .chain(&reader.group)
        .chain(&reader.id);
    let typed = reader.types.iter().map(|(pattern, _)| pattern);
    roles.chain(typed).chain(&reader.drop).any(|mention| {
        matches_pattern(mention, column) || find_name(mention, [column].into_iter()).is_some()
    })
}

/// Of 0 and 1, or of false and true: the one whose probability Python's other libraries give.
fn affirmative(classes: &[Counted]) -> Option<&Scalar> {
    match classes {
        [(Scalar::Bool(_), _), (yes, _)] => Some(yes),
        [(no, _), (yes, _)] if no.as_number() == Some(0.0) && yes.as_number() == Some(1.0) => {
            Some(yes)
        }
        _ => None,
    }
}

fn set_aside(column: &str, treatment: Treatment) -> Option<String> {
    let (kind, option) = match treatment {
        Treatment::Id | Treatment::SharedId => ("an id", "id"),
        Treatment::Prose => ("text that seldom repeats", "drop"),
        _ => return None,
    };
    Some(format!(
        "column `{column}` looks like {kind}, so it is not a feature; name it in `{option}` to \
         agree, or in `keep` to learn from it"
    ))
}

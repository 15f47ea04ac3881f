//! Settles a column's type from what its files declare.

use arrow_schema::DataType as Arrow;
use millrace_contract::Failure;
use millrace_table::DataType;

use super::part::{Origin, Part};
use crate::{
    parse::{import, is_canonical_int, time},
    read::{Selected, Selection},
};

/// The type that holds the column's values in all the files.
pub(super) fn common_type(
    parts: &[Part<'_>],
    selection: &Selection,
    column: usize,
) -> Result<DataType, Failure> {
    let Selected {
        name,
        data_type: given,
        ..
    } = &selection.columns[column];
    let stored = parts
        .iter()
        .filter_map(|part| Some((part.file, part.stored_type(column)?)));
    let is_feature = selection.roles.of(name).is_none();
    let is_category = is_feature && stored.clone().any(|(_, stored)| has_codes(stored));
    let mut common = folder_type(parts, column);
    for (file, stored) in stored {
        let Some(found) = import::data_type(stored) else {
            return Err(file.refuse(format!(
                "column `{name}` is nested ({stored}); flatten it, or add it to `drop`"
            )));
        };
        if *stored == Arrow::Null || given.is_some() {
            continue;
        }
        common = Some(match common {
            _ if is_category => DataType::Text,
            None => found,
            Some(common) if common == found => found,
            Some(common) if !common.is_numeric() || !found.is_numeric() => {
                return Err(file.refuse(format!(
                    "column `{name}` is {found} here, but {common} in an earlier file; \
                     choose with `types`"
                )));
            }
            // Integers become floats in a part that has nulls, but an id must not be rounded.
            Some(_) if selection.is_id(column) => DataType::Int,
            Some(_) => DataType::F64,
        });
    }
    Ok(given.clone().or(common).unwrap_or(DataType::F64))
}

/// A dictionary of numbers is what pandas and Polars make of a category with numeric codes.
fn has_codes(stored: &Arrow) -> bool {
    matches!(stored, Arrow::Dictionary(_, levels) if levels.is_numeric())
}

/// The type of the values that folders give the column, if any do.
fn folder_type(parts: &[Part<'_>], column: usize) -> Option<DataType> {
    let mut values = parts.iter().filter_map(|part| match part.origins[column] {
        Origin::Folder(value) if !value.is_empty() => Some(value),
        _ => None,
    });
    let all = |fits: fn(&str) -> bool| values.clone().all(fits);
    let data_type = if all(is_canonical_int) {
        DataType::Int
    } else if all(|text| is_canonical_int(text) || is_decimal(text)) {
        DataType::F64
    } else if all(|text| ["true", "false"].contains(&&*text.to_ascii_lowercase())) {
        DataType::Bool
    } else if all(|text| time::starts_with_year(text) && time::parse_unordered(text).is_some()) {
        DataType::Timestamp
    } else {
        DataType::Text
    };
    values.next().and(Some(data_type))
}

fn is_decimal(text: &str) -> bool {
    text.contains('.') && text.parse::<f64>().is_ok()
}

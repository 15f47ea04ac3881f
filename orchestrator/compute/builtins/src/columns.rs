//! Lists of column names and `*` patterns.

use std::collections::HashSet;

use millrace_contract::Failure;
use millrace_table::{Schema, find_name, matches_pattern, suggest_column};

/// Why one entry of a column list selects nothing.
pub(crate) struct Unmatched {
    pub message: String,
    pub help: String,
}

/// The features that `patterns` name, as listed, and each once. Each entry must match some.
pub(crate) fn select(schema: &Schema, patterns: &[String]) -> Result<Vec<usize>, Failure> {
    let mut selected = Vec::new();
    for pattern in patterns {
        selected.extend(matching(schema, pattern)?);
    }
    let mut seen = HashSet::new();
    selected.retain(|&column| seen.insert(column));
    Ok(selected)
}

/// The features that one entry names, in the table's order. An exact name wins over a pattern, and
/// a pattern passes over the columns that have a role.
pub(crate) fn matching(schema: &Schema, pattern: &str) -> Result<Vec<usize>, Unmatched> {
    if let Some(column) = find_name(pattern, schema.names()) {
        return match schema.roles.of(&schema.fields[column].name) {
            None => Ok(vec![column]),
            Some(role) => Err(Unmatched {
                message: format!("column `{pattern}` is the table's {role}, not a feature"),
                help: "leave it out of the list".to_owned(),
            }),
        };
    }
    let mut features = schema.features();
    features.retain(|&column| matches_pattern(pattern, &schema.fields[column].name));
    if features.is_empty() {
        Err(unmatched(schema.names(), pattern))
    } else {
        Ok(features)
    }
}

pub(crate) fn unmatched<'a>(
    names: impl Iterator<Item = &'a str> + Clone,
    pattern: &str,
) -> Unmatched {
    let message = if pattern.contains('*') {
        format!("no column matches `{pattern}`")
    } else {
        format!("there is no column `{pattern}`")
    };
    Unmatched {
        message,
        help: suggest_column(pattern, names),
    }
}

pub(crate) fn names(schema: &Schema, columns: &[usize]) -> Vec<String> {
    let fields = columns.iter().map(|&column| &schema.fields[column]);
    fields.map(|field| field.name.clone()).collect()
}

impl From<Unmatched> for Failure {
    fn from(Unmatched { message, help }: Unmatched) -> Self {
        Self::bad_input(format!("{message}; {help}"))
    }
}

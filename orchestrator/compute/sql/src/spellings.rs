//! A column that passes through a query still knows how its file wrote it. So a model that learns
//! from the result reads `1,5` or `12%` as training did.

use millrace_table::{ColumnSpelling, Field, Spellings};

/// The input column that a result's column is.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub field: &'a Field,
    /// Its table's.
    pub spellings: &'a Spellings,
}

/// The spellings of a result whose `fields` have these `sources`.
pub fn inherited(fields: &[Field], sources: &[Option<Source<'_>>]) -> Spellings {
    let tables = || sources.iter().flatten().map(|source| source.spellings);
    let mut spellings = Spellings {
        nulls: tables().flat_map(|table| table.nulls.clone()).collect(),
        day_first: agreed(tables().filter_map(|table| table.day_first)),
        decimal_comma: agreed(tables().filter_map(|table| table.decimal_comma)),
        ..Spellings::default()
    };
    spellings.nulls.sort();
    spellings.nulls.dedup();
    for (field, source) in fields.iter().zip(sources) {
        // A union may have widened it.
        if let Some(source) = source.filter(|it| it.field.data_type == field.data_type) {
            spellings.record(&field.name, own_spelling(source));
        }
    }
    spellings
}

fn own_spelling(Source { field, spellings }: Source<'_>) -> ColumnSpelling {
    let own = spellings.columns.get(&field.name);
    let mut spelling = own.cloned().unwrap_or_default();
    if field.data_type.is_numeric() {
        spelling.decimal_comma = spelling.decimal_comma.or(spellings.decimal_comma);
    }
    spelling
}

fn agreed(mut answers: impl Iterator<Item = bool>) -> Option<bool> {
    let first = answers.next()?;
    answers.all(|other| other == first).then_some(first)
}

//! What is wrong with some SQL, in its author's words and at its place.

use std::ops::Range;

use datafusion::{
    common::{Column, SchemaError},
    error::DataFusionError,
    sql::sqlparser::tokenizer::{Location, Span},
};
use millrace_contract::{Problem, Query};
use millrace_table::suggest_column;

#[derive(Debug)]
pub(crate) struct Mistake {
    pub message: String,
    pub help: Option<String>,
    /// In [`Query::text`]. Empty where the place is not known.
    pub span: Span,
    /// It may be a matter of types, and so says nothing where those are not known.
    pub may_be_of_types: bool,
    /// The name that is unknown or ambiguous.
    pub column: Option<String>,
}

impl Mistake {
    pub(crate) fn at(span: Span, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            help: None,
            span,
            may_be_of_types: false,
            column: None,
        }
    }

    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub(crate) fn into_problem(self, query: &Query) -> Problem {
        Problem {
            help: self.help,
            within: written_range(query, self.span),
            ..Problem::new(self.message)
        }
    }
}

impl From<DataFusionError> for Mistake {
    fn from(errors: DataFusionError) -> Self {
        let error = errors.iter().next().unwrap_or(&errors);
        let diagnostic = error.diagnostic();
        let mut mistake = match (error.find_root(), diagnostic) {
            (DataFusionError::SchemaError(wrong, _), _) => of_names(wrong),
            // Those with advice are about the shape of a query, such as its `group by`.
            (_, Some(advised)) if !advised.helps.is_empty() => {
                Self::at(Span::empty(), in_our_words(advised.message.clone()))
                    .with_help(&advised.helps[0].message)
            }
            _ => Self {
                may_be_of_types: true,
                ..Self::at(Span::empty(), describe(error))
            },
        };
        if let Some(span) = diagnostic.and_then(|diagnostic| diagnostic.span) {
            mistake.span = parser_span(span);
        }
        mistake
    }
}

fn of_names(wrong: &SchemaError) -> Mistake {
    match wrong {
        SchemaError::FieldNotFound {
            field,
            valid_fields,
        } => {
            let message = format!("there is no column `{field}`");
            of_column(field, message).with_help(suggest(field, valid_fields))
        }
        SchemaError::AmbiguousReference { field } => {
            let name = &field.name;
            let message = format!("more than one table has a column `{name}`");
            let help = format!("put its table's name before it, as in `TABLE.{name}`");
            of_column(field, message).with_help(help)
        }
        SchemaError::DuplicateQualifiedField { name, .. }
        | SchemaError::DuplicateUnqualifiedField { name } => {
            let message = format!("two columns are named `{name}`");
            Mistake::at(Span::empty(), message).with_help("rename one, or its table, with `as`")
        }
    }
}

fn of_column(column: &Column, message: String) -> Mistake {
    let span = column.spans().first().map_or(Span::empty(), parser_span);
    Mistake {
        column: Some(column.name.clone()),
        ..Mistake::at(span, message)
    }
}

fn suggest(wanted: &Column, known: &[Column]) -> String {
    if let Some(elsewhere) = known.iter().find(|column| column.name == wanted.name) {
        return format!("did you mean `{elsewhere}`?");
    }
    let mut names = Vec::new();
    for column in known {
        let is_in_reach = wanted.relation.is_none() || wanted.relation == column.relation;
        if is_in_reach && !names.contains(&&*column.name) {
            names.push(&*column.name);
        }
    }
    if names.is_empty() {
        return "no table by that name is in reach here".to_owned();
    }
    suggest_column(&wanted.name, names.into_iter())
}

fn parser_span(span: datafusion::common::Span) -> Span {
    let start = Location::new(span.start.line, span.start.column);
    Span::new(start, Location::new(span.end.line, span.end.column))
}

/// DataFusion's message, with its types called as a table's are.
pub(crate) fn describe(error: &DataFusionError) -> String {
    let message = error.find_root().message();
    // The rest lists every signature of a function, or asks for a bug report.
    let mut first_line = message.lines().next().unwrap_or_default().to_owned();
    if let Some((_, rest)) = first_line.split_once("given name and argument types '")
        && let Some((call, _)) = rest.split_once('\'')
    {
        first_line = format!("`{call}` does not take these types; cast its arguments");
    }
    in_our_words(first_line)
}

fn in_our_words(mut message: String) -> String {
    const WORDS: [(&str, &str); 9] = [
        ("Cast error: ", ""),
        ("Compute error: ", ""),
        ("Int32", "int"),
        ("Timestamp(µs, \"UTC\")", "timestamp"),
        ("Utf8View", "text"),
        ("Utf8", "text"),
        ("Float64", "float"),
        ("UInt64", "int"),
        ("Int64", "int"),
    ];
    for (theirs, ours) in WORDS {
        message = message.replace(theirs, ours);
    }
    message
}

/// The bytes of the SQL as it was written, before its parameters were numbered.
pub(crate) fn written_range(query: &Query, span: Span) -> Option<Range<usize>> {
    if span.start.line == 0 || span.end.line == 0 {
        return None;
    }
    let start = query.written_at(offset(&query.text, span.start));
    let end = query.written_at(offset(&query.text, span.end));
    Some(start..end.max(start))
}

/// The byte at a location, whose column counts characters.
fn offset(text: &str, at: Location) -> usize {
    let earlier = text.split_inclusive('\n').take(at.line as usize - 1);
    let line_start: usize = earlier.map(str::len).sum();
    let before = text[line_start..].chars().take(at.column as usize - 1);
    line_start + before.map(char::len_utf8).sum::<usize>()
}

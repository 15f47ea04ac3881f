//! SQL with parameters. Their values travel beside the text, and never become a part of it.

mod bindings;
mod place;
mod scan;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use serde_json::Value;

pub use self::bindings::Bindings;
use self::scan::Kind;
use crate::{Options, Params, Problem, Reference};

/// Postgres takes no more.
const MAX_VALUES: usize = 65_535;
/// A list that is named many times makes the text much longer than it was written.
const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_PROBLEMS: usize = 100;

/// A query whose parameters have become `$1`, `$2` and so on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    pub text: String,
    /// That of `$1` first. Each is null, a boolean, a number or text. A date is text.
    pub values: Vec<Value>,
    /// The parameters that the values come from.
    pub names: BTreeSet<String>,
    /// How they are written, as `$since` or `${since - 1 day}`.
    pub references: BTreeSet<String>,
    /// In the order of the text.
    replacements: Vec<Replacement>,
}

#[derive(Clone, Debug, PartialEq)]
struct Replacement {
    written: Range<usize>,
    placeholders: Range<usize>,
}

/// Any text as a name in SQL.
pub fn quote_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Query {
    /// One that already has numbers for its `values`, if it has any.
    pub fn new(text: String, values: Vec<Value>) -> Self {
        Self {
            text,
            values,
            ..Self::default()
        }
    }

    /// Binds each `$name`, `${name}` and moving date outside quotes and comments, to the values
    /// that the compiler put among a step's `options`. A list becomes `$1, $2, $3`, and a parameter
    /// that is named again gets the same numbers.
    ///
    /// The problem has its place [`within`](Problem::within) `sql`, but names no option.
    pub fn bind(sql: &str, options: &Options) -> Result<Self, Problem> {
        let params = Bindings::of(options).unwrap_or_default().params;
        Self::bind_to(sql, &params).map_err(|mut problems| problems.swap_remove(0))
    }

    /// As [`Query::bind`], but gives all the problems, of which there is at least one.
    pub fn bind_to(sql: &str, params: &Params) -> Result<Self, Vec<Problem>> {
        let mut binder = Binder {
            sql,
            params,
            query: Self::default(),
            placeholders: HashMap::new(),
        };
        let mut problems = Vec::new();
        for mention in scan::mentions(sql) {
            if let Err(mut problem) = binder.take(mention.range.clone(), mention.kind) {
                problem.within = Some(mention.range);
                problems.push(problem);
            }
            if problems.len() == MAX_PROBLEMS {
                break;
            }
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        binder.copy_up_to(sql.len());
        Ok(binder.query)
    }

    /// Where a byte of [`Query::text`] is in the SQL as it was written. Any byte of a placeholder
    /// leads to the start of its parameter.
    pub fn written_at(&self, offset: usize) -> usize {
        let mut replacements = self.replacements.iter();
        match replacements.rfind(|it| it.placeholders.start <= offset) {
            None => offset,
            Some(last) if offset < last.placeholders.end => last.written.start,
            Some(last) => last.written.end + (offset - last.placeholders.end),
        }
    }
}

struct Binder<'a> {
    sql: &'a str,
    params: &'a Params,
    query: Query,
    /// What each reference so far has become, by its text without `$` and braces.
    placeholders: HashMap<&'a str, String>,
}

impl Binder<'_> {
    fn take(&mut self, range: Range<usize>, kind: Kind) -> Result<(), Problem> {
        let written = &self.sql[range.clone()];
        let name = Reference::name_in(written);
        let is_known = self.params.values.contains_key(name);
        let (message, help) = match kind {
            Kind::Value => return self.replace(range),
            Kind::Quoted | Kind::InName if !is_known => return Ok(()),
            Kind::Quoted => (
                format!("between quotes, `{written}` is plain text and not the parameter"),
                format!(
                    "drop the quotes, and join it to other text with `||`; for the text itself, \
                     write `'$' || '{}'`",
                    &written[1..]
                ),
            ),
            Kind::InName | Kind::BeforeName => (
                format!("`{written}` cannot be a part of a name"),
                "in SQL a parameter is a value, and cannot name a table or a column".to_owned(),
            ),
            Kind::Numbered => (
                format!("`{written}` names no parameter"),
                "declare one under `params`, and write its name, as in `$since`".to_owned(),
            ),
            Kind::UnclosedQuote => (
                format!("in SQL, `{written}` opens a quoted text, but nothing closes it"),
                "between single quotes, a dollar sign needs no escape".to_owned(),
            ),
        };
        Err(Problem::new(message).with_help(help))
    }

    fn replace(&mut self, written: Range<usize>) -> Result<(), Problem> {
        let spelling = &self.sql[written.clone()];
        let key = spelling.trim_matches(['$', '{', '}']);
        if !self.placeholders.contains_key(key) {
            let placeholders = self.add_values(&Reference::parse(spelling)?)?;
            self.placeholders.insert(key, placeholders);
            self.query.references.insert(spelling.to_owned());
        }
        if self.query.text.len() + self.placeholders[key].len() > MAX_TEXT_BYTES {
            let limit = MAX_TEXT_BYTES >> 20;
            return Err(Problem::new(format!(
                "with its lists written out, the query passes the limit of {limit} MiB"
            )));
        }
        self.copy_up_to(written.start);
        let start = self.query.text.len();
        self.query.text.push_str(&self.placeholders[key]);
        self.query.replacements.push(Replacement {
            written,
            placeholders: start..self.query.text.len(),
        });
        Ok(())
    }

    /// Returns their placeholders.
    fn add_values(&mut self, reference: &Reference<'_>) -> Result<String, Problem> {
        let added = single_values(reference.name, self.params.value_of(reference)?)?;
        let values = &mut self.query.values;
        if values.len() + added.len() > MAX_VALUES {
            let message = format!("a query can have at most {MAX_VALUES} values from parameters");
            return Err(Problem::new(message).with_help("put the values in a table, and join it"));
        }
        let first = values.len() + 1;
        values.extend(added);
        let placeholders = Vec::from_iter((first..=values.len()).map(|it| format!("${it}")));
        self.query
            .names
            .extend(reference.names().map(str::to_owned));
        Ok(placeholders.join(", "))
    }

    fn copy_up_to(&mut self, end: usize) {
        let last = self.query.replacements.last();
        let start = last.map_or(0, |last| last.written.end);
        self.query.text.push_str(&self.sql[start..end]);
    }
}

fn single_values(name: &str, value: Value) -> Result<Vec<Value>, Problem> {
    let values = match value {
        Value::Array(items) => items,
        single => vec![single],
    };
    // No placeholders could make both `in` and `not in` right for an empty list.
    if values.is_empty() {
        let message = format!("parameter `{name}` is an empty list, which SQL cannot express");
        return Err(Problem::new(message).with_help("give it at least one item"));
    }
    if values.iter().any(|it| it.is_array() || it.is_object()) {
        return Err(Problem::new(format!(
            "in SQL, parameter `{name}` must be a single value or a list of them"
        )));
    }
    Ok(values)
}

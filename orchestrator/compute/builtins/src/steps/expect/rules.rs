//! The rules of `expect`, and the queries that test them.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use millrace_contract::{self as contract, BrokenRule, Failure, Query, quote_name};
use millrace_formats::cast;
use millrace_sql::{Breaches, Session};
use millrace_table::{
    DataType, Field, Scalar, Schema, Spellings, Table, arrays, find_name, matches_pattern,
};
use serde_json::Value;

use super::options::{Bound, Bounds, Options};
use crate::{columns, step::OneOrMore};

/// A rule's own words name no more values than this.
const LISTED_VALUES: usize = 10;

pub(super) enum Rule {
    Unique(Vec<String>),
    NotNull(usize),
    Rows(Bounds<u64>),
    /// A range or a list of values, with its words.
    Values(String, Query),
    Written(String),
}

pub(super) fn of(options: &Options, schema: &Schema) -> Result<Vec<Rule>, Failure> {
    let field = |name: &str| schema.require(name).map(|at| &schema.fields[at]);
    let mut rules = Vec::from_iter(options.rows.clone().map(Rule::Rows));
    for key in options.keys() {
        let names = key.iter().map(|name| Ok(field(name)?.name.clone()));
        rules.push(Rule::Unique(names.collect::<Result<_, Failure>>()?));
    }
    for pattern in options.not_null.iter().flat_map(OneOrMore::list) {
        rules.extend(matching(schema, pattern)?.into_iter().map(Rule::NotNull));
    }
    for (name, range) in &options.ranges {
        rules.push(in_range(field(name)?, range)?);
    }
    for (name, values) in &options.allowed {
        rules.push(one_of(field(name)?, values)?);
    }
    let conditions = options.conditions().into_iter();
    rules.extend(conditions.map(|(_, written)| Rule::Written(written.clone())));
    Ok(rules)
}

impl Rule {
    /// `with` is all of the step's options.
    pub(super) fn test(
        &self,
        session: &Session,
        table: &Table,
        with: &contract::Options,
    ) -> Result<Option<BrokenRule>, Failure> {
        let (rule, breaches) = match self {
            Self::Rows(bounds) => return Ok(count_rows(table.rows(), bounds)),
            Self::Unique(key) => {
                let words = format!("`{}` is unique", key.join("`, `"));
                (words, repeats(session, key)?)
            }
            Self::NotNull(column) if table.null_count(*column) == 0 => return Ok(None),
            Self::NotNull(column) => {
                let name = &table.schema().fields[*column].name;
                let words = format!("`{name}` is not null");
                let sql = Query::new(format!("{} is not null", quote_name(name)), Vec::new());
                let breaches = session.breaches(&sql, &words, "")?;
                (words, breaches)
            }
            Self::Values(words, sql) => (words.clone(), session.breaches(sql, words, "")?),
            Self::Written(written) => {
                let source = format!("`{}`", written.trim());
                let sql = Query::bind(written, with);
                let sql = sql.map_err(|problem| problem.in_sql(&source, written))?;
                let breaches = session.breaches(&sql, &source, written)?;
                (source, breaches)
            }
        };
        Ok((breaches.rows > 0).then_some(BrokenRule {
            rule,
            rows: breaches.rows,
            columns: breaches.columns,
            sample: breaches.sample,
        }))
    }
}

fn count_rows(rows: u64, bounds: &Bounds<u64>) -> Option<BrokenRule> {
    let is_kept = (bounds.min.unwrap_or(0)..=bounds.max.unwrap_or(u64::MAX)).contains(&rows);
    (!is_kept).then(|| BrokenRule {
        rule: format!("there are {bounds} rows"),
        rows,
        columns: Vec::new(),
        sample: Vec::new(),
    })
}

/// The rows that share their key, with the commonest keys for a sample. A null is no key.
fn repeats(session: &Session, key: &[String]) -> Result<Breaches, Failure> {
    let quoted = Vec::from_iter(key.iter().map(|name| quote_name(name)));
    let columns = quoted.join(", ");
    let present = quoted.join(" is not null and ");
    let groups =
        format!("from data where {present} is not null group by {columns} having count(*) > 1");
    let run = |sql| {
        session
            .run(&Query::new(sql, Vec::new()))?
            .count_and_sample()
    };
    let (_, total) = run(format!(
        "select sum(n) from (select count(*) as n {groups})"
    ))?;
    let Some(rows) = total[0][0].as_u64() else {
        return Ok(Breaches::default());
    };
    let order = format!("order by count(*) desc, {columns}");
    let (_, sample) = run(format!(
        "select {columns}, count(*) {groups} {order} limit 5"
    ))?;
    Ok(Breaches {
        rows,
        columns: [key, &["times".to_owned()]].concat(),
        sample,
    })
}

/// Unlike an encoder's patterns, these take in the label and the ids.
fn matching(schema: &Schema, pattern: &str) -> Result<Vec<usize>, Failure> {
    if let Some(column) = find_name(pattern, schema.names()) {
        return Ok(vec![column]);
    }
    let mut found = Vec::from_iter(0..schema.fields.len());
    found.retain(|&column| matches_pattern(pattern, &schema.fields[column].name));
    if found.is_empty() {
        return Err(columns::unmatched(schema.names(), pattern).into());
    }
    Ok(found)
}

fn in_range(field: &Field, range: &Bounds<Bound>) -> Result<Rule, Failure> {
    let Field { name, data_type } = field;
    let mut conditions = Vec::new();
    let mut values = Vec::new();
    for (bound, comparison) in [(&range.min, ">="), (&range.max, "<=")] {
        values.push(match (bound, data_type) {
            (None, _) => continue,
            (Some(Bound::Number(number)), DataType::Int | DataType::F32 | DataType::F64) => {
                Value::from(number.clone())
            }
            (Some(Bound::Date(date)), DataType::Timestamp) => {
                typed(field, std::slice::from_ref(date))?.pop().into()
            }
            (Some(bound), _) => {
                return Err(Failure::bad_input(format!(
                    "`{name}` is of type {data_type}, so `{bound}` cannot end its range"
                )));
            }
        });
        let value = placeholder(field, values.len());
        conditions.push(format!("{} {comparison} {value}", quote_name(name)));
    }
    let sql = Query::new(conditions.join(" and "), values);
    Ok(Rule::Values(format!("`{name}` is {range}"), sql))
}

fn one_of(field: &Field, allowed: &[Scalar]) -> Result<Rule, Failure> {
    let name = &field.name;
    let texts = Vec::from_iter(allowed.iter().map(Scalar::to_string));
    let values = typed(field, &texts)?;
    let list = Vec::from_iter((1..=values.len()).map(|number| placeholder(field, number)));
    let sql = format!("{} in ({})", quote_name(name), list.join(", "));
    let mut listed = texts[..texts.len().min(LISTED_VALUES)].join(", ");
    if texts.len() > LISTED_VALUES {
        listed += &format!(" and {} more", texts.len() - LISTED_VALUES);
    }
    let words = format!("`{name}` is one of {listed}");
    Ok(Rule::Values(words, Query::new(sql, values)))
}

/// The texts as values of the column. None may be null, which would let every row pass.
fn typed(field: &Field, texts: &[String]) -> Result<Vec<Value>, Failure> {
    let Field { name, data_type } = field;
    let refuse = |row: usize| {
        let text = &texts[row];
        Failure::bad_input(format!(
            "`{name}` is of type {data_type}, so it cannot be `{text}`"
        ))
    };
    let written: ArrayRef = Arc::new(StringArray::from_iter_values(texts));
    let typed = cast(&written, data_type, &Spellings::default()).map_err(|it| refuse(it.row))?;
    let values = Vec::from_iter((0..typed.len()).map(|row| arrays::json(&typed, row)));
    match values.iter().position(Value::is_null) {
        Some(row) => Err(refuse(row)),
        None => Ok(values),
    }
}

/// Beside a column of single floats, 0.1 must be the single float nearest to it.
fn placeholder(field: &Field, number: usize) -> String {
    match field.data_type {
        DataType::F32 => format!("cast(${number} as real)"),
        _ => format!("${number}"),
    }
}

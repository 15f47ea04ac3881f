//! The names of tables and columns, which are the only words of a user's that go into our SQL.

use std::{fmt, str::FromStr};

use millrace_contract::quote_name;

/// Postgres cuts a longer name short, and only gives notice of it.
const LONGEST_NAME: usize = 63;

/// A table, with or without its schema. It displays as SQL, in quotes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableName {
    pub(crate) schema: Option<String>,
    pub(crate) table: String,
}

impl FromStr for TableName {
    type Err = String;

    /// As in SQL, a part keeps its capitals and dots only between double quotes.
    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || format!("`{text}` is neither `table` nor `schema.table`");
        let (first, rest) = leading_name(text).ok_or_else(malformed)?;
        check(&first)?;
        if rest.is_empty() {
            return Ok(Self {
                schema: None,
                table: first,
            });
        }
        let Some((table, "")) = rest.strip_prefix('.').and_then(leading_name) else {
            return Err(malformed());
        };
        check(&table)?;
        Ok(Self {
            schema: Some(first),
            table,
        })
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(schema) = &self.schema {
            write!(f, "{}.", quote_name(schema))?;
        }
        f.write_str(&quote_name(&self.table))
    }
}

/// The name that `text` starts with, and what follows it.
fn leading_name(text: &str) -> Option<(String, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let (name, rest) = text.split_at(text.find(['.', '"']).unwrap_or(text.len()));
        return Some((name.trim().to_ascii_lowercase(), rest));
    };
    let mut name = String::new();
    loop {
        let (piece, after) = rest.split_once('"')?;
        name.push_str(piece);
        match after.strip_prefix('"') {
            Some(more) => rest = more,
            None => return Some((name, after)),
        }
        name.push('"');
    }
}

/// Refuses a name that Postgres would not keep as it is.
pub(crate) fn check(name: &str) -> Result<(), String> {
    if name.is_empty() || name.contains('\0') {
        return Err("a name in Postgres cannot be empty or hold a NUL".to_owned());
    }
    if name.len() > LONGEST_NAME {
        return Err(format!(
            "the name `{name}` is longer than {LONGEST_NAME} bytes, which is Postgres's limit"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::TableName;

    #[test]
    fn a_name_is_read_as_sql_would_and_written_in_quotes() {
        for (text, sql) in [
            ("Orders", r#""orders""#),
            ("shop.orders", r#""shop"."orders""#),
            (r#""Shop"."a.b""#, r#""Shop"."a.b""#),
            (r#""say ""hi""""#, r#""say ""hi""""#),
            ("t; drop table t", r#""t; drop table t""#),
        ] {
            assert_eq!(text.parse::<TableName>().unwrap().to_string(), sql);
        }
    }

    #[test]
    fn what_is_not_one_or_two_names_is_refused() {
        let long = "x".repeat(64);
        for text in [
            "", "a.", ".a", "a.b.c", "\"a", "a\"b", "\"a\"b", "a\0", &long,
        ] {
            assert!(text.parse::<TableName>().is_err(), "{text}");
        }
    }
}

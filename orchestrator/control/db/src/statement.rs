//! Statements with named parameters, and the ways to read their rows.

use std::time::Duration;

use serde::de::DeserializeOwned;
use sqlx::{
    Arguments, Row,
    postgres::{PgArguments, PgRow},
};

use crate::{Error, parameter::Parameter};

/// sqlx sets no TCP keepalive, so without this a dead peer would hang a call for ever.
pub(crate) const DEADLINE: Duration = Duration::from_secs(10);
const SLOW_DEADLINE: Duration = Duration::from_secs(300);

/// The text of `sql/FILE.sql`.
macro_rules! sql {
    ($file:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/sql/", $file, ".sql"))
    };
}

/// The [`Statement`] in `sql/FILE.sql`, with a value for each of its `$name`s.
///
/// As with `format!`, `name = value` gives one, and a bare `name` gives the variable of that name:
/// `statement!("tokens/insert", name, role = role.name(), hash)`.
macro_rules! statement {
    ($file:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {{
        static SQL: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
            $crate::statement::number_parameters(sql!($file), &[$(stringify!($name)),*])
        });
        $crate::Statement::new(&SQL)$(.bind(statement!(@value $name $($value)?)))*
    }};
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
}

#[derive(Clone)]
pub(crate) struct Statement {
    pub(crate) sql: &'static str,
    pub(crate) arguments: PgArguments,
    pub(crate) deadline: Duration,
}

impl Statement {
    pub(crate) fn new(sql: &'static str) -> Self {
        Self {
            sql,
            arguments: PgArguments::default(),
            deadline: DEADLINE,
        }
    }

    pub(crate) fn bind(mut self, value: impl Parameter) -> Self {
        let added = self.arguments.add(value.into_sql());
        added.expect("text, numbers and ids always encode");
        self
    }

    /// For a statement whose work grows with the database.
    pub(crate) fn slow(mut self) -> Self {
        self.deadline = SLOW_DEADLINE;
        self
    }
}

/// Rewrites each `$name` as the `$1`, `$2`… that Postgres takes. Panics unless `names` are exactly
/// those in `sql`.
pub(crate) fn number_parameters(sql: &str, names: &[&str]) -> String {
    let mut pieces = sql.split('$');
    let mut numbered = pieces.next().unwrap_or_default().to_owned();
    let mut is_used = vec![false; names.len()];
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let name = &piece[..piece.len() - rest.len()];
        match names.iter().position(|known| *known == name) {
            Some(index) => {
                is_used[index] = true;
                numbered += &format!("${}{rest}", index + 1);
            }
            // Half of the `$$` that quotes a block.
            None if name.is_empty() => numbered += &format!("${rest}"),
            None => panic!("${name} has no value in: {sql}"),
        }
    }
    assert!(!is_used.contains(&false), "not all {names:?} are in: {sql}");
    numbered
}

/// Whatever can run a statement: the database, one of its pools, a connection or a turn.
pub(crate) trait Execute: Sized {
    async fn rows(self, statement: Statement) -> Result<Vec<PgRow>, Error>;

    /// The rows, as any collection. For a map, each is a JSON array of a key and a value.
    async fn all<C>(self, statement: Statement) -> Result<C, Error>
    where
        C: IntoIterator<Item: DeserializeOwned> + FromIterator<C::Item>,
    {
        let rows = self.rows(statement).await?;
        rows.into_iter().map(decode::<C::Item>).collect()
    }

    async fn first<T: DeserializeOwned>(self, statement: Statement) -> Result<Option<T>, Error> {
        let rows = self.rows(statement).await?;
        rows.into_iter().next().map(decode).transpose()
    }

    /// For a statement that always gives a row.
    async fn one<T: DeserializeOwned>(self, statement: Statement) -> Result<T, Error> {
        let row = self.first(statement).await?;
        row.ok_or_else(|| Error::Internal("a row that always exists is missing".to_owned()))
    }

    /// Whether the statement gave any row.
    async fn any(self, statement: Statement) -> Result<bool, Error> {
        Ok(!self.rows(statement).await?.is_empty())
    }

    async fn execute(self, statement: Statement) -> Result<(), Error> {
        self.rows(statement).await.map(drop)
    }
}

pub(crate) fn decode<T: DeserializeOwned>(row: PgRow) -> Result<T, Error> {
    serde_json::from_str(row.try_get_unchecked::<&str, _>(0)?)
        .map_err(|error| Error::Internal(format!("a stored row is not understood: {error}")))
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use super::number_parameters;

    #[test]
    fn names_become_numbers_in_the_order_of_their_values() {
        let sql = "select $runs, $run::uuid, $run_ids, $$ $$ where id = $run";
        assert_eq!(
            number_parameters(sql, &["run", "run_ids", "runs"]),
            "select $3, $1::uuid, $2, $$ $$ where id = $1"
        );
    }

    #[test]
    #[should_panic(expected = "$limit has no value")]
    fn a_parameter_without_a_value_is_refused() {
        number_parameters("select $run limit $limit", &["run"]);
    }

    #[test]
    #[should_panic(expected = "not all")]
    fn a_value_without_a_parameter_is_refused() {
        number_parameters("select $run", &["run", "limit"]);
    }

    /// A wrong name would otherwise show only when its statement first runs.
    #[test]
    fn every_statement_is_given_the_parameters_that_it_names() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut checked = 0;
        for entry in fs::read_dir(root.join("src")).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() || path.ends_with("statement.rs") {
                continue;
            }
            let source = fs::read_to_string(path).unwrap();
            for call in source.split("statement!(").skip(1) {
                let words = first_word_of_each_argument(call);
                let sql = fs::read_to_string(root.join(format!("sql/{}.sql", words[0]))).unwrap();
                number_parameters(&sql, &words[1..]);
                checked += 1;
            }
        }
        assert!(checked > 0);
    }

    /// `call` is the source that follows a macro's opening parenthesis.
    fn first_word_of_each_argument(call: &str) -> Vec<&str> {
        let mut words = Vec::new();
        let mut start = 0;
        let mut depth = 0;
        for (at, character) in call.char_indices() {
            if depth == 0 && matches!(character, ',' | ')') {
                words.extend(call[start..at].split_whitespace().next());
                start = at + 1;
            }
            match character {
                '(' | '[' => depth += 1,
                ')' if depth == 0 => break,
                ')' | ']' => depth -= 1,
                _ => {}
            }
        }
        words.iter().map(|word| word.trim_matches('"')).collect()
    }
}

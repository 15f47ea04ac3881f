//! Where the options of `read` say that its rows are.

use millrace_contract::{GivenTable, Problem, Query};
use millrace_warehouse::Rows;

use super::options::Options;
use crate::{shape::problem, step::options_schema};

const FOR_DATABASES: [&str; 3] = ["database", "query", "table"];

/// The options that apply wherever the rows are. Every other is about databases or files.
pub(super) const FOR_ANY_ROWS: [&str; 9] = [
    "label",
    "id",
    "weight",
    "group",
    "drop",
    "types",
    "nulls",
    "usual_nulls",
    "dates",
];

pub(super) enum Source<'a> {
    Files,
    Given(&'a GivenTable),
    Database { secret: &'a str, rows: Rows<'a> },
}

impl<'a> Source<'a> {
    /// `given` is what `options` were parsed from.
    pub(super) fn of(
        options: &'a Options,
        given: &millrace_contract::Options,
    ) -> Result<Self, Problem> {
        if let Some(table) = &options.given {
            return Ok(Self::Given(table));
        }
        let Some(secret) = &options.database else {
            return Self::without_database(options);
        };
        if let Some(option) = option_for_files(given) {
            let message = format!("`{option}` is for files, and cannot be used with `database`");
            return Err(problem(&[option], message, None));
        }
        let rows = match (&options.query, &options.table) {
            (Some(written), None) => {
                let query = Query::bind(written, given).map_err(|problem| Problem {
                    option: vec!["query".to_owned()],
                    ..problem
                })?;
                Rows::Query { query, written }
            }
            (None, Some(table)) => Rows::Table(
                table
                    .parse()
                    .map_err(|why: String| problem(&["table"], why, None))?,
            ),
            (Some(_), Some(_)) => {
                return Err(problem(
                    &["table"],
                    "give `query` or `table`, not both",
                    None,
                ));
            }
            (None, None) => {
                let message = "`database` needs a `query` or a `table`";
                return Err(problem(&["database"], message, None));
            }
        };
        Ok(Self::Database { secret, rows })
    }

    fn without_database(options: &Options) -> Result<Self, Problem> {
        for (option, value) in [("query", &options.query), ("table", &options.table)] {
            if value.is_some() {
                let message = format!("`{option}` needs a `database`");
                let help = "to query files, read them and add a `sql` step";
                return Err(problem(&[option], message, Some(help)));
            }
        }
        if !options.has_path() {
            let message = "`read` needs the option `path`, or `database`";
            return Err(problem(&[], message, None));
        }
        Ok(Self::Files)
    }
}

fn option_for_files(given: &millrace_contract::Options) -> Option<&str> {
    // The compiler adds options of its own, which are not in the schema.
    let schema = options_schema::<Options>();
    let (option, _) = given.iter().find(|(option, value)| {
        let is_users = schema["properties"].get(option).is_some();
        let mut allowed = FOR_DATABASES.iter().chain(&FOR_ANY_ROWS);
        is_users && !value.is_null() && !allowed.any(|name| name == option)
    })?;
    Some(option)
}

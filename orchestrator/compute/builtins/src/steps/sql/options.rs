//! The options of `sql`: where its query is, and what its result's columns are for.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use millrace_contract::Failure;
use millrace_sql::MAX_SQL_BYTES;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{roles::GivenRoles, step::OneOrMore};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    /// One `select`. Its tables are the step's ports, and a lone input is `data`.
    query: Option<String>,
    /// A file that holds the query, in place of `query`.
    file: Option<String>,
    /// The column to predict. By default an input's label, if the result has it.
    label: Option<String>,
    /// Columns that identify a row. By default the inputs' ids that the result has.
    id: Option<OneOrMore>,
    /// The column with each row's weight in training. By default an input's, if the result has it.
    weight: Option<String>,
    /// The column that says which rows are ranked together. By default an input's, if the result has it.
    group: Option<String>,
}

pub(super) struct Text {
    /// What messages call it.
    pub source: String,
    pub sql: String,
}

impl Options {
    pub(super) fn has_file(&self) -> bool {
        self.file.is_some()
    }

    /// `None` if `find` has no file at hand.
    pub(super) fn text(
        &self,
        find: impl Fn(&str) -> Result<Vec<(String, PathBuf)>, Failure>,
    ) -> Result<Option<Text>, Failure> {
        let (source, sql) = match (&self.query, &self.file) {
            (Some(query), None) => ("`query`".to_owned(), query.clone()),
            (None, Some(path)) => match &find(path)?[..] {
                [] => return Ok(None),
                [(_, file)] => (
                    path.clone(),
                    read(file).map_err(|it| unreadable(path, &it))?,
                ),
                _ => return Err(Failure::bad_input(format!("`{path}` names several files"))),
            },
            _ => return Err(Failure::bad_input("`sql` needs either `query` or `file`")),
        };
        Ok(Some(Text { source, sql }))
    }

    pub(super) fn roles(&self) -> GivenRoles<'_> {
        GivenRoles {
            label: self.label.as_ref(),
            id: self.id.as_ref().map(OneOrMore::list),
            weight: self.weight.as_ref(),
            group: self.group.as_ref(),
        }
    }
}

/// One byte past the limit is enough for the parser to refuse it.
fn read(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(File::open(path)?.take(MAX_SQL_BYTES as u64 + 1))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn unreadable(path: &str, error: &io::Error) -> Failure {
    Failure::bad_input(format!("could not read `{path}`: {error}"))
}

//! Shows where in a query a mistake is.

use std::ops::Range;

use crate::{Failure, Problem};

/// A query may be one long line.
const LONGEST_QUOTED_LINE: usize = 400;

impl Problem {
    /// This problem in the SQL that was `written`, as a step reports it. `source` names that text.
    pub fn in_sql(self, source: &str, written: &str) -> Failure {
        let within = self.within.clone();
        let within = within.filter(|it| written.get(it.clone()).is_some());
        let message = Failure::from(self).message;
        let Some(Range { start, end }) = within else {
            return Failure::bad_input(format!("{source}: {message}"));
        };
        let line_start = written[..start].rfind('\n').map_or(0, |at| at + 1);
        let number = written[..line_start].lines().count() + 1;
        let indent = written[line_start..start].chars().count();
        let column = indent + 1;
        let failure = Failure::bad_input(format!(
            "{source}, line {number}, column {column}: {message}"
        ));
        let line = written[line_start..].lines().next().unwrap_or_default();
        if line.len() > LONGEST_QUOTED_LINE {
            return failure;
        }
        let marked = written[start..end].lines().next().unwrap_or_default();
        let marks = "^".repeat(marked.chars().count().max(1));
        let line = line.replace(char::is_control, " ");
        failure.with_detail(format!("{line}\n{:indent$}{marks}", ""))
    }
}

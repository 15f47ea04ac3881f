//! What went wrong in the database, and whether another attempt could fare better.

use millrace_contract::{Failure, FailureKind, Problem, Query};
use sqlx::postgres::{PgDatabaseError, PgErrorPosition};

/// Postgres may quote a whole row.
const LONGEST_QUOTE: usize = 500;

pub(crate) fn failure(error: sqlx::Error) -> Failure {
    let message = match refusal(&error) {
        Some(refusal) => format!("the database says: {}", words_of(refusal)),
        None if kind_of(&error) == FailureKind::Error => {
            format!("the connection to the database was lost: {}", cause(&error))
        }
        None => cause(&error),
    };
    Failure::new(kind_of(&error), message)
}

/// `secret` is the name of the one that holds the URL.
pub(crate) fn connection_failure(error: sqlx::Error, secret: &str) -> Failure {
    let cause = cause(&error);
    let message = format!("could not connect to the database `{secret}`: {cause}");
    Failure::new(kind_of(&error), message)
}

/// As [`failure`], but with the place in `written`, the SQL that was bound to make `query`.
pub(crate) fn query_failure(error: sqlx::Error, query: &Query, written: &str) -> Failure {
    let Some(refusal) = refusal(&error) else {
        return failure(error);
    };
    let Some(PgErrorPosition::Original(position)) = refusal.position() else {
        return failure(error);
    };
    // Postgres counts characters, from 1.
    let characters = query.text.chars().take(position.saturating_sub(1));
    let offset = query.written_at(characters.map(char::len_utf8).sum());
    let start = written.floor_char_boundary(offset);
    let problem = Problem {
        within: Some(start..start),
        ..Problem::new(words_of(refusal))
    };
    let mut failure = problem.in_sql("the query", written);
    failure.kind = kind_of(&error);
    failure
}

/// What Postgres answered, if it did.
pub(crate) fn refusal(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

fn cause(error: &sqlx::Error) -> String {
    match (refusal(error), error) {
        (Some(refusal), _) => words_of(refusal),
        (None, sqlx::Error::Io(error)) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
            "the other end closed it".to_owned()
        }
        (None, sqlx::Error::Io(error)) => error.to_string(),
        (None, _) => error.to_string(),
    }
}

fn words_of(refusal: &PgDatabaseError) -> String {
    let mut words = excerpt(refusal.message());
    if let Some(context) = refusal.r#where() {
        words += &format!(" ({})", excerpt(context));
    }
    for more in [refusal.detail(), refusal.hint()].into_iter().flatten() {
        words += &format!("; {}", excerpt(more.trim_end_matches('.')));
    }
    words
}

fn excerpt(text: &str) -> String {
    let (start, rest) = text.split_at(text.floor_char_boundary(LONGEST_QUOTE));
    let mark = if rest.is_empty() { "" } else { "…" };
    format!("{}{mark}", start.replace('\n', ", "))
}

fn kind_of(error: &sqlx::Error) -> FailureKind {
    let may_pass = match refusal(error) {
        Some(refusal) => may_pass(refusal.code()),
        None => matches!(error, sqlx::Error::Io(_) | sqlx::Error::Protocol(_)),
    };
    if may_pass {
        FailureKind::Error
    } else {
        FailureKind::BadInput
    }
}

/// `code` is an SQLSTATE, whose first two characters are its class.
fn may_pass(code: &str) -> bool {
    match (code.get(..2).unwrap_or_default(), code) {
        // An administrator has cancelled the query, or set a limit that it would reach again.
        (_, "57014" | "53400") => false,
        // Connection, rollback, resource, shutdown and system errors; a lock or session timeout.
        ("08" | "40" | "53" | "57" | "58", _) | (_, "55P03" | "25P03") => true,
        _ => false,
    }
}

//! Between a trainer's errors and a step's.

use millrace_contract::{Failure, Problem};
use millrace_learn::Error;

use crate::shape::problem;

pub(crate) fn to_failure(error: Error) -> Failure {
    match error {
        Error::Caller(cause) => match cause.downcast() {
            Ok(failure) => *failure,
            Err(cause) => Failure::error(cause.to_string()),
        },
        Error::Malformed { rank } => Failure::rank_lost(
            rank,
            "sent a malformed message; do all executors run the same build of millrace?",
        ),
        other => Failure::bad_input(other.to_string()),
    }
}

/// Carries a failure through a trainer unchanged, so that its kind survives.
pub(crate) fn from_failure(failure: Failure) -> Error {
    Error::Caller(Box::new(failure))
}

pub(crate) fn to_problem(error: Error) -> Problem {
    match &error {
        Error::Option { option, .. } => problem(&[option], error.to_string(), None),
        _ => problem(&[], error.to_string(), None),
    }
}

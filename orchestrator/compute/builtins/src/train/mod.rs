//! The native trainers, `gbdt` and `linear`. This module joins tables to `millrace_learn`.

mod examples;
mod features;
#[cfg(test)]
mod gang_tests;
mod gbdt;
mod lightgbm;
mod linear;
mod predictor;
mod session;
mod share;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod weight_tests;

pub(crate) use gbdt::Gbdt;
pub(crate) use lightgbm::export_lightgbm;
pub(crate) use linear::Linear;
use millrace_contract::{Failure, Problem};
use millrace_learn::Error;
pub(crate) use predictor::predictor;

use crate::step::problem;

fn to_failure(error: Error) -> Failure {
    match error {
        Error::Caller(cause) => cause.downcast().map_or_else(
            |cause| Failure::error(cause.to_string()),
            |failure| *failure,
        ),
        Error::Malformed { rank } => Failure::rank_lost(
            rank,
            "sent a malformed message; do all executors run the same build of millrace?",
        ),
        other => Failure::bad_input(other.to_string()),
    }
}

/// Carries a failure through a trainer unchanged, so that its kind survives.
fn from_failure(failure: Failure) -> Error {
    Error::Caller(Box::new(failure))
}

fn to_problem(error: Error) -> Problem {
    match &error {
        Error::Option { option, .. } => problem(&[option], error.to_string(), None),
        _ => problem(&[], error.to_string(), None),
    }
}

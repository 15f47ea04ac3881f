//! Exit codes. Scripts rely on them.

use std::{io, process::ExitCode};

use console::style;
use millrace_api::RunState;
use millrace_client::SubmitError;
use millrace_contract::{Failure, FailureKind};
use millrace_server::StartError;

use crate::output::{note, text::block};

const FAILED: u8 = 1;
const INVALID: u8 = 2;
const REJECTED: u8 = 3;
const CANCELLED: u8 = 130;
const PIPE_CLOSED: u8 = 141;

/// Ends the command with a code, when all that there is to say has been said.
#[derive(Debug, thiserror::Error)]
#[error("exit status {0}")]
pub(crate) struct Exit(u8);

/// The command was called wrongly, or on something that is not valid.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Invalid(pub String);

impl Exit {
    pub(crate) const FAILED: Self = Self(FAILED);
    pub(crate) const INVALID: Self = Self(INVALID);
    pub(crate) const CANCELLED: Self = Self(CANCELLED);

    pub(crate) fn unless_succeeded(state: RunState) -> Result<(), Self> {
        match state {
            RunState::Succeeded => Ok(()),
            RunState::Rejected => Err(Self(REJECTED)),
            RunState::Cancelled => Err(Self(CANCELLED)),
            RunState::Failed | RunState::Queued | RunState::Running => Err(Self(FAILED)),
        }
    }
}

/// Says what went wrong, and gives the code for it.
pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    if let Some(Exit(code)) = error.downcast_ref() {
        return ExitCode::from(*code);
    }
    if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
        return ExitCode::from(PIPE_CLOSED);
    }
    let label = style("error").for_stderr().red().bold();
    note(format!("{label}: {}", block(&format!("{error:#}"))));
    if http_status(error) == Some(401) {
        note("help: set MILLRACE_TOKEN to a token from `millrace token create`");
    }
    ExitCode::from(if is_invalid(error) { INVALID } else { FAILED })
}

fn http_status(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref() {
        Some(SubmitError::Request(request)) => request.status(),
        _ => error.downcast_ref::<millrace_client::Error>()?.status(),
    }
}

fn is_invalid(error: &anyhow::Error) -> bool {
    let failure = error.downcast_ref::<Failure>();
    error.is::<Invalid>()
        || error.downcast_ref().is_some_and(SubmitError::is_bad_input)
        || failure.is_some_and(|failure| failure.kind == FailureKind::BadInput)
        || matches!(error.downcast_ref(), Some(StartError::Settings(_)))
        || matches!(http_status(error), Some(400 | 404 | 413 | 422))
}

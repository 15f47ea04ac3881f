//! Exit codes. Scripts rely on them.

use std::{fmt, io, process::ExitCode};

use console::style;
use millrace_api::RunState;
use millrace_contract::{Failure, FailureKind};
use millrace_server::StartError;

use crate::output::{note, text::block};

const FAILED: u8 = 1;
const INVALID: u8 = 2;
const REJECTED: u8 = 3;
const CANCELLED: u8 = 130;
const PIPE_CLOSED: u8 = 141;

/// Ends the command with a code, when all that there is to say has been said.
#[derive(Debug)]
pub(crate) struct Exit(u8);

/// The command was called wrongly, or on something that is not valid.
#[derive(Debug)]
pub(crate) struct Invalid(pub String);

impl Exit {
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
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::from(PIPE_CLOSED);
    }
    note(format!(
        "{}: {}",
        style("error").for_stderr().red().bold(),
        block(&format!("{error:#}"))
    ));
    let status = error
        .downcast_ref::<millrace_client::Error>()
        .and_then(millrace_client::Error::status);
    if status == Some(401) {
        note("help: set MILLRACE_TOKEN to a token from `millrace token create`");
    }
    let bad_input = error
        .downcast_ref::<Failure>()
        .is_some_and(|failure| failure.kind == FailureKind::BadInput);
    let bad_settings = matches!(error.downcast_ref(), Some(StartError::Settings(_)));
    let invalid = error.is::<Invalid>()
        || bad_input
        || bad_settings
        || matches!(status, Some(400 | 404 | 413 | 422));
    ExitCode::from(if invalid { INVALID } else { FAILED })
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit status {}", self.0)
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Exit {}
impl std::error::Error for Invalid {}

//! Which of the package's exceptions each failure becomes.

use millrace_client::{PipelineFile, SubmitError};
use millrace_contract::{Failure, FailureKind};
use pyo3::PyErr;

mod exceptions {
    pyo3::import_exception!(millrace.client.errors, BadInput);
    pyo3::import_exception!(millrace.client.errors, Error);
    pyo3::import_exception!(millrace.client.errors, Unreachable);
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) enum Error {
    BadInput(String),
    /// The server or its database is away, and may come back.
    Unreachable(String),
    Other(String),
    Python(PyErr),
}

impl Error {
    /// With its cause, if it has one.
    pub(crate) fn other(error: impl std::fmt::Display) -> Self {
        Self::Other(format!("{error:#}"))
    }

    /// Shows what is wrong with a pipeline against its lines.
    pub(crate) fn in_file(file: &PipelineFile, error: SubmitError) -> Self {
        match error {
            SubmitError::Invalid(diagnostics) => {
                let problems = file.render(&diagnostics, false);
                Self::BadInput(format!(
                    "the pipeline is not valid\n{}",
                    problems.trim_end()
                ))
            }
            error => error.into(),
        }
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::BadInput(message) => exceptions::BadInput::new_err(message),
            Error::Unreachable(message) => exceptions::Unreachable::new_err(message),
            Error::Other(message) => exceptions::Error::new_err(message),
            Error::Python(error) => error,
        }
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure.kind {
            FailureKind::BadInput => Self::BadInput(failure.message),
            _ => Self::Other(failure.message),
        }
    }
}

impl From<millrace_client::Error> for Error {
    fn from(error: millrace_client::Error) -> Self {
        let message = error.to_string();
        match error.status() {
            _ if error.is_transient() => Self::Unreachable(message),
            Some(400 | 404 | 413 | 422) => Self::BadInput(message),
            Some(401) => Self::Other(format!(
                "{message}; set MILLRACE_TOKEN to a token from `millrace token create`"
            )),
            _ => Self::Other(message),
        }
    }
}

impl From<SubmitError> for Error {
    fn from(error: SubmitError) -> Self {
        match error {
            SubmitError::Request(error) => error.into(),
            error if error.is_bad_input() => Self::BadInput(error.to_string()),
            error => Self::Other(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::BadInput(error.to_string())
    }
}

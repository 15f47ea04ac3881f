use std::fmt;

/// The result of anything that a plugin does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a plugin fails its step. `?` turns any other error into a retryable one.
///
/// ```
/// # use millrace_sdk::{Error, Result};
/// fn check(folds: u32) -> Result<()> {
///     if folds < 2 {
///         return Err(Error::invalid(format!("`folds` is {folds}, but must be at least 2")));
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The data or options are wrong, so the step is never retried.
    Invalid(String),
    /// The cause may pass, so the step's `retries` apply.
    Retryable(String),
}

impl Error {
    /// An error that the same input would cause again.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }

    /// An error that may pass.
    pub fn retryable(message: impl Into<String>) -> Self {
        Self::Retryable(message.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Invalid(message) | Self::Retryable(message)) = self;
        f.write_str(message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::Retryable(error.to_string())
    }
}

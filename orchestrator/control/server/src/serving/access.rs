//! Who may score.

use axum::http::{HeaderMap, Method};

use super::settings::ServingSettings;
use crate::{
    auth::bearer,
    browser::{check_loopback_host, check_origin},
    caller::hash,
    error::{ApiError, Result},
};

pub(super) enum Access {
    /// Whoever sends the token with this hash. Comparing hashes takes a time that says nothing of
    /// the token.
    Token(String),
    ThisMachine,
    Anyone,
}

impl Access {
    /// The `settings` must have been checked.
    pub(super) fn new(settings: &ServingSettings) -> Self {
        match &settings.token {
            Some(token) => Self::Token(hash(token)),
            None if settings.listen.ip().is_loopback() => Self::ThisMachine,
            None => Self::Anyone,
        }
    }

    pub(super) fn check(&self, method: &Method, headers: &HeaderMap) -> Result<()> {
        match self {
            Self::Token(hashed) => match bearer(headers) {
                Some(token) if hash(token) == *hashed => Ok(()),
                Some(_) => Err(ApiError::unauthorized("the token is wrong")),
                None => Err(ApiError::unauthorized(
                    "send the token as `Authorization: Bearer …`",
                )),
            },
            Self::ThisMachine => {
                check_loopback_host(headers)?;
                check_origin(method, headers)
            }
            Self::Anyone => check_origin(method, headers),
        }
    }
}

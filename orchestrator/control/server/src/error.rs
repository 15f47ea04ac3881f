use std::fmt::Display;

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use millrace_api::Problem;
use millrace_artifacts::RemoteError;
use millrace_contract::{Failure, FailureKind};
use millrace_pipeline::file::Diagnostic;
use tokio::task::JoinError;

pub(crate) type Result<T, E = ApiError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Database(#[from] millrace_db::Error),
    #[error("{0}")]
    Settings(String),
    #[error("{0}")]
    Listen(String),
    #[error("could not claim the artifact store for this database: {0}")]
    Claim(String),
}

/// A refusal, sent as an RFC 9457 problem.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub(crate) struct ApiError {
    pub(crate) status: StatusCode,
    pub(crate) detail: String,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self {
            status,
            detail: detail.into(),
            diagnostics: Vec::new(),
        }
    }

    pub(crate) fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(crate) fn unauthorized(detail: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, detail)
    }

    pub(crate) fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub(crate) fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub(crate) fn wrong_method() -> Self {
        let detail = "the route does not take this method";
        Self::new(StatusCode::METHOD_NOT_ALLOWED, detail)
    }

    pub(crate) fn conflict(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    /// The request is well formed, but what it asks for cannot be done.
    pub(crate) fn unprocessable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub(crate) fn no_such_run(name: impl Display) -> Self {
        Self::not_found(format!("there is no run `{name}`"))
    }

    pub(crate) fn key_reused() -> Self {
        Self::unprocessable("this Idempotency-Key was used before with another request")
    }

    pub(crate) fn lease_ended() -> Self {
        Self::new(StatusCode::GONE, "the executor's lease has ended")
    }

    pub(crate) fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    pub(crate) fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "internal error");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
    }

    pub(crate) fn invalid_pipeline(diagnostics: Vec<Diagnostic>) -> Self {
        let mut detail = match diagnostics.first() {
            Some(first) => format!("line {}: {}", first.line, first.message),
            None => "the pipeline is not valid".to_owned(),
        };
        if diagnostics.len() > 1 {
            detail += &format!(" (and {} more)", diagnostics.len() - 1);
        }
        Self {
            diagnostics,
            ..Self::unprocessable(detail)
        }
    }

    pub(crate) fn is_outage(&self) -> bool {
        self.status == StatusCode::SERVICE_UNAVAILABLE
    }
}

impl From<millrace_db::Error> for ApiError {
    fn from(error: millrace_db::Error) -> Self {
        use millrace_db::Error;
        match error {
            Error::Unavailable(_) | Error::Stuck(_) | Error::Setup(_) => {
                Self::unavailable(error.to_string())
            }
            Error::BadValue(why) => {
                Self::bad_request(format!("a value in the request cannot be stored: {why}"))
            }
            Error::Internal(_) => Self::internal(error),
        }
    }
}

/// For the store, and for guests that the server has a worker run.
impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        match failure.kind {
            FailureKind::Corrupt => Self::not_found(failure.message),
            FailureKind::Error => Self::new(StatusCode::INSUFFICIENT_STORAGE, failure.message),
            _ => Self::unprocessable(failure.message),
        }
    }
}

/// Executors wait out a 503, and so an outage of the store.
impl From<RemoteError> for ApiError {
    fn from(error: RemoteError) -> Self {
        if error.transient {
            return Self::unavailable(error.failure.message);
        }
        error.failure.into()
    }
}

impl From<JoinError> for ApiError {
    fn from(error: JoinError) -> Self {
        Self::internal(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = self.status;
        let problem = Problem {
            kind: "about:blank".to_owned(),
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            status: status.as_u16(),
            detail: self.detail,
            diagnostics: self.diagnostics,
        };
        let content_type = [(header::CONTENT_TYPE, "application/problem+json")];
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "1")]),
            _ => None,
        };
        (status, content_type, advice, axum::Json(problem)).into_response()
    }
}

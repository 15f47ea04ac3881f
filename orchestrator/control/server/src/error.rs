use std::fmt::Display;

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use millrace_api::Problem;
use millrace_contract::{Failure, FailureKind};
use millrace_pipeline::file::Diagnostic;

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

    pub(crate) fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub(crate) fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub(crate) fn conflict(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    /// The request is well formed, but what it asks for cannot be done.
    pub(crate) fn unprocessable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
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
        let detail = match &diagnostics[..] {
            [] => "the pipeline is not valid".to_owned(),
            [only] => format!("line {}: {}", only.line, only.message),
            [first, rest @ ..] => format!(
                "line {}: {} (and {} more)",
                first.line,
                first.message,
                rest.len()
            ),
        };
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

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self {
            status,
            detail,
            diagnostics,
        } = self;
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        let problem = Problem {
            kind: "about:blank".to_owned(),
            title,
            status: status.as_u16(),
            detail,
            diagnostics,
        };
        let mut response = (status, axum::Json(problem)).into_response();
        let headers = response.headers_mut();
        headers.insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/problem+json"),
        );
        match status {
            StatusCode::UNAUTHORIZED => {
                headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::SERVICE_UNAVAILABLE => {
                headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"))
            }
            _ => None,
        };
        response
    }
}

//! axum's extractors, but refusing with a problem document.

use std::time::Duration;

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Request},
    http::{HeaderMap, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use millrace_api::{
    Page, Submission,
    limits::{DEFAULT_PAGE, MAX_BODY_BYTES, MAX_PAGE, MAX_WAIT_MS},
};
use millrace_contract::Digest;
use serde::{Serialize, de::DeserializeOwned};

use crate::error::ApiError;

const BODY_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct Path<T>(pub(crate) T);
pub(crate) struct Query<T>(pub(crate) T);

/// As a request, an empty body reads as `{}`.
pub(crate) struct Json<T>(pub(crate) T);

/// A pipeline file as YAML, or a [`Submission`] as JSON.
pub(crate) struct Submitted {
    pub(crate) submission: Submission,
    /// Of the body, to tell a repeated request from another under the same idempotency key.
    pub(crate) digest: Digest,
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0))
            .map_err(|refusal| ApiError::bad_request(refusal.body_text()))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query
            .map(|query| Self(query.0))
            .map_err(|refusal| ApiError::bad_request(refusal.body_text()))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let is_json = media_type(request.headers()) == "application/json";
        match &read_body(request).await?[..] {
            [] => parse_json(b"{}").map(Self),
            body if is_json => parse_json(body).map(Self),
            _ => Err(unsupported("application/json")),
        }
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

impl<S: Send + Sync> FromRequest<S> for Submitted {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let media_type = media_type(request.headers());
        let body = read_body(request).await?;
        let submission = match media_type.as_str() {
            "application/json" => parse_json(&body)?,
            "application/yaml" | "application/x-yaml" | "text/yaml" | "text/x-yaml" => {
                Submission::new(str::from_utf8(&body).map_err(|error| {
                    ApiError::bad_request(format!("the pipeline is not UTF-8: {error}"))
                })?)
            }
            _ => return Err(unsupported("application/yaml or application/json")),
        };
        Ok(Self {
            submission,
            digest: Digest::of(&body),
        })
    }
}

/// The length that the request declares, if it does.
pub(crate) fn declared_length(headers: &HeaderMap) -> Option<u64> {
    headers
        .get(header::CONTENT_LENGTH)?
        .to_str()
        .ok()?
        .parse()
        .ok()
}

pub(crate) fn too_large(limit: u64) -> ApiError {
    ApiError::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the body is over the limit of {limit} bytes"),
    )
}

pub(crate) fn page_size(limit: Option<u32>) -> Result<u32, ApiError> {
    Some(limit.unwrap_or(DEFAULT_PAGE))
        .filter(|limit| (1..=MAX_PAGE).contains(limit))
        .ok_or_else(|| ApiError::bad_request(format!("`limit` must be from 1 to {MAX_PAGE}")))
}

pub(crate) fn wait_time(wait_ms: Option<u64>) -> Result<Duration, ApiError> {
    Some(wait_ms.unwrap_or(0))
        .filter(|wait| *wait <= MAX_WAIT_MS)
        .map(Duration::from_millis)
        .ok_or_else(|| ApiError::bad_request(format!("`wait_ms` must be at most {MAX_WAIT_MS}")))
}

/// Reads the numbers that [`page`] wrote.
pub(crate) fn cursor<const N: usize, T: std::str::FromStr>(
    text: Option<&str>,
) -> Result<Option<[T; N]>, ApiError> {
    let parse = |text: &str| {
        text.split('.')
            .map(|part| part.parse().ok())
            .collect::<Option<Vec<T>>>()?
            .try_into()
            .ok()
    };
    let invalid = || ApiError::bad_request("`cursor` is not one that this route gave");
    text.map(|text| parse(text).ok_or_else(invalid)).transpose()
}

/// A page of `size` from rows with their cursors. One row more than that shows that there is a next page.
pub(crate) fn page<const N: usize, C: ToString, T>(
    mut rows: Vec<([C; N], T)>,
    size: u32,
) -> Page<T> {
    let has_more = rows.len() > size as usize;
    rows.truncate(size as usize);
    let last = rows.last().filter(|_| has_more);
    let next = last.map(|(cursor, _)| cursor.each_ref().map(C::to_string).join("."));
    Page {
        items: rows.into_iter().map(|(_, item)| item).collect(),
        next,
    }
}

async fn read_body(request: Request) -> Result<Bytes, ApiError> {
    if declared_length(request.headers()).is_some_and(|length| length > MAX_BODY_BYTES as u64) {
        return Err(too_large(MAX_BODY_BYTES as u64));
    }
    match tokio::time::timeout(
        BODY_TIMEOUT,
        axum::body::to_bytes(request.into_body(), MAX_BODY_BYTES),
    )
    .await
    {
        Ok(Ok(body)) => Ok(body),
        // If instead the connection broke, nobody is there to read this.
        Ok(Err(_)) => Err(too_large(MAX_BODY_BYTES as u64)),
        Err(_) => Err(ApiError::new(
            StatusCode::REQUEST_TIMEOUT,
            "the body took too long to arrive",
        )),
    }
}

fn parse_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(body).map_err(|error| match error.classify() {
        serde_json::error::Category::Data => {
            ApiError::unprocessable(format!("the body is not as expected: {error}"))
        }
        _ => ApiError::bad_request(format!("the body is not JSON: {error}")),
    })
}

fn media_type(headers: &HeaderMap) -> String {
    let value = headers
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    value
        .split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase()
}

fn unsupported(wanted: &str) -> ApiError {
    ApiError::new(
        StatusCode::UNSUPPORTED_MEDIA_TYPE,
        format!("send the body as {wanted}"),
    )
}

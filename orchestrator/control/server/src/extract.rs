//! axum's extractors, but refusing with a problem document.

use std::{str::FromStr, time::Duration};

use axum::{
    body::{Body, Bytes},
    extract::{FromRequest, FromRequestParts, Request},
    http::{HeaderMap, HeaderName, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use futures_util::StreamExt;
use millrace_api::{
    Page, Submission,
    limits::{DEFAULT_PAGE, MAX_BODY_BYTES, MAX_PAGE, MAX_PREDICT_ROWS, MAX_WAIT_MS},
};
use millrace_contract::Digest;
use serde::{Serialize, de::DeserializeOwned};

use crate::error::{ApiError, Result};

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

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(path) => Ok(Self(path.0)),
            Err(refusal) => Err(ApiError::bad_request(refusal.body_text())),
        }
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        match axum::extract::Query::try_from_uri(&parts.uri) {
            Ok(query) => Ok(Self(query.0)),
            Err(refusal) => Err(ApiError::bad_request(refusal.body_text())),
        }
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        parse_json(&read_json(request).await?).map(Self)
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

impl<S: Send + Sync> FromRequest<S> for Submitted {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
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
        let digest = Digest::of(&body);
        Ok(Self { submission, digest })
    }
}

/// Refuses a request that declares a body of more than `limit` bytes.
pub(crate) fn check_declared_length(headers: &HeaderMap, limit: u64) -> Result<()> {
    match header_text(headers, header::CONTENT_LENGTH).parse::<u64>() {
        Ok(length) if length > limit => Err(too_large(limit)),
        _ => Ok(()),
    }
}

pub(crate) fn too_large(limit: u64) -> ApiError {
    let detail = format!("the body is over the limit of {limit} bytes");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
}

pub(crate) fn check_row_count(rows: usize) -> Result<()> {
    if rows > MAX_PREDICT_ROWS {
        let detail = format!("send at most {MAX_PREDICT_ROWS} rows at once");
        return Err(ApiError::unprocessable(detail));
    }
    Ok(())
}

pub(crate) fn page_size(limit: Option<u32>) -> Result<u32> {
    let limit = limit.unwrap_or(DEFAULT_PAGE);
    if !(1..=MAX_PAGE).contains(&limit) {
        let detail = format!("`limit` must be from 1 to {MAX_PAGE}");
        return Err(ApiError::bad_request(detail));
    }
    Ok(limit)
}

pub(crate) fn wait_time(wait_ms: Option<u64>) -> Result<Duration> {
    if wait_ms > Some(MAX_WAIT_MS) {
        let detail = format!("`wait_ms` must be at most {MAX_WAIT_MS}");
        return Err(ApiError::bad_request(detail));
    }
    Ok(Duration::from_millis(wait_ms.unwrap_or(0)))
}

/// Reads the numbers that [`page`] wrote.
pub(crate) fn cursor<const N: usize, T: FromStr>(text: Option<&str>) -> Result<Option<[T; N]>> {
    let Some(text) = text else { return Ok(None) };
    let numbers: Option<Vec<T>> = text.split('.').map(|part| part.parse().ok()).collect();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .map(Some)
        .ok_or_else(|| ApiError::bad_request("`cursor` is not one that this route gave"))
}

/// A page of `size` from rows with their cursors. One more row than that shows that there is a next
/// page.
pub(crate) fn page<const N: usize, C: ToString, T>(
    mut rows: Vec<([C; N], T)>,
    size: u32,
) -> Page<T> {
    let mut next = None;
    if rows.len() > size as usize {
        rows.truncate(size as usize);
        let last = rows.last();
        next = last.map(|(cursor, _)| cursor.each_ref().map(C::to_string).join("."));
    }
    Page {
        items: rows.into_iter().map(|(_, item)| item).collect(),
        next,
    }
}

/// The text that [`Json`] would parse.
pub(crate) async fn read_json(request: Request) -> Result<Bytes> {
    let is_json = media_type(request.headers()) == "application/json";
    let body = read_body(request).await?;
    if body.is_empty() {
        return Ok(Bytes::from_static(b"{}"));
    }
    if !is_json {
        return Err(unsupported("application/json"));
    }
    Ok(body)
}

/// Reads a refused request's body in the background, and keeps none of it. Left unread, it would
/// reset the connection, and a client that is still sending would never see the refusal.
pub(crate) fn discard(body: Body) {
    let mut chunks = body.into_data_stream();
    let reading = async move {
        let mut bytes = 0;
        while let Some(Ok(chunk)) = chunks.next().await {
            bytes += chunk.len();
            if bytes > MAX_BODY_BYTES {
                break;
            }
        }
    };
    tokio::spawn(tokio::time::timeout(BODY_TIMEOUT, reading));
}

async fn read_body(request: Request) -> Result<Bytes> {
    check_declared_length(request.headers(), MAX_BODY_BYTES as u64)?;
    let reading = axum::body::to_bytes(request.into_body(), MAX_BODY_BYTES);
    match tokio::time::timeout(BODY_TIMEOUT, reading).await {
        Ok(Ok(body)) => Ok(body),
        // If instead the connection broke, nobody is there to read this.
        Ok(Err(_)) => Err(too_large(MAX_BODY_BYTES as u64)),
        Err(_) => Err(ApiError::new(
            StatusCode::REQUEST_TIMEOUT,
            "the body took too long to arrive",
        )),
    }
}

pub(crate) fn parse_json<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| match error.classify() {
        serde_json::error::Category::Data => {
            ApiError::unprocessable(format!("the body is not as expected: {error}"))
        }
        _ => ApiError::bad_request(format!("the body is not JSON: {error}")),
    })
}

/// Empty if there is no such header, or it is not text.
pub(crate) fn header_text(headers: &HeaderMap, name: HeaderName) -> &str {
    let text = headers.get(name).and_then(|value| value.to_str().ok());
    text.unwrap_or_default()
}

fn media_type(headers: &HeaderMap) -> String {
    let value = header_text(headers, header::CONTENT_TYPE);
    let (media_type, _parameters) = value.split_once(';').unwrap_or((value, ""));
    media_type.trim().to_ascii_lowercase()
}

fn unsupported(wanted: &str) -> ApiError {
    let detail = format!("send the body as {wanted}");
    ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, detail)
}

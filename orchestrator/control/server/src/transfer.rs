//! Streaming files in and out of requests.

use std::{io::Write, path::Path, time::Duration};

use axum::{
    body::Body,
    extract::Request,
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::StreamExt;
use millrace_api::limits::MAX_OBJECT_BYTES;
use millrace_artifacts::{RemoteError, Store};
use millrace_contract::{Digest, Failure};
use tokio::runtime::Handle;
use tokio_util::io::ReaderStream;

use crate::{
    app::App,
    error::ApiError,
    extract::{declared_length, too_large},
};

const CHUNK_BYTES: usize = 1 << 20;
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// Any bytes, in the OpenAPI document.
#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
pub(crate) struct Binary(#[expect(dead_code, reason = "only described")] Vec<u8>);

/// Executors wait out a 503, and so an outage of the store.
impl From<RemoteError> for ApiError {
    fn from(RemoteError { failure, transient }: RemoteError) -> Self {
        if transient {
            Self::unavailable(failure.message)
        } else {
            failure.into()
        }
    }
}

/// The bytes are not checked on the way out: the reader has the digest.
pub(crate) async fn send_object(app: &App, digest: Digest) -> Result<Response, ApiError> {
    let response = match app.store.clone() {
        Store::Folder(folder) => send_file(&folder.path(digest)).await.ok(),
        Store::Bucket(bucket) => {
            let found = app.blocking(move |_| bucket.stream(digest)).await??;
            found.map(|(length, chunks)| octets(length, Body::from_stream(chunks)))
        }
    };
    response.ok_or_else(|| no_such_object(digest))
}

/// A client that finds an object here will not upload it, so it must stay until its run is submitted.
pub(crate) async fn hold_object(app: &App, digest: Digest) -> Result<(), ApiError> {
    let missing = app
        .blocking(move |app| app.store.touch(&[digest]))
        .await??;
    missing.map(no_such_object).map_or(Ok(()), Err)
}

fn no_such_object(digest: Digest) -> ApiError {
    ApiError::not_found(format!("the store has no object {digest}"))
}

pub(crate) async fn send_file(path: &Path) -> std::io::Result<Response> {
    let file = tokio::fs::File::open(path).await?;
    let length = file.metadata().await?.len();
    Ok(octets(
        length,
        Body::from_stream(ReaderStream::with_capacity(file, CHUNK_BYTES)),
    ))
}

fn octets(length: u64, body: Body) -> Response {
    let kind = "application/octet-stream".to_owned();
    (
        [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_LENGTH, length.to_string()),
        ],
        body,
    )
        .into_response()
}

/// Returns once the object is durable.
pub(crate) async fn receive_any_object(app: &App, request: Request) -> Result<Digest, ApiError> {
    app.blocking(move |app| app.store.receive(|writer| copy_body(request, writer)))
        .await?
}

pub(crate) async fn receive_object(
    app: &App,
    digest: Digest,
    request: Request,
) -> Result<(), ApiError> {
    match receive_any_object(app, request).await? {
        received if received == digest => Ok(()),
        received => Err(ApiError::unprocessable(format!(
            "the body's digest is {received}, not {digest}"
        ))),
    }
}

/// Blocks.
pub(crate) fn copy_body(request: Request, to: &mut dyn Write) -> Result<(), ApiError> {
    let mut allowed = Some(MAX_OBJECT_BYTES)
        .filter(|limit| declared_length(request.headers()).unwrap_or(0) <= *limit);
    let mut chunks = request.into_body().into_data_stream();
    while let Some(left) = allowed {
        let next = Handle::current()
            .block_on(async { tokio::time::timeout(STALL_TIMEOUT, chunks.next()).await });
        let Some(chunk) = next.map_err(|_| ApiError::bad_request("the upload stalled"))? else {
            return Ok(());
        };
        let chunk = chunk
            .map_err(|error| ApiError::bad_request(format!("the upload broke off: {error}")))?;
        to.write_all(&chunk)
            .map_err(|error| Failure::io("save the upload", &error))?;
        allowed = left.checked_sub(chunk.len() as u64);
    }
    Err(too_large(MAX_OBJECT_BYTES))
}

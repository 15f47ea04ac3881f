//! Stored objects, by digest.

use axum::{extract::Request, http::Method, response::Response};
use millrace_contract::Digest;

use super::prelude::*;
use crate::{
    claims,
    transfer::{Binary, hold_object, receive_object, send_object},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(download_artifact, upload_artifact))
        .routes(routes!(forget_claim))
}

/// Download an object
///
/// `HEAD` says whether it is there.
#[utoipa::path(get, path = "/artifacts/{digest}", tag = "artifacts",
    security(("token" = ["viewer"])), params(("digest" = Digest, Path)),
    responses((status = 200, body = Binary, content_type = "application/octet-stream",
        description = "Its bytes.")))]
async fn download_artifact(
    State(app): State<App>,
    _: Viewer,
    Path(digest): Path<Digest>,
    method: Method,
) -> Result<Response> {
    if method == Method::HEAD {
        hold_object(&app, digest).await?;
    }
    send_object(&app, digest).await
}

/// Upload an object under its BLAKE3 digest
#[utoipa::path(put, path = "/artifacts/{digest}", tag = "artifacts",
    security(("token" = ["operator"])), params(("digest" = Digest, Path)),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 204, description = "It is stored.")))]
async fn upload_artifact(
    State(app): State<App>,
    _: Operator,
    Path(digest): Path<Digest>,
    request: Request,
) -> Result<NoContent> {
    receive_object(&app, digest, request).await?;
    Ok(NoContent)
}

/// Stop keeping objects for a database that no longer uses the store
#[utoipa::path(delete, path = "/gc/claims/{claim}", tag = "system", security(("token" = ["admin"])),
    params(("claim" = String, Path, description = "An `id` from what `/gc` says is `claimed`.")),
    responses((status = 204, description = "The next collection may remove what only it kept.")))]
async fn forget_claim(
    State(app): State<App>,
    _: Admin,
    Path(id): Path<String>,
) -> Result<NoContent> {
    claims::forget(&app, id).await?;
    Ok(NoContent)
}

//! The server itself.

use axum::{http::header, response::IntoResponse};
use millrace_api::{Collect, Collected, Identity, Retention};
use prometheus_client::encoding::prometheus_text;

use super::prelude::*;
use crate::{caller::Caller, jobs::retention};

/// Refuses `?dry_run=true`, which would otherwise be passed over while things are removed.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct NoQuery {}

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(get_identity))
        .routes(routes!(get_openapi))
        .routes(routes!(collect_garbage))
}

pub(super) fn probes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(healthz))
        .routes(routes!(readyz))
        .routes(routes!(metrics))
}

/// Who the token says you are
#[utoipa::path(get, path = "/me", tag = "system", security(("token" = [])),
    responses((status = 200, body = Identity, description = "The token's name and role.")))]
async fn get_identity(caller: Caller) -> Json<Identity> {
    Json(caller.into_identity())
}

/// This document
#[utoipa::path(get, path = "/openapi.json", tag = "system",
    responses((status = 200, body = Object, description = "OpenAPI 3.1.")))]
async fn get_openapi() -> impl IntoResponse {
    let content_type = [(header::CONTENT_TYPE, "application/json")];
    (content_type, super::openapi())
}

/// Remove old runs, logs and artifacts
///
/// What the request leaves out is kept for as long as the server itself keeps it.
#[utoipa::path(post, path = "/gc", tag = "system", security(("token" = ["admin"])),
    request_body(content = Option<Collect>),
    responses((status = 200, body = Collected, description = "What was removed, or would be.")))]
async fn collect_garbage(
    State(app): State<App>,
    _: Admin,
    _: Query<NoQuery>,
    Json(asked): Json<Collect>,
) -> Reply<Collected> {
    let keep = match &app.shared {
        Some(shared) if shared.owner.is_none() => shared.retention.unwrap_or(keep_all(&asked)),
        // A local command or `millrace ui` has no settings of its own.
        _ => Retention::default(),
    };
    retention::collect(&app, keep.except(asked)).await.map(Json)
}

/// The settings of a server that removes nothing unasked.
fn keep_all(asked: &Collect) -> Retention {
    let mut keep = Retention {
        runs_seconds: Retention::FOR_EVER,
        logs_seconds: Retention::FOR_EVER,
        artifacts_seconds: Retention::FOR_EVER,
        ..Retention::default()
    };
    // Removing runs or artifacts frees space only if their objects may then go.
    if asked.runs_seconds.is_none() && asked.artifacts_seconds.is_none() {
        keep.grace_seconds = Retention::FOR_EVER;
    }
    keep
}

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", tag = "system",
    responses((status = 200, body = String, description = "It is.")))]
async fn healthz() -> &'static str {
    "ok\n"
}

/// Whether the server can write to the primary database, and dispatch work
#[utoipa::path(get, path = "/readyz", tag = "system",
    responses((status = 200, body = String, description = "It can.")))]
async fn readyz(State(app): State<App>) -> Result<&'static str> {
    // Anyone may ask, so the cause, which names hosts, is left to the log.
    if app.dispatcher.status.is_failing() || app.db.check().await.is_err() {
        return Err(ApiError::unavailable("the database is unavailable"));
    }
    Ok("ok\n")
}

/// Counts and queue sizes, for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "system",
    responses((status = 200, body = String, description = "Prometheus's text format.")))]
async fn metrics(State(app): State<App>) -> impl IntoResponse {
    let content_type = [(header::CONTENT_TYPE, prometheus_text::CONTENT_TYPE)];
    (content_type, app.dispatcher.status.metrics.expose())
}

//! The server itself.

use axum::{http::header, response::IntoResponse};
use millrace_api::{Collect, Collected, Identity, Retention};

use super::prelude::*;
use crate::{
    auth::{Admin, Caller},
    jobs::retention,
};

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
    Json(Identity {
        name: caller.name,
        role: caller.role,
        version: env!("CARGO_PKG_VERSION").to_owned(),
    })
}

/// This document
#[utoipa::path(get, path = "/openapi.json", tag = "system", responses((status = 200, body = Object, description = "OpenAPI 3.1.")))]
async fn get_openapi() -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, "application/json")],
        super::openapi(),
    )
}

/// Remove old runs, logs and artifacts
///
/// What the request leaves out is kept for as long as the server itself keeps it.
#[utoipa::path(post, path = "/gc", tag = "system", security(("token" = ["admin"])), request_body(content = Option<Collect>),
    responses((status = 200, body = Collected, description = "What was removed, or would be.")))]
async fn collect_garbage(
    State(app): State<App>,
    _: Admin,
    _: Query<NoQuery>,
    Json(asked): Json<Collect>,
) -> Reply<Collected> {
    let (usual, ever) = (Retention::default(), Retention::FOR_EVER);
    // Removing runs or artifacts frees space only once their objects, which nothing names any more, may go.
    let grace_seconds = asked
        .runs_seconds
        .or(asked.artifacts_seconds)
        .map_or(ever, |_| usual.grace_seconds);
    let nothing_old = Retention {
        runs_seconds: ever,
        logs_seconds: ever,
        artifacts_seconds: ever,
        grace_seconds,
        ..usual
    };
    // A local command or `millrace ui` has no settings of its own.
    let server = app.shared.as_ref().filter(|shared| shared.owner.is_none());
    let own = server.map_or(usual, |shared| shared.retention.unwrap_or(nothing_old));
    retention::collect(&app, own.except(asked)).await.map(Json)
}

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", tag = "system", responses((status = 200, body = String, description = "It is.")))]
async fn healthz() -> &'static str {
    "ok\n"
}

/// Whether the server can write to the primary database, and dispatch work
#[utoipa::path(get, path = "/readyz", tag = "system", responses((status = 200, body = String, description = "It can.")))]
async fn readyz(State(app): State<App>) -> Result<&'static str, ApiError> {
    // Anyone may ask, so the cause, which names hosts, is left to the log.
    if app.dispatcher.is_failing() || app.db.check().await.is_err() {
        return Err(ApiError::unavailable("the database is unavailable"));
    }
    Ok("ok\n")
}

/// Counts and queue sizes, for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "system", responses((status = 200, body = String, description = "Prometheus's text format.")))]
async fn metrics(State(app): State<App>) -> impl IntoResponse {
    (
        [(
            header::CONTENT_TYPE,
            "text/plain; version=0.0.4; charset=utf-8",
        )],
        app.dispatcher.metrics.expose(),
    )
}

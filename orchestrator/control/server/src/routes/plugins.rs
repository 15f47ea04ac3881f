//! Pushed plugins.

use millrace_api::{Plugin, PushPlugin};
use millrace_contract::PluginInfo;
use millrace_pipeline::server_steps::check_name;

use super::prelude::*;
use crate::compile::describe;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_plugins, push_plugin))
        .routes(routes!(get_plugin))
}

/// List pushed plugins
#[utoipa::path(get, path = "/plugins", tag = "plugins", security(("token" = ["viewer"])),
    responses((status = 200, body = Vec<Plugin>, description = "By name, newest first.")))]
async fn list_plugins(State(app): State<App>, _: Viewer) -> Reply<Vec<Plugin>> {
    Ok(Json(app.db.plugins().await?))
}

/// Publish an uploaded plugin under the name and version that it gives itself
///
/// A version never changes: the same bytes again do nothing, and others are refused.
#[utoipa::path(post, path = "/plugins", tag = "plugins", security(("token" = ["operator"])),
    request_body = PushPlugin,
    responses((status = 200, body = Plugin, description = "The plugin.")))]
async fn push_plugin(
    State(app): State<App>,
    _: Operator,
    Json(PushPlugin { digest }): Json<PushPlugin>,
) -> Reply<Plugin> {
    let info = app.blocking(move |app| describe(app, digest)).await??;
    let PluginInfo { name, version, .. } = &info;
    if name.is_empty() {
        return Err(ApiError::unprocessable(
            "a plain WASI command has no name or version to push it under; use it by its path",
        ));
    }
    check_name("a plugin's name", name).map_err(ApiError::unprocessable)?;
    check_name("a plugin's version", &version.replace('+', "-"))
        .map_err(ApiError::unprocessable)?;
    app.db.push_plugin(&info, digest).await?;
    match app.db.plugin(name, version).await? {
        Some(pushed) if pushed.digest == digest => Ok(Json(pushed)),
        _ => Err(ApiError::conflict(format!(
            "{name}@{version} was pushed before with other bytes; give this one a new version"
        ))),
    }
}

/// Show a pushed plugin
#[utoipa::path(get, path = "/plugins/{ref}", tag = "plugins", security(("token" = ["viewer"])),
    params(("ref" = String, Path, description = "`NAME@VERSION`")),
    responses((status = 200, body = Plugin, description = "The plugin.")))]
async fn get_plugin(
    State(app): State<App>,
    _: Viewer,
    Path(reference): Path<String>,
) -> Reply<Plugin> {
    let (name, version) = reference.split_once('@').unwrap_or((&reference, ""));
    let found = app.db.plugin(name, version).await?.map(Json);
    found.ok_or_else(|| ApiError::not_found(format!("no plugin `{reference}` has been pushed")))
}

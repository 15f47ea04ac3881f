//! The executors and pools, as operators see and steer them.

use std::collections::HashMap;

use millrace_api::{ExecutorId, ExecutorStatus, HeldTask, Pool, PoolLimit, Relabel};
use millrace_pipeline::file::check_pool;

use super::prelude::*;
use crate::dispatch::{Command, Steer};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_executors))
        .routes(routes!(relabel))
        .routes(routes!(cordon))
        .routes(routes!(uncordon))
        .routes(routes!(drain))
        .routes(routes!(list_pools))
        .routes(routes!(set_pool, remove_pool))
}

/// List the executors that have a lease
#[utoipa::path(get, path = "/executors", tag = "executors", security(("token" = ["viewer"])),
    responses((status = 200, body = Vec<ExecutorStatus>, description = "Oldest first.")))]
async fn list_executors(State(app): State<App>, _: Viewer) -> Reply<Vec<ExecutorStatus>> {
    executors(&app).await.map(Json)
}

/// Change an executor's labels
///
/// Its running tasks are left alone.
#[utoipa::path(post, path = "/executors/{id}/labels", tag = "executors",
    security(("token" = ["operator"])), params(("id" = ExecutorId, Path)), request_body = Relabel,
    responses((status = 200, body = ExecutorStatus, description = "The executor.")))]
async fn relabel(
    State(app): State<App>,
    _: Operator,
    Path(id): Path<ExecutorId>,
    Json(change): Json<Relabel>,
) -> Reply<ExecutorStatus> {
    steer(&app, id, Steer::Relabel(change)).await
}

/// Give an executor no more work
#[utoipa::path(post, path = "/executors/{id}/cordon", tag = "executors",
    security(("token" = ["operator"])), params(("id" = ExecutorId, Path)),
    responses((status = 200, body = ExecutorStatus, description = "The executor.")))]
async fn cordon(
    State(app): State<App>,
    _: Operator,
    Path(id): Path<ExecutorId>,
) -> Reply<ExecutorStatus> {
    steer(&app, id, Steer::Cordon).await
}

/// Give an executor work again
#[utoipa::path(post, path = "/executors/{id}/uncordon", tag = "executors",
    security(("token" = ["operator"])), params(("id" = ExecutorId, Path)),
    responses((status = 200, body = ExecutorStatus, description = "The executor.")))]
async fn uncordon(
    State(app): State<App>,
    _: Operator,
    Path(id): Path<ExecutorId>,
) -> Reply<ExecutorStatus> {
    steer(&app, id, Steer::Uncordon).await
}

/// Cordon an executor and move its work
///
/// Its tasks save a checkpoint and go on elsewhere, at no cost in retries.
#[utoipa::path(post, path = "/executors/{id}/drain", tag = "executors",
    security(("token" = ["operator"])), params(("id" = ExecutorId, Path)),
    responses((status = 200, body = ExecutorStatus,
        description = "The executor, with the work that has yet to leave.")))]
async fn drain(
    State(app): State<App>,
    _: Operator,
    Path(id): Path<ExecutorId>,
) -> Reply<ExecutorStatus> {
    steer(&app, id, Steer::Drain).await
}

/// List the pools that have a limit or are in use
#[utoipa::path(get, path = "/pools", tag = "executors", security(("token" = ["viewer"])),
    responses((status = 200, body = Vec<Pool>, description = "By name.")))]
async fn list_pools(State(app): State<App>, _: Viewer) -> Reply<Vec<Pool>> {
    Ok(Json(app.dispatcher.inspect(|engine| engine.pools()).await?))
}

/// Set how many of a pool's tasks may run at once
#[utoipa::path(put, path = "/pools/{name}", tag = "executors", security(("token" = ["operator"])),
    params(("name" = String, Path)), request_body = PoolLimit,
    responses((status = 204, description = "It is set.")))]
async fn set_pool(
    State(app): State<App>,
    _: Operator,
    Path(name): Path<String>,
    Json(PoolLimit { limit }): Json<PoolLimit>,
) -> Result<NoContent> {
    limit_pool(&app, name, Some(limit)).await
}

/// Unset a pool's limit
///
/// Its tasks then run one at a time.
#[utoipa::path(delete, path = "/pools/{name}", tag = "executors",
    security(("token" = ["operator"])), params(("name" = String, Path)),
    responses((status = 204, description = "It is unset.")))]
async fn remove_pool(
    State(app): State<App>,
    _: Operator,
    Path(name): Path<String>,
) -> Result<NoContent> {
    limit_pool(&app, name, None).await
}

async fn limit_pool(app: &App, name: String, limit: Option<u32>) -> Result<NoContent> {
    check_pool(&name).map_err(ApiError::unprocessable)?;
    let command = Command::SetPool(name, limit);
    app.dispatcher.execute(command).await?;
    Ok(NoContent)
}

async fn steer(app: &App, id: ExecutorId, change: Steer) -> Reply<ExecutorStatus> {
    app.dispatcher.execute(Command::Steer(id, change)).await?;
    let mut all = executors(app).await?.into_iter();
    let found = all.find(|status| status.id == id).map(Json);
    found.ok_or_else(|| ApiError::not_found("the executor has just left"))
}

async fn executors(app: &App) -> Result<Vec<ExecutorStatus>> {
    let mut work: HashMap<ExecutorId, Vec<HeldTask>> = HashMap::new();
    for (executor, task) in app.db.held_tasks().await? {
        work.entry(executor).or_default().push(task);
    }
    let stored = app.db.executors().await?;
    let statuses = stored.into_iter().map(|executor| ExecutorStatus {
        work: work.remove(&executor.id).unwrap_or_default(),
        id: executor.id,
        spec: executor.spec,
        draining: executor.draining,
        cordoned: executor.cordoned,
        joined_at: executor.joined_at,
        heartbeat_at: executor.heartbeat_at,
    });
    Ok(statuses.collect())
}

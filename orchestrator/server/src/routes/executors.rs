//! The executors' side of the protocol, and the list of them.

use std::collections::HashMap;

use millrace_api::{
    ExecutorStatus, HeldTask, Join, Lease, LogBatch, Orders, Outcome, Sync,
    limits::{MAX_LOG_LINE_BYTES, MAX_PROFILE_BYTES, MAX_STACKS_BYTES},
};
use millrace_core::{engine::Executor, ids::ExecutorId};
use millrace_step::Digest;

use super::prelude::*;
use crate::{
    auth::{AnExecutor, Viewer},
    dispatch::Command,
    news::Topic,
};

const MAX_SPEC_BYTES: usize = 16 << 10;
const MAX_CPU: u32 = 65_536;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_executors, join))
        .routes(routes!(leave))
        .routes(routes!(heartbeat))
        .routes(routes!(sync))
        .routes(routes!(ship_logs))
}

/// List the executors that have a lease
#[utoipa::path(get, path = "/executors", tag = "executors", security(("token" = ["viewer"])),
    responses((status = 200, body = Vec<ExecutorStatus>, description = "Oldest first.")))]
async fn list_executors(State(app): State<App>, _: Viewer) -> Reply<Vec<ExecutorStatus>> {
    let mut work: HashMap<ExecutorId, Vec<HeldTask>> = HashMap::new();
    for (executor, task) in app.db.held_tasks().await? {
        work.entry(executor).or_default().push(task);
    }
    let show = |executor: millrace_db::StoredExecutor| ExecutorStatus {
        work: work.remove(&executor.id).unwrap_or_default(),
        id: executor.id,
        spec: executor.spec,
        draining: executor.draining,
        joined_at: executor.joined_at,
        heartbeat_at: executor.heartbeat_at,
    };
    Ok(Json(app.db.executors().await?.into_iter().map(show).collect()))
}

/// Take a lease
#[utoipa::path(post, path = "/executors", tag = "executors", security(("token" = ["executor"])), request_body = Join,
    responses((status = 200, body = Lease, description = "The lease.")))]
async fn join(
    State(app): State<App>,
    AnExecutor(caller): AnExecutor,
    Json(Join { id, spec }): Json<Join>,
) -> Reply<Lease> {
    let size = serde_json::to_string(&spec).map_or(0, |json| json.len());
    if size > MAX_SPEC_BYTES || spec.name.contains(char::is_control) || spec.capacity.cpu > Some(MAX_CPU) {
        return Err(ApiError::unprocessable(format!(
            "an executor has a plain name, at most {MAX_CPU} cpu, and at most {MAX_SPEC_BYTES} bytes of labels and resources"
        )));
    }
    let executor = Box::new(Executor::new(id, spec, app.store_id(), false));
    app.dispatcher.execute(Command::Join { executor, token: caller.name, term: app.lease }).await?;
    Ok(Json(Lease { term_ms: app.lease.as_millis() as u64, store: app.store_id() }))
}

/// Give up a lease
#[utoipa::path(delete, path = "/executors/{id}", tag = "executors", security(("token" = ["executor"])),
    params(("id" = ExecutorId, Path)), responses((status = 204, description = "It has ended.")))]
async fn leave(
    State(app): State<App>,
    AnExecutor(caller): AnExecutor,
    Path(executor): Path<ExecutorId>,
) -> Result<StatusCode, ApiError> {
    let token = caller.own_token().map(str::to_owned);
    app.dispatcher.execute(Command::Leave { executor, token }).await.map(|_| StatusCode::NO_CONTENT)
}

/// Extend a lease
///
/// 410 means that it has been revoked, for good.
#[utoipa::path(post, path = "/executors/{id}/heartbeat", tag = "executors", security(("token" = ["executor"])),
    params(("id" = ExecutorId, Path)), responses((status = 204, description = "It is extended.")))]
async fn heartbeat(
    State(app): State<App>,
    AnExecutor(caller): AnExecutor,
    Path(id): Path<ExecutorId>,
) -> Result<StatusCode, ApiError> {
    app.db
        .heartbeat(id, caller.own_token())
        .await?
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(ApiError::lease_ended)
}

/// Report results and get work
#[utoipa::path(post, path = "/executors/{id}/sync", tag = "executors", security(("token" = ["executor"])),
    params(("id" = ExecutorId, Path)), request_body = Sync,
    responses((status = 200, body = Orders, description = "What to start and to stop.")))]
async fn sync(
    State(app): State<App>,
    AnExecutor(caller): AnExecutor,
    Path(id): Path<ExecutorId>,
    Json(sync): Json<Sync>,
) -> Reply<Orders> {
    // Once a damaged object is gone, every cache entry that names it misses.
    let damaged = sync.reports.iter().filter_map(|report| match &report.outcome {
        Outcome::Failed(failure) => failure.object,
        Outcome::Succeeded { .. } | Outcome::Returned => None,
    });
    for object in damaged.collect::<std::collections::BTreeSet<Digest>>() {
        app.blocking(move |app| app.store.verify_or_remove(object)).await?;
    }
    app.dispatcher.sync(id, caller.own_token().map(str::to_owned), sync).await.map(Json)
}

/// Store log lines and progress
///
/// Those of an attempt that the executor does not hold are dropped.
#[utoipa::path(post, path = "/executors/{id}/logs", tag = "executors", security(("token" = ["executor"])),
    params(("id" = ExecutorId, Path)), request_body = LogBatch, responses((status = 204, description = "They are stored.")))]
async fn ship_logs(
    State(app): State<App>,
    AnExecutor(caller): AnExecutor,
    Path(id): Path<ExecutorId>,
    Json(batch): Json<LogBatch>,
) -> Result<StatusCode, ApiError> {
    if batch.lines.iter().any(|line| line.text.len() > MAX_LOG_LINE_BYTES) {
        return Err(ApiError::unprocessable(format!(
            "a log line can have at most {MAX_LOG_LINE_BYTES} bytes"
        )));
    }
    let is_over = |text: &Option<String>, limit| text.as_ref().is_some_and(|text| text.len() > limit);
    if is_over(&batch.profile, MAX_PROFILE_BYTES) || is_over(&batch.stacks, MAX_STACKS_BYTES) {
        return Err(ApiError::unprocessable(format!(
            "a profile can have at most {MAX_PROFILE_BYTES} bytes, and a stack dump {MAX_STACKS_BYTES}"
        )));
    }
    if let Some(run) = app.db.append_log(id, caller.own_token(), &batch).await? {
        app.news.publish(run, Topic::Logs);
    }
    Ok(StatusCode::NO_CONTENT)
}

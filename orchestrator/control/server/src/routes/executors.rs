//! The executors' side of the protocol. Heartbeats have their own request and their own database
//! connection, so that a busy dispatcher costs nobody a lease.

use std::collections::BTreeSet;

use millrace_api::{
    Join, Lease, LogBatch, Orders, Outcome, Sync,
    limits::{MAX_LOG_LINE_BYTES, MAX_PROFILE_BYTES, MAX_STACKS_BYTES},
};
use millrace_engine::Executor;
use millrace_pipeline::ids::ExecutorId;

use super::prelude::*;
use crate::{
    dispatch::{self, Command, check_spec, has_long_json, store_long_json},
    news::Topic,
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(join))
        .routes(routes!(leave))
        .routes(routes!(heartbeat))
        .routes(routes!(sync))
        .routes(routes!(ship_logs))
}

/// Take a lease
#[utoipa::path(post, path = "/executors", tag = "executors", security(("token" = ["executor"])),
    request_body = Join, responses((status = 200, body = Lease, description = "The lease.")))]
async fn join(
    State(app): State<App>,
    AnExecutor(caller): AnExecutor,
    Json(Join { id, mut spec }): Json<Join>,
) -> Reply<Lease> {
    check_spec(&spec)?;
    if let Some(launched) = caller.launched_as
        && (launched != id || spec.private)
    {
        let detail = "this token is for one dedicated executor, and that is another";
        return Err(ApiError::forbidden(detail));
    }
    spec.dedicated = caller.launched_as.is_some();
    let joining = Box::new(dispatch::Join {
        executor: Executor::new(id, spec, app.store_id(), false),
        token: caller.name,
        term: app.lease,
    });
    app.dispatcher.execute(Command::Join(joining)).await?;
    Ok(Json(Lease {
        term_ms: app.lease.as_millis() as u64,
        store: app.store_id(),
    }))
}

/// Give up a lease
#[utoipa::path(delete, path = "/executors/{id}", tag = "executors",
    security(("token" = ["executor"])), params(("id" = ExecutorId, Path)),
    responses((status = 204, description = "It has ended.")))]
async fn leave(
    State(app): State<App>,
    AnExecutor(caller): AnExecutor,
    Path(executor): Path<ExecutorId>,
) -> Result<NoContent> {
    let token = caller.own_token().map(str::to_owned);
    let command = Command::Leave { executor, token };
    app.dispatcher.execute(command).await?;
    Ok(NoContent)
}

/// Extend a lease
///
/// 410 means that it has been revoked, for good.
#[utoipa::path(post, path = "/executors/{id}/heartbeat", tag = "executors",
    security(("token" = ["executor"])), params(("id" = ExecutorId, Path)),
    responses((status = 204, description = "It is extended.")))]
async fn heartbeat(
    State(app): State<App>,
    AnExecutor(caller): AnExecutor,
    Path(id): Path<ExecutorId>,
) -> Result<NoContent> {
    if !app.db.heartbeat(id, caller.own_token()).await? {
        return Err(ApiError::lease_ended());
    }
    Ok(NoContent)
}

/// Report results and get work
#[utoipa::path(post, path = "/executors/{id}/sync", tag = "executors",
    security(("token" = ["executor"])), params(("id" = ExecutorId, Path)), request_body = Sync,
    responses((status = 200, body = Orders, description = "What to start and to stop.")))]
async fn sync(
    State(app): State<App>,
    AnExecutor(caller): AnExecutor,
    Path(id): Path<ExecutorId>,
    Json(mut sync): Json<Sync>,
) -> Reply<Orders> {
    // Once a damaged object is gone, every cache entry that names it misses.
    let mut damaged = BTreeSet::new();
    for report in &sync.reports {
        if let Outcome::Failed(failure) = &report.outcome {
            damaged.extend(failure.object);
        }
    }
    for object in damaged {
        app.blocking(move |app| app.store.verify_or_remove(object))
            .await?;
    }
    if sync.reports.iter().any(has_long_json) {
        let storing = app.blocking(move |app| {
            for report in &mut sync.reports {
                store_long_json(&app.store, report);
            }
            sync
        });
        sync = storing.await?;
    }
    let orders = app.dispatcher.sync(id, caller.own_token(), sync).await?;
    Ok(Json(orders))
}

/// Store log lines and progress
///
/// Those of an attempt that the executor does not hold are dropped.
#[utoipa::path(post, path = "/executors/{id}/logs", tag = "executors",
    security(("token" = ["executor"])), params(("id" = ExecutorId, Path)), request_body = LogBatch,
    responses((status = 204, description = "They are stored.")))]
async fn ship_logs(
    State(app): State<App>,
    AnExecutor(caller): AnExecutor,
    Path(id): Path<ExecutorId>,
    Json(batch): Json<LogBatch>,
) -> Result<NoContent> {
    let longest_line = batch.lines.iter().map(|line| line.text.len()).max();
    if longest_line > Some(MAX_LOG_LINE_BYTES) {
        let detail = format!("a log line can have at most {MAX_LOG_LINE_BYTES} bytes");
        return Err(ApiError::unprocessable(detail));
    }
    let profile_bytes = batch.profile.as_ref().map_or(0, String::len);
    let stacks_bytes = batch.stacks.as_ref().map_or(0, String::len);
    if profile_bytes > MAX_PROFILE_BYTES || stacks_bytes > MAX_STACKS_BYTES {
        return Err(ApiError::unprocessable(format!(
            "a profile can have at most {MAX_PROFILE_BYTES} bytes, and a stack dump \
             {MAX_STACKS_BYTES}"
        )));
    }
    if let Some(run) = app.db.append_log(id, caller.own_token(), &batch).await? {
        app.news.publish(run, Topic::Logs);
    }
    Ok(NoContent)
}

//! The executors' side of the protocol.

use millrace_api::{
    Join, Lease, LogBatch, Orders, Outcome, Sync,
    limits::{MAX_LOG_LINE_BYTES, MAX_PROFILE_BYTES, MAX_STACKS_BYTES},
};
use millrace_contract::Digest;
use millrace_engine::Executor;
use millrace_pipeline::ids::ExecutorId;

use super::prelude::*;
use crate::{
    auth::AnExecutor,
    dispatch::{Command, check_spec, has_long_json, store_long_json},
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
#[utoipa::path(post, path = "/executors", tag = "executors", security(("token" = ["executor"])), request_body = Join,
    responses((status = 200, body = Lease, description = "The lease.")))]
async fn join(
    State(app): State<App>,
    AnExecutor(caller): AnExecutor,
    Json(Join { id, mut spec }): Json<Join>,
) -> Reply<Lease> {
    check_spec(&spec)?;
    if caller
        .launched_as
        .is_some_and(|launched| launched != id || spec.private)
    {
        return Err(ApiError::forbidden(
            "this token is for one dedicated executor, and that is another",
        ));
    }
    spec.dedicated = caller.launched_as.is_some();
    let executor = Box::new(Executor::new(id, spec, app.store_id(), false));
    app.dispatcher
        .execute(Command::Join {
            executor,
            token: caller.name,
            term: app.lease,
        })
        .await?;
    Ok(Json(Lease {
        term_ms: app.lease.as_millis() as u64,
        store: app.store_id(),
    }))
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
    app.dispatcher
        .execute(Command::Leave { executor, token })
        .await
        .map(|_| StatusCode::NO_CONTENT)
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
    Json(mut sync): Json<Sync>,
) -> Reply<Orders> {
    // Once a damaged object is gone, every cache entry that names it misses.
    let damaged = sync
        .reports
        .iter()
        .filter_map(|report| match &report.outcome {
            Outcome::Failed(failure) => failure.object,
            Outcome::Succeeded { .. } | Outcome::Returned => None,
        });
    for object in damaged.collect::<std::collections::BTreeSet<Digest>>() {
        app.blocking(move |app| app.store.verify_or_remove(object))
            .await?;
    }
    if sync.reports.iter().any(has_long_json) {
        let store = move |app: &App| {
            sync.reports
                .iter_mut()
                .for_each(|report| store_long_json(&app.store, report));
            sync
        };
        sync = app.blocking(store).await?;
    }
    app.dispatcher
        .sync(id, caller.own_token().map(str::to_owned), sync)
        .await
        .map(Json)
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
    if batch
        .lines
        .iter()
        .any(|line| line.text.len() > MAX_LOG_LINE_BYTES)
    {
        return Err(ApiError::unprocessable(format!(
            "a log line can have at most {MAX_LOG_LINE_BYTES} bytes"
        )));
    }
    let is_over =
        |text: &Option<String>, limit| text.as_ref().is_some_and(|text| text.len() > limit);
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

//! Listing, inspecting, cancelling and retrying runs.

use std::path::Path as FilePath;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, request::Parts},
};
use millrace_api::{Page, Retry, Run, RunFilter, RunSource, RunSummary, Wait};
use millrace_contract::Digest;
use millrace_engine::{Redo, RunState};
use millrace_pipeline::{
    ids::RunId,
    plan::{Files, paths_in},
};
use serde::Deserialize;
use tokio::time::Instant;
use utoipa::IntoParams;

use super::{prelude::*, submissions};
use crate::{
    auth::{Operator, Viewer},
    compile::{Draft, Prepared},
    dispatch::{Command, Start},
    extract::{cursor, page, page_size, wait_time},
    news::{Subscription, Topic},
    views::{RunView, no_such_run},
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_runs))
        .routes(routes!(get_run))
        .routes(routes!(get_source))
        .routes(routes!(cancel_run))
        .routes(routes!(retry_run))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct RunPath {
    /// A run's id, a unique prefix of one, or `last`.
    id: String,
}

/// The run that the path names. If that is a whole id, it may not exist.
pub(super) struct NamedRun(pub(super) RunId);

impl FromRequestParts<App> for NamedRun {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
        let Path(RunPath { id: name }) = Path::from_request_parts(parts, app).await?;
        if let Ok(id) = name.parse() {
            return Ok(Self(id));
        }
        if name == "last" {
            let last = app.db.runs(&RunFilter::default(), i64::MAX, 1).await?.pop();
            return last
                .map(|run| Self(run.id))
                .ok_or_else(|| ApiError::not_found("there are no runs yet"));
        }
        let digits = name.replace('-', "");
        let (Ok(lowest), Ok(highest)) = (
            format!("{digits:0<32}").parse(),
            format!("{digits:f<32}").parse(),
        ) else {
            return Err(no_such_run(name));
        };
        match app.db.runs_between(lowest, highest).await?[..] {
            [id] if !digits.is_empty() => Ok(Self(id)),
            [] | [_] => Err(no_such_run(name)),
            _ => Err(ApiError::conflict(format!(
                "more than one run's id starts with `{name}`"
            ))),
        }
    }
}

/// List runs, newest first
#[utoipa::path(get, path = "/runs", tag = "runs", security(("token" = ["viewer"])), params(RunFilter),
    responses((status = 200, body = Page<RunSummary>, description = "A page of runs.")))]
async fn list_runs(
    State(app): State<App>,
    _: Viewer,
    Query(filter): Query<RunFilter>,
) -> Reply<Page<RunSummary>> {
    let (size, [before]) = (
        page_size(filter.limit)?,
        cursor(filter.cursor.as_deref())?.unwrap_or([i64::MAX]),
    );
    let runs = app.db.runs(&filter, before, size + 1).await?;
    Ok(Json(page(
        runs.iter()
            .map(|run| ([run.number], run.summary()))
            .collect(),
        size,
    )))
}

/// Show a run with its steps
#[utoipa::path(get, path = "/runs/{id}", tag = "runs", security(("token" = ["viewer"])), params(RunPath, Wait),
    responses((status = 200, body = Run, description = "The run.")))]
async fn get_run(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
    Query(wait): Query<Wait>,
) -> Reply<Run> {
    let deadline = Instant::now() + wait_time(wait.wait_ms)?;
    if wait.wait_ms.is_some() {
        let mut end = Subscription::new(&app, id, Topic::End);
        let is_live = async || {
            Ok::<_, ApiError>(
                app.db
                    .run_header(id)
                    .await?
                    .is_some_and(|run| !run.status.state.has_ended()),
            )
        };
        while is_live().await? && end.wait(deadline).await {}
    }
    Ok(Json(RunView::load(&app, id).await?.whole()))
}

/// The pipeline file that a run was started from
#[utoipa::path(get, path = "/runs/{id}/source", tag = "runs", security(("token" = ["viewer"])), params(RunPath),
    responses((status = 200, body = RunSource, description = "The file and the submitter's parameters.")))]
async fn get_source(State(app): State<App>, _: Viewer, NamedRun(id): NamedRun) -> Reply<RunSource> {
    let (Some(run), Some(request)) = (app.db.run(id).await?, app.db.request(id).await?) else {
        return Err(no_such_run(id));
    };
    let (base, download) = match &*run.spec.files {
        Files::Local { base } => (Some(base.clone()), false),
        Files::Server { download, .. } => (None, *download),
    };
    Ok(Json(RunSource {
        source: request.source,
        params: request.params,
        base,
        download,
    }))
}

/// Cancel a run
///
/// It becomes `cancelled` once its executors have confirmed that its work is dead. A run that has ended stays as it is.
#[utoipa::path(post, path = "/runs/{id}/cancel", tag = "runs", security(("token" = ["operator"])), params(RunPath),
    responses((status = 200, body = Run, description = "The run.")))]
async fn cancel_run(State(app): State<App>, _: Operator, NamedRun(id): NamedRun) -> Reply<Run> {
    app.dispatcher.execute(Command::Cancel(id)).await?;
    Ok(Json(RunView::load(&app, id).await?.whole()))
}

/// Retry a run
///
/// Without `from`, `params` or `uploads`, a failed or cancelled run goes on under its own id. With any of them, a
/// new run takes over the results that they leave unchanged.
#[utoipa::path(post, path = "/runs/{id}/retry", tag = "runs", security(("token" = ["operator"])), params(RunPath),
    request_body(content = Option<Retry>),
    responses((status = 200, body = Run, description = "The same run, reopened."), (status = 201, body = Run, description = "A new run.")))]
async fn retry_run(
    State(app): State<App>,
    Operator(caller): Operator,
    NamedRun(id): NamedRun,
    headers: HeaderMap,
    Json(retry): Json<Retry>,
) -> Result<(StatusCode, Json<Run>), ApiError> {
    let original = RunView::load(&app, id).await?;
    let owner = match (&*original.run.spec.files, retry.executor) {
        (Files::Server { .. }, _) => None,
        (Files::Local { .. }, Some(owner)) if app.trusted => Some(owner),
        (Files::Local { .. }, None) if caller.executor.is_some() => caller.executor,
        (Files::Local { .. }, _) => {
            return Err(ApiError::conflict(
                "this run was made by `millrace run`, so only `millrace retry` on its machine can retry it",
            ));
        }
    };
    if retry.from.is_none() && retry.params.is_empty() && retry.uploads.is_empty() {
        app.dispatcher
            .execute(Command::Retry {
                run: original.run.into(),
                owner,
            })
            .await?;
        return Ok((StatusCode::OK, Json(RunView::load(&app, id).await?.whole())));
    }
    let retry = Retry {
        executor: owner,
        ..retry
    };
    let digest = Digest::of_json(&serde_json::json!([id, retry]));
    submissions::start(&app, caller, &headers, digest, fork(&app, original, retry)).await
}

async fn fork(app: &App, original: RunView, retry: Retry) -> Result<(Prepared, Start), ApiError> {
    let spec = &original.run.spec;
    if matches!(
        original.run.status.state,
        RunState::Queued | RunState::Running
    ) {
        return Err(ApiError::conflict("the run has not ended"));
    }
    retry
        .from
        .as_deref()
        .map(|from| original.find_step(from))
        .transpose()?;
    let names: Vec<String> = retry.params.keys().cloned().collect();
    let given = paths_in(&retry.params, &names).filter(|text| !text.is_empty());
    let paths = given
        .map(str::to_owned)
        .chain(retry.uploads.keys().cloned())
        .collect();

    let mut request = app
        .db
        .request(spec.id)
        .await?
        .ok_or_else(|| no_such_run(spec.id))?;
    request.params.extend(retry.params);
    let mut files = Files::clone(&spec.files);
    match &mut files {
        Files::Server { uploads, .. } => uploads.extend(retry.uploads),
        // A plugin that has been rebuilt since is most likely why it is being retried.
        Files::Local { base } => request
            .plugins
            .retain(|uses, _| !FilePath::new(base).join(uses).is_file()),
    }
    let draft = Draft {
        request,
        files,
        no_cache: spec.no_cache,
        owner: retry.executor,
        inspect_files: true,
    };
    let prepared = draft.compile(app, Some(spec.scheduled_for)).await?;
    let from = retry.from.and_then(|from| prepared.spec.plan.find(&from));
    Ok((
        prepared,
        Start::Fork(original.run.into(), Redo { from, paths }),
    ))
}

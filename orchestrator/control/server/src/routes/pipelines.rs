//! Saved pipelines and their schedules.

use axum::http::HeaderMap;
use jiff::{SignedDuration, Timestamp};
use millrace_api::{
    Backfill, Backfilled, Pipeline, Run, StartPipeline, Submission, limits::MAX_BACKFILL_RUNS,
};
use millrace_contract::Digest;
use millrace_db::SavedPipeline;
use millrace_files::code;
use millrace_pipeline::{run_limits::size_of, server_steps::check_name};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{prelude::*, submissions};
use crate::{
    compile::{Draft, compile_submission},
    dispatch::{Command, Start, Ticks},
    extract::Submitted,
};

const BACKFILL_BYTES_AT_ONCE: usize = 1 << 20;

const TICKS_SHOWN: usize = 5;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_pipelines, apply))
        .routes(routes!(get_pipeline, delete_pipeline))
        .routes(routes!(pause))
        .routes(routes!(resume))
        .routes(routes!(start_pipeline))
        .routes(routes!(backfill))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Named {
    /// The pipeline's `name`.
    name: String,
}

/// List saved pipelines
#[utoipa::path(get, path = "/pipelines", tag = "pipelines", security(("token" = ["viewer"])),
    responses((status = 200, body = Vec<Pipeline>, description = "By name.")))]
async fn list_pipelines(State(app): State<App>, _: Viewer) -> Reply<Vec<Pipeline>> {
    let saved = app.db.pipelines(None).await?;
    Ok(Json(saved.into_iter().map(into_api).collect()))
}

/// Save a revision of a pipeline
///
/// Its plugins are pinned now, and so is the upload `<Python code>`. Its data paths resolve under the data root at
/// each run. `no_cache` and `download` hold for all its runs.
#[utoipa::path(post, path = "/pipelines", tag = "pipelines", security(("token" = ["operator"])),
    request_body(content((Submission = "application/json"), (String = "application/yaml"))),
    responses((status = 200, body = Pipeline, description = "The pipeline, with its next ticks.")))]
async fn apply(
    State(app): State<App>,
    _: Operator,
    Submitted { submission, .. }: Submitted,
) -> Reply<Pipeline> {
    let has_data = submission.uploads.keys().any(|path| path != code::UPLOAD);
    if has_data || !submission.tables.is_empty() {
        return Err(ApiError::unprocessable(
            "a saved pipeline takes no uploaded data: each run reads under the data root",
        ));
    }
    let code = submission.uploads.get(code::UPLOAD).cloned();
    let mut prepared = compile_submission(&app, submission).await?;
    prepared.request.code = code.unwrap_or_default();
    submissions::hold_uploads(&app, prepared.spec.files.uploaded().collect()).await?;
    let name = &prepared.spec.plan.name;
    if name == millrace_pipeline::file::UNNAMED {
        let detail = "a pipeline needs a `name` to be saved under";
        return Err(ApiError::unprocessable(detail));
    }
    check_name("a saved pipeline's name", name).map_err(ApiError::unprocessable)?;
    let schedule = prepared.schedule.as_ref();
    app.db.apply(name, schedule, &prepared.request).await?;
    show(&app, name).await
}

/// Show a saved pipeline
#[utoipa::path(get, path = "/pipelines/{name}", tag = "pipelines", security(("token" = ["viewer"])),
    params(Named),
    responses((status = 200, body = Pipeline, description = "Its newest revision.")))]
async fn get_pipeline(
    State(app): State<App>,
    _: Viewer,
    Path(Named { name }): Path<Named>,
) -> Reply<Pipeline> {
    show(&app, &name).await
}

/// Remove a saved pipeline; its runs stay
#[utoipa::path(delete, path = "/pipelines/{name}", tag = "pipelines",
    security(("token" = ["operator"])), params(Named),
    responses((status = 204, description = "It is gone.")))]
async fn delete_pipeline(
    State(app): State<App>,
    _: Operator,
    Path(Named { name }): Path<Named>,
) -> Result<NoContent> {
    if !app.db.delete_pipeline(&name).await? {
        return Err(not_saved(&name));
    }
    Ok(NoContent)
}

/// Pause a schedule
#[utoipa::path(post, path = "/pipelines/{name}/pause", tag = "pipelines",
    security(("token" = ["operator"])), params(Named),
    responses((status = 200, body = Pipeline, description = "The pipeline.")))]
async fn pause(
    State(app): State<App>,
    _: Operator,
    Path(Named { name }): Path<Named>,
) -> Reply<Pipeline> {
    app.db.set_paused(&name, true).await?;
    show(&app, &name).await
}

/// Resume a schedule from now
#[utoipa::path(post, path = "/pipelines/{name}/resume", tag = "pipelines",
    security(("token" = ["operator"])), params(Named),
    responses((status = 200, body = Pipeline, description = "The pipeline.")))]
async fn resume(
    State(app): State<App>,
    _: Operator,
    Path(Named { name }): Path<Named>,
) -> Reply<Pipeline> {
    app.db.set_paused(&name, false).await?;
    show(&app, &name).await
}

/// Start a saved pipeline now
#[utoipa::path(post, path = "/pipelines/{name}/runs", tag = "pipelines",
    security(("token" = ["operator"])),
    params(Named, ("Idempotency-Key" = Option<String>, Header, max_length = 255)),
    request_body(content = Option<StartPipeline>),
    responses((status = 201, body = Run, description = "The run.")))]
async fn start_pipeline(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(Named { name }): Path<Named>,
    headers: HeaderMap,
    Json(start): Json<StartPipeline>,
) -> Result<(StatusCode, Json<Run>)> {
    let digest = Digest::of_json(&serde_json::json!([name, start]));
    let prepare = async {
        let mut request = saved(&app, &name).await?.request;
        request.params.extend(start.params);
        request.no_cache |= start.no_cache;
        let mut draft = Draft::saved(request);
        draft.inspect_files = true;
        Ok((draft.compile(&app, None).await?, Start::Nothing))
    };
    submissions::start(&app, caller, &headers, digest, prepare).await
}

/// Start a run for each tick in a span that has none
#[utoipa::path(post, path = "/pipelines/{name}/backfill", tag = "pipelines",
    security(("token" = ["operator"])), params(Named), request_body = Backfill,
    responses((status = 200, body = Backfilled, description = "The runs that were started.")))]
async fn backfill(
    State(app): State<App>,
    Operator(caller): Operator,
    Path(Named { name }): Path<Named>,
    Json(Backfill { from, to }): Json<Backfill>,
) -> Reply<Backfilled> {
    let pipeline = saved(&app, &name).await?;
    let ticks = ticks_between(&pipeline, from, to)?;
    // A turn stores a few megabytes of pipelines, so that others are served in between.
    let ticks_at_once = (BACKFILL_BYTES_AT_ONCE / size_of(&pipeline.request)).max(1);
    let mut runs = Vec::new();
    for ticks in ticks.chunks(ticks_at_once) {
        let mut prepared = Vec::new();
        for &tick in ticks {
            let draft = Draft::saved(pipeline.request.clone());
            prepared.push(draft.compile(&app, Some(tick)).await?);
        }
        let ticks = Box::new(Ticks {
            pipeline: pipeline.clone(),
            runs: prepared,
            submitted_by: caller.name.clone(),
            fired: None,
        });
        runs.extend(app.dispatcher.execute(Command::Ticks(ticks)).await?);
    }
    let existing = ticks.len() - runs.len();
    Ok(Json(Backfilled { existing, runs }))
}

/// Both ends are included.
fn ticks_between(saved: &SavedPipeline, from: Timestamp, to: Timestamp) -> Result<Vec<Timestamp>> {
    let Some(schedule) = &saved.schedule else {
        let detail = format!("`{}` has no schedule", saved.name);
        return Err(ApiError::conflict(detail));
    };
    if from > to || to > saved.now {
        let detail = "`from` must not be after `to`, nor `to` in the future";
        return Err(ApiError::unprocessable(detail));
    }
    let just_before = from.checked_sub(SignedDuration::from_nanos(1));
    let ticks: Vec<_> = schedule
        .ticks_after(just_before.unwrap_or(from))
        .map_err(ApiError::unprocessable)?
        .take_while(|tick| *tick <= to)
        .take(MAX_BACKFILL_RUNS + 1)
        .collect();
    if ticks.len() > MAX_BACKFILL_RUNS {
        return Err(ApiError::unprocessable(format!(
            "the span has more than {MAX_BACKFILL_RUNS} ticks; backfill it in parts"
        )));
    }
    Ok(ticks)
}

async fn show(app: &App, name: &str) -> Reply<Pipeline> {
    Ok(Json(into_api(saved(app, name).await?)))
}

async fn saved(app: &App, name: &str) -> Result<SavedPipeline> {
    let found = app.db.pipelines(Some(name)).await?.pop();
    found.ok_or_else(|| not_saved(name))
}

fn not_saved(name: &str) -> ApiError {
    let detail = format!("no pipeline `{name}` has been saved; `millrace apply` does that");
    ApiError::not_found(detail)
}

fn into_api(saved: SavedPipeline) -> Pipeline {
    let mut next = Vec::new();
    if !saved.paused
        && let Some(schedule) = &saved.schedule
        && let Ok(ticks) = schedule.ticks_after(saved.now)
    {
        next.extend(ticks.take(TICKS_SHOWN));
    }
    Pipeline {
        name: saved.name,
        revision: saved.revision,
        source: saved.request.source,
        params: saved.request.params,
        plugins: saved.request.plugins,
        no_cache: saved.request.no_cache,
        download: saved.request.download,
        schedule: saved.schedule,
        paused: saved.paused,
        next,
        updated_at: saved.updated_at,
        last_skip: saved.last_skip,
    }
}

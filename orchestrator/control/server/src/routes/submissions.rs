//! Taking in a pipeline: to run it, to check it, or to say what it would do.

use axum::http::HeaderMap;
use millrace_api::{Forecast, GraphNode, Run, Submission, Validation};
use millrace_contract::Digest;
use millrace_engine::RunSpec;
use millrace_pipeline::{file, plan::Files};

use super::prelude::*;
use crate::{
    auth::{Caller, Operator, Viewer},
    compile::{Draft, Prepared},
    dispatch::{Command, Start, Submit},
    extract::Submitted,
    forecast::forecast,
    telemetry::traceparent,
    views::RunView,
};

const MAX_KEY_BYTES: usize = 255;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(submit))
        .routes(routes!(validate))
        .routes(routes!(plan))
        .routes(routes!(schema))
}

/// Start a run
#[utoipa::path(post, path = "/runs", tag = "runs", security(("token" = ["operator"])),
    params(("Idempotency-Key" = Option<String>, Header, max_length = 255, description = "The same key and body again gives the same run.")),
    request_body(content((Submission = "application/json"), (String = "application/yaml"))),
    responses((status = 201, body = Run, description = "The run, also if this key has started it before.")))]
async fn submit(
    State(app): State<App>,
    Operator(caller): Operator,
    headers: HeaderMap,
    Submitted { submission, digest }: Submitted,
) -> Result<(StatusCode, Json<Run>), ApiError> {
    let prepare = async {
        Ok((
            Draft::from_submission(&app, submission)?
                .compile(&app, None)
                .await?,
            Start::Nothing,
        ))
    };
    start(&app, caller, &headers, digest, prepare).await
}

/// Check a pipeline without running it
#[utoipa::path(post, path = "/validate", tag = "runs", security(("token" = ["operator"])),
    request_body(content((Submission = "application/json"), (String = "application/yaml"))),
    responses((status = 200, body = Validation, description = "Whether it is valid, with every problem.")))]
async fn validate(State(app): State<App>, _: Operator, submitted: Submitted) -> Reply<Validation> {
    let Prepared { spec, warnings, .. } = match Draft::from_submission(&app, submitted.submission)?
        .compile(&app, None)
        .await
    {
        Ok(prepared) => prepared,
        Err(ApiError { diagnostics, .. }) if !diagnostics.is_empty() => {
            return Ok(Json(Validation {
                valid: false,
                diagnostics,
                name: None,
                params: Default::default(),
                steps: Vec::new(),
            }));
        }
        Err(other) => return Err(other),
    };
    let node = |step: &millrace_pipeline::plan::Step| {
        let needs: std::collections::BTreeSet<_> = step.dependencies().collect();
        let needs = needs
            .into_iter()
            .map(|need| spec.plan.steps[need].name.clone())
            .collect();
        GraphNode {
            name: step.name.clone(),
            uses: step.uses.clone(),
            needs,
        }
    };
    let steps = spec.plan.steps.iter().map(node).collect();
    Ok(Json(Validation {
        valid: true,
        diagnostics: warnings,
        name: Some(spec.plan.name),
        params: spec.plan.params,
        steps,
    }))
}

/// Say what would run, and why it is not cached
#[utoipa::path(post, path = "/plan", tag = "runs", security(("token" = ["operator"])),
    request_body(content((Submission = "application/json"), (String = "application/yaml"))),
    responses((status = 200, body = Forecast, description = "A forecast for each step.")))]
async fn plan(State(app): State<App>, _: Operator, submitted: Submitted) -> Reply<Forecast> {
    let prepared = Draft::from_submission(&app, submitted.submission)?
        .compile(&app, None)
        .await?;
    forecast(&app, prepared.spec).await.map(Json)
}

/// The JSON Schema of a pipeline file
#[utoipa::path(get, path = "/schema", tag = "runs", security(("token" = ["viewer"])),
    responses((status = 200, body = Object, description = "The schema.")))]
async fn schema(State(app): State<App>, _: Viewer) -> Json<serde_json::Value> {
    Json(file::json_schema(&*app.catalog))
}

/// Hands the run that `prepare` compiles to the engine, and answers with it. `digest` stands for the request.
pub(super) async fn start(
    app: &App,
    caller: Caller,
    headers: &HeaderMap,
    digest: Digest,
    prepare: impl Future<Output = Result<(Prepared, Start), ApiError>>,
) -> Result<(StatusCode, Json<Run>), ApiError> {
    let created = async |run| {
        Ok((
            StatusCode::CREATED,
            Json(RunView::load(app, run).await?.whole()),
        ))
    };
    let key = idempotency_key(headers)?;
    // A repeated request may no longer compile, since its files can change.
    if let Some(key) = &key
        && let Some((run, first_digest)) = app.db.run_by_key(&caller.name, key).await?
    {
        return if first_digest == digest {
            created(run).await
        } else {
            Err(ApiError::key_reused())
        };
    }

    let (mut prepared, start) = prepare.await?;
    if matches!(*prepared.spec.files, Files::Local { .. }) && prepared.owner.is_none() {
        return Err(ApiError::unprocessable(
            "a local run needs its command's executor",
        ));
    }
    prepared.spec.trace = millrace_telemetry::trace_run(prepared.spec.id, traceparent(headers));
    prepared.claim_uploads(app).await?;
    let idempotency = key.map(|key| (key, digest));
    let start = stage_if_large(app, &prepared, start).await?;
    let submit = Submit {
        prepared,
        submitted_by: caller.name,
        idempotency,
        start,
    };
    let started = app
        .dispatcher
        .execute(Command::Submit(Box::new(submit)))
        .await?;
    created(started[0]).await
}

/// Copying a large run's tasks in a turn would keep everyone else waiting.
async fn stage_if_large(app: &App, prepared: &Prepared, start: Start) -> Result<Start, ApiError> {
    let (original, redo) = match start {
        Start::Fork(original, redo) if original.status.is_large() => (original, redo),
        small => return Ok(small),
    };
    let spec = RunSpec {
        created_at: app.db.now().await?,
        ..prepared.spec.clone()
    };
    let owner = prepared.owner;
    let original_id = original.spec.id;
    let copy = move |_: &App| {
        let mut fork = original.fork(spec, &redo, owner);
        (fork.take_changed_tasks(), fork)
    };
    let (tasks, fork) = app.blocking(copy).await?;
    app.db.stage_tasks(fork.spec.id, &tasks).await?;
    Ok(Start::Staged {
        original: original_id,
        fork: Box::new(fork),
    })
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, ApiError> {
    let Some(key) = headers.get("Idempotency-Key") else {
        return Ok(None);
    };
    let key = key
        .to_str()
        .ok()
        .filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len()));
    let invalid = || {
        ApiError::bad_request(format!(
            "an Idempotency-Key is 1 to {MAX_KEY_BYTES} ASCII characters"
        ))
    };
    Ok(Some(key.ok_or_else(invalid)?.to_owned()))
}

//! Taking in a pipeline: to run it, to check it, or to say what it would do.

use std::collections::{BTreeMap, BTreeSet};

use axum::http::HeaderMap;
use millrace_api::{Forecast, GraphNode, Run, Submission, Validation};
use millrace_contract::{Digest, GivenTable, Options};
use millrace_pipeline::{
    file,
    ids::RunId,
    plan::{Files, Plan},
};

use super::prelude::*;
use crate::{
    caller::Caller,
    compile::compile_submission,
    dispatch::{Command, Prepared, Start, Submit},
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
    params(("Idempotency-Key" = Option<String>, Header, max_length = 255,
        description = "The same key and body again gives the same run.")),
    request_body(content((Submission = "application/json"), (String = "application/yaml"))),
    responses((status = 201, body = Run,
        description = "The run, also if this key has started it before.")))]
async fn submit(
    State(app): State<App>,
    Operator(caller): Operator,
    headers: HeaderMap,
    Submitted { submission, digest }: Submitted,
) -> Result<(StatusCode, Json<Run>)> {
    let prepare = async { Ok((compile_submission(&app, submission).await?, Start::Nothing)) };
    start(&app, caller, &headers, digest, prepare).await
}

/// Check a pipeline without running it
#[utoipa::path(post, path = "/validate", tag = "runs", security(("token" = ["operator"])),
    request_body(content((Submission = "application/json"), (String = "application/yaml"))),
    responses((status = 200, body = Validation,
        description = "Whether it is valid, with every problem.")))]
async fn validate(State(app): State<App>, _: Operator, submitted: Submitted) -> Reply<Validation> {
    match compile_submission(&app, submitted.submission).await {
        Ok(Prepared { spec, warnings, .. }) => Ok(Json(Validation {
            valid: true,
            diagnostics: warnings,
            steps: graph(&spec.plan),
            read_options: read_options(&spec.plan),
            name: Some(spec.plan.name),
            params: spec.plan.params,
        })),
        Err(ApiError { diagnostics, .. }) if !diagnostics.is_empty() => Ok(Json(Validation {
            valid: false,
            diagnostics,
            steps: Vec::new(),
            read_options: BTreeMap::new(),
            name: None,
            params: Default::default(),
        })),
        Err(other) => Err(other),
    }
}

fn graph(plan: &Plan) -> Vec<GraphNode> {
    let mut nodes = Vec::new();
    for step in &plan.steps {
        let needs = BTreeSet::from_iter(step.dependencies()).into_iter();
        nodes.push(GraphNode {
            name: step.name.clone(),
            uses: step.uses.clone(),
            needs: needs.map(|need| plan.steps[need].name.clone()).collect(),
        });
    }
    nodes
}

/// A step with an input reads its rows as that says, which only the run will know.
fn read_options(plan: &Plan) -> BTreeMap<String, Options> {
    let mut by_step = BTreeMap::new();
    for step in &plan.steps {
        if step.inputs.is_empty() && GivenTable::of(&step.options).is_some() {
            by_step.insert(step.name.clone(), GivenTable::left_out_of(&step.options));
        }
    }
    by_step
}

/// Say what would run, and why it is not cached
#[utoipa::path(post, path = "/plan", tag = "runs", security(("token" = ["operator"])),
    request_body(content((Submission = "application/json"), (String = "application/yaml"))),
    responses((status = 200, body = Forecast, description = "A forecast for each step.")))]
async fn plan(State(app): State<App>, _: Operator, submitted: Submitted) -> Reply<Forecast> {
    let prepared = compile_submission(&app, submitted.submission).await?;
    forecast(&app, prepared.spec).await.map(Json)
}

/// The JSON Schema of a pipeline file
#[utoipa::path(get, path = "/schema", tag = "runs", security(("token" = ["viewer"])),
    responses((status = 200, body = Object, description = "The schema.")))]
async fn schema(State(app): State<App>, _: Viewer) -> Json<serde_json::Value> {
    Json(file::json_schema(&*app.catalog))
}

/// Hands the run that `prepare` compiles to the engine, and answers with it. `digest` stands for
/// the request.
pub(super) async fn start(
    app: &App,
    caller: Caller,
    headers: &HeaderMap,
    digest: Digest,
    prepare: impl Future<Output = Result<(Prepared, Start)>>,
) -> Result<(StatusCode, Json<Run>)> {
    let key = idempotency_key(headers)?;
    // A repeated request may no longer compile, since its files can change.
    if let Some(key) = &key
        && let Some((run, first_digest)) = app.db.run_by_key(&caller.name, key).await?
    {
        if first_digest != digest {
            return Err(ApiError::key_reused());
        }
        return created(app, run).await;
    }

    let (mut prepared, start) = prepare.await?;
    if matches!(*prepared.spec.files, Files::Local { .. }) && prepared.owner.is_none() {
        let detail = "a local run needs its command's executor";
        return Err(ApiError::unprocessable(detail));
    }
    prepared.spec.trace = millrace_telemetry::trace_run(prepared.spec.id, traceparent(headers));
    hold_uploads(app, prepared.spec.uploaded().collect()).await?;
    let submit = Box::new(Submit {
        start: stage_if_large(app, &prepared, start).await?,
        prepared,
        submitted_by: caller.name,
        idempotency: key.map(|key| (key, digest)),
    });
    let started = app.dispatcher.execute(Command::Submit(submit)).await?;
    created(app, started[0]).await
}

async fn created(app: &App, id: RunId) -> Result<(StatusCode, Json<Run>)> {
    let run = RunView::load(app, id).await?.whole();
    Ok((StatusCode::CREATED, Json(run)))
}

/// Checks that every upload is in the store, and holds off retention until the run names them.
pub(super) async fn hold_uploads(app: &App, uploads: Vec<Digest>) -> Result<()> {
    if !uploads.is_empty()
        && let Some(missing) = app.with_store(move |store| store.touch(&uploads)).await?
    {
        let detail = format!("the store does not have the upload {missing}");
        return Err(ApiError::unprocessable(detail));
    }
    Ok(())
}

/// Copying a large run's tasks in a turn would keep everyone else waiting.
async fn stage_if_large(app: &App, prepared: &Prepared, start: Start) -> Result<Start> {
    let (original, redo) = match start {
        Start::Fork(original, redo) if original.status.is_large() => (original, redo),
        small => return Ok(small),
    };
    let spec = prepared.spec_at(app.db.now().await?);
    let owner = prepared.owner;
    let original_id = original.spec.id;
    let copying = app.blocking(move |_| {
        let mut fork = original.fork(spec, &redo, owner);
        (fork.take_changed_tasks(), fork)
    });
    let (tasks, fork) = copying.await?;
    app.db.stage_tasks(fork.spec.id, &tasks).await?;
    Ok(Start::Staged(original_id, Box::new(fork)))
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>> {
    match headers.get("Idempotency-Key").map(|key| key.to_str()) {
        None => Ok(None),
        Some(Ok(key)) if (1..=MAX_KEY_BYTES).contains(&key.len()) => Ok(Some(key.to_owned())),
        Some(_) => Err(ApiError::bad_request(format!(
            "an Idempotency-Key is 1 to {MAX_KEY_BYTES} ASCII characters"
        ))),
    }
}

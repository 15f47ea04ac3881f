//! The inside of a run: tasks, attempts, outputs and metrics.

use indexmap::IndexMap;
use millrace_api::{Attempt, AttemptFilter, Item, Page, Task, TaskFilter};
use millrace_artifacts::Store;
use millrace_contract::{Metrics, Output};
use millrace_engine::{StepState, TaskAt, too_much_json};
use millrace_pipeline::run_limits::MAX_READ_BYTES;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    prelude::*,
    runs::{NamedRun, RunPath},
};
use crate::{
    auth::Viewer,
    dispatch::read_long_json,
    extract::{cursor, page, page_size},
    views::RunView,
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_tasks))
        .routes(routes!(list_attempts))
        .routes(routes!(get_output))
        .routes(routes!(get_metrics))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct StepPath {
    /// A step's name.
    pub(super) step: String,
}

/// List a run's tasks
#[utoipa::path(get, path = "/runs/{id}/tasks", tag = "runs", security(("token" = ["viewer"])), params(RunPath, TaskFilter),
    responses((status = 200, body = Page<Task>, description = "A page of tasks, by step and item.")))]
async fn list_tasks(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
    Query(filter): Query<TaskFilter>,
) -> Reply<Page<Task>> {
    let (size, after) = (page_size(filter.limit)?, cursor(filter.cursor.as_deref())?);
    let view = RunView::load(&app, id).await?;
    let steps = match &filter.step {
        Some(name) => view.find_step(name).map(|step| step..step + 1)?,
        None => 0..view.run.spec.plan.steps.len(),
    };
    let tasks = steps
        .flat_map(|step| (0..view.run.tasks(step).len()).map(move |item| TaskAt { step, item }))
        .filter(|at| after.is_none_or(|after| [at.step, at.item] > after))
        .filter(|at| {
            filter
                .state
                .is_none_or(|state| state == view.run.task(*at).state.into())
        });
    Ok(Json(page(
        tasks
            .take(size as usize + 1)
            .map(|at| ([at.step, at.item], view.task(at)))
            .collect(),
        size,
    )))
}

/// List a run's attempts on executors
#[utoipa::path(get, path = "/runs/{id}/attempts", tag = "runs", security(("token" = ["viewer"])), params(RunPath, AttemptFilter),
    responses((status = 200, body = Page<Attempt>, description = "A page of attempts, by step, item, number and rank.")))]
async fn list_attempts(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
    Query(filter): Query<AttemptFilter>,
) -> Reply<Page<Attempt>> {
    let (size, after) = (
        page_size(filter.limit)?,
        cursor(filter.cursor.as_deref())?.unwrap_or([-1; 4]),
    );
    let attempts = app.db.attempts(id, &filter, after, size + 1).await?;
    if attempts.is_empty() {
        check_exists(&app, id, filter.step.as_deref()).await?;
    }
    Ok(Json(page(attempts, size)))
}

/// What a step produced
#[utoipa::path(get, path = "/runs/{id}/steps/{step}/output", tag = "runs", security(("token" = ["viewer"])),
    params(RunPath, StepPath, Item), responses((status = 200, body = Output, description = "The output.")))]
async fn get_output(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
    Path(StepPath { step }): Path<StepPath>,
    Query(Item { item }): Query<Item>,
) -> Reply<Output> {
    let view = RunView::load(&app, id).await?;
    app.blocking(move |app| output(&app.store, &view, &step, item))
        .await?
        .map(Json)
}

/// The metrics of each step that has any
#[utoipa::path(get, path = "/runs/{id}/metrics", tag = "runs", security(("token" = ["viewer"])), params(RunPath),
    responses((status = 200, body = BTreeMap<String, BTreeMap<String, Option<f64>>>, description = "By step and name. A sweep's are in its tasks.")))]
async fn get_metrics(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
) -> Reply<IndexMap<String, Metrics>> {
    let steps = RunView::load(&app, id).await?.whole().steps.into_iter();
    Ok(Json(
        steps
            .map(|(name, step)| (name, step.status.metrics))
            .filter(|(_, metrics)| !metrics.is_empty())
            .collect(),
    ))
}

/// Blocks.
fn output(
    store: &Store,
    view: &RunView,
    name: &str,
    item: Option<u32>,
) -> Result<Output, ApiError> {
    let (run, step) = (&view.run, view.find_step(name)?);
    let none = |state: StepState| {
        ApiError::conflict(format!(
            "step `{name}` has no output: its state is {}",
            state.name()
        ))
    };
    match (item, run.tasks(step).get(item.unwrap_or(0) as usize)) {
        (None, _) if run.step_state(step) != StepState::Succeeded => {
            Err(none(run.step_state(step)))
        }
        (None, _) if run.is_fanned(step) => {
            let long = read_long_json(store, &run.long_json_of(step).collect())?;
            let mut room = MAX_READ_BYTES;
            let json = run
                .json_output(step, &long, &mut room)
                .ok_or_else(too_much_json)?;
            Ok(Output {
                json: Some(json),
                ..Output::default()
            })
        }
        (_, Some(task)) => {
            let mut output = Output::clone(task.result().ok_or_else(|| none(task.state.into()))?);
            if let Some(object) = output.long_json.take() {
                output.json = read_long_json(store, &[object].into())?
                    .get(&object)
                    .cloned();
            }
            Ok(output)
        }
        (_, None) => Err(ApiError::not_found(format!(
            "step `{name}` has {} tasks",
            run.tasks(step).len()
        ))),
    }
}

/// Tells an empty answer from a misspelt question.
pub(super) async fn check_exists(
    app: &App,
    id: millrace_pipeline::ids::RunId,
    step: Option<&str>,
) -> Result<(), ApiError> {
    let view = RunView::load(app, id).await?;
    step.map(|step| view.find_step(step)).transpose().map(drop)
}

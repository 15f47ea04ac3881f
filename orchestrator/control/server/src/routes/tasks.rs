//! The inside of a run: tasks, attempts, outputs and metrics.

use indexmap::IndexMap;
use millrace_api::{Attempt, AttemptFilter, Item, Page, Task, TaskFilter};
use millrace_artifacts::Store;
use millrace_contract::{Metrics, Output};
use millrace_engine::{StepState, TaskAt, too_much_json};
use millrace_pipeline::{ids::RunId, run_limits::MAX_READ_BYTES};

use super::prelude::*;
use crate::{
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

/// List a run's tasks
#[utoipa::path(get, path = "/runs/{id}/tasks", tag = "runs", security(("token" = ["viewer"])),
    params(RunPath, TaskFilter),
    responses((status = 200, body = Page<Task>,
        description = "A page of tasks, by step and item.")))]
async fn list_tasks(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
    Query(filter): Query<TaskFilter>,
) -> Reply<Page<Task>> {
    let size = page_size(filter.limit)?;
    let after = cursor(filter.cursor.as_deref())?;
    let view = RunView::load(&app, id).await?;
    let steps = match &filter.step {
        Some(name) => view.find_step(name).map(|step| step..step + 1)?,
        None => 0..view.run.spec.plan.steps.len(),
    };
    let rows = steps
        .flat_map(|step| (0..view.run.tasks(step).len()).map(move |item| TaskAt { step, item }))
        .filter(|at| after.is_none_or(|after| [at.step, at.item] > after))
        .filter(|&at| {
            let state = view.run.task(at).state.into();
            filter.state.is_none_or(|wanted| wanted == state)
        })
        .take(size as usize + 1)
        .map(|at| ([at.step, at.item], view.task(at)));
    Ok(Json(page(rows.collect(), size)))
}

/// List a run's attempts on executors
#[utoipa::path(get, path = "/runs/{id}/attempts", tag = "runs", security(("token" = ["viewer"])),
    params(RunPath, AttemptFilter),
    responses((status = 200, body = Page<Attempt>,
        description = "A page of attempts, by step, item, number and rank.")))]
async fn list_attempts(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
    Query(filter): Query<AttemptFilter>,
) -> Reply<Page<Attempt>> {
    let size = page_size(filter.limit)?;
    let after = cursor(filter.cursor.as_deref())?.unwrap_or([-1; 4]);
    let attempts = app.db.attempts(id, &filter, after, size + 1).await?;
    if attempts.is_empty() {
        check_exists(&app, id, filter.step.as_deref()).await?;
    }
    Ok(Json(page(attempts, size)))
}

/// What a step produced
#[utoipa::path(get, path = "/runs/{id}/steps/{step}/output", tag = "runs",
    security(("token" = ["viewer"])), params(RunPath, StepPath, Item),
    responses((status = 200, body = Output, description = "The output.")))]
async fn get_output(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
    Path(StepPath { step }): Path<StepPath>,
    Query(Item { item }): Query<Item>,
) -> Reply<Output> {
    let view = RunView::load(&app, id).await?;
    let reading = app.with_store(move |store| output(store, &view, &step, item));
    Ok(Json(reading.await?))
}

/// The metrics of each step that has any
#[utoipa::path(get, path = "/runs/{id}/metrics", tag = "runs", security(("token" = ["viewer"])),
    params(RunPath),
    responses((status = 200, body = BTreeMap<String, BTreeMap<String, Option<f64>>>,
        description = "By step and name. A sweep's are in its tasks.")))]
async fn get_metrics(
    State(app): State<App>,
    _: Viewer,
    NamedRun(id): NamedRun,
) -> Reply<IndexMap<String, Metrics>> {
    let steps = RunView::load(&app, id).await?.whole().steps.into_iter();
    let metrics = steps
        .map(|(name, step)| (name, step.status.metrics))
        .filter(|(_, metrics)| !metrics.is_empty());
    Ok(Json(metrics.collect()))
}

/// Blocks.
pub(super) fn output(
    store: &Store,
    view: &RunView,
    name: &str,
    item: Option<u32>,
) -> Result<Output> {
    let run = &view.run;
    let step = view.find_step(name)?;
    if item.is_none() && run.step_state(step) != StepState::Succeeded {
        return Err(no_output(name, run.step_state(step)));
    }
    if item.is_none() && run.is_fanned(step) {
        let long = read_long_json(store, &run.long_json_of(step).collect())?;
        let mut room = MAX_READ_BYTES;
        let json = run.json_output(step, &long, &mut room);
        return Ok(Output {
            json: Some(json.ok_or_else(too_much_json)?),
            ..Output::default()
        });
    }
    let tasks = run.tasks(step);
    let Some(task) = tasks.get(item.unwrap_or(0) as usize) else {
        let detail = format!("step `{name}` has {} tasks", tasks.len());
        return Err(ApiError::not_found(detail));
    };
    let Some(output) = task.result() else {
        return Err(no_output(name, task.state.into()));
    };
    let mut output = Output::clone(output);
    if let Some(object) = output.long_json.take() {
        let long = read_long_json(store, &[object].into())?;
        output.json = long.get(&object).cloned();
    }
    Ok(output)
}

fn no_output(step: &str, state: StepState) -> ApiError {
    let state = state.name();
    ApiError::conflict(format!("step `{step}` has no output: its state is {state}"))
}

/// Tells an empty answer from a misspelt question.
pub(super) async fn check_exists(app: &App, id: RunId, step: Option<&str>) -> Result<()> {
    let view = RunView::load(app, id).await?;
    if let Some(step) = step {
        view.find_step(step)?;
    }
    Ok(())
}

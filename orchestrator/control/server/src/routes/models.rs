//! The model registry, and scoring with it.

use millrace_api::{
    Item, Model, ModelVersion, PredictRequest, Predictions, Promotion, Registration,
};
use millrace_artifacts::Allowance;
use millrace_contract::ArtifactKind;
use millrace_db::Registered;
use millrace_engine::TaskAt;
use millrace_pipeline::server_steps::{ModelRef, Selector, check_name};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{prelude::*, tasks};
use crate::{
    dispatch::{check_objects, lineage},
    extract::check_row_count,
    views::RunView,
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_models))
        .routes(routes!(get_model))
        .routes(routes!(list_versions))
        .routes(routes!(register))
        .routes(routes!(promote))
        .routes(routes!(roll_back))
        .routes(routes!(predict))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct ModelPath {
    /// `NAME@ALIAS`, `NAME@VERSION`, or `NAME` for the newest version. Routes about all versions use only the name.
    #[serde(rename = "ref")]
    reference: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct AliasPath {
    alias: String,
}

impl ModelPath {
    fn parse(&self) -> Result<ModelRef> {
        self.reference.parse().map_err(ApiError::bad_request)
    }
}

/// List registered models
#[utoipa::path(get, path = "/models", tag = "models", security(("token" = ["viewer"])),
    responses((status = 200, body = Vec<Model>, description = "By name.")))]
async fn list_models(State(app): State<App>, _: Viewer) -> Reply<Vec<Model>> {
    Ok(Json(app.db.models().await?))
}

/// Show one version, with its lineage
#[utoipa::path(get, path = "/models/{ref}", tag = "models", security(("token" = ["viewer"])),
    params(ModelPath),
    responses((status = 200, body = ModelVersion, description = "The version.")))]
async fn get_model(
    State(app): State<App>,
    _: Viewer,
    Path(path): Path<ModelPath>,
) -> Reply<ModelVersion> {
    version(&app, &path.parse()?).await
}

/// List a model's versions
#[utoipa::path(get, path = "/models/{ref}/versions", tag = "models",
    security(("token" = ["viewer"])), params(ModelPath),
    responses((status = 200, body = Vec<ModelVersion>, description = "Newest first.")))]
async fn list_versions(
    State(app): State<App>,
    _: Viewer,
    Path(path): Path<ModelPath>,
) -> Reply<Vec<ModelVersion>> {
    let model = path.parse()?;
    let versions = app.db.model_versions(&model.name).await?;
    if versions.is_empty() {
        return Err(no_such_model(&model));
    }
    Ok(Json(versions))
}

/// Register the model that a step made
///
/// It does what a `register` step after that one would have done.
#[utoipa::path(post, path = "/runs/{id}/steps/{step}/register", tag = "models",
    security(("token" = ["operator"])), params(RunPath, StepPath, Item),
    request_body = Registration,
    responses((status = 200, body = ModelVersion,
        description = "A new version, or the newest if that is the same model.")))]
async fn register(
    State(app): State<App>,
    _: Operator,
    NamedRun(id): NamedRun,
    Path(StepPath { step }): Path<StepPath>,
    Query(Item { item }): Query<Item>,
    Json(Registration { name, alias }): Json<Registration>,
) -> Reply<ModelVersion> {
    check_name("a model's name", &name).map_err(ApiError::bad_request)?;
    if let Some(alias) = &alias {
        Selector::check_alias(alias).map_err(ApiError::bad_request)?;
    }
    let view = RunView::load(&app, id).await?;
    let at = TaskAt {
        step: view.find_step(&step)?,
        item: item.unwrap_or(0) as usize,
    };
    let finding = app.with_store(move |store| -> Result<_> {
        let output = tasks::output(store, &view, &step, item)?;
        let artifact = output.artifact.as_ref();
        let Some(model) = artifact.filter(|it| it.kind == ArtifactKind::Model) else {
            return Err(ApiError::conflict(format!("step `{step}` has no model")));
        };
        check_objects(store, &output, Allowance::IN_REQUEST)
            .map_err(|lost| ApiError::conflict(format!("the model is no longer whole: {lost}")))?;
        Ok((model.digest, lineage(&view.run, at), output))
    });
    let (digest, lineage, output) = finding.await?;

    let mut turn = app.db.turn().await?;
    let number = turn.register(&name, digest, &output, &lineage).await?;
    turn.commit().await?;
    if let Some(alias) = &alias {
        app.db.promote(&name, number, alias).await?;
    }
    let selector = Selector::Version(number);
    version(&app, &ModelRef { name, selector }).await
}

/// Point an alias at a version
#[utoipa::path(put, path = "/models/{ref}/aliases/{alias}", tag = "models",
    security(("token" = ["operator"])), params(ModelPath, AliasPath), request_body = Promotion,
    responses((status = 200, body = ModelVersion, description = "That version.")))]
async fn promote(
    State(app): State<App>,
    _: Operator,
    Path(path): Path<ModelPath>,
    Path(AliasPath { alias }): Path<AliasPath>,
    Json(promotion): Json<Promotion>,
) -> Reply<ModelVersion> {
    let name = path.parse()?.name;
    Selector::check_alias(&alias).map_err(ApiError::bad_request)?;
    app.db.promote(&name, promotion.version, &alias).await?;
    let selector = Selector::Version(promotion.version);
    version(&app, &ModelRef { name, selector }).await
}

/// Point an alias back at the version that it had before
#[utoipa::path(post, path = "/models/{ref}/aliases/{alias}/rollback", tag = "models",
    security(("token" = ["operator"])), params(ModelPath, AliasPath),
    responses((status = 200, body = ModelVersion, description = "That version.")))]
async fn roll_back(
    State(app): State<App>,
    _: Operator,
    Path(path): Path<ModelPath>,
    Path(AliasPath { alias }): Path<AliasPath>,
) -> Reply<ModelVersion> {
    let name = path.parse()?.name;
    let earlier = app.db.roll_back(&name, &alias).await?;
    let selector = earlier.map_or(Selector::Alias(alias), Selector::Version);
    let model = ModelRef { name, selector };
    let found = version(&app, &model).await?;
    if earlier.is_none() {
        let detail = format!("{model} has never pointed at another version");
        return Err(ApiError::conflict(detail));
    }
    Ok(found)
}

/// Score raw rows
#[utoipa::path(post, path = "/models/{ref}/predict", tag = "models",
    security(("token" = ["viewer"])), params(ModelPath), request_body = PredictRequest,
    responses((status = 200, body = Predictions, description = "One prediction for each row.")))]
async fn predict(
    State(app): State<App>,
    _: Viewer,
    Path(path): Path<ModelPath>,
    Json(PredictRequest { rows }): Json<PredictRequest>,
) -> Reply<Predictions> {
    let model = path.parse()?;
    check_row_count(rows.len())?;
    let found = app.db.resolve_model(&model).await?;
    let (version, digest) = found.ok_or_else(|| no_such_model(&model))?;
    let scoring = app.blocking(move |app| app.scorer.score(&app.store, digest, &rows));
    let scores = scoring.await??;
    Ok(Json(Predictions {
        model: format!("{}@{version}", model.name),
        predictions: scores.predictions,
        warnings: scores.warnings,
    }))
}

async fn version(app: &App, model: &ModelRef) -> Reply<ModelVersion> {
    let found = app.db.model(model).await?.and_then(Registered::into_api);
    found.map(Json).ok_or_else(|| no_such_model(model))
}

fn no_such_model(model: &ModelRef) -> ApiError {
    ApiError::not_found(format!("the registry has no {model}"))
}

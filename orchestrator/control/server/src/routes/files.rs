//! Files for a client that can neither hash them nor read millrace's formats, such as a browser.

use std::collections::{BTreeMap, BTreeSet};

use axum::{
    extract::Request,
    http::header,
    response::{IntoResponse, Response},
};
use millrace_api::Submission;
use millrace_contract::{
    Artifact, ArtifactKind, Digest, Distributions, Failure, ModelSummary, Options, split_function,
};
use millrace_pipeline::{
    file::Outline,
    plan::{Files, Upload},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Semaphore;
use utoipa::{IntoParams, ToSchema};

use super::{prelude::*, runs::run_and_request};
use crate::{
    Ui,
    display::fit_for_display,
    transfer::{Binary, TABLE_EXTENSIONS, extension_of, receive_any_object, send_open_file},
};

const PREVIEW_ROWS: usize = 100;
const MAX_PREVIEW_CELLS: usize = 200_000;
const MAX_DESCRIBED_COLUMNS: usize = 60;

/// Reading tables takes memory and cores that the dispatcher needs too.
static READERS: Semaphore = Semaphore::const_new(4);

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(outline))
        .routes(routes!(get_uploads))
        .routes(routes!(add_artifact))
        .routes(routes!(preview_table))
        .routes(routes!(get_distributions))
        .routes(routes!(describe_model))
        .routes(routes!(export_artifact))
}

#[derive(Serialize, ToSchema)]
struct PipelineOutline {
    /// Each parameter's default.
    #[schema(value_type = Object)]
    defaults: Options,
    /// The defaults that are numbers, as the file writes them and a path gets them: `1.10`.
    spellings: BTreeMap<String, String>,
    /// The paths and globs that it reads, which are the keys of `uploads`. So is `<Python code>`, if it names
    /// a function.
    inputs: BTreeSet<String>,
    outputs: BTreeSet<String>,
    /// Paths, which are the keys of `plugins`, and pushed plugins as `name@version`.
    plugins: BTreeSet<String>,
}

/// List a pipeline's parameters and files
///
/// Unlike `/validate`, this gives what it can of a pipeline that is not valid, such as one whose data is still to come.
#[utoipa::path(post, path = "/outline", tag = "runs", security(("token" = ["operator"])),
    request_body = Submission,
    responses((status = 200, body = PipelineOutline, description = "What the pipeline names.")))]
async fn outline(
    State(app): State<App>,
    _: Operator,
    Json(submission): Json<Submission>,
) -> Reply<PipelineOutline> {
    let _permit = app.compilers.acquire().await.map_err(ApiError::internal)?;
    let now = app.db.now().await?;
    let read = move |app: &App| {
        let outline = Outline::of(&submission.pipeline.0, &*app.catalog);
        let named = outline.mentions(&submission.params);
        let mut inputs = outline.mentions_at(&submission.params, now).inputs;
        if named
            .functions
            .iter()
            .any(|it| split_function(it).is_some())
        {
            inputs.insert(millrace_files::code::UPLOAD.to_owned());
        }
        PipelineOutline {
            defaults: outline.defaults(),
            spellings: outline.spellings(),
            inputs,
            outputs: named.outputs,
            plugins: named.plugins,
        }
    };
    app.blocking(read).await.map(Json)
}

#[derive(Serialize, ToSchema)]
struct RunUploads {
    /// By the path or glob that the pipeline names.
    uploads: BTreeMap<String, Vec<Upload>>,
    /// Every plugin that is not built in, by its `uses`.
    plugins: BTreeMap<String, Digest>,
}

/// The uploads and plugins that a run was given
///
/// With the run's source, they are what it takes to submit it again.
#[utoipa::path(get, path = "/runs/{id}/uploads", tag = "runs", security(("token" = ["operator"])),
    params(RunPath),
    responses((status = 200, body = RunUploads, description = "As a submission has them.")))]
async fn get_uploads(
    State(app): State<App>,
    _: Operator,
    NamedRun(id): NamedRun,
) -> Reply<RunUploads> {
    let (run, request) = run_and_request(&app, id).await?;
    let uploads = match &*run.spec.files {
        Files::Server { uploads, .. } => uploads.clone(),
        Files::Local { .. } => BTreeMap::new(),
    };
    let plugins = request.plugins;
    Ok(Json(RunUploads { uploads, plugins }))
}

#[derive(Serialize, ToSchema)]
struct Stored {
    digest: Digest,
}

/// Upload an object without knowing its digest
#[utoipa::path(post, path = "/artifacts", tag = "artifacts", security(("token" = ["operator"])),
    request_body(content = Binary, content_type = "application/octet-stream"),
    responses((status = 201, body = Stored, description = "It is stored.")))]
async fn add_artifact(
    State(app): State<App>,
    _: Operator,
    request: Request,
) -> Result<(StatusCode, Json<Stored>)> {
    let digest = receive_any_object(&app, request).await?;
    Ok((StatusCode::CREATED, Json(Stored { digest })))
}

#[derive(Serialize, Deserialize, ToSchema)]
struct TablePreview {
    rows: u64,
    split: Option<SplitRows>,
    /// Into how many folds the split has dealt the training rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    folds: Option<usize>,
    /// The fitted transforms that made it.
    recipe: Vec<String>,
    columns: Vec<PreviewColumn>,
    /// The first rows, at most 100. A long cell is cut, and a whole number beyond 2^53 is given as text.
    head: Vec<Vec<Value>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct SplitRows {
    train: u64,
    valid: u64,
    test: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
struct PreviewColumn {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    role: Option<String>,
    nulls: u64,
}

/// Show a table's schema, null counts and first rows
#[utoipa::path(get, path = "/artifacts/{digest}/preview", tag = "artifacts",
    security(("token" = ["viewer"])), params(("digest" = Digest, Path)),
    responses((status = 200, body = TablePreview, description = "The preview.")))]
async fn preview_table(
    State(app): State<App>,
    _: Viewer,
    Path(digest): Path<Digest>,
) -> Reply<TablePreview> {
    let preview = read_with_ui(&app, move |ui| ui.preview(digest, PREVIEW_ROWS)).await?;
    app.blocking(|_| {
        let mut table: TablePreview =
            serde_json::from_value(preview).map_err(ApiError::internal)?;
        let most_rows = MAX_PREVIEW_CELLS / table.columns.len().max(1);
        table.head.truncate(most_rows);
        for cell in table.head.iter_mut().flatten() {
            fit_for_display(cell);
        }
        Ok(Json(table))
    })
    .await?
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct ColumnChoice {
    /// Up to 60 positions, counted from 0 and joined by commas. The default is the first 60.
    columns: Option<String>,
}

impl ColumnChoice {
    fn positions(&self) -> Result<Vec<usize>> {
        let Some(list) = &self.columns else {
            return Ok((0..MAX_DESCRIBED_COLUMNS).collect());
        };
        let positions: Option<Vec<usize>> = list.split(',').map(|it| it.parse().ok()).collect();
        match positions {
            Some(positions) if positions.len() <= MAX_DESCRIBED_COLUMNS => Ok(positions),
            _ => Err(ApiError::bad_request(format!(
                "`columns` must be at most {MAX_DESCRIBED_COLUMNS} positions, such as 0,1,5"
            ))),
        }
    }
}

/// Show the distribution of each of a table's columns
///
/// A whole number beyond 2^53 is given as text. A position beyond the last column is passed over.
#[utoipa::path(get, path = "/artifacts/{digest}/distributions", tag = "artifacts",
    security(("token" = ["viewer"])), params(("digest" = Digest, Path), ColumnChoice),
    responses((status = 200, body = Distributions, description = "In the order asked for.")))]
async fn get_distributions(
    State(app): State<App>,
    _: Viewer,
    Path(digest): Path<Digest>,
    Query(choice): Query<ColumnChoice>,
) -> Reply<Distributions> {
    let columns = choice.positions()?;
    let mut found = read_with_ui(&app, move |ui| ui.distributions(digest, &columns)).await?;
    for histogram in found.columns.iter_mut().flat_map(|it| &mut it.values) {
        fit_for_display(&mut histogram.min);
        fit_for_display(&mut histogram.max);
        for bin in &mut histogram.bins {
            fit_for_display(&mut bin.from);
            fit_for_display(&mut bin.to);
        }
    }
    Ok(Json(found))
}

/// Show what kind of model an artifact is, and whether it runs code
#[utoipa::path(get, path = "/artifacts/{digest}/model", tag = "artifacts",
    security(("token" = ["viewer"])), params(("digest" = Digest, Path)),
    responses((status = 200, body = ModelSummary, description = "The summary.")))]
async fn describe_model(
    State(app): State<App>,
    _: Viewer,
    Path(digest): Path<Digest>,
) -> Reply<ModelSummary> {
    read_with_ui(&app, move |ui| ui.model(digest))
        .await
        .map(Json)
}

async fn read_with_ui<T: Send + 'static>(
    app: &App,
    read: impl FnOnce(&dyn Ui) -> Result<T, Failure> + Send + 'static,
) -> Result<T> {
    let permit = READERS.acquire().await.map_err(ApiError::internal)?;
    app.blocking(move |app| {
        // Held here, since the reading goes on even if the client leaves.
        let _permit = permit;
        read(&*app.ui).map_err(|failure| app.after_bad_read(failure))
    })
    .await?
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct ExportPath {
    #[param(inline)]
    digest: Digest,
    /// The name to save it under. Its extension is csv, tsv, parquet, jsonl or arrow for a table, and for a model
    /// millrace, txt for LightGBM, or zip for MLflow.
    name: String,
}

/// Download a table or model as a file
#[utoipa::path(get, path = "/artifacts/{digest}/export/{name}", tag = "artifacts",
    security(("token" = ["viewer"])), params(ExportPath),
    responses((status = 200, body = Binary, content_type = "application/octet-stream",
        description = "The file.")))]
async fn export_artifact(
    State(app): State<App>,
    _: Viewer,
    Path(ExportPath { digest, name }): Path<ExportPath>,
) -> Result<Response> {
    let extension = extension_of(&name);
    let kind = match &*extension {
        table if TABLE_EXTENSIONS.contains(&table) => ArtifactKind::Table,
        "millrace" | "txt" | "zip" => ArtifactKind::Model,
        _ => {
            return Err(ApiError::bad_request(
                "end the name with .csv, .tsv, .parquet, .jsonl or .arrow for a table, or \
                 .millrace, .txt or .zip for a model",
            ));
        }
    };
    let artifact = Artifact {
        kind,
        digest,
        parts: Vec::new(),
        runs_code: false,
    };
    let file = read_with_ui(&app, move |ui| ui.export(&artifact, &extension)).await?;
    let response = send_open_file(file.into()).await;
    // Without a `filename`, the browser takes the name from the address, and no user's text enters
    // a header.
    let attachment = [(header::CONTENT_DISPOSITION, "attachment")];
    Ok((attachment, response.map_err(ApiError::internal)?).into_response())
}

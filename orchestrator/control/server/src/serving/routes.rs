//! The routes, which have the paths, bodies and errors that they have on a full server.

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    extract::{Request, State},
    http::header,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use millrace_api::Predictions;
use parking_lot::RwLock;
use prometheus_client::encoding::prometheus_text;

use super::{access::Access, capacity::Capacity, model::LoadedModel, rows::Rows};
use crate::{
    error::{ApiError, Result},
    extract::{Json, Path, discard, read_json},
    telemetry::ServingMetrics,
};

/// What the routes work with.
pub(super) struct Service {
    /// A request keeps the version that it took, so a swap waits for none and drops none.
    pub(super) model: RwLock<Arc<LoadedModel>>,
    pub(super) access: Access,
    pub(super) capacity: Capacity,
    pub(super) metrics: ServingMetrics,
}

impl Service {
    pub(super) fn current_model(&self) -> Arc<LoadedModel> {
        self.model.read().clone()
    }
}

pub(super) fn router(service: Arc<Service>) -> Router {
    Router::new()
        .route("/api/v1/models/{ref}/predict", post(predict))
        .route("/healthz", get(healthy))
        .route("/readyz", get(healthy))
        .route("/metrics", get(metrics))
        .fallback(no_such_route)
        .method_not_allowed_fallback(async || ApiError::wrong_method())
        .with_state(service)
}

async fn predict(
    State(service): State<Arc<Service>>,
    Path(reference): Path<String>,
    request: Request,
) -> Response {
    let began = Instant::now();
    let response = answer(&service, &reference, request).await.into_response();
    let metrics = &service.metrics;
    metrics.count_answer(response.status(), began.elapsed());
    response
}

async fn answer(service: &Arc<Service>, reference: &str, request: Request) -> Result<Response> {
    service.access.check(request.method(), request.headers())?;
    let Some(_place) = service.capacity.admit() else {
        discard(request.into_body());
        let detail = "too many requests are in flight; try again";
        return Err(ApiError::unavailable(detail));
    };
    let _in_flight = service.metrics.count_in_flight();

    let body = read_json(request).await?;
    let model = service.current_model();
    model.check_reference(reference)?;
    if model.pace.is_quick(body.len()) {
        return score(&model, &body, &service.metrics);
    }
    let shared = Arc::clone(service);
    let scoring = move || score(&model, &body, &shared.metrics);
    service.capacity.run(scoring).await
}

/// Blocks. It goes from text to text, since for many rows the JSON is much of the work.
fn score(model: &LoadedModel, body: &[u8], metrics: &ServingMetrics) -> Result<Response> {
    let began = Instant::now();
    let rows = Rows::parse(body)?;
    let scores = model.score(&rows)?;
    let predictions = Predictions {
        model: model.label.clone(),
        predictions: scores.predictions,
        warnings: scores.warnings,
    };
    let response = Json(predictions).into_response();
    metrics.rows.inc_by(rows.count() as u64);
    // Even a slow model is quick with no rows.
    if rows.count() > 0 {
        model.pace.record(body.len(), began.elapsed());
    }
    Ok(response)
}

/// The port opens only once a model is loaded, and there is one from then on. So alive is ready.
async fn healthy() -> &'static str {
    "ok\n"
}

async fn metrics(State(service): State<Arc<Service>>) -> impl IntoResponse {
    let content_type = [(header::CONTENT_TYPE, prometheus_text::CONTENT_TYPE)];
    (content_type, service.metrics.expose())
}

async fn no_such_route() -> ApiError {
    ApiError::not_found("there is no such route; send rows to /api/v1/models/{ref}/predict")
}

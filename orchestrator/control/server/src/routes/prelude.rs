//! What every file of routes needs.

pub(super) use axum::{extract::State, http::StatusCode, response::NoContent};
pub(super) use utoipa_axum::{router::OpenApiRouter, routes};

pub(super) use super::paths::{NamedRun, RunPath, StepPath};
pub(super) use crate::{
    app::App,
    auth::{Admin, AnExecutor, Operator, Viewer},
    error::{ApiError, Result},
    extract::{Json, Path, Query},
};

pub(super) type Reply<T> = Result<Json<T>>;

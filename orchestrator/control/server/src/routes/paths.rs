//! The parts of a path that many routes share.

use axum::{extract::FromRequestParts, http::request::Parts};
use millrace_api::RunFilter;
use millrace_pipeline::ids::RunId;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    app::App,
    error::{ApiError, Result},
    extract::Path,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct RunPath {
    /// A run's id, a unique prefix of one, or `last`.
    id: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct StepPath {
    /// A step's name.
    pub(super) step: String,
}

/// The run that the path names. If that is a whole id, it may not exist.
pub(super) struct NamedRun(pub(super) RunId);

impl FromRequestParts<App> for NamedRun {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let Path(RunPath { id: name }) = Path::from_request_parts(parts, app).await?;
        if let Ok(id) = name.parse() {
            return Ok(Self(id));
        }
        if name == "last" {
            return match app.db.runs(&RunFilter::default(), i64::MAX, 1).await?.pop() {
                Some(last) => Ok(Self(last.id)),
                None => Err(ApiError::not_found("there are no runs yet")),
            };
        }
        let digits = name.replace('-', "");
        let lowest = format!("{digits:0<32}").parse();
        let highest = format!("{digits:f<32}").parse();
        let (Ok(lowest), Ok(highest)) = (lowest, highest) else {
            return Err(ApiError::no_such_run(name));
        };
        match app.db.runs_between(lowest, highest).await?[..] {
            [id] if !digits.is_empty() => Ok(Self(id)),
            [] | [_] => Err(ApiError::no_such_run(name)),
            _ => Err(ApiError::conflict(format!(
                "more than one run's id starts with `{name}`"
            ))),
        }
    }
}

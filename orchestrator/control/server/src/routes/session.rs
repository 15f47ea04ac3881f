//! Signing a browser in and out.

use axum::{
    http::{HeaderMap, Method, header},
    response::IntoResponse,
};
use millrace_api::{Identity, Role};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::prelude::*;
use crate::{
    auth::{self, Caller},
    browser,
};

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(get_session, sign_in, sign_out))
}

#[derive(Serialize, ToSchema)]
struct Session {
    /// Null when the request has no token that the server knows.
    identity: Option<Identity>,
    /// False for a server that asks for no token.
    needs_token: bool,
    /// The caller may retry runs that `millrace run` made.
    adopts_local_runs: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SignIn {
    token: String,
}

/// Whether this browser is signed in, and as whom
#[utoipa::path(get, path = "/session", tag = "session",
    responses((status = 200, body = Session, description = "The session.")))]
async fn get_session(State(app): State<App>, caller: Result<Caller, ApiError>) -> Reply<Session> {
    match caller {
        Err(refusal) if refusal.status != StatusCode::UNAUTHORIZED => Err(refusal),
        caller => Ok(Json(session(&app, caller.ok()))),
    }
}

/// Sign in
///
/// Keeps the token in an HttpOnly cookie, which then stands in for the `Authorization` header.
#[utoipa::path(post, path = "/session", tag = "session", request_body = SignIn,
    responses((status = 200, body = Session, description = "The session.")))]
async fn sign_in(
    State(app): State<App>,
    headers: HeaderMap,
    Json(SignIn { token }): Json<SignIn>,
) -> Result<impl IntoResponse, ApiError> {
    browser::check_origin(&Method::POST, &headers)?;
    let token = auth::redeem(&app, token.trim());
    let caller = Caller::with_token(&app, token)
        .await?
        .require(Role::Viewer)?;
    let cookie = browser::set_cookie(&app, &headers, Some(token));
    Ok((
        [(header::SET_COOKIE, cookie)],
        Json(session(&app, Some(caller))),
    ))
}

/// Sign out
///
/// Removes the cookie. The token stays valid until it is revoked.
#[utoipa::path(delete, path = "/session", tag = "session", responses((status = 204, description = "Signed out.")))]
async fn sign_out(
    State(app): State<App>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ApiError> {
    browser::check_origin(&Method::DELETE, &headers)?;
    Ok((
        StatusCode::NO_CONTENT,
        [(
            header::SET_COOKIE,
            browser::set_cookie(&app, &headers, None),
        )],
    ))
}

fn session(app: &App, caller: Option<Caller>) -> Session {
    let version = env!("CARGO_PKG_VERSION").to_owned();
    Session {
        needs_token: app
            .shared
            .as_ref()
            .is_some_and(|shared| shared.require_tokens),
        adopts_local_runs: caller
            .as_ref()
            .is_some_and(|caller| caller.executor.is_some()),
        identity: caller.map(|Caller { name, role, .. }| Identity {
            name,
            role,
            version,
        }),
    }
}

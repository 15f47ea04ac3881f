//! Signing a browser in and out.

use axum::{
    http::{HeaderMap, Method, header},
    response::IntoResponse,
};
use millrace_api::{Identity, Role};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::prelude::*;
use crate::{auth, browser, caller::Caller};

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
async fn get_session(State(app): State<App>, caller: Result<Caller>) -> Reply<Session> {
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
) -> Result<impl IntoResponse> {
    browser::check_origin(&Method::POST, &headers)?;
    let given = token.trim();
    let redeemed = app.owner().and_then(|owner| owner.redeem(given));
    let token = redeemed.unwrap_or(given);
    let caller = auth::identify(&app, token).await?.require(Role::Viewer)?;
    let cookie = browser::set_cookie(&app, &headers, Some(token));
    let session = session(&app, Some(caller));
    Ok(([(header::SET_COOKIE, cookie)], Json(session)))
}

/// Sign out
///
/// Removes the cookie. The token stays valid until it is revoked.
#[utoipa::path(delete, path = "/session", tag = "session",
    responses((status = 204, description = "Signed out.")))]
async fn sign_out(State(app): State<App>, headers: HeaderMap) -> Result<impl IntoResponse> {
    browser::check_origin(&Method::DELETE, &headers)?;
    let cookie = browser::set_cookie(&app, &headers, None);
    Ok(([(header::SET_COOKIE, cookie)], NoContent))
}

fn session(app: &App, caller: Option<Caller>) -> Session {
    Session {
        needs_token: app.shared.iter().any(|shared| shared.require_tokens),
        adopts_local_runs: caller.iter().any(|caller| caller.executor.is_some()),
        identity: caller.map(Caller::into_identity),
    }
}

//! Finding out who is calling. A route states the role that it needs by taking one of the
//! extractors here.

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, header, request::Parts},
};
use millrace_api::{ATTEMPT_TOKEN_PREFIX, AttemptId, Role};
use millrace_engine::Launched;

use crate::{
    app::App,
    browser,
    caller::{Caller, hash},
    error::{ApiError, Result},
};

macro_rules! role_extractor {
    ($name:ident, $role:expr) => {
        #[allow(dead_code, reason = "most routes need only the check")]
        pub(crate) struct $name(pub(crate) Caller);

        impl FromRequestParts<App> for $name {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
                let caller = Caller::from_request_parts(parts, app).await?;
                caller.require($role).map(Self)
            }
        }
    };
}

role_extractor!(Viewer, Role::Viewer);
role_extractor!(Operator, Role::Operator);
role_extractor!(AnExecutor, Role::Executor);
role_extractor!(Admin, Role::Admin);

impl FromRequestParts<App> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        if app.trusted {
            return Ok(Self::local(None));
        }
        if let Some(shared) = &app.shared
            && !shared.require_tokens
        {
            browser::check_loopback_host(&parts.headers)?;
            browser::check_origin(&parts.method, &parts.headers)?;
            return Ok(Self::local(None));
        }
        if let Some(secret) = bearer(&parts.headers) {
            return identify(app, secret).await;
        }
        let Some(secret) = browser::cookie(app, &parts.headers) else {
            let advice = "send a token as `Authorization: Bearer …`, or set MILLRACE_TOKEN";
            return Err(ApiError::unauthorized(advice));
        };
        browser::check_origin(&parts.method, &parts.headers)?;
        identify(app, secret).await
    }
}

pub(crate) async fn identify(app: &App, secret: &str) -> Result<Caller> {
    let hashed = hash(secret);
    if let Some(owner) = app.owner()
        && hash(&owner.token) == hashed
    {
        return Ok(Caller::local(Some(owner.executor)));
    }
    if let Some(caller) = app.recent_tokens.get(&hashed) {
        return Ok(caller);
    }
    let found = if secret.starts_with(Launched::TOKEN_PREFIX) {
        app.db.find_launch(&hashed).await?.map(Caller::dedicated)
    } else {
        let token = app.db.find_token(&hashed).await?;
        token.map(|(name, role)| Caller::new(name, role))
    };
    let caller =
        found.ok_or_else(|| ApiError::unauthorized("the token is unknown or has been revoked"))?;
    if caller.role == Role::Executor {
        app.recent_tokens.insert(hashed, caller.clone());
    }
    Ok(caller)
}

/// The id in a worker's token. Whether that attempt is live is for the route to find out.
pub(crate) fn attempt_id(parts: &Parts) -> Result<AttemptId> {
    let token = bearer(&parts.headers);
    let id = token.and_then(|token| token.strip_prefix(ATTEMPT_TOKEN_PREFIX)?.parse().ok());
    id.ok_or_else(|| ApiError::unauthorized("this needs the token of a running attempt"))
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = value.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

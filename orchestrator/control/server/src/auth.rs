//! Who is calling. A route states the role that it needs by taking one of the extractors here.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, header, request::Parts},
};
use millrace_api::{ATTEMPT_TOKEN_PREFIX, AttemptId, Role};
use millrace_db::Db;
use millrace_engine::Launched;
use millrace_pipeline::ids::ExecutorId;
use sha2::{Digest as _, Sha256};
use uuid::Uuid;

use crate::{Owner, app::App, browser, error::ApiError};

/// Executors call many times a second, so their tokens are looked up only this often. Revoking any other
/// token takes effect at once.
const EXECUTOR_TOKEN_TTL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub(crate) name: String,
    pub(crate) role: Role,
    /// For the owner of `millrace ui`, the executor that adopts the local runs they retry.
    pub(crate) executor: Option<ExecutorId>,
    /// For the token of a dedicated executor, the only one that it may join as.
    pub(crate) launched_as: Option<ExecutorId>,
}

macro_rules! needs_role {
    ($($name:ident: $role:expr),*) => {$(
        pub(crate) struct $name(#[allow(dead_code, reason = "most routes need only the check")] pub(crate) Caller);

        impl FromRequestParts<App> for $name {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
                Caller::from_request_parts(parts, app).await?.require($role).map(Self)
            }
        }
    )*};
}

needs_role!(Viewer: Role::Viewer, Operator: Role::Operator, AnExecutor: Role::Executor, Admin: Role::Admin);

/// The id in a worker's token. Whether that attempt is live is for the route to find out.
pub(crate) struct AttemptToken(pub(crate) AttemptId);

#[derive(Default)]
pub(crate) struct RecentTokens(Mutex<HashMap<String, (Caller, Instant)>>);

impl Caller {
    /// The token that an executor must have joined with for this caller to act for it. An admin acts for any.
    pub(crate) fn own_token(&self) -> Option<&str> {
        (self.role != Role::Admin).then_some(&self.name)
    }

    pub(crate) async fn with_token(app: &App, secret: &str) -> Result<Self, ApiError> {
        let hash = hash(secret);
        if let Some(owner) = owner(app).filter(|owner| self::hash(&owner.token) == hash) {
            return Ok(Self::local(Some(owner.executor)));
        }
        let recent = || {
            app.recent_tokens
                .0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        if let Some((caller, _)) = recent()
            .get(&hash)
            .filter(|(_, seen)| seen.elapsed() < EXECUTOR_TOKEN_TTL)
        {
            return Ok(caller.clone());
        }
        let found = if secret.starts_with(Launched::TOKEN_PREFIX) {
            app.db.find_launch(&hash).await?.map(Self::dedicated)
        } else {
            let named = |(name, role)| Self {
                name,
                role,
                executor: None,
                launched_as: None,
            };
            app.db.find_token(&hash).await?.map(named)
        };
        let caller =
            found.ok_or_else(|| unauthorized("the token is unknown or has been revoked"))?;
        if caller.role == Role::Executor {
            // Dedicated executors come and go, each with a token of its own.
            recent().retain(|_, (_, seen)| seen.elapsed() < EXECUTOR_TOKEN_TTL);
            recent().insert(hash, (caller.clone(), Instant::now()));
        }
        Ok(caller)
    }

    fn local(executor: Option<ExecutorId>) -> Self {
        Self {
            name: "local".to_owned(),
            role: Role::Admin,
            executor,
            launched_as: None,
        }
    }

    /// No token that a person makes can have a space in its name.
    fn dedicated(id: ExecutorId) -> Self {
        Self {
            name: format!("job {id}"),
            role: Role::Executor,
            executor: None,
            launched_as: Some(id),
        }
    }

    pub(crate) fn require(self, needed: Role) -> Result<Self, ApiError> {
        if self.role.covers(needed) {
            return Ok(self);
        }
        Err(ApiError::forbidden(format!(
            "this needs the {needed} role, and token `{}` has {}",
            self.name, self.role
        )))
    }
}

impl FromRequestParts<App> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
        if app.trusted {
            return Ok(Self::local(None));
        }
        if app
            .shared
            .as_ref()
            .is_some_and(|shared| !shared.require_tokens)
        {
            browser::check_loopback_host(&parts.headers)?;
            browser::check_origin(&parts.method, &parts.headers)?;
            return Ok(Self::local(None));
        }
        if let Some(secret) = bearer(parts) {
            return Self::with_token(app, secret).await;
        }
        let secret = browser::cookie(app, &parts.headers).ok_or_else(|| {
            unauthorized("send a token as `Authorization: Bearer …`, or set MILLRACE_TOKEN")
        })?;
        browser::check_origin(&parts.method, &parts.headers)?;
        Self::with_token(app, secret).await
    }
}

impl FromRequestParts<App> for AttemptToken {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, ApiError> {
        let id =
            bearer(parts).and_then(|token| token.strip_prefix(ATTEMPT_TOKEN_PREFIX)?.parse().ok());
        id.map(Self)
            .ok_or_else(|| unauthorized("this needs the token of a running attempt"))
    }
}

/// A new secret and its hash. With 244 random bits, a fast hash is enough.
pub(crate) fn new_secret() -> (String, String) {
    let secret = format!("mr_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
    let hash = hash(&secret);
    (secret, hash)
}

/// The owner's token in return for their launch code, once. Anything else is returned as it is.
pub(crate) fn redeem<'a>(app: &'a App, secret: &'a str) -> &'a str {
    let owner =
        owner(app).filter(|owner| hash(&owner.launch_code) == hash(secret) && owner.launch());
    owner.map_or(secret, |owner| &owner.token)
}

/// Makes the admin token, if the database has never had a token.
pub(crate) async fn first_token(db: &Db) -> Result<Option<String>, millrace_db::Error> {
    let (secret, hash) = new_secret();
    Ok(db.add_first_token(&hash).await?.then_some(secret))
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn unauthorized(detail: &str) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, detail)
}

fn owner(app: &App) -> Option<&Owner> {
    app.shared.as_ref()?.owner.as_ref()
}

fn hash(secret: &str) -> String {
    hex(&Sha256::digest(secret))
}

fn bearer(parts: &Parts) -> Option<&str> {
    let (scheme, token) = parts
        .headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then_some(token.trim())
}

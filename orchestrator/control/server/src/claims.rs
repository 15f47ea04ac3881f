//! This database's claim on the store, which other databases' retention heeds, and theirs.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    time::{Duration, SystemTime},
};

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use millrace_api::Retention;
use millrace_artifacts::Claim;
use millrace_contract::Digest;
use tokio::sync::OnceCell;

use crate::{app::App, error::ApiError};

/// The claim on what a store held before it had claims, since any database may have put that there.
const EARLIER: &str = "earlier";

pub(crate) struct Claimant {
    /// The home of a private database. A copy of that folder is another database, though Postgres cannot tell.
    home: Option<PathBuf>,
    enrolled: OnceCell<()>,
}

impl Claimant {
    pub(crate) fn new(home: Option<PathBuf>) -> Self {
        Self {
            home,
            enrolled: OnceCell::new(),
        }
    }
}

/// Sees to it that this database has a claim. It must, before it comes to name any object.
pub(crate) async fn enrol(app: &App) -> Result<(), ApiError> {
    let first_time = || async {
        let ids = ids(app).await?;
        if !ids.contains(&own(app).await?.id) {
            claim_earlier_objects(app).await?;
            renew(app).await?;
        }
        Ok::<(), ApiError>(())
    };
    app.claimant
        .enrolled
        .get_or_try_init(first_time)
        .await
        .copied()
}

/// A local command enrols only once it changes something. So one that looks at a store, or collects its garbage,
/// with the wrong database does not hold up the right one's retention.
pub(crate) async fn enrol_before_changes(
    State(app): State<App>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    if !request.method().is_safe() && !request.uri().path().starts_with("/api/v1/gc") {
        enrol(&app).await?;
    }
    Ok(next.run(request).await)
}

/// Claims all that the database names, for when no retention says what it can do without.
pub(crate) async fn renew(app: &App) -> Result<(), ApiError> {
    let keep = Retention {
        runs_seconds: Retention::FOR_EVER,
        artifacts_seconds: Retention::FOR_EVER,
        ..Retention::default()
    };
    let since = Unsettled::now(app).await?.since(keep.grace_seconds);
    publish(app, app.db.needed(&keep).await?, since).await
}

/// Claims what retention has kept, unless this database has never had to do with the store.
pub(crate) async fn renew_after_retention(
    app: &App,
    kept: HashSet<Digest>,
    since: SystemTime,
) -> Result<(), ApiError> {
    if kept.is_empty() && !ids(app).await?.contains(&own(app).await?.id) {
        return Ok(());
    }
    publish(app, kept, since).await
}

/// The claims of all but this database, by id.
pub(crate) async fn of_others(app: &App) -> Result<BTreeMap<String, Claim>, ApiError> {
    let mut claims = app.blocking(|app| app.store.claims()).await??;
    claims.remove(&own(app).await?.id);
    Ok(claims)
}

/// Does nothing after a store's first time. The tables that this database has read are left out: they are most
/// of a store, no model needs one, and a run that misses one reads it again.
pub(crate) async fn claim_earlier_objects(app: &App) -> Result<(), ApiError> {
    if ids(app).await?.iter().any(|id| id == EARLIER) {
        return Ok(());
    }
    let stored = app.blocking(|app| app.store.list()).await??;
    let tables = app.db.table_objects().await?;
    let objects = stored
        .iter()
        .map(|object| object.digest)
        .filter(|digest| !tables.contains(digest));
    write_earlier(app, objects.collect()).await
}

pub(crate) async fn forget(app: &App, id: String) -> Result<(), ApiError> {
    if id == EARLIER {
        // Without the file, all that is in the store would be claimed anew.
        return write_earlier(app, HashSet::new()).await;
    }
    if id == own(app).await?.id {
        return Err(ApiError::conflict(format!(
            "the claim `{id}` is this database's own"
        )));
    }
    if !ids(app).await?.contains(&id) {
        return Err(ApiError::not_found(format!(
            "the store has no claim `{id}`"
        )));
    }
    Ok(app
        .blocking(move |app| app.store.remove_claim(&id))
        .await??)
}

/// How far back the objects reach that are about to be named, but are not yet.
pub(crate) struct Unsettled {
    /// By the store's clock.
    pub(crate) now: SystemTime,
    oldest_attempt: Duration,
}

impl Unsettled {
    pub(crate) async fn now(app: &App) -> Result<Self, ApiError> {
        let now = app.blocking(|app| app.store.now()).await??;
        Ok(Self {
            now,
            oldest_attempt: app.db.oldest_attempt().await?,
        })
    }

    pub(crate) fn since(&self, grace_seconds: u32) -> SystemTime {
        let age = Duration::from_secs(grace_seconds.into()).max(self.oldest_attempt);
        self.now
            .checked_sub(age)
            .unwrap_or(SystemTime::UNIX_EPOCH)
            .max(SystemTime::UNIX_EPOCH)
    }
}

struct Own {
    id: String,
    holder: String,
}

async fn own(app: &App) -> Result<Own, ApiError> {
    let database = app.db.identity().await?;
    let (origin, holder) = match &app.claimant.home {
        None => (database.origin, format!("the database `{}`", database.name)),
        Some(home) => (
            format!("{} {}", database.origin, home.display()),
            format!("the private database in {}", home.display()),
        ),
    };
    Ok(Own {
        id: Digest::of(origin.as_bytes()).short(),
        holder,
    })
}

async fn ids(app: &App) -> Result<Vec<String>, ApiError> {
    Ok(app.blocking(|app| app.store.claim_ids()).await??)
}

async fn publish(app: &App, objects: HashSet<Digest>, since: SystemTime) -> Result<(), ApiError> {
    let Own { id, holder } = own(app).await?;
    let claim = Claim {
        holder,
        objects,
        since: Some(since),
    };
    Ok(app
        .blocking(move |app| app.store.write_claim(&id, &claim))
        .await??)
}

async fn write_earlier(app: &App, objects: HashSet<Digest>) -> Result<(), ApiError> {
    let holder = "a database that used this store under an earlier release".to_owned();
    let claim = Claim {
        holder,
        objects,
        since: None,
    };
    Ok(app
        .blocking(move |app| app.store.write_claim(EARLIER, &claim))
        .await??)
}

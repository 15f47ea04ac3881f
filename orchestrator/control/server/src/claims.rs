//! This database's claim on the store, which other databases' retention heeds, and theirs.
//!
//! A claim lists the objects that a database named at some time. Whatever comes to name an object
//! later writes or touches it first, so a claim also covers all that is newer. An old claim thus
//! keeps too much and never too little, and no write has to update one.

use std::{
    collections::{BTreeMap, HashSet},
    time::{Duration, SystemTime},
};

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use millrace_api::Retention;
use millrace_artifacts::{Claim, Store};
use millrace_contract::Digest;

use crate::{
    app::App,
    error::{ApiError, Result},
};

/// The claim on what a store held before it had claims, since any database may have put that there.
const EARLIER: &str = "earlier";

/// Sees to it that this database has a claim. It must, before it comes to name any object.
pub(crate) async fn enrol(app: &App) -> Result<()> {
    let enrolling = app.enrolled.get_or_try_init(|| async {
        if !has_own_claim(app).await? {
            claim_earlier_objects(app).await?;
            renew(app).await?;
        }
        Ok(())
    });
    enrolling.await.copied()
}

/// A local command enrols only once it changes something. So one that looks at a store, or collects
/// its garbage, with the wrong database does not hold up the right one's retention.
pub(crate) async fn enrol_before_changes(
    State(app): State<App>,
    request: Request,
    next: Next,
) -> Result<Response> {
    if !request.method().is_safe() && !request.uri().path().starts_with("/api/v1/gc") {
        enrol(&app).await?;
    }
    Ok(next.run(request).await)
}

/// Claims all that the database names, for when no retention says what it can do without.
pub(crate) async fn renew(app: &App) -> Result<()> {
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
) -> Result<()> {
    if kept.is_empty() && !has_own_claim(app).await? {
        return Ok(());
    }
    publish(app, kept, since).await
}

/// The claims of all but this database, by id.
pub(crate) async fn of_others(app: &App) -> Result<BTreeMap<String, Claim>> {
    let mut claims = app.with_store(Store::claims).await?;
    claims.remove(&own(app).await?.id);
    Ok(claims)
}

/// Does nothing after a store's first time. The tables that this database has read are left out:
/// they are most of a store, no model needs one, and a run that misses one reads it again.
pub(crate) async fn claim_earlier_objects(app: &App) -> Result<()> {
    if has_claim(app, EARLIER).await? {
        return Ok(());
    }
    let stored = app.with_store(Store::list).await?;
    let tables = app.db.table_objects().await?;
    let objects = stored.iter().map(|object| object.digest);
    let objects = objects.filter(|digest| !tables.contains(digest));
    write_earlier(app, objects.collect()).await
}

pub(crate) async fn forget(app: &App, id: String) -> Result<()> {
    if id == EARLIER {
        // Without the file, all that is in the store would be claimed anew.
        return write_earlier(app, HashSet::new()).await;
    }
    if id == own(app).await?.id {
        let detail = format!("the claim `{id}` is this database's own");
        return Err(ApiError::conflict(detail));
    }
    if !has_claim(app, &id).await? {
        let detail = format!("the store has no claim `{id}`");
        return Err(ApiError::not_found(detail));
    }
    app.with_store(move |store| store.remove_claim(&id)).await
}

/// How far back the objects reach that are about to be named, but are not yet.
pub(crate) struct Unsettled {
    /// By the store's clock.
    pub(crate) now: SystemTime,
    oldest_attempt: Duration,
}

impl Unsettled {
    pub(crate) async fn now(app: &App) -> Result<Self> {
        Ok(Self {
            now: app.with_store(Store::now).await?,
            oldest_attempt: app.db.oldest_attempt().await?,
        })
    }

    pub(crate) fn since(&self, grace_seconds: u32) -> SystemTime {
        let age = Duration::from_secs(grace_seconds.into()).max(self.oldest_attempt);
        let since = self.now.checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH);
        since.max(SystemTime::UNIX_EPOCH)
    }
}

/// How this database's claim is named.
struct Own {
    id: String,
    holder: String,
}

async fn own(app: &App) -> Result<Own> {
    let database = app.db.identity().await?;
    let mut origin = database.origin;
    let mut holder = format!("the database `{}`", database.name);
    // A copy of a private database's folder is another database, though Postgres cannot tell.
    if let Some(home) = &app.database_home {
        origin = format!("{origin} {}", home.display());
        holder = format!("the private database in {}", home.display());
    }
    let id = Digest::of(origin.as_bytes()).short();
    Ok(Own { id, holder })
}

async fn has_own_claim(app: &App) -> Result<bool> {
    has_claim(app, &own(app).await?.id).await
}

async fn has_claim(app: &App, id: &str) -> Result<bool> {
    let ids = app.with_store(Store::claim_ids).await?;
    Ok(ids.iter().any(|found| found == id))
}

async fn publish(app: &App, objects: HashSet<Digest>, since: SystemTime) -> Result<()> {
    let Own { id, holder } = own(app).await?;
    let claim = Claim {
        holder,
        objects,
        since: Some(since),
    };
    app.with_store(move |store| store.write_claim(&id, &claim))
        .await
}

async fn write_earlier(app: &App, objects: HashSet<Digest>) -> Result<()> {
    let claim = Claim {
        holder: "a database that used this store under an earlier release".to_owned(),
        objects,
        since: None,
    };
    app.with_store(move |store| store.write_claim(EARLIER, &claim))
        .await
}

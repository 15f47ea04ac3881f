//! Removing old runs, logs and objects.
//!
//! An object goes only if no row names it, no other database claims it, and it is old. Whatever is
//! about to name an object writes or touches it first, so a run that starts meanwhile keeps what it
//! needs.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use jiff::Timestamp;
use millrace_api::{Claimed, Collected, Retention};
use millrace_artifacts::{Claim, Store, StoredObject};
use millrace_contract::Digest;

use crate::{
    app::App,
    claims::{self, Unsettled},
    error::Result,
};

/// Runs are removed under the engine's lock, so only this many at once.
const RUNS_AT_ONCE: u32 = 100;

pub(crate) async fn collect(app: &App, keep: Retention) -> Result<Collected> {
    claims::claim_earlier_objects(app).await?;
    let mut total = Collected::default();
    let limit = if keep.dry_run { u32::MAX } else { RUNS_AT_ONCE };
    loop {
        let mut turn = app.db.turn().await?;
        let expired = turn.expire(&keep, limit).await?;
        turn.commit().await?;
        total.runs += expired.runs;
        total.log_lines += expired.log_lines;
        total.cache_entries += expired.cache_entries;
        if keep.dry_run || (expired.runs == 0 && expired.log_lines == 0) {
            break;
        }
    }
    if !keep.dry_run {
        app.db.purge_runs().await?;
    }

    collect_objects(app, keep, &mut total).await?;
    Ok(total)
}

async fn collect_objects(app: &App, keep: Retention, total: &mut Collected) -> Result<()> {
    let unsettled = Unsettled::now(app).await?;
    let cutoff = unsettled.since(keep.grace_seconds);
    let stored = app.with_store(Store::list).await?;
    let needed = app.db.needed(&keep).await?;
    let (kept, mut unneeded): (Vec<_>, Vec<_>) = stored
        .into_iter()
        .partition(|object| needed.contains(&object.digest));
    unneeded.retain(|object| object.modified < cutoff);
    total.claimed = spare_claimed(&mut unneeded, claims::of_others(app).await?);

    if !keep.dry_run {
        let digests: Vec<Digest> = unneeded.iter().map(|object| object.digest).collect();
        let removing = app.with_store(move |store| store.remove_older(&digests, cutoff));
        let removed: HashSet<Digest> = removing.await?.into_iter().collect();
        unneeded.retain(|object| removed.contains(&object.digest));

        // Even with no grace at all, an upload that is under way is left alone.
        let abandoned = cutoff.min(unsettled.now - Duration::from_secs(300));
        app.with_store(move |store| store.remove_abandoned(abandoned))
            .await?;

        // Last, since a full disk has no room for it before. A longer grace would only hold others
        // up.
        let since = unsettled.since(keep.grace_seconds.min(Retention::default().grace_seconds));
        let kept = kept.iter().map(|object| object.digest).collect();
        claims::renew_after_retention(app, kept, since).await?;
    }
    total.objects = unneeded.len() as u64;
    total.bytes = unneeded.iter().map(|object| object.bytes).sum();
    Ok(())
}

/// Takes out of `objects` those that a claim covers, and says how many each one does.
fn spare_claimed(objects: &mut Vec<StoredObject>, claims: BTreeMap<String, Claim>) -> Vec<Claimed> {
    let mut spared = Vec::new();
    for (id, claim) in &claims {
        let covered = Vec::from_iter(objects.iter().filter(|object| claim.covers(object)));
        if !covered.is_empty() {
            spared.push(Claimed {
                id: id.clone(),
                holder: claim.holder.clone(),
                since: claim.since.and_then(|at| Timestamp::try_from(at).ok()),
                objects: covered.len() as u64,
                bytes: covered.iter().map(|object| object.bytes).sum(),
            });
        }
    }
    objects.retain(|object| !claims.values().any(|claim| claim.covers(object)));
    spared
}

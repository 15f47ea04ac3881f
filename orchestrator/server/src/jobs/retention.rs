//! Removing old runs, logs and objects.
//!
//! An object goes only if no row names it and it is old. Whatever is about to name an object writes or touches
//! it first, so a run that starts meanwhile keeps what it needs.

use std::{
    collections::HashSet,
    time::{Duration, SystemTime},
};

use millrace_api::{Collected, Retention};
use millrace_step::Digest;

use crate::{app::App, error::ApiError};

/// Runs are removed under the engine's lock, so only this many at once.
const RUNS_AT_ONCE: u32 = 100;
const OBJECTS_AT_ONCE: usize = 100_000;

pub(crate) async fn collect(app: &App, keep: Retention) -> Result<Collected, ApiError> {
    let mut total = Collected::default();
    loop {
        let mut turn = app.db.turn().await?;
        let expired = turn.expire(&keep, if keep.dry_run { u32::MAX } else { RUNS_AT_ONCE }).await?;
        turn.commit().await?;
        total.runs += expired.runs;
        total.log_lines += expired.log_lines;
        total.cache_entries += expired.cache_entries;
        if keep.dry_run || (expired.runs == 0 && expired.log_lines == 0) {
            break;
        }
    }

    let started = app.blocking(|app| app.store.now()).await??;
    let too_young = Duration::from_secs(keep.grace_seconds.into()).max(app.db.oldest_attempt().await?);
    let cutoff = started.checked_sub(too_young).unwrap_or(SystemTime::UNIX_EPOCH);
    let mut old = app.blocking(|app| app.store.list()).await??;
    old.retain(|object| object.modified < cutoff);

    while !old.is_empty() {
        let mut batch = old.split_off(old.len().saturating_sub(OBJECTS_AT_ONCE));
        let needed = app.db.needed(&keep, batch.iter().map(|object| object.digest)).await?;
        batch.retain(|object| !needed.contains(&object.digest));
        if !keep.dry_run {
            let digests: Vec<Digest> = batch.iter().map(|object| object.digest).collect();
            let removed = app.blocking(move |app| app.store.remove_older(&digests, cutoff)).await??;
            let removed: HashSet<Digest> = removed.into_iter().collect();
            batch.retain(|object| removed.contains(&object.digest));
        }
        total.objects += batch.len() as u64;
        total.bytes += batch.iter().map(|object| object.bytes).sum::<u64>();
    }
    if !keep.dry_run {
        // Even with no grace at all, an upload that is under way is left alone.
        let cutoff = cutoff.min(started - Duration::from_secs(300));
        app.blocking(move |app| app.store.remove_abandoned(cutoff)).await??;
    }
    Ok(total)
}

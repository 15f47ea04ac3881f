//! Removing what is past its time, and finding the objects that are still needed.

use std::{collections::HashSet, time::Duration};

use millrace_api::{Collected, Retention};
use millrace_contract::Digest;
use serde::Deserialize;

use crate::{Db, Error, Execute, Turn};

const REMOVALS_AT_ONCE: u32 = 10;

/// What a database tells a store of itself.
#[derive(Deserialize)]
pub struct DatabaseIdentity {
    pub name: String,
    /// Differs between any two databases, even if one was restored from the other's dump.
    pub origin: String,
}

impl Turn {
    /// Expires up to `limit` runs, as many runs' logs, and all old cache entries and checkpoints.
    ///
    /// Only a run's own row needs the lock. The rest are left to [`Db::purge_runs`], and a table of
    /// pending removals covers a crash in between.
    pub async fn expire(&mut self, keep: &Retention, limit: u32) -> Result<Collected, Error> {
        let statement = statement!(
            "retention/expire",
            runs_seconds = keep.runs_seconds,
            logs_seconds = keep.logs_seconds,
            artifacts_seconds = keep.artifacts_seconds,
            remove = !keep.dry_run,
            limit,
        );
        self.one(statement.slow()).await
    }
}

impl Db {
    /// Removes the rows that expired runs and logs have left.
    pub async fn purge_runs(&self) -> Result<(), Error> {
        loop {
            let statement = statement!("retention/purge", limit = REMOVALS_AT_ONCE);
            let removed: u64 = self.one(statement.slow()).await?;
            if removed == 0 {
                return Ok(());
            }
        }
    }

    /// The objects named by a kept run, cache entry, checkpoint, model, plugin or pipeline.
    pub async fn needed(&self, keep: &Retention) -> Result<HashSet<Digest>, Error> {
        let statement = statement!(
            "retention/needed",
            runs_seconds = keep.runs_seconds,
            artifacts_seconds = keep.artifacts_seconds,
            dry_run = keep.dry_run,
        );
        self.all(statement.slow()).await
    }

    /// How long the oldest running attempt has been going.
    pub async fn oldest_attempt(&self) -> Result<Duration, Error> {
        let seconds = self.one(statement!("retention/oldest_attempt")).await?;
        Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
    }

    pub async fn identity(&self) -> Result<DatabaseIdentity, Error> {
        self.one(statement!("retention/identity")).await
    }

    /// The objects of the tables that its runs have read.
    pub async fn table_objects(&self) -> Result<HashSet<Digest>, Error> {
        self.all(statement!("retention/tables").slow()).await
    }
}

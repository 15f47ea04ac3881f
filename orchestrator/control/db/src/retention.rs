//! Removing what is past its time, and finding the objects that are still needed.

use std::{collections::HashSet, time::Duration};

use millrace_api::{Collected, Retention};
use millrace_contract::Digest;

use crate::{Db, Error, Turn, turn::only};

impl Turn {
    /// Expires up to `limit` runs, as many runs' logs, and all old cache entries and checkpoints.
    pub async fn expire(&mut self, keep: &Retention, limit: u32) -> Result<Collected, Error> {
        let [runs, logs, artifacts] =
            [keep.runs_seconds, keep.logs_seconds, keep.artifacts_seconds].map(i64::from);
        let statement = statement!(
            "retention/expire",
            runs,
            logs,
            artifacts,
            !keep.dry_run,
            i64::from(limit)
        );
        only(self.all(statement.slow()).await?)
    }
}

impl Db {
    /// The objects that a kept run, a cache entry, a checkpoint, a model, a plugin or a pipeline names.
    pub async fn needed(&self, keep: &Retention) -> Result<HashSet<Digest>, Error> {
        let [runs, artifacts] = [keep.runs_seconds, keep.artifacts_seconds].map(i64::from);
        let statement = statement!("retention/needed", runs, artifacts, keep.dry_run);
        Ok(self
            .all::<Digest>(statement.slow())
            .await?
            .into_iter()
            .collect())
    }

    /// How long the oldest running attempt has been going.
    pub async fn oldest_attempt(&self) -> Result<Duration, Error> {
        let seconds = only(self.all(statement!("retention/oldest_attempt")).await?)?;
        Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
    }
}

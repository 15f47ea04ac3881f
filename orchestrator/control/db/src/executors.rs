//! Executors and their leases.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use millrace_api::HeldTask;
use millrace_engine::{Executor, ExecutorSpec};
use millrace_pipeline::ids::{ExecutorId, StoreId};
use serde::Deserialize;

use crate::{Db, Error, Turn, connection::decode, json, turn::only};

#[derive(Clone, Debug, Deserialize)]
pub struct StoredExecutor {
    pub id: ExecutorId,
    pub spec: ExecutorSpec,
    pub store: StoreId,
    pub draining: bool,
    pub cordoned: bool,
    /// The name of the token that it joined with.
    pub token: String,
    pub joined_at: Timestamp,
    pub heartbeat_at: Timestamp,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct LeaseWatch {
    /// When this Postgres started.
    pub booted_at: Timestamp,
    /// Whether [`Turn::lapsed_leases`] would find any.
    pub lapsed: bool,
}

impl StoredExecutor {
    pub fn restore(self) -> Executor {
        let mut executor = Executor::new(self.id, self.spec, self.store, self.draining);
        executor.cordoned = self.cordoned;
        executor
    }
}

impl Turn {
    pub async fn executors(&mut self) -> Result<Vec<StoredExecutor>, Error> {
        self.all(statement!("engine/executors")).await
    }

    pub async fn pools(&mut self) -> Result<BTreeMap<String, u32>, Error> {
        Ok(self
            .all::<(String, u32)>(statement!("engine/pools"))
            .await?
            .into_iter()
            .collect())
    }

    /// Starts a lease. Returns false if one under this id has been revoked.
    pub async fn add_executor(
        &mut self,
        executor: &Executor,
        token: &str,
        term: Duration,
    ) -> Result<bool, Error> {
        let (id, spec, store) = (executor.id.0, json(&executor.spec), executor.store.0);
        Ok(self
            .first::<ExecutorId>(statement!(
                "executors/insert",
                id,
                spec,
                store,
                token,
                milliseconds(term)
            ))
            .await?
            .is_some())
    }

    /// The leases that have run out, of those whose term is at most `watched`.
    pub async fn lapsed_leases(&mut self, watched: Duration) -> Result<Vec<ExecutorId>, Error> {
        self.all(statement!("executors/lapsed", milliseconds(watched)))
            .await
    }
}

impl Db {
    pub async fn executors(&self) -> Result<Vec<StoredExecutor>, Error> {
        self.all(statement!("engine/executors")).await
    }

    /// The dedicated executor whose token has this hash, while it is wanted.
    pub async fn find_launch(&self, hash: &str) -> Result<Option<ExecutorId>, Error> {
        self.first(statement!("executors/find_launch", hash)).await
    }

    pub async fn held_tasks(&self) -> Result<Vec<(ExecutorId, HeldTask)>, Error> {
        self.all(statement!("executors/work")).await
    }

    /// Extends a lease by its term, if it has not been revoked and was taken with `token` (any, if `None`).
    ///
    /// A lease limits who may record a result. It cannot stop a paused executor from computing, so a step's
    /// outside effects can happen more than once.
    pub async fn heartbeat(&self, id: ExecutorId, token: Option<&str>) -> Result<bool, Error> {
        Ok(!self
            .heartbeats
            .start(statement!("executors/heartbeat", id.0, token))
            .await?
            .finish()
            .is_empty())
    }

    /// Goes the way that heartbeats do, so an answer shows that they could have been stored.
    pub async fn watch_leases(&self, watched: Duration) -> Result<LeaseWatch, Error> {
        only(decode(
            self.heartbeats
                .start(statement!("executors/watch", milliseconds(watched)))
                .await?
                .finish(),
        )?)
    }
}

fn milliseconds(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

//! Executors, their leases, and the addresses of a gang's ranks.
//!
//! An executor holds one lease, timed by the database's clock. The lease ends only when a server
//! revokes it, and then for good.

use std::{collections::BTreeMap, net::SocketAddr, time::Duration};

use jiff::Timestamp;
use millrace_api::HeldTask;
use millrace_engine::{Executor, ExecutorSpec};
use millrace_pipeline::ids::{AttemptId, ExecutorId, StoreId};
use serde::Deserialize;

use crate::{Db, Error, Execute, Turn, json};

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
        self.all(statement!("engine/pools")).await
    }

    /// Starts a lease. Returns false if one under this id has been revoked.
    pub async fn add_executor(
        &mut self,
        joining: &Executor,
        token: &str,
        term: Duration,
    ) -> Result<bool, Error> {
        let executor = joining.id;
        let spec = json(&joining.spec);
        let store = joining.store;
        let statement = statement!("executors/insert", executor, spec, store, token, term);
        self.any(statement).await
    }

    /// The leases that have run out, of those whose term is at most `watched`.
    pub async fn lapsed_leases(&mut self, watched: Duration) -> Result<Vec<ExecutorId>, Error> {
        self.all(statement!("executors/lapsed", watched)).await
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

    /// Extends a lease by its term, if it has not been revoked and was taken with `token` (any, if
    /// `None`).
    ///
    /// A lease limits who may record a result. It cannot stop a paused executor from computing, so
    /// a step's outside effects can happen more than once.
    pub async fn heartbeat(&self, id: ExecutorId, token: Option<&str>) -> Result<bool, Error> {
        let statement = statement!("executors/heartbeat", executor = id, token);
        self.heartbeats.any(statement).await
    }

    /// Goes the way that heartbeats do, so an answer shows that they could have been stored.
    pub async fn watch_leases(&self, watched: Duration) -> Result<LeaseWatch, Error> {
        let statement = statement!("executors/watch", watched);
        self.heartbeats.one(statement).await
    }

    /// A gang's ranks may each talk to another server, so they find each other through here.
    pub async fn announce_rank(&self, attempt: AttemptId, at: SocketAddr) -> Result<(), Error> {
        let statement = statement!("gangs/announce", attempt, address = at.to_string());
        self.execute(statement).await
    }

    /// By rank, for the gang that the attempt is one of.
    pub async fn gang_addresses(&self, id: AttemptId) -> Result<Vec<Option<SocketAddr>>, Error> {
        self.all(statement!("gangs/addresses", attempt = id)).await
    }
}

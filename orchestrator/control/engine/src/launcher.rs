//! Executors that are started for one task, when no standing one could take it.
//!
//! The engine decides which should exist, and stores an executor id and a token for each with the
//! task. So any server's [`Launcher`] can make it so, any number of times. Each attempt gets new
//! executors, whose leases end with it.

use std::{collections::BTreeMap, pin::Pin};

use millrace_contract::Failure;
use millrace_pipeline::{
    ids::{ExecutorId, RunId, StoreId},
    plan::{Placement, Resources},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Starts and stops dedicated executors, as Kubernetes Jobs do.
pub trait Launcher: Send + Sync {
    /// Makes what exists match what is wanted, and says how each wanted executor is doing.
    ///
    /// Look at what exists first and call `wanted` after: then nothing that another server has just
    /// started is taken for an orphan. If that gives `None`, change nothing.
    fn reconcile<'a>(
        &'a self,
        wanted: &'a (dyn Fn() -> BoxFuture<'a, Option<Vec<Launch>>> + Send + Sync),
    ) -> BoxFuture<'a, Result<BTreeMap<ExecutorId, LaunchState>, String>>;
}

/// One executor that should exist.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub executor: ExecutorId,
    /// Good for joining as that executor and for nothing else, until the attempt ends.
    pub token: String,
    pub run: RunId,
    pub step: String,
    pub resources: Resources,
    pub placement: Placement,
    pub image: Option<String>,
    /// The step runs a command, so the executor needs `--allow-exec`.
    pub exec: bool,
    /// The executor has taken its lease.
    pub joined: bool,
    /// Why it has not started, as the launcher last said.
    pub pending: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LaunchState {
    /// `reason` follows "its pod": "cannot be scheduled: 0/3 nodes are available".
    Pending {
        reason: String,
    },
    Running,
    Ended(Failure),
}

/// How a server that has a [`Launcher`] uses it.
#[derive(Clone, Copy, Debug)]
pub struct LaunchPolicy {
    /// Only runs whose objects are in the server's own store can be served by its executors.
    pub store: StoreId,
    /// The most dedicated executors at once.
    pub limit: usize,
}

/// A task's claim on one dedicated executor. It is stored as JSON, so a field may be added only
/// with a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launched {
    pub executor: ExecutorId,
    pub(crate) secret: Uuid,
    /// Why it has not started, as the launcher last said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) pending: Option<String>,
}

impl Launched {
    /// How a dedicated executor's token starts.
    pub const TOKEN_PREFIX: &str = "job_";

    pub fn token(&self) -> String {
        format!("{}{}", Self::TOKEN_PREFIX, self.secret.simple())
    }
}

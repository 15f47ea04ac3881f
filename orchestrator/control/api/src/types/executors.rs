use std::collections::BTreeMap;

use jiff::Timestamp;
use millrace_engine::ExecutorSpec;
use millrace_pipeline::ids::{ExecutorId, RunId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// An executor with a live lease, as people see it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ExecutorStatus {
    pub id: ExecutorId,
    #[serde(flatten)]
    pub spec: ExecutorSpec,
    /// It is shutting down.
    pub draining: bool,
    /// An operator has said to give it no more work.
    pub cordoned: bool,
    #[schema(value_type = String, format = DateTime)]
    pub joined_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub heartbeat_at: Timestamp,
    pub work: Vec<HeldTask>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HeldTask {
    pub run: RunId,
    pub step: String,
    pub item: usize,
    /// For a step with `workers`.
    pub rank: Option<u16>,
}

/// Removals are made first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Relabel {
    pub set: BTreeMap<String, String>,
    pub remove: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct PoolLimit {
    /// At 0 the pool's tasks all wait.
    pub limit: u32,
}

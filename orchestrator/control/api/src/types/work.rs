//! What executors and their workers say to a server.

use std::{net::SocketAddr, sync::Arc};

use millrace_contract::{Digest, Level, Output, Progress};
use millrace_engine::{Assignment, ExecutorSpec, Report};
use millrace_pipeline::ids::{AttemptId, ExecutorId, StoreId};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// An attempt's token is this, followed by its id.
pub const ATTEMPT_TOKEN_PREFIX: &str = "attempt_";

/// Asks for a lease. The executor picks its id, so that the request is safe to repeat.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Join {
    pub id: ExecutorId,
    pub spec: ExecutorSpec,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Lease {
    /// The lease may be revoked this long after the last heartbeat.
    pub term_ms: u64,
    /// An executor that can open this store does so; others go through the server.
    pub store: StoreId,
}

/// All that an executor holds. The reply is the difference from what it should hold, so a lost request or
/// reply costs only time.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Sync {
    /// The `version` of the last reply, so that a server that is behind catches up before it answers.
    pub version: u64,
    /// Attempts that have not ended, and ended ones whose report is not in this request.
    pub holding: Vec<AttemptId>,
    /// Of those, the ones that are being stopped.
    pub stopping: Vec<AttemptId>,
    /// Of those, the ones that have been told to yield.
    pub yielding: Vec<AttemptId>,
    /// Sent until a reply arrives. A request with reports is answered at once; others wait for news.
    pub reports: Vec<Report>,
    pub draining: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Orders {
    pub version: u64,
    pub start: Vec<Assignment>,
    /// Each needs a report, even if the executor never heard of it.
    pub stop: Vec<AttemptId>,
    /// Each is to yield: save a checkpoint if it can, and hand its task back.
    #[serde(default)]
    pub preempt: Vec<AttemptId>,
}

/// New log lines and progress of one attempt.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LogBatch {
    pub attempt: AttemptId,
    /// Rises with each of the attempt's batches, from 1, so that one sent twice is stored once.
    pub number: u32,
    pub lines: Vec<NewLogLine>,
    pub progress: Option<Progress>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pace: Option<Pace>,
    /// The attempt's profile so far, as folded stacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// The answer to a request for its stacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stacks: Option<String>,
}

/// How one rank of a gang is getting on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Pace {
    /// The rounds or batches that it has done.
    pub clock: Option<u64>,
    /// The rank that it has been waiting for, for more than a moment.
    pub waiting_for: Option<u16>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct RankAddress {
    /// Where the rank listens for the others: `IP:PORT`.
    #[schema(value_type = String)]
    pub address: SocketAddr,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RollCall {
    /// By rank. Null for one that has not announced itself.
    #[schema(value_type = Vec<Option<String>>)]
    pub addresses: Vec<Option<SocketAddr>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NewLogLine {
    pub level: Level,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Fingerprint {
    /// The hash of the step's input files, if its cache key needs one.
    #[param(inline)]
    pub fingerprint: Option<Digest>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CacheLookup {
    pub output: Option<Arc<Output>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct CheckpointPointer {
    pub round: u64,
    pub object: Digest,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CheckpointLookup {
    pub checkpoint: Option<CheckpointPointer>,
}

#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DataPath {
    /// A path or glob under the server's data root, as the step's options give it.
    pub path: String,
    /// One of the files that it matches.
    pub name: Option<String>,
}

use std::collections::BTreeMap;

use indexmap::IndexMap;
use jiff::Timestamp;
use millrace_contract::{
    ArtifactKind, Comparison, Digest, Failure, Measurement, Metrics, Options, Progress,
};
use millrace_engine::{FailureReport, RunState, StepState, Usage};
use millrace_pipeline::ids::RunId;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Run {
    #[serde(flatten)]
    pub summary: RunSummary,
    #[schema(value_type = Object)]
    pub params: Options,
    /// The run is being stopped, and ends once its executors have confirmed that.
    pub cancelling: bool,
    /// The id of the newest event that this view reflects.
    pub last_event: u64,
    /// Each step comes after those it needs.
    pub steps: IndexMap<String, Step>,
    /// The chain of steps that decided how long the run took, first to last.
    pub critical_path: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RunSummary {
    pub id: RunId,
    pub pipeline: String,
    pub state: RunState,
    /// From its submission to its end, or to now.
    pub seconds: f64,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Timestamp>,
    /// The tick that a schedule or a backfill started it for.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub scheduled_for: Option<Timestamp>,
    /// A token's name, `local` or `schedule`.
    pub submitted_by: String,
    /// The run that this one took results over from.
    pub retry_of: Option<RunId>,
    /// Why it failed or was rejected.
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Step {
    pub uses: String,
    /// The project's Python code that it calls, as `FILE.py:NAME`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    pub needs: Vec<String>,
    #[serde(flatten)]
    pub status: TaskStatus,
    /// For a sweep, and a step that runs once for each task of one. Its tasks are listed apart.
    pub sweep: Option<SweepCounts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<SearchStatus>,
    /// Files that `write` left in the store for the submitter, by the path that the pipeline gave.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Digest>,
}

/// What a step and a task have in common.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TaskStatus {
    pub state: StepState,
    pub cached: bool,
    pub attempts: u32,
    /// From its first start to its end, or to now.
    pub seconds: f64,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[schema(value_type = BTreeMap<String, Option<f64>>)]
    pub metrics: Metrics,
    /// The metrics were taken on training rows.
    pub on_training_rows: bool,
    /// What stands behind the metrics, if they are a model's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured: Option<Box<Measurement>>,
    /// The run's model beside a gate's baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Box<Comparison>>,
    /// Names its table or model, else its JSON, by content.
    pub digest: Option<Digest>,
    pub artifact: Option<ArtifactKind>,
    /// Why it waits or was skipped.
    pub reason: Option<String>,
    /// Why it failed or was rejected.
    pub error: Option<String>,
    /// The failure in full. While a retry is pending or going, that of the attempt before.
    pub failure: Option<FailureReport>,
    pub warnings: Vec<String>,
    /// What the step chose for the user, a sentence each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub progress: Option<Progress>,
    /// While a step with `workers` runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<RankStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RankStatus {
    pub rank: u16,
    pub executor: String,
    /// It has done its share, failed or been stopped.
    pub ended: bool,
    /// The rounds or batches that it has done.
    pub clock: Option<u64>,
    /// The rank that it has been waiting for, for more than a moment.
    pub waiting_for: Option<u16>,
    pub progress: Option<Progress>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SweepCounts {
    pub total: usize,
    /// Waiting or queued.
    pub pending: usize,
    pub running: usize,
    pub succeeded: usize,
    /// Of those that succeeded.
    pub cached: usize,
    /// Failed or rejected.
    pub failed: usize,
    pub cancelled: usize,
}

/// What a step's `search` has found so far.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SearchStatus {
    pub metric: String,
    /// Whether higher is better.
    pub maximize: bool,
    /// Each trial's metric, or null if it has none. After a sweep of a split's seeds it is their
    /// mean, and after any other sweep the best.
    pub scores: Vec<Option<f64>>,
    pub best: Option<BestTrial>,
    /// How many tasks were stopped when they could no longer catch up.
    pub stopped_early: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BestTrial {
    /// Its task; of several seeds, the first's.
    pub item: usize,
    pub score: f64,
    /// What the search gave it.
    #[schema(value_type = Object)]
    pub options: Options,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Task {
    pub step: String,
    pub item: usize,
    /// The swept options that set it apart.
    #[schema(value_type = Object)]
    pub options: Options,
    #[serde(flatten)]
    pub status: TaskStatus,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Attempt {
    pub step: String,
    pub item: usize,
    /// Counted from 1 for each task.
    pub number: u32,
    /// For a step with `workers`, whose attempts are listed once for each rank.
    pub rank: Option<u16>,
    pub state: StepState,
    pub executor: String,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Timestamp>,
    pub failure: Option<Failure>,
    /// The last that it reported.
    pub progress: Option<Progress>,
    pub usage: Option<Usage>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RunSource {
    pub source: String,
    /// The parameters that the submitter gave.
    #[serde(
        serialize_with = "crate::params::serialize_plain",
        deserialize_with = "crate::params::deserialize"
    )]
    #[schema(value_type = Object)]
    pub params: Options,
    /// For a local run, the folder where its relative paths start.
    pub base: Option<String>,
    /// Whether it was submitted with `download`.
    pub download: bool,
    /// Its `$scheduled_for`, which a retry keeps.
    #[serde(default)]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub scheduled_for: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct RunFilter {
    pub pipeline: Option<String>,
    #[param(inline)]
    pub state: Option<RunState>,
    /// Part of the pipeline's name, or the start of the run's id.
    pub search: Option<String>,
    #[param(minimum = 1, maximum = 10_000)]
    pub limit: Option<u32>,
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct TaskFilter {
    pub step: Option<String>,
    #[param(inline)]
    pub state: Option<StepState>,
    #[param(minimum = 1, maximum = 10_000)]
    pub limit: Option<u32>,
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct AttemptFilter {
    pub step: Option<String>,
    pub item: Option<u32>,
    #[param(minimum = 1, maximum = 10_000)]
    pub limit: Option<u32>,
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// Answer when the run has ended, or after this long.
    #[param(maximum = 30_000)]
    pub wait_ms: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Item {
    /// One task of a sweep. Without it, a sweep's output is the list of its tasks' JSON.
    pub item: Option<u32>,
}

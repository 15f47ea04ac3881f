use jiff::Timestamp;
use millrace_contract::Level;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LogLine {
    /// Its position in the run's log, from 1.
    pub id: u64,
    /// When the server received it.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub step: String,
    pub item: usize,
    pub attempt: u32,
    /// For a step with `workers`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<u16>,
    pub level: Level,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Logs {
    /// Oldest first.
    pub lines: Vec<LogLine>,
    /// Pass it as `after` to go on.
    pub next: u64,
    /// The run has ended and no matching line follows these.
    pub done: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct LogFilter {
    pub step: Option<String>,
    pub item: Option<u32>,
    pub rank: Option<u16>,
    /// Only lines that hold this text, in any case.
    pub search: Option<String>,
    /// Only lines with a higher id.
    pub after: Option<u64>,
    /// Only lines with a lower id.
    pub before: Option<u64>,
    /// Give the last lines that match instead of the first.
    pub tail: Option<bool>,
    /// The default is 1,000.
    #[param(minimum = 1, maximum = 10_000)]
    pub limit: Option<u32>,
    /// If there is no line yet and the run is going, wait this long for one.
    #[param(maximum = 30_000)]
    pub wait_ms: Option<u64>,
}

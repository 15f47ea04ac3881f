use millrace_contract::Progress;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ProfileQuery {
    /// Only this step.
    pub step: Option<String>,
    /// Only this rank of each gang.
    pub rank: Option<u16>,
    #[serde(default)]
    #[param(inline)]
    pub format: ProfileFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProfileFormat {
    /// On each line, frames with `;` between them, a space, and microseconds.
    #[default]
    Folded,
    /// A flame graph.
    Svg,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct StackQuery {
    /// Only this task of a sweep.
    pub item: Option<u32>,
    /// Only this rank of a gang.
    pub rank: Option<u16>,
}

/// Where one running attempt is.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StackDump {
    pub item: usize,
    /// Counted from 1 for each task.
    pub attempt: u32,
    /// For a step with `workers`.
    pub rank: Option<u16>,
    pub executor: String,
    /// The last that it reported.
    pub progress: Option<Progress>,
    /// Each busy thread's frames, the innermost first; for `exec`, its processes. Null if the executor did not
    /// answer in time.
    pub stacks: Option<String>,
}

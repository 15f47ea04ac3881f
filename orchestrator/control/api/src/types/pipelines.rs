use std::collections::BTreeMap;

use jiff::Timestamp;
use millrace_contract::{Digest, Options};
use millrace_pipeline::{cron::Schedule, ids::RunId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The newest revision of a saved pipeline.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Pipeline {
    pub name: String,
    pub revision: i32,
    pub source: String,
    /// The parameters saved with it.
    #[serde(
        serialize_with = "crate::params::serialize_plain",
        deserialize_with = "crate::params::deserialize"
    )]
    #[schema(value_type = Object)]
    pub params: Options,
    /// The plugins that were pinned when it was saved, by their `uses`.
    pub plugins: BTreeMap<String, Digest>,
    /// Whether its runs ignore the cache.
    pub no_cache: bool,
    /// Whether its runs keep what `write` makes in the store.
    pub download: bool,
    pub schedule: Option<Schedule>,
    pub paused: bool,
    /// The next five ticks.
    #[schema(value_type = Vec<String>, format = DateTime)]
    pub next: Vec<Timestamp>,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
    /// Why the last tick started no run, if it did not.
    pub last_skip: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StartPipeline {
    #[serde(deserialize_with = "crate::params::deserialize")]
    #[schema(value_type = Object)]
    pub params: Options,
    pub no_cache: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Backfill {
    /// Ticks from this instant on…
    #[schema(value_type = String, format = DateTime)]
    pub from: Timestamp,
    /// …up to and including this one.
    #[schema(value_type = String, format = DateTime)]
    pub to: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Backfilled {
    /// Oldest tick first.
    pub runs: Vec<RunId>,
    /// Ticks that already had a run.
    pub existing: usize,
}

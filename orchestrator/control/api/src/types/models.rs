use std::collections::BTreeMap;

use jiff::Timestamp;
use millrace_contract::{Comparison, Digest, Measurement, Metrics, Options, StepKind};
use millrace_pipeline::ids::RunId;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Model {
    pub name: String,
    pub latest: i32,
    pub aliases: BTreeMap<String, i32>,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ModelVersion {
    pub name: String,
    pub version: i32,
    pub digest: Digest,
    /// The other stored objects that the model needs.
    pub parts: Vec<Digest>,
    pub aliases: Vec<String>,
    #[schema(value_type = BTreeMap<String, Option<f64>>)]
    pub metrics: Metrics,
    /// The rows behind the metrics, and the positive class and threshold that the version predicts by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured: Option<Box<Measurement>>,
    /// How it fared against the baseline of the gate that passed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Box<Comparison>>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    pub lineage: Lineage,
}

/// Where a version came from. It is a copy, so it outlives the run.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Lineage {
    pub run: RunId,
    pub pipeline: String,
    #[schema(value_type = Object)]
    pub params: Options,
    /// The tasks that led to the model, earliest first. Of a sweep, only the trial that was chosen.
    pub steps: Vec<LineageStep>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LineageStep {
    pub name: String,
    pub uses: String,
    /// The version of a built-in; for one that is a plugin, it covers the plugin's bytes.
    pub version: Option<String>,
    /// The digest of a plugin that is not built in.
    pub plugin: Option<Digest>,
    #[schema(value_type = Object)]
    pub options: Options,
    /// Its output; for `read`, the data that the model learnt from.
    pub digest: Option<Digest>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Registration {
    /// The model's name in the registry.
    pub name: String,
    /// An alias, such as `production`, to point at the version.
    pub alias: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Promotion {
    pub version: i32,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PredictRequest {
    /// Raw rows, by column name.
    #[schema(value_type = Vec<Object>)]
    pub rows: Vec<Map<String, Value>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Predictions {
    /// The version that scored, as `NAME@VERSION`.
    pub model: String,
    #[schema(value_type = Vec<Object>)]
    pub predictions: Vec<Map<String, Value>>,
    pub warnings: Vec<String>,
}

/// A pushed plugin. Its name and version are those that it gives itself.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Plugin {
    pub name: String,
    pub version: String,
    pub digest: Digest,
    #[schema(value_type = Object)]
    pub kind: StepKind,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PushPlugin {
    /// An uploaded WebAssembly file.
    pub digest: Digest,
}

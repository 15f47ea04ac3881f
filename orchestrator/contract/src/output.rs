use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{CodeUsed, Comparison, Digest, Measurement, Metrics};

/// What a step produces: at most one table or model, plus JSON and metrics.
///
/// It is stored, cached and shared between runs, so it holds no times, run ids or step names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Output {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifact: Option<Artifact>,
    /// Small JSON that conditions and sweeps can use: at most [`Output::MAX_JSON_BYTES`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub json: Option<Value>,
    /// In place of `json`, the stored object that holds it, if it is long. Steps and the API's
    /// users never see this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub long_json: Option<Digest>,
    /// A stored JSON document with what is too long for `json`: curves, metrics per round,
    /// importances.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<Digest>,
    #[serde(default, skip_serializing_if = "Metrics::is_empty")]
    #[schema(value_type = BTreeMap<String, Option<f64>>)]
    pub metrics: Metrics,
    /// The metrics were taken on rows that the model was trained on, so they never pass a gate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub on_training_rows: bool,
    /// What stands behind the metrics, if they are a model's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured: Option<Box<Measurement>>,
    /// From a gate with a baseline, and from the step that measures the baseline for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Box<Comparison>>,
    /// From a trainer that was cross-validated: a table with what each fold's model predicted for
    /// the rows that it did not learn from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub out_of_fold: Option<Box<Artifact>>,
    /// Shown with the result, also when it comes from the cache.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// What the step chose for the user, a sentence each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// A file that `write` stored for the submitter to download, in place of writing it on the
    /// executor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<Digest>,
    /// The parameters that the step's files of SQL name, as they write them. By these a retry knows
    /// whether new values concern the step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bound: Vec<String>,
    /// What a step that runs Python has used. Without it, such a step's result is not cached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<Box<CodeUsed>>,
}

/// A table or a model in the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Artifact {
    pub kind: ArtifactKind,
    /// The root object: a table's manifest, or a model.
    pub digest: Digest,
    /// Every other object that the root refers to, at any depth. The cache and retention rely on
    /// it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Digest>,
    /// It is a model that runs code when loaded, so a step that takes it waits for an executor with
    /// `--allow-exec`. A worker goes by the model itself, and not by this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub runs_code: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ArtifactKind {
    Table,
    Model,
}

impl Output {
    pub const MAX_JSON_BYTES: usize = 4 << 20;

    /// Names the table or model, else the JSON, by content.
    pub fn digest(&self) -> Option<Digest> {
        let artifact = self.artifact.as_ref().map(|artifact| artifact.digest);
        artifact
            .or_else(|| self.json.as_ref().map(Digest::of_json))
            .or(self.long_json)
    }

    /// Whether the rows behind the metrics have chosen the model.
    pub fn chose(&self) -> bool {
        self.measured.as_ref().is_some_and(|it| it.chose)
    }

    /// A model's output without its metrics and report. It still tells whether the model was
    /// chosen.
    pub fn without_figures(&self) -> Self {
        let chosen = Measurement {
            chose: true,
            ..Measurement::default()
        };
        Self {
            artifact: self.artifact.clone(),
            json: self.json.clone(),
            measured: self.chose().then(|| chosen.into()),
            ..Self::default()
        }
    }

    /// Every stored object that this output needs.
    pub fn objects(&self) -> impl Iterator<Item = Digest> + '_ {
        let artifacts = self.artifact.iter().chain(self.out_of_fold.as_deref());
        let root = artifacts.clone().map(|artifact| artifact.digest);
        let parts = artifacts.flat_map(|artifact| &artifact.parts);
        let others = [self.long_json, self.report, self.file].into_iter();
        root.chain(parts.copied()).chain(others.flatten())
    }

    /// Records a metric. One that is not finite is recorded as undefined, with a warning.
    pub fn set_metric(&mut self, name: impl Into<String>, value: f64) {
        let name = name.into();
        let defined = value.is_finite().then_some(value);
        if defined.is_none() {
            let warning = format!("metric `{name}` is undefined ({value})");
            self.warnings.push(warning);
        }
        self.metrics.insert(name, defined);
    }
}

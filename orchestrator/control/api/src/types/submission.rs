use std::collections::BTreeMap;

use millrace_contract::{Digest, GivenTable, Options};
use millrace_pipeline::{file::Diagnostic, ids::ExecutorId, plan::Upload};
use serde::{Deserialize, Serialize, de::Error};
use serde_json::value::RawValue;
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{Object, OneOf, RefOr, Schema, Type},
};

/// A pipeline and what it needs, to run, validate, plan or save.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    pub pipeline: PipelineSource,
    /// A number keeps its spelling inside text. `{"$typed": TEXT}` is read as `-p` reads TEXT.
    #[serde(default, deserialize_with = "crate::params::deserialize")]
    #[schema(value_type = Object)]
    pub params: Options,
    #[serde(default)]
    pub no_cache: bool,
    /// Uploaded files, by the path or glob that the pipeline names. Other paths lie under the data root.
    #[serde(default)]
    pub uploads: BTreeMap<String, Vec<Upload>>,
    /// Uploaded plugins, by their `uses`.
    #[serde(default)]
    pub plugins: BTreeMap<String, Digest>,
    /// Uploaded rows, by the `read` step that is to take them in place of its files or database.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tables: BTreeMap<String, GivenTable>,
    /// Keep what `write` makes in the store, for the submitter to fetch, instead of under the data root.
    #[serde(default)]
    pub download: bool,
    /// Only for a server inside the submitter's own process.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub local: Option<Local>,
}

/// Files and plugins are read in place, and only the command's own executor takes the work.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Local {
    /// The absolute folder where relative paths start.
    pub base: String,
    /// Needed to run, but not to validate or plan.
    pub executor: Option<ExecutorId>,
}

/// A pipeline file's text, or the pipeline as a JSON object.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct PipelineSource(pub String);

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    /// Run this step and all that follows it again, whatever the cache holds.
    pub from: Option<String>,
    /// Parameters to change.
    #[serde(deserialize_with = "crate::params::deserialize")]
    #[schema(value_type = Object)]
    pub params: Options,
    /// Files that the changed parameters name.
    pub uploads: BTreeMap<String, Vec<Upload>>,
    /// The private executor of the local command that adopts a local run.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub executor: Option<ExecutorId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Validation {
    pub valid: bool,
    /// The errors, or if there are none, the warnings.
    pub diagnostics: Vec<Diagnostic>,
    pub name: Option<String>,
    #[schema(value_type = Object)]
    pub params: Options,
    pub steps: Vec<GraphNode>,
    /// The options of each step in `tables` whose rows the submitter could read itself.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Object, required = false)]
    pub read_options: BTreeMap<String, Options>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct GraphNode {
    pub name: String,
    pub uses: String,
    pub needs: Vec<String>,
}

/// What a run would do if it were submitted now.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Forecast {
    pub pipeline: String,
    pub steps: Vec<StepForecast>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StepForecast {
    pub name: String,
    pub uses: String,
    pub action: Foreseen,
    /// Why it would not come from the cache.
    pub reason: Option<String>,
    /// Null while the count depends on a step that has yet to run.
    pub tasks: Option<usize>,
    pub cached_tasks: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Foreseen {
    Cached,
    Run,
    Skip,
}

impl Submission {
    pub fn new(source: impl Into<String>) -> Self {
        Self {
            pipeline: PipelineSource(source.into()),
            params: Options::new(),
            no_cache: false,
            uploads: BTreeMap::new(),
            plugins: BTreeMap::new(),
            tables: BTreeMap::new(),
            download: false,
            local: None,
        }
    }
}

impl<'de> Deserialize<'de> for PipelineSource {
    /// An object keeps its own text, and with it the order of its steps and any repeated key.
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        match raw.get().as_bytes().first() {
            Some(b'{') => Ok(Self(raw.get().to_owned())),
            Some(b'"') => serde_json::from_str(raw.get())
                .map(Self)
                .map_err(Error::custom),
            _ => Err(Error::custom("`pipeline` must be a string or an object")),
        }
    }
}

impl PartialSchema for PipelineSource {
    fn schema() -> RefOr<Schema> {
        OneOf::builder()
            .item(Object::with_type(Type::String))
            .item(Object::with_type(Type::Object))
            .description(Some(
                "A pipeline file's text, or the pipeline as a JSON object.",
            ))
            .into()
    }
}

impl ToSchema for PipelineSource {}

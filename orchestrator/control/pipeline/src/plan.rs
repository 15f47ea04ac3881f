//! A checked pipeline with its parameters filled in: what the engine runs.
//!
//! Plans are stored with their runs, so a field may be added only with a default.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use millrace_contract::{Digest, Grants, Implementation, Options};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    search::{Interval, Search},
    server_steps::{Role, ServerStep},
};

/// The most tasks that one step may fan out into.
pub const MAX_TASKS_PER_STEP: usize = 100_000;

/// The option by which a step that [splits](Step::splits) draws other rows in the same way.
pub const SPLIT_SEED: &str = "seed";

/// A position in [`Plan::steps`].
pub type StepIndex = usize;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub name: String,
    /// Every declared parameter with the value in force.
    pub params: Options,
    /// Each step comes after all that it depends on, and otherwise in the file's order.
    pub steps: Vec<Step>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Webhook>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    /// As written in the file.
    pub uses: String,
    pub action: Action,
    #[serde(default, skip_serializing_if = "Options::is_empty")]
    pub options: Options,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Edge>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<StepIndex>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
    /// One task for each combination; the last axis varies fastest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sweep: Vec<Axis>,
    /// In place of every combination, so many trials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
    /// See [`Powers::splits`](millrace_contract::Powers::splits).
    #[serde(default, skip_serializing_if = "is_default")]
    pub splits: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_parallel: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: RetryPolicy,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// With the default already applied: ten minutes, and none for a command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stall_timeout: Option<Duration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Resources,
    #[serde(default, skip_serializing_if = "Grants::is_empty")]
    pub grants: Grants,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workers: Option<Workers>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub placement: Placement,
    /// A task may preempt those of a lower priority.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    /// The name of a limit on running tasks that all runs share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// The container image. A step that names one runs only in a Kubernetes Job of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
}

/// The size of a gang. Each of its ranks reserves the step's `resources`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workers {
    pub wanted: u32,
    /// The fewest to go on with, when the executors could not hold all even if they were idle.
    pub fewest: u32,
}

/// Which executors a step may use, and which it would rather.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    /// Labels.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub require: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub prefer: BTreeMap<String, String>,
    /// Taints.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tolerate: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Worker(Work),
    /// Done in the transaction that records it, and so exactly once.
    Server(ServerStep),
}

/// A step that an executor runs. The lists of option names are those of its `StepKind`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub implementation: Implementation,
    /// See [`Powers::runs_command`](millrace_contract::Powers::runs_command).
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs_command: bool,
    /// See [`Powers::runs_python`](millrace_contract::Powers::runs_python).
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs_python: bool,
    pub version: String,
    pub cache: CacheMode,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub input_files: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub output_files: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub neutral_options: Vec<String>,
}

/// The step kind's `Caching`, settled by the step's `cache` and `allow`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CacheMode {
    Off,
    ByInputs,
    /// The worker hashes the step's input files, then asks the cache.
    ByInputsAndFiles,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub port: String,
    pub from: StepIndex,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: EdgeKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EdgeKind {
    /// The step runs once for each task of its source.
    #[default]
    Each,
    /// The port takes a list: all of a swept source's tasks at once.
    Gather,
    /// As `Each`, but if the source was skipped by choice, the port is left empty and the step
    /// runs.
    IfAny,
    /// The step takes the first result of a swept source, and no other.
    First,
}

impl EdgeKind {
    /// Whether the step runs once for each task of the source.
    pub fn fans_out(self) -> bool {
        match self {
            Self::Each | Self::IfAny => true,
            Self::Gather | Self::First => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    /// CEL.
    pub expression: String,
    /// The steps that it mentions. It is evaluated once they have all ended, in whatever state.
    pub steps: Vec<StepIndex>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub option: String,
    pub values: AxisValues,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AxisValues {
    List(Vec<Value>),
    /// That step's JSON output: a list, or an object with a list under the option's name, or as its
    /// only value.
    From(StepIndex),
    /// Only in a search.
    Interval(Interval),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RetryPolicy {
    /// Attempts beyond the first.
    pub count: u32,
    pub delay: Duration,
    pub backoff: f64,
    pub max_delay: Duration,
    /// What `resources.memory` is multiplied by after running out. At 1, that is not retried.
    pub memory_growth: f64,
}

/// What a step reserves, or what an executor has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Resources {
    /// A step without it reserves one and may use all of its executor's threads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<u32>,
    /// In bytes. For a step it is also a limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
    /// Countable resources, such as `gpu`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub other: BTreeMap<String, u64>,
}

/// Called when the run ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Webhook {
    pub url: String,
}

/// Where the paths in a run's options lead.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Files {
    /// Anywhere on the machine of the command that owns the run. Relative paths start at `base`.
    Local { base: String },
    /// To what the submitter uploaded, and otherwise under the server's data root.
    Server {
        /// By the path or glob as the pipeline gives it.
        uploads: BTreeMap<String, Vec<Upload>>,
        /// What `write` makes goes to the store, for the submitter to fetch.
        download: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Upload {
    /// The file's path, spelt as the pipeline would name it.
    pub name: String,
    pub digest: Digest,
    /// Another upload's name, if both lead to one file, as through a link. `read` takes that file
    /// once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub same_as: Option<String>,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            count: 0,
            delay: Duration::from_secs(1),
            backoff: 2.0,
            max_delay: Duration::from_secs(300),
            memory_growth: 2.0,
        }
    }
}

impl Files {
    /// What was uploaded for a path or glob, if it was.
    pub fn uploads(&self, path: &str) -> Option<&[Upload]> {
        match self {
            Self::Server { uploads, .. } => uploads.get(path).map(Vec::as_slice),
            Self::Local { .. } => None,
        }
    }

    pub fn uploaded(&self) -> impl Iterator<Item = Digest> + '_ {
        let uploads = match self {
            Self::Server { uploads, .. } => Some(uploads),
            Self::Local { .. } => None,
        };
        let lists = uploads.into_iter().flat_map(BTreeMap::values);
        lists.flatten().map(|upload| upload.digest)
    }
}

impl Plan {
    /// The plugins that are not built in. May repeat.
    pub fn plugins(&self) -> impl Iterator<Item = Digest> + '_ {
        let works = self.steps.iter().filter_map(Step::work);
        works.filter_map(|work| match work.implementation {
            Implementation::Plugin(digest) => Some(digest),
            Implementation::Builtin(_) => None,
        })
    }

    /// Whether `later` starts only once `earlier` has ended.
    pub fn follows(&self, later: StepIndex, earlier: StepIndex) -> bool {
        let mut pending = BTreeSet::from_iter(self.steps[later].dependencies());
        while let Some(step) = pending.pop_last().filter(|&step| step >= earlier) {
            if step == earlier {
                return true;
            }
            pending.extend(self.steps[step].dependencies());
        }
        false
    }

    /// The steps that a condition may skip.
    pub fn optional_steps(&self) -> BTreeSet<StepIndex> {
        let mut optional = BTreeSet::new();
        for (index, step) in self.steps.iter().enumerate() {
            let mut sources = step.sources();
            if step.condition.is_some() || sources.any(|source| optional.contains(&source)) {
                optional.insert(index);
            }
        }
        optional
    }

    /// Whether one of the steps puts a model in the registry under `name`.
    pub fn publishes(&self, name: &str) -> bool {
        let option = ["name".to_owned()];
        let mut publishers = self
            .steps
            .iter()
            .filter(|step| step.role() == Some(Role::Publishes));
        publishers.any(|step| step.listed_texts(&option).any(|given| given == name))
    }

    pub fn find(&self, name: &str) -> Option<StepIndex> {
        self.steps.iter().position(|step| step.name == name)
    }
}

impl Step {
    /// Every step that must end before this one can start. May repeat.
    pub fn dependencies(&self) -> impl Iterator<Item = StepIndex> + '_ {
        let tested = self.condition.iter().flat_map(|condition| &condition.steps);
        let awaited = self.after.iter().chain(tested);
        self.sources().chain(awaited.copied())
    }

    /// The steps whose output it takes, as an input or for its sweep.
    pub fn sources(&self) -> impl Iterator<Item = StepIndex> + '_ {
        let inputs = self.inputs.iter().map(|edge| edge.from);
        inputs.chain(self.sweep_sources())
    }

    /// The steps whose JSON output gives this one's sweep its values.
    pub fn sweep_sources(&self) -> impl Iterator<Item = StepIndex> + '_ {
        self.sweep.iter().filter_map(|axis| match axis.values {
            AxisValues::From(step) => Some(step),
            AxisValues::List(_) | AxisValues::Interval(_) => None,
        })
    }

    /// Whether its sweep takes the values of one of `options` from another step's output.
    pub fn sweeps_from_a_step(&self, options: &[String]) -> bool {
        let mut axes = self.sweep.iter();
        axes.any(|axis| {
            matches!(axis.values, AxisValues::From(_)) && options.contains(&axis.option)
        })
    }

    /// Whether it has a sweep or runs once for each task of one, given the same for each step
    /// before it.
    pub fn is_fanned(&self, earlier: &[bool]) -> bool {
        let mut edges = self.inputs.iter();
        !self.sweep.is_empty() || edges.any(|it| it.kind.fans_out() && earlier[it.from])
    }

    pub fn runs_command(&self) -> bool {
        self.work().is_some_and(|work| work.runs_command)
    }

    /// The options that name files to read.
    pub fn input_files(&self) -> &[String] {
        self.work().map_or(&[], |work| &work.input_files)
    }

    /// The options that name a file to write.
    pub fn output_files(&self) -> &[String] {
        self.work().map_or(&[], |work| &work.output_files)
    }

    /// The paths and globs that it reads, but for those that a sweep takes from another step.
    pub fn listed_reads(&self) -> impl Iterator<Item = &str> {
        self.listed_texts(self.input_files())
    }

    /// The same for the files that it writes.
    pub fn listed_writes(&self) -> impl Iterator<Item = &str> {
        self.listed_texts(self.output_files())
    }

    /// The texts that the file gives these options, in `with` or in a sweep's list.
    fn listed_texts<'a>(&'a self, options: &'a [String]) -> impl Iterator<Item = &'a str> {
        let axes = self.sweep.iter();
        let axes = axes.filter(|axis| options.contains(&axis.option));
        let swept = axes.flat_map(|axis| match &axis.values {
            AxisValues::List(values) => &values[..],
            AxisValues::From(_) | AxisValues::Interval(_) => &[],
        });
        paths_in(&self.options, options).chain(swept.flat_map(paths_of))
    }

    pub fn work(&self) -> Option<&Work> {
        match &self.action {
            Action::Worker(work) => Some(work),
            Action::Server(_) => None,
        }
    }

    /// `None` unless the server does the step itself.
    pub fn role(&self) -> Option<Role> {
        match &self.action {
            Action::Worker(_) => None,
            Action::Server(step) => Some(step.role),
        }
    }
}

/// The paths in the options called `names`, each a string or a list of strings.
pub fn paths_in<'a>(options: &'a Options, names: &'a [String]) -> impl Iterator<Item = &'a str> {
    let values = names.iter().filter_map(|name| options.get(name));
    values.flat_map(paths_of)
}

fn paths_of(value: &Value) -> impl Iterator<Item = &str> {
    let items = match value {
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    };
    items.iter().filter_map(Value::as_str)
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

use std::{
    borrow::Cow,
    collections::BTreeMap,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Artifact, ArtifactKind, Blobs, Digest, Failure, Gang, Installed, Output, implied};

/// A step's `with`, after substitution.
pub type Options = serde_json::Map<String, Value>;

/// Runs steps inside a worker process, one at a time. It lives as long as the worker, so it may
/// keep compiled plugins and the like between attempts.
pub trait StepRunner: Send + Sync {
    /// Called inside a rayon pool of [`Context::threads`] threads.
    fn run(&self, invocation: &Invocation, context: &Arc<dyn Context>) -> Result<Output, Failure>;

    /// For a step that runs Python: the interpreter that it would get, and what that has for these
    /// top-level `modules`. It installs the step's requirements if need be, but runs no user's code.
    fn installed(
        &self,
        invocation: &Invocation,
        context: &Arc<dyn Context>,
        modules: &[String],
    ) -> Result<Installed, Failure>;
}

/// One task's work: what to run, with which options, on which inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Invocation {
    pub implementation: Implementation,
    #[schema(value_type = Object)]
    pub options: Options,
    /// By port name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, Input>,
    #[serde(default)]
    pub grants: Grants,
    /// The engine knew that the step runs a command, and chose an executor that allows it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub runs_command: bool,
    /// That command is Python, in a fork of the worker's warm interpreter.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub runs_python: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Implementation {
    /// Native or an embedded plugin, by its name in `uses`.
    Builtin(String),
    /// A WebAssembly file in the store.
    Plugin(Digest),
}

/// What arrives at one port.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    One(Arc<Output>),
    /// The tasks of a sweep that succeeded, in order, at a port that takes a list.
    Many(Vec<InputItem>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct InputItem {
    /// The swept options that made this item.
    #[schema(value_type = Object)]
    pub options: Options,
    pub output: Arc<Output>,
}

/// A step's `allow`. The executor has already refused whatever its operator does not permit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Grants {
    /// Folders, as the pipeline names them; see [`Context::resolve`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<String>,
    /// `host` or `host:port`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub http: Vec<String>,
    /// Names; see [`Context::secret`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
}

/// All that a running step may ask of the engine. Any thread may call it.
pub trait Context: Send + Sync {
    fn blobs(&self) -> &Arc<dyn Blobs>;

    /// How many threads the step may keep busy. It must not change the result.
    fn threads(&self) -> usize;

    /// The step's `resources.memory` in bytes.
    fn memory_limit(&self) -> Option<u64>;

    fn log(&self, level: Level, message: &str);

    /// Holds off the stall timeout and moves the display. Cheap enough to call for every block.
    fn progress(&self, progress: Progress);

    /// The newest checkpoint that an earlier attempt at the same work saved.
    fn load_checkpoint(&self) -> Result<Option<Checkpoint>, Failure>;

    /// Whether enough time has passed since the last checkpoint to be worth saving another, or the
    /// attempt is about to be preempted. Never, at a rank other than 0.
    fn checkpoint_due(&self) -> bool;

    fn save_checkpoint(&self, checkpoint: &Checkpoint) -> Result<(), Failure>;

    /// The files that a path or glob in the options names, sorted by name, wherever they live:
    /// beside the pipeline file, uploaded with it, or under the server's data root. None at all is
    /// a failure.
    ///
    /// Each comes as the name to show and to guess the format from, and the path to open.
    fn input_files(&self, path: &str) -> Result<Vec<(String, PathBuf)>, Failure>;

    /// The names that [`Context::input_files`] gives, without fetching files from a bucket.
    fn input_names(&self, path: &str) -> Result<Vec<String>, Failure> {
        let files = self.input_files(path)?.into_iter();
        Ok(files.map(|(name, _)| name).collect())
    }

    /// The path to open for each of `names`, which are among [`Context::input_names`]. No other
    /// file is fetched from a bucket.
    fn named_input_files(&self, path: &str, names: &[String]) -> Result<Vec<PathBuf>, Failure> {
        pick_by_name(path, self.input_files(path)?, names)
    }

    /// Has `write` fill a temporary file, then puts it at `path` atomically. If the file goes to
    /// the store for the submitter to download instead, its digest is returned for
    /// [`Output::file`].
    fn output_file(
        &self,
        path: &str,
        write: &mut dyn FnMut(&Path) -> Result<(), Failure>,
    ) -> Result<Option<Digest>, Failure>;

    /// A folder named by the pipeline, as a path on this machine. `.` is where a command starts.
    fn resolve(&self, folder: &str) -> Result<PathBuf, Failure>;

    /// An empty folder, removed when the attempt ends.
    fn scratch(&self) -> Result<PathBuf, Failure>;

    /// Names this task of this run. Every attempt at it gets the same, also after the run is
    /// retried, so a step can tell whether an earlier one has had its effect on the world.
    fn task(&self) -> Digest;

    /// The value of a granted secret. The engine masks it in logs.
    fn secret(&self, name: &str) -> Option<String>;

    /// The links to the other ranks, if the step runs as a gang of two or more. Every rank runs the
    /// step with the same invocation. Rank 0 returns its output, and the others an empty one.
    fn gang(&self) -> Option<Arc<dyn Gang>> {
        None
    }

    /// For a command that runs as a gang of any size: where it finds the others.
    fn rendezvous(&self) -> Option<Rendezvous> {
        None
    }

    /// The GPUs that the executor has set aside for this attempt, as CUDA names them; `None` if it
    /// has none at all.
    fn gpus(&self) -> Option<Vec<String>> {
        None
    }

    /// For messages about what the step made. Its result may be reused under another name.
    fn step_name(&self) -> Option<&str> {
        None
    }

    /// The W3C `traceparent` of this attempt, if its run is part of a trace.
    fn traceparent(&self) -> Option<String> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    /// A word or two: "fitting", "training".
    pub phase: String,
    pub done: u64,
    pub total: Option<u64>,
}

/// What torchrun tells each process that it starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rendezvous {
    /// Rank 0's address, with a port that was free a moment ago.
    pub master: SocketAddr,
    pub rank: usize,
    pub size: usize,
    /// Among the ranks on this executor.
    pub local_rank: usize,
    pub local_size: usize,
}

/// State to resume from. Of two checkpoints for the same work, the higher round wins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub round: u64,
    pub bytes: Vec<u8>,
}

impl Progress {
    pub fn new(phase: &str, done: u64, total: u64) -> Self {
        Self {
            phase: phase.to_owned(),
            done,
            total: Some(total),
        }
    }
}

impl Grants {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Reads a step's options as its own type, which need not know of [`implied::BINDINGS`].
pub fn parse_options<T: DeserializeOwned>(options: &Options) -> Result<T, Failure> {
    let mut options = Cow::Borrowed(options);
    if options.contains_key(implied::BINDINGS) {
        options.to_mut().remove(implied::BINDINGS);
    }
    T::deserialize(&*options)
        .map_err(|error| Failure::bad_input(format!("invalid options: {error}")))
}

/// Of the files that were `found` for `path`, those with these `names`, in that order.
pub fn pick_by_name<T: Clone>(
    path: &str,
    found: impl IntoIterator<Item = (String, T)>,
    names: &[String],
) -> Result<Vec<T>, Failure> {
    let found = BTreeMap::from_iter(found);
    let picked = names.iter().map(|name| {
        let file = found.get(name).cloned();
        file.ok_or_else(|| Failure::bad_input(format!("`{name}` is not a file of `{path}`")))
    });
    picked.collect()
}

impl Invocation {
    pub fn parse_options<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        parse_options(&self.options)
    }

    /// The output at `port`, if one step's single output is connected to it.
    pub fn input(&self, port: &str) -> Option<&Output> {
        match self.inputs.get(port)? {
            Input::One(output) => Some(output),
            Input::Many(_) => None,
        }
    }

    /// The outputs at all ports, lists included.
    pub fn outputs(&self) -> impl Iterator<Item = &Output> {
        self.inputs.values().flat_map(|input| {
            let (one, many) = match input {
                Input::One(output) => (Some(output), &[][..]),
                Input::Many(items) => (None, &items[..]),
            };
            let listed = many.iter().map(|item| &item.output);
            one.into_iter().chain(listed).map(Arc::as_ref)
        })
    }

    /// The table or model at `port`.
    pub fn artifact(&self, port: &str, kind: ArtifactKind) -> Result<&Artifact, Failure> {
        if let Some(artifact) = self.input(port).and_then(|output| output.artifact.as_ref())
            && artifact.kind == kind
        {
            return Ok(artifact);
        }
        let wanted = match kind {
            ArtifactKind::Table => "a table",
            ArtifactKind::Model => "a model",
        };
        let message = format!("port `{port}` needs {wanted}, but its input did not produce one");
        Err(Failure::bad_input(message))
    }
}

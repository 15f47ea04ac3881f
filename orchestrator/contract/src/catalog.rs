use std::{any::Any, collections::BTreeMap, ops::Range, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Failure, Implementation, Options};

/// What can be known of steps before they run. No call runs a guest, so a server may make them.
///
/// The steps that the server itself runs (`pick_best`, `gate`, `register`, `load_model`) are not
/// here.
pub trait Catalog: Send + Sync {
    /// Every built-in step, by name.
    fn builtins(&self) -> &BTreeMap<String, StepKind>;

    /// Checks one step against what its inputs are known to be, and says what its output will be.
    /// The options have already passed the step's schema.
    fn preview(&self, step: &StepPreview<'_>) -> (Option<Shape>, Vec<Problem>);
}

/// All that the engine knows of a built-in step or a plugin. It never goes by a step's name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepKind {
    /// One sentence for the reference.
    pub summary: String,
    /// Joins the cache key, so it must change whenever the same input would give another result.
    pub version: String,
    /// JSON Schema of `with`.
    pub options: Value,
    /// `in: STEP` connects to the first.
    pub ports: Vec<Port>,
    pub produces: Flow,
    pub caching: Caching,
    /// The step learns from its rows, so it must come after `split`.
    pub fits: bool,
    /// Options whose value, a string or a list of strings, names files or globs to read. `submit`
    /// uploads them, and they stay out of the cache key, which covers the files' bytes instead.
    pub input_files: Vec<String>,
    /// Options that name a file to write.
    pub output_files: Vec<String>,
    /// Options, such as a thread count, that never change the result and so stay out of the cache
    /// key.
    pub neutral_options: Vec<String>,
    /// Options, such as early stopping, that have the validation rows choose the model unless they
    /// are 0.
    #[serde(default)]
    pub choosing_options: Vec<String>,
    /// The step can share its work among `workers`.
    #[serde(default)]
    pub spreads: bool,
    #[serde(skip)]
    pub powers: Powers,
}

/// What only a built-in step can declare. It is never stored or sent, so no plugin can claim it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Powers {
    /// The step starts a program outside the sandbox, and must refuse to unless
    /// [`Invocation::runs_command`](crate::Invocation::runs_command) is set.
    ///
    /// Only an executor with `--allow-exec` gets it, and its worker is not used again. It has no
    /// stall timeout by default, its cache key covers its surroundings and its image, and as a gang
    /// it gets a [`Rendezvous`](crate::Rendezvous) in place of links.
    pub runs_command: bool,
    /// With `runs_command`: the program is a fork of the worker's warm Python, which cleans up after
    /// it, so the worker is used again. The pipeline's code is shipped for it, and it is cached by
    /// [`Output::code`](crate::Output::code) in place of its surroundings.
    pub runs_python: bool,
    /// Options that may name a function as `FILE.py:NAME`.
    pub function_options: &'static [&'static str],
    /// The step sets rows aside for validation, so no step that `fits` may come before it.
    pub splits: bool,
    /// As a trial of a search, the step heeds the score [to beat](crate::implied::TO_BEAT).
    pub gives_up: bool,
    /// Options that hold code with a `$` of its own, so only a parameter's `${name}` is replaced.
    pub code_options: &'static [&'static str],
    /// Options whose numbers and booleans arrive as they were spelt, so that `1.10` is not `1.1`.
    pub text_options: &'static [&'static str],
    /// The step takes tables at ports of any names, or no input at all. `in: STEP` still connects
    /// to the first of its [`StepKind::ports`].
    pub any_ports: bool,
    /// Options whose texts, at any depth, are SQL. Nothing is pasted into them: the step calls
    /// [`Query::bind`](crate::Query::bind).
    pub query_options: &'static [&'static str],
    /// Options, also among [`StepKind::input_files`], that name a file of SQL.
    pub query_files: &'static [&'static str],
    /// Options that name a secret, which must be granted. What it leads to can change unseen, so a
    /// step that is given one is never cached.
    pub secret_options: &'static [&'static str],
    /// The options that still apply when the submitter gives the step a
    /// [`GivenTable`](crate::GivenTable). Without any, it takes none.
    pub given_table_options: &'static [&'static str],
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Port {
    pub name: String,
    pub takes: Flow,
    pub kind: PortKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PortKind {
    Required,
    Optional,
    /// Optional, and gathers all the tasks of a sweep in place of running once for each.
    List,
}

/// What travels along an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flow {
    Table,
    Model,
    /// JSON and metrics only.
    Json,
    /// As a port, takes anything; as an output, is not known until the step has run.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caching {
    /// The options and inputs decide the result.
    ByInputs,
    /// So do the bytes and extensions of [`StepKind::input_files`], which the worker hashes first.
    AfterFingerprint,
    /// As `AfterFingerprint`, but only when the step says `cache: true`.
    OnRequest,
    Never,
}

/// What a catalog has worked out about an output, such as a table's columns. Only it looks inside.
pub type Shape = Arc<dyn Any + Send + Sync>;

pub struct StepPreview<'a> {
    pub implementation: &'a Implementation,
    pub kind: &'a StepKind,
    pub options: &'a Options,
    /// Those that are connected.
    pub ports: Vec<&'a str>,
    /// By port; a port whose input has no known shape is absent.
    pub inputs: BTreeMap<&'a str, Shape>,
    /// As [`Context::input_files`](crate::Context::input_files), but empty where the files are not
    /// at hand.
    pub files: &'a dyn Fn(&str) -> Vec<(String, PathBuf)>,
}

/// Something wrong with a step, found before it runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The place under `with`, as keys and list indexes: `["columns", "2"]`. Empty for the whole
    /// step.
    pub option: Vec<String>,
    pub message: String,
    pub help: Option<String>,
    /// The bytes at fault, if the option is text. It is not used for an option that names a file of
    /// SQL, so there the message must give the line.
    pub within: Option<Range<usize>>,
}

impl Problem {
    /// A problem with the whole step.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            option: Vec::new(),
            message: message.into(),
            help: None,
            within: None,
        }
    }

    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

/// For a problem that only the run can find.
impl From<Problem> for Failure {
    fn from(Problem { message, help, .. }: Problem) -> Self {
        match help {
            Some(help) => Self::bad_input(format!("{message}; {help}")),
            None => Self::bad_input(message),
        }
    }
}

impl StepKind {
    /// A step that is cached by its inputs, fits nothing and touches no files.
    pub fn new(
        summary: &str,
        version: &str,
        options: Value,
        ports: Vec<Port>,
        produces: Flow,
    ) -> Self {
        Self {
            summary: summary.to_owned(),
            version: version.to_owned(),
            options,
            ports,
            produces,
            caching: Caching::ByInputs,
            fits: false,
            input_files: Vec::new(),
            output_files: Vec::new(),
            neutral_options: Vec::new(),
            choosing_options: Vec::new(),
            spreads: false,
            powers: Powers::default(),
        }
    }
}

impl Port {
    pub fn new(name: &str, takes: Flow, kind: PortKind) -> Self {
        Self {
            name: name.to_owned(),
            takes,
            kind,
        }
    }
}

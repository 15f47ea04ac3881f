//! This crate's side of the contract, and what the command line asks of it outside a run.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use millrace_artifacts::replace_file;
use millrace_contract::{
    self as contract, Blobs, Catalog, Context, Describer, Digest, Failure, Implementation,
    Installed, Invocation, Options, Output, PluginInfo, Problem, Scores, Shape, StepKind,
    StepPreview, StepRunner,
};
use millrace_formats::WriteOptions;
use millrace_interpreter::Pythons;
use millrace_model::{Code, Model, ScoredFile, Scorer, plugins::load_stored};
use millrace_sandbox::{Plugin, Sandbox};
use serde_json::{Map, Value};

use crate::{
    files::{local_files, refuse_to_replace},
    folds::cross_validate,
    job::{Job, Steps},
    plugin, python,
    step::{Step, is_trainer},
    steps::{self, read::reader_options},
    trial::{Sample, Trial},
};

const MAX_LOADED_MODELS: usize = 8;
const ASK_THE_OPERATOR: &str = "only a server or executor started with --allow-exec loads it";

/// Describes and runs every built-in step and plugin, and scores rows.
pub struct Builtins {
    steps: BTreeMap<&'static str, Box<dyn Step>>,
    kinds: OnceLock<BTreeMap<String, StepKind>>,
    sandbox: Sandbox,
    /// For the models that steps and the predict route load.
    code: Code,
    pythons: Arc<Pythons>,
    /// A preview may start Python, and takes a file that is not at hand to be missing.
    inspects_python: bool,
    /// The models used most recently, the latest last.
    scorers: Mutex<Vec<(Digest, Arc<Scorer>)>>,
}

pub enum ModelSource<'a> {
    Stored(&'a Arc<dyn Blobs>, Digest),
    /// A `.millrace` file.
    File(&'a Path),
}

impl Builtins {
    /// Does no work: the sandbox starts when a plugin first runs, and keeps compiled code in the
    /// given folder. Python's requirements are installed in `environments` beside it.
    pub fn new(compile_cache_dir: PathBuf) -> Self {
        Self {
            steps: steps::all().into_iter().collect(),
            kinds: OnceLock::new(),
            pythons: Arc::new(Pythons::new(
                compile_cache_dir.with_file_name("environments"),
            )),
            inspects_python: false,
            sandbox: plugin::embedded::sandbox(compile_cache_dir),
            code: Code::Refused {
                remedy: ASK_THE_OPERATOR,
            },
            scorers: Mutex::default(),
        }
    }

    /// Lets steps and the predict route load models that run code.
    #[must_use]
    pub fn allowing_code(mut self) -> Self {
        self.code = Code::Allowed;
        self
    }

    /// Has previews parse the files of Python functions, on the machine that has them.
    #[must_use]
    pub fn inspecting_python(mut self) -> Self {
        self.inspects_python = true;
        self
    }

    /// Loads a model for the caller to keep. It may outlive both its source and `self`.
    pub fn open_model(&self, model: ModelSource<'_>, code: Code) -> Result<Scorer, Failure> {
        match model {
            ModelSource::Stored(blobs, digest) => self.load_scorer(&**blobs, digest, code),
            ModelSource::File(path) => Scorer::open(path, &self.sandbox, code),
        }
    }

    /// Scores a file, or a folder of parts, as `read` with the model's schema, `predict` and
    /// `write` would. `with` holds options for `read`. After a failure, `to` is as it was.
    pub fn score_file(
        &self,
        model: ModelSource<'_>,
        data: &Path,
        with: Options,
        to: &Path,
        code: Code,
    ) -> Result<ScoredFile, Failure> {
        let writing = WriteOptions::for_name(&to.to_string_lossy())?;
        refuse_to_replace(data, to)?;
        if let ModelSource::File(path) = model {
            refuse_to_replace(path, to)?;
        }
        let scorer = self.open_model(model, code)?;
        let reading = reader_options(data, with)?;
        let files = local_files(data, reading.version)?;
        let mut scored = None;
        replace_file(to, |temporary| {
            scored = Some(scorer.score_files(&files, reading, temporary, writing)?);
            Ok(())
        })?;
        Ok(scored.expect("the file was written"))
    }

    /// What the plugin prints goes to standard error. It is granted nothing.
    pub fn try_plugin(&self, wasm: &[u8], sample: Sample<'_>) -> Result<Trial, Failure> {
        Trial::run(self.compile(Digest::of(wasm), wasm)?, sample)
    }

    pub(crate) fn compile(&self, digest: Digest, wasm: &[u8]) -> Result<Arc<Plugin>, Failure> {
        self.sandbox.load(digest, || Ok(Cow::Borrowed(wasm)))
    }

    fn job<'a>(&'a self, invocation: &'a Invocation, context: &'a Arc<dyn Context>) -> Job<'a> {
        Job {
            invocation,
            context,
            sandbox: &self.sandbox,
            code: self.code,
            pythons: &self.pythons,
            steps: self,
        }
    }

    fn step(&self, name: &str) -> Result<&dyn Step, Failure> {
        match self.steps.get(name) {
            Some(step) => Ok(&**step),
            None => Err(Failure::error(format!(
                "this executor's release of millrace has no built-in step `{name}`"
            ))),
        }
    }

    /// Runs the step, and if it is a trainer whose table has folds, once for each fold too.
    fn run_over_folds(&self, job: &Job<'_>) -> Result<Output, Failure> {
        if job.input("data").is_some() && is_trainer(&job.kind()?) {
            let table = job.training_table("data")?;
            if let Some(folds) = table.folds()? {
                return cross_validate(job, &table, folds);
            }
        }
        self.run_step(job)
    }

    fn load_scorer(&self, blobs: &dyn Blobs, model: Digest, code: Code) -> Result<Scorer, Failure> {
        let model = Model::load(blobs, model)?;
        Scorer::with_pythons(model, &[], blobs, &self.sandbox, code, &self.pythons)
    }

    fn warm_scorer(&self, blobs: &dyn Blobs, model: Digest) -> Result<Arc<Scorer>, Failure> {
        let warm = self.scorers().iter().find(|(it, _)| *it == model).cloned();
        // Loading may compile plugins, so it must not hold up the models that are ready.
        let scorer = match warm {
            Some((_, scorer)) => scorer,
            None => Arc::new(self.load_scorer(blobs, model, self.code)?),
        };
        let mut scorers = self.scorers();
        scorers.retain(|(digest, _)| *digest != model);
        if scorers.len() == MAX_LOADED_MODELS {
            scorers.remove(0);
        }
        scorers.push((model, scorer.clone()));
        Ok(scorer)
    }

    fn scorers(&self) -> MutexGuard<'_, Vec<(Digest, Arc<Scorer>)>> {
        self.scorers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Catalog for Builtins {
    fn builtins(&self) -> &BTreeMap<String, StepKind> {
        self.kinds.get_or_init(|| {
            (self.steps.iter())
                .map(|(&name, step)| (name.to_owned(), step.kind()))
                .collect()
        })
    }

    fn preview(&self, preview: &StepPreview<'_>) -> (Option<Shape>, Vec<Problem>) {
        let mut problems = Vec::new();
        let known = match preview.implementation {
            Implementation::Plugin(_) => plugin::preview(preview, None, &mut problems),
            Implementation::Builtin(name) => {
                let step = self.steps.get(&**name);
                step.and_then(|step| step.preview(preview, &mut problems))
            }
        };
        if self.inspects_python {
            problems.extend(steps::python::inspect(&self.pythons, preview));
        }
        (known.map(|known| Arc::new(known) as Shape), problems)
    }
}

impl Steps for Builtins {
    fn kind_of(&self, job: &Job<'_>) -> Result<StepKind, Failure> {
        match &job.invocation.implementation {
            Implementation::Builtin(name) => Ok(self.step(name)?.kind()),
            Implementation::Plugin(digest) => {
                let plugin = load_stored(&self.sandbox, job.blobs(), *digest)?;
                Ok(plugin::step_kind(plugin.describe()?, *digest))
            }
        }
    }

    fn run_step(&self, job: &Job<'_>) -> Result<Output, Failure> {
        match &job.invocation.implementation {
            Implementation::Builtin(name) => self.step(name)?.run(job),
            Implementation::Plugin(digest) => plugin::run_stored(job, *digest),
        }
    }
}

impl StepRunner for Builtins {
    fn run(&self, invocation: &Invocation, context: &Arc<dyn Context>) -> Result<Output, Failure> {
        let job = self.job(invocation, context);
        let output = self.run_over_folds(&job)?;
        if !job.leads() {
            return Ok(Output::default());
        }
        Ok(output)
    }

    fn installed(
        &self,
        invocation: &Invocation,
        context: &Arc<dyn Context>,
        modules: &[String],
    ) -> Result<Installed, Failure> {
        python::installed(&self.job(invocation, context), modules)
    }
}

impl Describer for Builtins {
    fn describe(&self, wasm: &[u8]) -> Result<PluginInfo, Failure> {
        let digest = Digest::of(wasm);
        let plugin = self.compile(digest, wasm)?;
        let description = plugin.describe()?;
        Ok(PluginInfo {
            name: description.about.name.clone(),
            version: description.about.version.clone(),
            kind: plugin::step_kind(description, digest),
        })
    }
}

impl contract::Scorer for Builtins {
    fn score(
        &self,
        blobs: &dyn Blobs,
        model: Digest,
        rows: &[Map<String, Value>],
    ) -> Result<Scores, Failure> {
        self.warm_scorer(blobs, model)?.score_json(rows)
    }
}

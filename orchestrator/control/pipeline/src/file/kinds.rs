//! Finds what a step's `uses` names.

use std::{
    collections::HashMap,
    path::PathBuf,
    rc::Rc,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use jiff::Timestamp;
use jsonschema::Validator;
use millrace_contract::{Catalog, Digest, Flow, Implementation, StepKind};
use serde_json::Value;

use super::{diagnostic::Report, limits::MAX_PLUGINS, node::Node};
use crate::{
    ids::RunId,
    server_steps::{Role, ServerStep},
};

const CACHED_VALIDATORS: usize = 256;

/// Finds a plugin, given `./path.wasm` or `name@version`. The error is shown at the step's `uses`.
pub type FindPlugin<'a> = dyn Fn(&str) -> Result<(Digest, StepKind), String> + 'a;

/// All that compiling needs from outside the file.
pub struct Environment<'a> {
    pub catalog: &'a dyn Catalog,
    /// Called once for each plugin.
    pub plugin: &'a FindPlugin<'a>,
    /// The files that a path or glob names, or none where they are not at hand.
    pub files: &'a dyn Fn(&str) -> Vec<(String, PathBuf)>,
    pub run_id: RunId,
    pub scheduled_for: Timestamp,
}

pub(super) struct Kind {
    pub uses: String,
    pub runner: Runner,
    pub interface: StepKind,
    pub validator: Arc<Validator>,
}

pub(super) enum Runner {
    Worker(Implementation),
    Server(ServerStep),
}

/// Looks each name up once, however many steps use it.
pub(super) struct Kinds<'a> {
    environment: &'a Environment<'a>,
    found: HashMap<String, Result<Rc<Kind>, String>>,
    plugins: usize,
}

impl Kind {
    /// Whether it measures a model on a table and passes it on, as `evaluate` does.
    pub(super) fn is_metric(&self) -> bool {
        matches!(self.runner, Runner::Worker(_))
            && self.interface.produces == Flow::Model
            && !self.interface.fits
    }

    /// `None` unless the server does the step itself.
    pub(super) fn role(&self) -> Option<Role> {
        match &self.runner {
            Runner::Worker(_) => None,
            Runner::Server(step) => Some(step.role),
        }
    }
}

impl<'a> Kinds<'a> {
    pub(super) fn new(environment: &'a Environment<'a>) -> Self {
        Self {
            environment,
            found: HashMap::new(),
            plugins: 0,
        }
    }

    pub(super) fn find(&mut self, node: &Node, report: &mut Report) -> Option<Rc<Kind>> {
        let uses = node.expect_text("`uses`", report)?;
        if !self.found.contains_key(uses) {
            let kind = self.load(uses).map(Rc::new);
            self.found.insert(uses.to_owned(), kind);
        }
        let error = match &self.found[uses] {
            Ok(kind) => return Some(kind.clone()),
            Err(problem) => report.error(node.place, problem),
        };
        if !is_plugin(uses) {
            let builtins = self.environment.catalog.builtins().keys();
            let on_server = ServerStep::NAMED.map(|step| step.name);
            error.suggest(uses, builtins.map(String::as_str).chain(on_server));
        }
        None
    }

    fn load(&mut self, uses: &str) -> Result<Kind, String> {
        let (runner, interface) = self.resolve(uses)?;
        let validator = validator(&interface.options).map_err(|problem| {
            format!("the schema of the options of `{uses}` is not valid: {problem}")
        })?;
        Ok(Kind {
            uses: uses.to_owned(),
            runner,
            interface,
            validator,
        })
    }

    fn resolve(&mut self, uses: &str) -> Result<(Runner, StepKind), String> {
        if let Some(step) = ServerStep::NAMED.iter().find(|step| step.name == uses) {
            return Ok((Runner::Server(*step), step.kind()));
        }
        if let Some(interface) = self.environment.catalog.builtins().get(uses) {
            let builtin = Implementation::Builtin(uses.to_owned());
            return Ok((Runner::Worker(builtin), interface.clone()));
        }
        if !is_plugin(uses) {
            return Err(format!("there is no built-in step `{uses}`"));
        }
        self.plugins += 1;
        if self.plugins > MAX_PLUGINS {
            let message = format!("a pipeline can use at most {MAX_PLUGINS} different plugins");
            return Err(message);
        }
        let (digest, interface) = (self.environment.plugin)(uses)?;
        Ok((Runner::Worker(Implementation::Plugin(digest)), interface))
    }
}

/// Compiling a schema costs far more than using it, and a server checks every submission.
fn validator(schema: &Value) -> Result<Arc<Validator>, String> {
    static CACHE: LazyLock<Mutex<HashMap<Digest, Arc<Validator>>>> = LazyLock::new(Mutex::default);
    let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let key = Digest::of_json(schema);
    if let Some(validator) = cache().get(&key) {
        return Ok(validator.clone());
    }
    let built = jsonschema::options().offline().build(schema);
    let validator = Arc::new(built.map_err(|error| error.to_string())?);
    let mut cache = cache();
    if cache.len() >= CACHED_VALIDATORS {
        cache.clear();
    }
    cache.insert(key, validator.clone());
    Ok(validator)
}

/// Whether a step's `uses` is the path of a plugin, rather than a built-in or `name@version`.
pub fn is_plugin_path(uses: &str) -> bool {
    uses.ends_with(".wasm") || uses.contains('/')
}

pub(super) fn is_plugin(uses: &str) -> bool {
    is_plugin_path(uses) || uses.contains('@')
}

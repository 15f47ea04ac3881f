//! Finds what a step's `uses` names.

use std::{collections::HashMap, rc::Rc, sync::Arc};

use jsonschema::Validator;
use millrace_contract::{Flow, Implementation, StepKind};

use super::{Environment, diagnostic::Report, limits::MAX_PLUGINS, node::Node, options};
use crate::server_steps::{Role, ServerStep};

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
        let refuse = |problem: &String| {
            let error = report.error(node.place, problem);
            if !is_plugin(uses) {
                let builtins = self
                    .environment
                    .catalog
                    .builtins()
                    .keys()
                    .map(String::as_str);
                error.suggest(
                    uses,
                    builtins.chain(ServerStep::NAMED.map(|step| step.name)),
                );
            }
        };
        self.found[uses].as_ref().map_err(refuse).ok().cloned()
    }

    fn load(&mut self, uses: &str) -> Result<Kind, String> {
        let (runner, interface) =
            if let Some(step) = ServerStep::NAMED.iter().find(|step| step.name == uses) {
                (Runner::Server(*step), step.kind())
            } else if let Some(interface) = self.environment.catalog.builtins().get(uses) {
                (
                    Runner::Worker(Implementation::Builtin(uses.to_owned())),
                    interface.clone(),
                )
            } else if is_plugin(uses) {
                self.plugins += 1;
                if self.plugins > MAX_PLUGINS {
                    return Err(format!(
                        "a pipeline can use at most {MAX_PLUGINS} different plugins"
                    ));
                }
                let (digest, interface) = (self.environment.plugin)(uses)?;
                (Runner::Worker(Implementation::Plugin(digest)), interface)
            } else {
                return Err(format!("there is no built-in step `{uses}`"));
            };
        let validator = options::validator(&interface.options).map_err(|problem| {
            format!("the schema of the options of `{uses}` is not valid: {problem}")
        })?;
        Ok(Kind {
            uses: uses.to_owned(),
            runner,
            interface,
            validator,
        })
    }
}

/// Whether a step's `uses` is the path of a plugin, rather than a built-in or `name@version`.
pub fn is_plugin_path(uses: &str) -> bool {
    uses.ends_with(".wasm") || uses.contains('/')
}

pub(super) fn is_plugin(uses: &str) -> bool {
    is_plugin_path(uses) || uses.contains('@')
}

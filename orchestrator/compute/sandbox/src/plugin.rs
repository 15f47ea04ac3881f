use std::{sync::Arc, time::Duration};

use millrace_contract::Failure;
use millrace_sdk::{About, Description, Kind};
use wasmtime::{
    Module, Store,
    component::{self, Component, InstancePre},
};
use wasmtime_wasi::p2::bindings::CommandPre;

use crate::{
    Access, Session,
    bindings::{metric, task, trainer, transform},
    explain::malformed,
    instance::Instance,
    kinds,
    limits::{MAX_NAME_BYTES, MAX_SCHEMA_BYTES},
    machine::Machine,
    state::State,
};

/// The newest version of `millrace:plugin` that this host implements.
const INTERFACE_VERSION: &str = "1.0.0";
const DESCRIBE_LIMIT: Duration = Duration::from_secs(10);

/// A compiled plugin, of which any number of instances can be made.
pub struct Plugin {
    pub(crate) code: Code,
    description: std::sync::OnceLock<Description>,
}

pub(crate) enum Code {
    Transform(InstancePre<State>, transform::GuestIndices),
    Trainer(InstancePre<State>, trainer::GuestIndices),
    Metric(InstancePre<State>, metric::GuestIndices),
    Task(InstancePre<State>, task::GuestIndices),
    /// A plain WASI 0.2 command.
    Command(CommandPre<State>),
    /// A plain WASI preview 1 command.
    CoreCommand(wasmtime::InstancePre<State>),
}

impl Plugin {
    pub(crate) fn from_component(
        machine: &Machine,
        component: &Component,
    ) -> Result<Self, Failure> {
        let types = component.component_type();
        let ours = |name: &str| {
            let (interface, version) = name.strip_prefix("millrace:plugin/")?.split_once('@')?;
            Some((interface.to_owned(), version.to_owned()))
        };
        let exports: Vec<_> = types
            .exports(&machine.engine)
            .filter_map(|(name, _)| ours(name))
            .collect();
        let imports: Vec<_> = types
            .imports(&machine.engine)
            .filter_map(|(name, _)| ours(name))
            .collect();
        let other = exports
            .iter()
            .chain(&imports)
            .map(|(_, version)| version)
            .find(|used| *used != INTERFACE_VERSION);
        let unfit = |error: wasmtime::Error| match other {
            Some(version) => malformed(format_args!(
                "was built for version {version} of the plugin interface, but this millrace has version \
                 {INTERFACE_VERSION}: upgrade millrace, or build the plugin with this one's SDK"
            )),
            None => malformed(format_args!("does not fit this host: {error:#}")),
        };

        let pre = machine.linker.instantiate_pre(component).map_err(unfit)?;
        let code = match exports
            .iter()
            .map(|(interface, _)| interface.as_str())
            .collect::<Vec<_>>()[..]
        {
            ["transform"] => {
                transform::GuestIndices::new(&pre).map(|indices| Code::Transform(pre, indices))
            }
            ["trainer"] => {
                trainer::GuestIndices::new(&pre).map(|indices| Code::Trainer(pre, indices))
            }
            ["metric"] => metric::GuestIndices::new(&pre).map(|indices| Code::Metric(pre, indices)),
            ["task"] => task::GuestIndices::new(&pre).map(|indices| Code::Task(pre, indices)),
            [] => Ok(Code::Command(
                CommandPre::new(pre).map_err(|_| exports_nothing())?,
            )),
            _ => Err(wasmtime::format_err!(
                "it must export one of transform, trainer, metric and task"
            )),
        };
        Ok(Self {
            code: code.map_err(unfit)?,
            description: Default::default(),
        })
    }

    pub(crate) fn from_module(machine: &Machine, module: &Module) -> Result<Self, Failure> {
        module.get_export("_start").ok_or_else(exports_nothing)?;
        let mut linker = wasmtime::Linker::new(&machine.engine);
        let pre = wasmtime_wasi::p1::add_to_linker_async(&mut linker, |state: &mut State| {
            &mut state.wasi
        })
        .and_then(|()| linker.instantiate_pre(module))
        .map_err(|error| malformed(format_args!("does not fit this host: {error:#}")))?;
        Ok(Self {
            code: Code::CoreCommand(pre),
            description: Default::default(),
        })
    }

    /// Asks the plugin what it is, with no grants and a time limit. A plain command is a task with an
    /// empty name and version, and is not run.
    pub fn describe(&self) -> Result<&Description, Failure> {
        if let Some(description) = self.description.get() {
            return Ok(description);
        }
        let (session, access) = (&Session::detached(DESCRIBE_LIMIT), &Access::default());
        let description = match self.code {
            Code::Transform(..) => kinds::Transform::start(self, session, access)?.describe()?,
            Code::Trainer(..) => kinds::Trainer::start(self, session, access)?.describe()?,
            Code::Metric(..) => kinds::Metric::start(self, session, access)?.describe()?,
            Code::Task(..) => kinds::Task::start(self, session, access)?.describe()?,
            Code::Command(_) | Code::CoreCommand(_) => {
                let summary =
                    "A WASI command: JSON on standard input, JSON on standard output.".to_owned();
                let options = r#"{"type": "object"}"#.to_owned();
                let about = About {
                    name: String::new(),
                    version: String::new(),
                    summary,
                    options,
                };
                Description {
                    about,
                    kind: Kind::Task,
                }
            }
        };
        check_about(&description.about)?;
        Ok(self.description.get_or_init(|| description))
    }
}

/// Makes an instance of a component, and finds its exports with `load`.
pub(crate) fn instantiate<G>(
    pre: &InstancePre<State>,
    session: &Arc<Session>,
    access: &Access,
    load: impl FnOnce(&mut Store<State>, &component::Instance) -> wasmtime::Result<G>,
) -> Result<(Instance, G), Failure> {
    let mut instance = Instance::new(session, access, None)?;
    let guest = instance.enter(async |store| {
        let component = pre.instantiate_async(&mut *store).await?;
        load(store, &component)
    })?;
    Ok((instance, guest))
}

fn exports_nothing() -> Failure {
    malformed(
        "exports neither a millrace interface nor a WASI command. In Rust, call `millrace_sdk::export!` and \
         build for wasm32-wasip2",
    )
}

fn check_about(about: &About) -> Result<(), Failure> {
    let texts = [
        ("name", &about.name, MAX_NAME_BYTES),
        ("version", &about.version, MAX_NAME_BYTES),
    ];
    for (what, text, limit) in
        texts
            .into_iter()
            .chain([("summary", &about.summary, 4 * MAX_NAME_BYTES)])
    {
        if text.len() > limit
            || text.contains(|character: char| character.is_control() && character != '\n')
        {
            return Err(malformed(format_args!(
                "must give its {what} in at most {limit} bytes of plain text"
            )));
        }
    }
    if about.options.len() > MAX_SCHEMA_BYTES {
        return Err(malformed(format_args!(
            "has a schema of options over {} KiB",
            MAX_SCHEMA_BYTES >> 10
        )));
    }
    match serde_json::from_str(&about.options) {
        Ok(serde_json::Value::Object(_)) => Ok(()),
        _ => Err(malformed(
            "has a schema of options that is not a JSON object",
        )),
    }
}

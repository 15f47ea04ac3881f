//! Finds what kind of plugin some compiled code is, and whether it fits this host.

use std::sync::OnceLock;

use millrace_contract::Failure;
use millrace_sdk::Description;
use wasmtime::{
    Module,
    component::{Component, InstancePre},
};
use wasmtime_wasi::{p1, p2::bindings::CommandPre};

use crate::{
    bindings::{metric, task, trainer, transform},
    explain::malformed,
    machine::Machine,
    state::State,
};

/// The newest version of `millrace:plugin` that this host implements.
const INTERFACE_VERSION: &str = "1.0.0";

/// A compiled plugin, of which any number of instances can be made.
pub struct Plugin {
    pub(crate) code: Code,
    pub(crate) description: OnceLock<Description>,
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
        let Machine { engine, linker, .. } = machine;
        let types = component.component_type();
        let exports = Vec::from_iter(types.exports(engine).filter_map(|(name, _)| ours(name)));
        let imports = types.imports(engine).filter_map(|(name, _)| ours(name));
        let mut used = exports.iter().copied().chain(imports);
        let other_version = used.find(|&(_, version)| version != INTERFACE_VERSION);
        let refuse = |error| match other_version {
            Some((_, version)) => malformed(format_args!(
                "was built for version {version} of the plugin interface, but this millrace has \
                 version {INTERFACE_VERSION}: upgrade millrace, or build the plugin with this \
                 one's SDK"
            )),
            None => does_not_fit(error),
        };

        let pre = linker.instantiate_pre(component).map_err(refuse)?;
        let code = match exports[..] {
            [] => Ok(Code::Command(
                CommandPre::new(pre).map_err(|_| exports_nothing())?,
            )),
            [(interface, _)] => Code::of_interface(interface, pre),
            _ => Err(not_one_kind()),
        };
        Ok(Self::new(code.map_err(refuse)?))
    }

    pub(crate) fn from_module(machine: &Machine, module: &Module) -> Result<Self, Failure> {
        module.get_export("_start").ok_or_else(exports_nothing)?;
        let mut linker = wasmtime::Linker::<State>::new(&machine.engine);
        p1::add_to_linker_async(&mut linker, |state| &mut state.wasi).map_err(does_not_fit)?;
        let pre = linker.instantiate_pre(module).map_err(does_not_fit)?;
        Ok(Self::new(Code::CoreCommand(pre)))
    }

    fn new(code: Code) -> Self {
        let description = OnceLock::new();
        Self { code, description }
    }
}

impl Code {
    fn of_interface(name: &str, pre: InstancePre<State>) -> wasmtime::Result<Self> {
        match name {
            "transform" => transform::GuestIndices::new(&pre).map(|at| Self::Transform(pre, at)),
            "trainer" => trainer::GuestIndices::new(&pre).map(|at| Self::Trainer(pre, at)),
            "metric" => metric::GuestIndices::new(&pre).map(|at| Self::Metric(pre, at)),
            "task" => task::GuestIndices::new(&pre).map(|at| Self::Task(pre, at)),
            _ => Err(not_one_kind()),
        }
    }
}

/// The interface and its version, if `name` is that of one of millrace's.
fn ours(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("millrace:plugin/")?.split_once('@')
}

fn does_not_fit(error: wasmtime::Error) -> Failure {
    malformed(format_args!("does not fit this host: {error:#}"))
}

fn not_one_kind() -> wasmtime::Error {
    wasmtime::format_err!("it must export one of transform, trainer, metric and task")
}

fn exports_nothing() -> Failure {
    malformed(
        "exports neither a millrace interface nor a WASI command. In Rust, call \
         `millrace_sdk::export!` and build for wasm32-wasip2",
    )
}

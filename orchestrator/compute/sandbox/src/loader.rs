use std::{
    borrow::Cow,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    thread,
};

use millrace_contract::{Digest, Failure};
use wasmtime::{Engine, Module, Precompiled, component::Component};

use crate::{Plugin, cache, limits::MAX_WASM_BYTES, lock, machine::Machine};

const KEPT_PLUGINS: usize = 32;
const MAGIC: &[u8] = b"\0asm";
/// What follows the magic number in a core module. In a component it is something else.
const CORE_VERSION: &[u8] = &[1, 0, 0, 0];

/// Compiles plugins, and keeps the result in memory and in a folder.
pub struct Sandbox {
    folder: PathBuf,
    precompiled: fn(Digest) -> Option<&'static [u8]>,
    /// The most recently used is last.
    loaded: Mutex<Vec<(Digest, Arc<Plugin>)>>,
}

impl Sandbox {
    /// Does no work until a plugin is loaded. The folder is used only if no other user can write to
    /// it.
    pub fn new(cache_folder: PathBuf) -> Self {
        Self {
            folder: cache_folder,
            precompiled: |_| None,
            loaded: Mutex::default(),
        }
    }

    /// Has it look for a plugin's machine code with `find` first. Code that does not suit this
    /// processor is passed over.
    ///
    /// # Safety
    ///
    /// `find` must give only what [`millrace_compiler::precompile`] made: the code runs unchecked.
    #[must_use]
    pub unsafe fn with_precompiled(mut self, find: fn(Digest) -> Option<&'static [u8]>) -> Self {
        self.precompiled = find;
        self
    }

    /// Where it keeps compiled code.
    pub fn cache_folder(&self) -> &Path {
        &self.folder
    }

    /// The plugin whose file has this digest. `wasm` is called only if it must be compiled.
    pub fn load<'a>(
        &self,
        digest: Digest,
        wasm: impl FnOnce() -> Result<Cow<'a, [u8]>, Failure>,
    ) -> Result<Arc<Plugin>, Failure> {
        let mut loaded = lock(&self.loaded);
        if let Some(index) = loaded.iter().position(|(known, _)| *known == digest) {
            let plugin = loaded[index].1.clone();
            loaded[index..].rotate_left(1);
            return Ok(plugin);
        }
        drop(loaded);

        let machine = Machine::get()?;
        let precompiled = (self.precompiled)(digest).and_then(|code| link(machine, code).ok());
        let plugin = Arc::new(match precompiled {
            Some(plugin) => plugin,
            None => link(machine, &self.cached_code(machine, digest, wasm)?)?,
        });

        let mut loaded = lock(&self.loaded);
        if loaded.len() == KEPT_PLUGINS {
            loaded.remove(0);
        }
        loaded.push((digest, plugin.clone()));
        Ok(plugin)
    }

    /// From the folder, or else compiled and left there.
    fn cached_code<'a>(
        &self,
        machine: &Machine,
        digest: Digest,
        wasm: impl FnOnce() -> Result<Cow<'a, [u8]>, Failure>,
    ) -> Result<Vec<u8>, Failure> {
        let entry = cache::Entry::lock(&self.folder, &machine.engine, digest);
        if let Some(code) = entry.as_ref().and_then(cache::Entry::read) {
            return Ok(code);
        }
        let code = compile(&machine.engine, &wasm()?)?;
        // A full disk costs only the time to compile again.
        let _ = entry.map(|entry| entry.write(&code));
        Ok(code)
    }
}

/// Profiles know it by its name.
#[inline(never)]
fn compile(engine: &Engine, wasm: &[u8]) -> Result<Vec<u8>, Failure> {
    if wasm.len() > MAX_WASM_BYTES {
        let limit = MAX_WASM_BYTES >> 20;
        let problem = format!("the plugin is over the limit of {limit} MiB");
        return Err(Failure::bad_input(problem));
    }
    let Some(version) = wasm.strip_prefix(MAGIC) else {
        let problem = "this is not a WebAssembly file: make one with `millrace plugin build`";
        return Err(Failure::bad_input(problem));
    };
    let work = || match version.starts_with(CORE_VERSION) {
        true => engine.precompile_module(wasm),
        false => engine.precompile_component(wasm),
    };
    // Apart from the step's pool, whose threads take up other work while they wait: that might ask
    // for the lock on this very cache entry.
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(rayon::current_num_threads())
        .thread_name(|index| format!("compiler-{index}"))
        .build()
        .map_err(|error| Failure::error(format!("could not start the compiler: {error}")))?;
    let compiled = thread::scope(|scope| {
        let builder = thread::Builder::new().name("compiler-start".to_owned());
        let waiter = builder.spawn_scoped(scope, || pool.install(work)).ok()?;
        waiter.join().ok()
    });
    let compiled = compiled.ok_or_else(|| Failure::crash("the compiler crashed"))?;
    compiled.map_err(|error| {
        let cause = error.root_cause();
        Failure::bad_input(format!("the plugin is not valid WebAssembly: {cause}"))
    })
}

fn link(machine: &Machine, code: &[u8]) -> Result<Plugin, Failure> {
    let unusable = |error| Failure::error(format!("could not load the compiled plugin: {error:#}"));
    if Engine::detect_precompiled(code) == Some(Precompiled::Module) {
        // SAFETY: `code` was just compiled, is part of this program, or comes whole from a folder
        // that only this user can write to.
        let module = unsafe { Module::deserialize(&machine.engine, code) };
        Plugin::from_module(machine, &module.map_err(unusable)?)
    } else {
        // SAFETY: as above.
        let component = unsafe { Component::deserialize(&machine.engine, code) };
        Plugin::from_component(machine, &component.map_err(unusable)?)
    }
}

//! What the host keeps for one instance, and the imports that it serves from that.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use millrace_contract::{Checkpoint, Context, Failure, Level};
use wasmtime::{
    Engine,
    component::{HasSelf, Linker},
};
use wasmtime_wasi::{
    FsPerms, WasiCtx, WasiCtxView, WasiView,
    filesystem::{WasiFilesystem, WasiFilesystemView},
    p1::WasiP1Ctx,
    p2::{
        bindings::{filesystem::preopens, sockets},
        pipe::MemoryInputPipe,
    },
    sockets::{WasiSockets, WasiSocketsView},
};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::{
    Access, Session,
    bindings::{host, wit},
    console::{Channel, Console, Pipe},
    limits::{MemoryLimiter, shorten},
    network::HttpGuard,
    random::SeededRandom,
};

pub(crate) struct State {
    pub(crate) wasi: WasiP1Ctx,
    pub(crate) session: Arc<Session>,
    pub(crate) console: Arc<Mutex<Console>>,
    pub(crate) limiter: MemoryLimiter,
    pub(crate) random: SeededRandom,
    /// When the current call must have returned.
    pub(crate) deadline: Option<Instant>,
    /// A counter for each input column.
    pub(crate) unseen: Vec<u64>,
    /// Only a task's are its own: the host uses a trainer's, and a transform has many instances.
    pub(crate) has_checkpoints: bool,
    http: WasiHttpCtx,
    guard: HttpGuard,
    folders: Vec<String>,
    sought_files: bool,
    sought_sockets: bool,
}

impl State {
    /// `input` is the standard input of a plain command.
    pub(crate) fn new(
        session: &Arc<Session>,
        access: &Access,
        input: Option<String>,
    ) -> Result<Self, Failure> {
        let console = Arc::new(Mutex::new(Console::new(session.clone(), input.is_some())));
        let random = SeededRandom::default();
        let mut wasi = WasiCtx::builder();
        wasi.arg("plugin")
            .envs(&access.secrets)
            .stdin(MemoryInputPipe::new(input.unwrap_or_default()))
            .stdout(Pipe(console.clone(), Channel::Output))
            .stderr(Pipe(console.clone(), Channel::Error))
            .secure_random(random.clone())
            .insecure_random(random.clone())
            .insecure_random_seed(0)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        let mut folders = Vec::new();
        for (name, path) in &access.folders {
            if let Err(error) = wasi.preopened_dir(path, name, FsPerms::ReadOnly) {
                let problem = format!("could not open the granted folder `{name}`: {error}");
                return Err(Failure::error(problem));
            }
            folders.push(format!("`{name}`"));
        }
        Ok(Self {
            wasi: wasi.build_p1(),
            session: session.clone(),
            console,
            limiter: MemoryLimiter::new(session.memory_limit()),
            random,
            deadline: None,
            unseen: Vec::new(),
            has_checkpoints: false,
            http: WasiHttpCtx::new(),
            guard: HttpGuard {
                hosts: access.hosts.clone(),
                refused: None,
            },
            folders,
            sought_files: false,
            sought_sockets: false,
        })
    }

    /// What the guest reached for and did not get. Its own error for that seldom points at the
    /// sandbox.
    pub(crate) fn refusal(&self) -> Option<String> {
        Some(if let Some(host) = &self.guard.refused {
            let host = shorten(host.clone());
            format!("it was refused a request to `{host}`, which `allow.http` does not grant")
        } else if self.sought_sockets {
            "it was refused a socket: plugins reach the network through wasi:http and `allow.http`"
                .to_owned()
        } else if !self.sought_files {
            return None;
        } else if self.folders.is_empty() {
            "it looked for a file, but `allow.read` grants it no folder".to_owned()
        } else {
            format!("`allow.read` lets it read only {}", self.folders.join(", "))
        })
    }

    /// Where this guest's checkpoints go, if it may have any.
    fn checkpoints(&self) -> Option<&dyn Context> {
        let context = self.session.context.as_deref()?;
        self.has_checkpoints.then_some(context)
    }
}

pub(crate) fn component_linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    wit::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;
    host::add_to_linker::<_, HasSelf<State>>(&mut linker, |state| state)?;

    // The same implementations again, but noting that they were called.
    linker.allow_shadowing(true);
    preopens::add_to_linker::<State, WasiFilesystem>(&mut linker, |state| {
        state.sought_files = true;
        state.filesystem()
    })?;
    fn note_sockets(state: &mut State) -> wasmtime_wasi::sockets::WasiSocketsCtxView<'_> {
        state.sought_sockets = true;
        state.sockets()
    }
    sockets::tcp_create_socket::add_to_linker::<State, WasiSockets>(&mut linker, note_sockets)?;
    sockets::ip_name_lookup::add_to_linker::<State, WasiSockets>(&mut linker, note_sockets)?;
    Ok(linker)
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi.ctx()
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            hooks: &mut self.guard,
            table: self.wasi.ctx().table,
            ctx: &mut self.http,
        }
    }
}

impl wit::Host for State {}

impl host::Host for State {
    fn log(&mut self, level: host::Level, message: String) -> wasmtime::Result<()> {
        let level = match level {
            host::Level::Debug => Level::Debug,
            host::Level::Info => Level::Info,
            host::Level::Warn => Level::Warn,
            host::Level::Error => Level::Error,
        };
        let lines = message.lines().count().max(1);
        self.session.spend_log(message.len(), lines as u64)?;
        self.session.log(level, &shorten(message));
        Ok(())
    }

    fn warn(&mut self, message: String) -> wasmtime::Result<()> {
        self.session.warn(message);
        Ok(())
    }

    fn count_unseen(&mut self, position: u32, rows: u32) -> wasmtime::Result<()> {
        if let Some(unseen) = self.unseen.get_mut(position as usize) {
            *unseen = unseen.saturating_add(rows.into());
        }
        Ok(())
    }

    fn record_metric(&mut self, name: String, value: f64) -> wasmtime::Result<()> {
        Ok(self.session.record_metric(name, value)?)
    }

    fn progress(&mut self, done: u64, total: Option<u64>) -> wasmtime::Result<()> {
        self.session.progress(done, total);
        Ok(())
    }

    fn load_checkpoint(&mut self) -> wasmtime::Result<Option<host::Checkpoint>> {
        let Some(context) = self.checkpoints() else {
            return Ok(None);
        };
        Ok(context.load_checkpoint()?.map(|saved| host::Checkpoint {
            round: saved.round,
            state: saved.bytes,
        }))
    }

    fn checkpoint_due(&mut self) -> wasmtime::Result<bool> {
        Ok(self.checkpoints().is_some_and(Context::checkpoint_due))
    }

    fn save_checkpoint(&mut self, checkpoint: host::Checkpoint) -> wasmtime::Result<()> {
        if let Some(context) = self.checkpoints() {
            context.save_checkpoint(&Checkpoint {
                round: checkpoint.round,
                bytes: checkpoint.state,
            })?;
        }
        Ok(())
    }
}

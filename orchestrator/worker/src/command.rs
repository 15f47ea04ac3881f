use std::{
    ffi::{OsStr, OsString},
    io::{self, PipeReader},
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    path::PathBuf,
    process::{Child, Command},
    sync::atomic::{AtomicU64, Ordering},
};

/// All that a worker, and so a step's command, inherits. Database URLs, tokens and secrets are not
/// among it.
const INHERITED: [&str; 18] = [
    "CUDA_VISIBLE_DEVICES",
    "HOME",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "LD_LIBRARY_PATH",
    "LOGNAME",
    "MILLRACE_PROFILES",
    "MILLRACE_PYTHON",
    "MILLRACE_SIMD",
    "PATH",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TMPDIR",
    "TZ",
    "TZDIR",
    "USER",
    "VIRTUAL_ENV",
];

/// How to start a process that calls [`serve`](crate::serve).
#[derive(Clone, Debug)]
pub struct WorkerCommand {
    pub program: PathBuf,
    /// What the program is told that it is called.
    pub name: OsString,
    pub args: Vec<OsString>,
    /// The worker's `MILLRACE_PYTHON`, if not this process's own.
    pub python: Option<PathBuf>,
}

pub struct Spawned {
    pub child: Child,
    /// Carries the [protocol](crate::protocol). The worker ends when it closes.
    pub socket: UnixStream,
    /// The worker's standard output and error, which only a crash should write to.
    pub output: PipeReader,
    /// An entry in the environment of the worker and all that it starts, by which strays can be
    /// found.
    pub marker: String,
}

impl WorkerCommand {
    pub fn spawn(&self, threads: usize) -> io::Result<Spawned> {
        static SPAWNED: AtomicU64 = AtomicU64::new(0);
        let number = SPAWNED.fetch_add(1, Ordering::Relaxed);
        let name = format!("{}-{number}", std::process::id());
        let (socket, theirs) = UnixStream::pair()?;
        let (output, writer) = io::pipe()?;
        let child = Command::new(&self.program)
            .arg0(&self.name)
            .args(&self.args)
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| is_inherited(name)))
            .envs(self.python.iter().map(|python| ("MILLRACE_PYTHON", python)))
            .env("MILLRACE_WORKER", &name)
            .env("RAYON_NUM_THREADS", threads.to_string())
            .stdin(OwnedFd::from(theirs))
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        Ok(Spawned {
            child,
            socket,
            output,
            marker: format!("MILLRACE_WORKER={name}"),
        })
    }
}

/// Also the settings of uv, which installs Python's requirements. Steps do not get those.
fn is_inherited(name: &OsStr) -> bool {
    INHERITED.iter().any(|it| name == *it) || name.as_encoded_bytes().starts_with(b"UV_")
}

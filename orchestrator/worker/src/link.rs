//! A worker's ways out: to its parent, and to the server.

use std::{
    io::Write,
    os::unix::net::UnixStream,
    sync::OnceLock,
    time::{Duration, Instant},
};

use millrace_client::Client;
use millrace_contract::{Failure, Level, Progress};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::protocol::{Job, Reply, encode};

/// Progress within one phase is sent no more often than this.
const PROGRESS_GAP: Duration = Duration::from_millis(25);

/// The executor cuts lines far shorter, once it has masked secrets. This only bounds a message.
const MAX_MESSAGE_BYTES: usize = 256 << 10;

pub(crate) struct Link {
    parent: Mutex<UnixStream>,
    last_progress: Mutex<Option<(Instant, String)>>,
    /// Most attempts never call the server, so this is made on first use.
    server: OnceLock<Result<(Runtime, Client), Failure>>,
}

impl Link {
    pub(crate) fn new(parent: UnixStream) -> Self {
        Self {
            parent: Mutex::new(parent),
            last_progress: Mutex::default(),
            server: OnceLock::new(),
        }
    }

    pub(crate) fn send(&self, reply: &Reply) {
        self.send_frame(&encode(reply));
    }

    /// If the parent is gone, so is this process in a moment.
    pub(crate) fn send_frame(&self, frame: &[u8]) {
        let _ = self.parent.lock().write_all(frame);
    }

    pub(crate) fn log(&self, level: Level, message: &str) {
        let end = message.floor_char_boundary(MAX_MESSAGE_BYTES);
        self.send(&Reply::Log(level, message[..end].to_owned()));
    }

    pub(crate) fn progress(&self, progress: Progress) {
        let mut last = self.last_progress.lock();
        if let Some((time, phase)) = &*last
            && time.elapsed() < PROGRESS_GAP
            && *phase == progress.phase
        {
            return;
        }
        *last = Some((Instant::now(), progress.phase.clone()));
        self.send(&Reply::Progress(progress));
    }

    /// Says that the attempt is waiting out an outage, which must not count as a stall.
    pub(crate) fn waiting_for(&self, what: &str) {
        self.progress(Progress {
            phase: format!("waiting for {what}"),
            done: 0,
            total: None,
        });
    }

    /// A client with the attempt's token, and a runtime for its requests.
    pub(crate) fn server(&self, job: &Job) -> Result<(Handle, Client), Failure> {
        let connected = self.server.get_or_init(|| connect(job));
        let (runtime, client) = connected.as_ref().map_err(Failure::clone)?;
        let client = client.for_attempt(job.assignment.attempt);
        Ok((runtime.handle().clone(), client))
    }
}

fn connect(job: &Job) -> Result<(Runtime, Client), Failure> {
    let mut builder = Builder::new_multi_thread();
    let runtime = builder.worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(|error| Failure::io("start a thread", &error))?;
    match Client::new(job.site.server.clone(), None) {
        Ok(client) => Ok((runtime, client)),
        Err(error) => Err(Failure::error(error.to_string())),
    }
}

//! A worker's ways out: to its parent, and to the server.

use std::{
    io::Write,
    os::unix::net::UnixStream,
    sync::{Mutex, OnceLock, PoisonError},
    time::{Duration, Instant},
};

use millrace_api::{AttemptId, Endpoint};
use millrace_client::Client;
use millrace_contract::{Failure, Level, Progress};
use tokio::runtime::{Handle, Runtime};

use crate::protocol::{Reply, encode};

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
        let _ = self
            .parent
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .write_all(frame);
    }

    pub(crate) fn log(&self, level: Level, message: &str) {
        self.send(&Reply::Log(
            level,
            message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned(),
        ));
    }

    pub(crate) fn progress(&self, progress: Progress) {
        let mut last = self
            .last_progress
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if last
            .as_ref()
            .is_none_or(|(time, phase)| time.elapsed() >= PROGRESS_GAP || *phase != progress.phase)
        {
            *last = Some((Instant::now(), progress.phase.clone()));
            self.send(&Reply::Progress(progress));
        }
    }

    /// Says that the attempt is waiting out an outage, which must not count as a stall.
    pub(crate) fn waiting_for_server(&self) {
        self.progress(Progress {
            phase: "waiting for the server".to_owned(),
            done: 0,
            total: None,
        });
    }

    pub(crate) fn server(
        &self,
        endpoint: &Endpoint,
        attempt: AttemptId,
    ) -> Result<(Handle, Client), Failure> {
        let connect = || {
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build();
            let runtime = runtime.map_err(|error| Failure::io("start a thread", &error))?;
            Ok((
                runtime,
                Client::new(endpoint.clone(), None)
                    .map_err(|error| Failure::error(error.to_string()))?,
            ))
        };
        let (runtime, client) = self
            .server
            .get_or_init(connect)
            .as_ref()
            .map_err(Failure::clone)?;
        Ok((runtime.handle().clone(), client.for_attempt(attempt)))
    }
}

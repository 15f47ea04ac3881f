//! Workers that run guests for a server, which never runs one in its own process.

use std::{
    io::{self, BufReader, Write},
    os::unix::net::UnixStream,
    process::Child,
    sync::{Condvar, Mutex, PoisonError},
    time::Duration,
};

use millrace_artifacts::StoreAddress;
use millrace_contract::{
    Blobs, Describer, Digest, Failure, FailureKind, PluginInfo, Scorer, Scores,
};
use serde_json::{Map, Value};

use crate::{
    Spawned, WorkerCommand,
    protocol::{self, Reply, Request},
};

/// Long enough to compile a Python plugin on a busy machine.
const TIMEOUT: Duration = Duration::from_secs(110);

/// Starts a worker for each request that finds none idle, up to one for each core.
pub struct Sidecar {
    command: WorkerCommand,
    store: StoreAddress,
    cores: usize,
    /// The idle workers, and how many are busy.
    workers: Mutex<(Vec<Helper>, usize)>,
    freed: Condvar,
}

struct Helper {
    child: Child,
    socket: BufReader<UnixStream>,
}

impl Sidecar {
    pub fn new(command: WorkerCommand, store: StoreAddress) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            command,
            store,
            cores,
            workers: Mutex::default(),
            freed: Condvar::new(),
        }
    }

    fn ask(&self, request: &Request) -> Result<Reply, Failure> {
        let workers = self.workers.lock().unwrap_or_else(PoisonError::into_inner);
        let mut workers = self
            .freed
            .wait_while(workers, |(_, busy)| *busy >= self.cores)
            .unwrap_or_else(PoisonError::into_inner);
        workers.1 += 1;
        workers
            .0
            .retain_mut(|helper| matches!(helper.child.try_wait(), Ok(None)));
        let idle = workers.0.pop();
        drop(workers);

        let answered = idle
            .map_or_else(|| self.spawn(), Ok)
            .and_then(|mut helper| Ok((helper.ask(request)?, helper)));
        let mut workers = self.workers.lock().unwrap_or_else(PoisonError::into_inner);
        workers.1 -= 1;
        self.freed.notify_one();
        let (reply, helper) = answered.map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => Failure::new(
                FailureKind::Timeout,
                format!("no answer within {TIMEOUT:?}"),
            ),
            _ => Failure::crash(format!("the worker died: {error}")),
        })?;
        workers.0.push(helper);
        Ok(reply)
    }

    fn spawn(&self) -> io::Result<Helper> {
        let Spawned {
            child,
            socket,
            mut output,
            ..
        } = self.command.spawn(self.cores)?;
        let mut helper = Helper {
            child,
            socket: BufReader::new(socket),
        };
        std::thread::Builder::new().spawn(move || io::copy(&mut output, &mut io::stderr()))?;
        helper.socket.get_ref().set_read_timeout(Some(TIMEOUT))?;
        protocol::read::<Reply>(&mut helper.socket)?;
        Ok(helper)
    }
}

impl Helper {
    fn ask(&mut self, request: &Request) -> io::Result<Reply> {
        self.socket
            .get_mut()
            .write_all(&protocol::encode(request))?;
        protocol::read(&mut self.socket)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Scorer for Sidecar {
    /// The worker opens the store itself, so `blobs` must be the one that this was made for.
    fn score(
        &self,
        _blobs: &dyn Blobs,
        model: Digest,
        rows: &[Map<String, Value>],
    ) -> Result<Scores, Failure> {
        match self.ask(&Request::Score {
            store: self.store.clone(),
            model,
            rows: rows.to_vec(),
        })? {
            Reply::Scored(scores) => scores,
            _ => Err(out_of_turn()),
        }
    }
}

impl Describer for Sidecar {
    fn describe(&self, wasm: &[u8]) -> Result<PluginInfo, Failure> {
        let file =
            tempfile::NamedTempFile::new().and_then(|mut file| file.write_all(wasm).map(|()| file));
        let file = file.map_err(|error| Failure::io("hand the plugin to a worker", &error))?;
        match self.ask(&Request::Describe {
            wasm: file.path().to_owned(),
        })? {
            Reply::Described(info) => info.map(|info| *info),
            _ => Err(out_of_turn()),
        }
    }
}

fn out_of_turn() -> Failure {
    Failure::crash("the worker answered another question")
}

//! One attempt's state, and its calls to the server.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, OnceLock, atomic::AtomicUsize},
    time::{Duration, Instant},
};

use millrace_artifacts::{Mirror, Store};
use millrace_client::{Client, Error, ServerObjects};
use millrace_contract::{Blobs, Digest, Failure, Rendezvous};
use millrace_files::inputs::Input;
use millrace_gang::Mesh;
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::{link::Link, protocol::Job, store};

/// For a call that the attempt can do without.
const OPTIONAL_CALL_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_millis(500);

pub(crate) struct Attempt {
    pub(crate) job: Job,
    pub(crate) link: Arc<Link>,
    pub(crate) blobs: Arc<dyn Blobs>,
    /// The store, or for a mirrored site the folder of its copies.
    pub(crate) local: Store,
    /// What its checkpoints go under.
    pub(crate) fingerprint: OnceLock<Digest>,
    pub(crate) peers: OnceLock<Peers>,
    /// Where a command starts, once that has been asked.
    pub(crate) folder: OnceLock<PathBuf>,
    pub(crate) last_checkpoint: Mutex<Instant>,
    pub(crate) scratch_folders: AtomicUsize,
    /// The files that each path named when it was first asked for, so that the step reads what was
    /// hashed.
    pub(crate) listed: Mutex<HashMap<String, Vec<Input>>>,
}

/// How a rank works with the others of its gang.
pub(crate) enum Peers {
    Linked(Arc<Mesh>),
    /// A command makes its own links.
    Command(Rendezvous),
}

impl Attempt {
    pub(crate) fn new(job: Job, local: Store, link: Arc<Link>) -> Result<Self, Failure> {
        let mut attempt = Self {
            blobs: Arc::new(store::patient(&local, &job, &link)),
            fingerprint: OnceLock::new(),
            peers: OnceLock::new(),
            folder: OnceLock::new(),
            last_checkpoint: Mutex::new(Instant::now()),
            scratch_folders: AtomicUsize::new(0),
            listed: Mutex::default(),
            job,
            link: link.clone(),
            local,
        };
        if attempt.job.site.mirrored {
            let mirror = attempt.mirror()?;
            attempt.blobs = Arc::new(mirror.patient(move |_| link.waiting_for("the server")));
        }
        Ok(attempt)
    }

    /// Whether this is rank 0, or has no gang.
    pub(crate) fn leads(&self) -> bool {
        let member = self.job.assignment.gang.as_ref();
        member.is_none_or(|member| member.rank == 0)
    }

    /// Calls the server, and waits out an outage.
    pub(crate) fn call<T>(
        &self,
        call: impl AsyncFn(&Client) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let (runtime, client) = self.link.server(&self.job)?;
        loop {
            match runtime.block_on(call(&client)) {
                Ok(answer) => return Ok(answer),
                Err(error) if error.is_transient() => self.link.waiting_for("the server"),
                Err(error) if error.status() == Some(422) => {
                    return Err(Failure::bad_input(error.to_string()));
                }
                Err(error) => return Err(Failure::error(error.to_string())),
            }
            std::thread::sleep(RETRY_DELAY);
        }
    }

    /// Calls the server once, for something that only saves time.
    pub(crate) fn optional_call<T>(
        &self,
        call: impl AsyncFnOnce(&Client) -> Result<T, Error>,
    ) -> Option<T> {
        let (runtime, client) = self.link.server(&self.job).ok()?;
        let timed = async { timeout(OPTIONAL_CALL_TIMEOUT, call(&client)).await };
        runtime.block_on(timed).ok()?.ok()
    }

    /// Unlike the step's own view of the store, this one does not wait for a server that is away.
    pub(crate) fn checkpoint_store(&self) -> Result<Box<dyn Blobs>, Failure> {
        Ok(if self.job.site.mirrored {
            Box::new(self.mirror()?)
        } else {
            Box::new(store::impatient(&self.local, &self.job))
        })
    }

    fn mirror(&self) -> Result<Mirror, Failure> {
        let (runtime, client) = self.link.server(&self.job)?;
        let Store::Folder(copies) = &self.local else {
            return Err(Failure::crash(
                "copies of the server's objects belong in a folder",
            ));
        };
        let remote = ServerObjects::for_attempt(client, runtime, self.fingerprint.get().copied());
        Ok(Mirror::new(copies.clone(), remote))
    }
}

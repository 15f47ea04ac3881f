//! One attempt: the cache, the step, and the [`Context`] that it sees.

use std::{
    fs,
    mem::ManuallyDrop,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use millrace_api::{CheckpointPointer, Outcome};
use millrace_artifacts::{Mirror, Store};
use millrace_client::{Client, ServerObjects};
use millrace_contract::{
    Blobs, Checkpoint, Context, Digest, Failure, FailureKind, Gang, Level, Progress, Rendezvous,
    StepRunner,
};
use millrace_engine::output_limits;

use crate::{
    gang::Company,
    link::Link,
    long_json::with_long_json,
    notice,
    protocol::{Job, Reply},
};

/// For a call that the attempt can do without.
const OPTIONAL_CALL_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_millis(500);

pub(crate) struct Attempt {
    pub(crate) job: Job,
    pub(crate) link: Arc<Link>,
    pub(crate) blobs: Arc<dyn Blobs>,
    local: Store,
    /// What its checkpoints go under.
    fingerprint: OnceLock<Digest>,
    company: OnceLock<Company>,
    last_checkpoint: Mutex<Instant>,
    scratch_folders: AtomicUsize,
    /// The files that each path named when it was first asked for, so that the step reads what was hashed.
    pub(crate) listed: crate::files::Listed,
}

pub(crate) fn run(
    steps: &dyn StepRunner,
    job: Job,
    local: Store,
    link: Arc<Link>,
) -> Result<Outcome, Failure> {
    let mut attempt = Attempt {
        blobs: Arc::new(crate::store::patient(&local, &job, &link)),
        fingerprint: OnceLock::new(),
        company: OnceLock::new(),
        last_checkpoint: Mutex::new(Instant::now()),
        scratch_folders: AtomicUsize::new(0),
        listed: Default::default(),
        job,
        link,
        local,
    };
    if attempt.job.site.mirrored {
        let link = attempt.link.clone();
        attempt.blobs = Arc::new(
            attempt
                .mirror()?
                .patient(move |_| link.waiting_for_server()),
        );
    }
    let attempt = Arc::new(attempt);
    // After a failure or a panic, the links stay open until the executor kills this worker. By then it has heard the
    // cause, and the peers' complaints cannot overtake it.
    let kept = ManuallyDrop::new(attempt.clone());
    let outcome = attempt.run(steps);
    match (&outcome, attempt.company.get()) {
        (Ok(_), _) => drop(ManuallyDrop::into_inner(kept)),
        (Err(lost), Some(Company::Linked(mesh))) if lost.kind == FailureKind::RankLost => {
            mesh.abort(lost)
        }
        (Err(_), _) => {}
    }
    // A damaged local copy must not be read again.
    if let Some(object) = outcome.as_ref().err().and_then(|failure| failure.object) {
        attempt.local.distrust(object);
    }
    outcome
}

impl Attempt {
    fn run(self: &Arc<Self>, steps: &dyn StepRunner) -> Result<Outcome, Failure> {
        let hashed = self
            .job
            .assignment
            .fingerprinted
            .then(|| self.hash_what_it_is_given())
            .transpose()?;
        if let Some(fingerprint) = hashed
            .as_ref()
            .and_then(|hashed| self.checkpoint_fingerprint(hashed))
        {
            self.fingerprint.get_or_init(|| fingerprint);
        }
        let fingerprint = hashed.as_ref().and_then(|hashed| hashed.fingerprint);
        if let Some(fingerprint) = fingerprint.filter(|_| self.leads())
            && let Some(output) = self
                .optional_call(async |client| client.look_up_cache(fingerprint).await)
                .and_then(|found| found.output)
        {
            return Ok(Outcome::Succeeded {
                output,
                fingerprint: Some(fingerprint),
                cached: true,
            });
        }

        let company = self
            .meet_gang()?
            .map(|company| self.company.get_or_init(|| company));
        let invocation = with_long_json(&self.job.assignment.invocation, &*self.blobs)?;
        let output = steps.run(&invocation, &(self.clone() as Arc<dyn Context>))?;
        output_limits::check(&output)?;
        let fingerprint = hashed
            .map(|hashed| self.final_fingerprint(&hashed))
            .transpose()?
            .flatten();
        if let Some(Company::Linked(mesh)) = company {
            mesh.finish()?;
        }
        self.blobs.flush()?;
        Ok(Outcome::Succeeded {
            output: output.into(),
            fingerprint,
            cached: false,
        })
    }

    /// Whether this is rank 0, or has no gang.
    fn leads(&self) -> bool {
        self.job
            .assignment
            .gang
            .as_ref()
            .is_none_or(|member| member.rank == 0)
    }

    /// Calls the server, and waits out an outage.
    pub(crate) fn call<T>(
        &self,
        call: impl AsyncFn(&Client) -> Result<T, millrace_client::Error>,
    ) -> Result<T, Failure> {
        let (runtime, client) = self
            .link
            .server(&self.job.site.server, self.job.assignment.attempt)?;
        loop {
            match runtime.block_on(call(&client)) {
                Ok(answer) => return Ok(answer),
                Err(error) if error.is_transient() => self.link.waiting_for_server(),
                Err(error) if error.status() == Some(422) => {
                    return Err(Failure::bad_input(error.to_string()));
                }
                Err(error) => return Err(Failure::error(error.to_string())),
            }
            std::thread::sleep(RETRY_DELAY);
        }
    }

    /// Calls the server once, for something that only saves time.
    fn optional_call<T>(
        &self,
        call: impl AsyncFnOnce(&Client) -> Result<T, millrace_client::Error>,
    ) -> Option<T> {
        let (runtime, client) = self
            .link
            .server(&self.job.site.server, self.job.assignment.attempt)
            .ok()?;
        runtime.block_on(async {
            tokio::time::timeout(OPTIONAL_CALL_TIMEOUT, call(&client))
                .await
                .ok()?
                .ok()
        })
    }

    fn mirror(&self) -> Result<Mirror, Failure> {
        let (runtime, client) = self
            .link
            .server(&self.job.site.server, self.job.assignment.attempt)?;
        Ok(Mirror::new(
            crate::store::copies(&self.local)?,
            ServerObjects::for_attempt(client, runtime, self.fingerprint.get().copied()),
        ))
    }

    /// Unlike the step's own view of the store, this one does not wait for a server that is away.
    fn checkpoint_store(&self) -> Result<Box<dyn Blobs>, Failure> {
        Ok(if self.job.site.mirrored {
            Box::new(self.mirror()?)
        } else {
            Box::new(crate::store::impatient(&self.local, &self.job))
        })
    }
}

impl Context for Attempt {
    fn blobs(&self) -> &Arc<dyn Blobs> {
        &self.blobs
    }

    fn threads(&self) -> usize {
        self.job.threads
    }

    fn step_name(&self) -> Option<&str> {
        Some(&self.job.assignment.step)
    }

    fn memory_limit(&self) -> Option<u64> {
        self.job.assignment.resources.memory
    }

    fn log(&self, level: Level, message: &str) {
        self.link.log(level, message);
    }

    fn progress(&self, progress: Progress) {
        self.link.progress(progress);
    }

    fn load_checkpoint(&self) -> Result<Option<Checkpoint>, Failure> {
        self.link.send(&Reply::KeepsCheckpoints);
        if !self.job.assignment.resumable {
            return Ok(None);
        }
        let fingerprint = self.fingerprint.get().copied();
        let Some(pointer) = self
            .call(async |client| client.checkpoint(fingerprint).await)?
            .checkpoint
        else {
            return Ok(None);
        };
        match self.checkpoint_store()?.get(pointer.object) {
            Ok(bytes) => Ok(Some(Checkpoint {
                round: pointer.round,
                bytes,
            })),
            Err(failure) => {
                self.log(
                    Level::Warn,
                    &format!("starting over, since the checkpoint cannot be read: {failure}"),
                );
                Ok(None)
            }
        }
    }

    fn checkpoint_due(&self) -> bool {
        let age = self
            .last_checkpoint
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .elapsed();
        self.leads() && (age >= self.job.site.checkpoint_interval || notice::is_given())
    }

    fn save_checkpoint(&self, checkpoint: &Checkpoint) -> Result<(), Failure> {
        let (store, is_last) = (self.checkpoint_store()?, notice::is_given());
        let stored = store
            .put(&checkpoint.bytes)
            .and_then(|object| store.flush().map(|()| object));
        let pointer = stored.ok().map(|object| CheckpointPointer {
            round: checkpoint.round,
            object,
        });
        let fingerprint = self.fingerprint.get().copied();
        let point = |pointer| {
            self.optional_call(async |client| client.save_checkpoint(fingerprint, pointer).await)
        };
        if pointer.and_then(point).is_none() {
            self.log(
                Level::Warn,
                &format!(
                    "checkpoint {} could not be recorded; going on without it",
                    checkpoint.round
                ),
            );
        }
        *self
            .last_checkpoint
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Instant::now();
        if is_last {
            self.link.send(&Reply::SavedLastCheckpoint);
        }
        Ok(())
    }

    fn input_files(&self, path: &str) -> Result<Vec<(String, PathBuf)>, Failure> {
        self.find_input_files(path)
            .map_err(|failure| match failure.kind {
                // Nothing can make an upload again.
                FailureKind::Corrupt => Failure::bad_input(format!(
                    "the upload of `{path}` is gone ({failure}); submit it again"
                )),
                _ => failure,
            })
    }

    fn output_file(
        &self,
        path: &str,
        write: &mut dyn FnMut(&Path) -> Result<(), Failure>,
    ) -> Result<Option<Digest>, Failure> {
        self.place_output_file(path, write)
    }

    fn resolve(&self, folder: &str) -> Result<PathBuf, Failure> {
        self.resolve_folder(folder)
    }

    fn scratch(&self) -> Result<PathBuf, Failure> {
        let folder = self.job.scratch.join(
            self.scratch_folders
                .fetch_add(1, Ordering::Relaxed)
                .to_string(),
        );
        fs::create_dir_all(&folder)
            .map_err(|error| Failure::io(format_args!("create {}", folder.display()), &error))?;
        Ok(folder)
    }

    fn gang(&self) -> Option<Arc<dyn Gang>> {
        match self.company.get()? {
            Company::Linked(mesh) => Some(mesh.clone()),
            Company::Command(_) => None,
        }
    }

    fn rendezvous(&self) -> Option<Rendezvous> {
        match self.company.get()? {
            Company::Command(rendezvous) => Some(rendezvous.clone()),
            Company::Linked(_) => None,
        }
    }

    fn gpus(&self) -> Option<Vec<String>> {
        self.job.gpus.clone()
    }

    fn traceparent(&self) -> Option<String> {
        self.job.assignment.traceparent.map(String::from)
    }

    fn secret(&self, name: &str) -> Option<String> {
        self.job.secrets.get(name).cloned()
    }
}

//! Keeps a lease and runs attempts in worker processes. It has no access to the database.

mod attempt;
mod grants;
mod janitor;
mod limits;
mod log;
mod pool;
mod process;
mod session;
mod stacks;
mod trace;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use millrace_api::{Client, ExecutorId, ExecutorSpec, Join, Lease, Resources};
use millrace_artifacts::Folder;
use millrace_worker::{WorkerCommand, protocol::Site};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub use crate::grants::Allowed;
use crate::{
    pool::Pool,
    session::{Ended, Session},
};

const DEFAULT_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(30);

/// Between tries at a server that is away.
const RETRY_DELAY: Duration = Duration::from_millis(250);

pub struct Config {
    pub id: ExecutorId,
    pub client: Client,
    pub spec: ExecutorSpec,
    pub worker: WorkerCommand,
    /// For a step that names no `cpu`.
    pub threads: usize,
    /// Used if it is the server's own store. Otherwise objects go through the server.
    pub store: Option<PathBuf>,
    /// For scratch folders, and copies of objects.
    pub work_dir: PathBuf,
    /// The server's data root, if it is mounted here.
    pub data_root: Option<PathBuf>,
    pub allow_read: Allowed,
    pub allow_http: Allowed,
    /// How long running attempts get to finish once a drain begins.
    pub drain_timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the server refused this executor: {0}")]
    Refused(#[from] millrace_api::Error),
    #[error("this command was taken for dead, having been silent for too long, and its run has failed")]
    Revoked,
    #[error("{0}")]
    Settings(String),
}

pub struct Executor {
    config: Arc<Config>,
    lease: Lease,
    checkpoint_interval: Duration,
}

impl Executor {
    /// Takes a lease, waiting for as long as the server is away.
    pub async fn join(config: Config) -> Result<Self, Error> {
        let checkpoint_interval = match std::env::var("MILLRACE_CHECKPOINT_INTERVAL") {
            Ok(text) => text
                .parse::<jiff::SignedDuration>()
                .ok()
                .and_then(|interval| interval.try_into().ok())
                .ok_or_else(|| {
                    Error::Settings(format!(
                        "MILLRACE_CHECKPOINT_INTERVAL is `{text}`, not a duration such as 30s"
                    ))
                })?,
            Err(_) => DEFAULT_CHECKPOINT_INTERVAL,
        };
        let lease = take_lease(&config, config.id).await?;
        Ok(Self { config: Arc::new(config), lease, checkpoint_interval })
    }

    /// Works until `drain` is cancelled and its attempts have ended or been handed back. If its lease is revoked,
    /// it kills its work and joins again as a new executor.
    pub async fn run(mut self, drain: CancellationToken) -> Result<(), Error> {
        let mut id = self.config.id;
        loop {
            let site = self.site();
            let _janitor = site.mirrored.then(|| janitor::spawn(site.store.clone()));
            let (pool, term) =
                (Pool::new(self.config.worker.clone()), Duration::from_millis(self.lease.term_ms));
            match Session::new(id, self.config.clone(), site, pool, term).run(&drain).await {
                Ended::Drained => return Ok(()),
                Ended::Refused(error) => return Err(error.into()),
                Ended::Revoked if self.config.spec.private => return Err(Error::Revoked),
                Ended::Revoked => {
                    tracing::warn!("the lease was revoked, so its work has been killed; joining again")
                }
            }
            id = ExecutorId(Uuid::new_v4());
            match drain.run_until_cancelled(take_lease(&self.config, id)).await {
                Some(lease) => self.lease = lease?,
                None => return Ok(()),
            }
        }
    }

    fn site(&self) -> Site {
        let config = &self.config;
        let shared = config.store.clone().filter(|root| Folder::id_at(root) == Some(self.lease.store.0));
        if shared.is_none() {
            tracing::info!("the server's store is not here, so artifacts go through the server");
        }
        Site {
            server: config.client.endpoint().clone(),
            mirrored: shared.is_none(),
            store: shared.unwrap_or_else(|| config.work_dir.join("copies")),
            data_root: config.data_root.clone(),
            readable: config.allow_read.only().map(|folders| folders.iter().map(PathBuf::from).collect()),
            checkpoint_interval: self.checkpoint_interval,
        }
    }
}

/// A name for this process, and the machine's cores and memory.
pub fn machine() -> (String, Resources) {
    let name = format!("{}-{}", rustix::system::uname().nodename().to_string_lossy(), std::process::id());
    let system = rustix::system::sysinfo();
    let in_cgroup = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
        .iter()
        .filter_map(|path| std::fs::read_to_string(path).ok()?.trim().parse::<u64>().ok());
    let memory = in_cgroup.chain([system.totalram * u64::from(system.mem_unit)]).min();
    let cpu = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    (name, Resources { cpu: Some(cpu), memory, ..Resources::default() })
}

async fn take_lease(config: &Config, id: ExecutorId) -> Result<Lease, Error> {
    let (join, mut last_said) = (Join { id, spec: config.spec.clone() }, None::<Instant>);
    loop {
        match config.client.join(&join).await {
            // A local command's server is its own, so if that cannot answer, nothing else is going to.
            Err(error) if error.is_transient() && !config.spec.private => {
                if last_said.is_none_or(|time| time.elapsed() > Duration::from_secs(30)) {
                    tracing::warn!("waiting to join: {error}");
                    last_said = Some(Instant::now());
                }
                tokio::time::sleep(RETRY_DELAY).await;
            }
            joined => return Ok(joined?),
        }
    }
}

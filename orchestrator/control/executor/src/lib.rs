//! Keeps a lease and runs attempts in worker processes. It has no access to the database.

mod attempt;
mod gpus;
mod grants;
mod handback;
mod janitor;
mod limits;
mod log;
mod pool;
mod process;
mod session;
mod stacks;
mod storage;
mod trace;

use std::{
    net::IpAddr,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use millrace_api::{ExecutorId, ExecutorSpec, Join, Lease, Resources};
use millrace_artifacts::StoreAddress;
use millrace_client::Client;
use millrace_worker::{WorkerCommand, protocol::Site};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{
    gpus::Gpus,
    pool::Pool,
    session::{Ended, Session},
};
pub use crate::{grants::Allowed, storage::Storage};

const DEFAULT_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(30);

/// A rank may be silent for a lease's term, and however short that is, for this long.
const LEAST_SILENCE: Duration = Duration::from_secs(5);

/// A dedicated executor that cannot join says so by exiting, since nobody reads its log.
const DEDICATED_PATIENCE: Duration = Duration::from_secs(60);

/// Between tries at a server that is away.
const RETRY_DELAY: Duration = Duration::from_millis(250);

pub struct Config {
    pub id: ExecutorId,
    pub client: Client,
    pub spec: ExecutorSpec,
    pub worker: WorkerCommand,
    /// For a step that names no `cpu`.
    pub threads: usize,
    pub storage: Storage,
    /// For scratch folders, and copies of objects.
    pub work_dir: PathBuf,
    /// The server's data root, if it is mounted here.
    pub data_root: Option<PathBuf>,
    pub allow_read: Allowed,
    pub allow_http: Allowed,
    /// How long running attempts get to finish once a drain begins.
    pub drain_timeout: Duration,
    /// Where other machines' ranks can reach this one's. By default, the address by which it reaches the server.
    pub gang_address: Option<IpAddr>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the server refused this executor: {0}")]
    Refused(#[from] millrace_client::Error),
    #[error(
        "this command was taken for dead, having been silent for too long, and its run has failed"
    )]
    Revoked,
    #[error("{0}")]
    Settings(String),
}

pub struct Executor {
    config: Arc<Config>,
    lease: Lease,
    gpus: Option<Arc<Gpus>>,
    checkpoint_interval: Duration,
}

impl Executor {
    /// Takes a lease, waiting for as long as the server is away.
    pub async fn join(mut config: Config) -> Result<Self, Error> {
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
        let visible = std::env::var("CUDA_VISIBLE_DEVICES").ok();
        let gpus = Gpus::offered(&config.spec.capacity, visible.as_deref())
            .map_err(Error::Settings)?
            .map(Arc::new);
        config.storage.reach(!config.spec.private).await?;
        let lease = take_lease(&config, config.id).await?;
        Ok(Self {
            config: Arc::new(config),
            lease,
            gpus,
            checkpoint_interval,
        })
    }

    /// Works until `drain` is cancelled and its attempts have ended or been handed back. If its lease is revoked,
    /// it kills its work and joins again as a new executor; but that is how a dedicated one learns that it is done.
    pub async fn run(mut self, drain: CancellationToken) -> Result<(), Error> {
        let mut id = self.config.id;
        loop {
            let site = self.site();
            let _janitor = site.mirrored.then(|| {
                janitor::spawn(
                    self.config.work_dir.join(janitor::COPIES),
                    self.config.storage.cache_bytes,
                )
            });
            let (pool, term) = (
                Pool::new(self.config.worker.clone()),
                Duration::from_millis(self.lease.term_ms),
            );
            match Session::new(id, self.config.clone(), site, pool, self.gpus.clone(), term)
                .run(&drain)
                .await
            {
                Ended::Drained => return Ok(()),
                Ended::Revoked | Ended::Refused(_) if self.config.spec.dedicated => return Ok(()),
                Ended::Refused(error) => return Err(error.into()),
                Ended::Revoked if self.config.spec.private => return Err(Error::Revoked),
                Ended::Revoked => {
                    tracing::warn!(
                        "the lease was revoked, so its work has been killed; joining again"
                    )
                }
            }
            id = ExecutorId(Uuid::new_v4());
            match drain
                .run_until_cancelled(take_lease(&self.config, id))
                .await
            {
                Some(lease) => self.lease = lease?,
                None => return Ok(()),
            }
        }
    }

    fn site(&self) -> Site {
        let config = &self.config;
        let shared = config.storage.shared(self.lease.store);
        if shared.is_none() {
            tracing::info!("the server's store is not here, so artifacts go through the server");
        }
        Site {
            server: config.client.endpoint().clone(),
            mirrored: shared.is_none(),
            store: shared
                .unwrap_or_else(|| StoreAddress::Folder(config.work_dir.join(janitor::COPIES))),
            s3: config.storage.s3.clone(),
            data_root: config.data_root.clone(),
            readable: config
                .allow_read
                .only()
                .map(|folders| folders.iter().map(PathBuf::from).collect()),
            checkpoint_interval: self.checkpoint_interval,
            gang_address: config.gang_address,
            silence: Duration::from_millis(self.lease.term_ms).max(LEAST_SILENCE),
        }
    }
}

/// A name for this process, and the machine's cores and memory.
pub fn machine() -> (String, Resources) {
    let name = format!(
        "{}-{}",
        rustix::system::uname().nodename().to_string_lossy(),
        std::process::id()
    );
    let system = rustix::system::sysinfo();
    let in_cgroup = [
        "/sys/fs/cgroup/memory.max",
        "/sys/fs/cgroup/memory/memory.limit_in_bytes",
    ]
    .iter()
    .filter_map(|path| {
        std::fs::read_to_string(path)
            .ok()?
            .trim()
            .parse::<u64>()
            .ok()
    });
    let memory = in_cgroup
        .chain([system.totalram * u64::from(system.mem_unit)])
        .min();
    let cpu = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    (
        name,
        Resources {
            cpu: Some(cpu),
            memory,
            ..Resources::default()
        },
    )
}

async fn take_lease(config: &Config, id: ExecutorId) -> Result<Lease, Error> {
    let (join, mut last_said) = (
        Join {
            id,
            spec: config.spec.clone(),
        },
        None::<Instant>,
    );
    let began = Instant::now();
    loop {
        match config.client.join(&join).await {
            Err(error) if config.spec.dedicated && began.elapsed() > DEDICATED_PATIENCE => {
                return Err(Error::Settings(format!("gave up joining: {error}")));
            }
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

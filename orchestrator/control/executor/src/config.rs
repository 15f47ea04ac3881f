use std::{net::IpAddr, path::PathBuf, time::Duration};

use millrace_api::{ExecutorId, ExecutorSpec, Resources};
use millrace_client::Client;
use millrace_worker::WorkerCommand;

use crate::{grants::Allowed, storage::Storage};

const CGROUP_LIMITS: [&str; 2] = [
    "/sys/fs/cgroup/memory.max",
    "/sys/fs/cgroup/memory/memory.limit_in_bytes",
];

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
    /// Where other machines' ranks can reach this one's. By default, the address by which it
    /// reaches the server.
    pub gang_address: Option<IpAddr>,
}

/// A name for this process, and the machine's cores and memory.
pub fn machine() -> (String, Resources) {
    let uname = rustix::system::uname();
    let host = uname.nodename().to_string_lossy();
    let system = rustix::system::sysinfo();
    let installed = system.totalram * u64::from(system.mem_unit);
    let limits = CGROUP_LIMITS.iter().flat_map(std::fs::read_to_string);
    let limits = limits.flat_map(|limit| limit.trim().parse());
    let resources = Resources {
        cpu: Some(millrace_worker::cores() as u32),
        memory: Some(limits.fold(installed, u64::min)),
        ..Resources::default()
    };
    (format!("{host}-{}", std::process::id()), resources)
}

//! The options that say what an executor offers, shared by the commands that start one.

use std::{net::IpAddr, path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use millrace_api::{ExecutorId, ExecutorSpec};
use millrace_artifacts::CloudUrl;
use millrace_client::Client;
use millrace_executor::{Allowed, Config};
use millrace_pipeline::file::parse_duration;

use crate::{exit::Invalid, home::Home};

/// A cancelled step has been killed well before this.
const LOCAL_DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
const SMALLEST_CACHE: ByteSize = ByteSize::mib(4);

#[derive(clap::Args)]
#[command(next_help_heading = "Capacity")]
pub(crate) struct Capacity {
    /// Threads for a step that does not set `resources.cpu` [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// CPUs for steps to reserve, which may be more than there are [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=65_536))]
    cpu: Option<u32>,
    /// Memory for steps to reserve, such as 16GiB [default: all of it]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// Disk space for copies of stored tables and models, when the store is in a bucket or on
    /// another machine
    #[arg(long, value_name = "SIZE", default_value = "20GiB", value_parser = cache_size)]
    cache_size: u64,
    /// A countable resource to offer, such as gpu=2
    #[arg(long = "resource", value_name = "NAME=COUNT", value_parser = counted)]
    resources: Vec<(String, u64)>,
}

/// What the operator lets other people's pipelines do.
#[derive(clap::Args)]
#[command(next_help_heading = "Executor")]
pub(crate) struct Policy {
    /// Run `exec`, `python` and `estimator` steps and load their models, which no sandbox holds
    #[arg(long)]
    pub(crate) allow_exec: bool,
    /// A folder that plugins may be granted, with all that is under it
    #[arg(long, value_name = "DIR")]
    allow_read: Vec<PathBuf>,
    /// A host that plugins may be granted
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_http: Vec<String>,
    /// A prefix in S3 under which pipelines may read and write files
    #[arg(long, value_name = "s3://BUCKET/PREFIX")]
    allow_s3: Vec<CloudUrl>,
    /// The same in Google Cloud Storage
    #[arg(long, value_name = "gs://BUCKET/PREFIX")]
    allow_gcs: Vec<CloudUrl>,
    /// The same in Azure
    #[arg(long, value_name = "az://CONTAINER/PREFIX")]
    allow_azure: Vec<CloudUrl>,
    /// The folder under which pipelines may read and write files
    #[arg(long, value_name = "DIR")]
    data_root: Option<PathBuf>,
    /// A label that steps can require or prefer
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = key_and_value)]
    labels: Vec<(String, String)>,
    /// Take only steps that tolerate this
    #[arg(long = "taint", value_name = "NAME")]
    taints: Vec<String>,
    /// Where the ranks of a gang on other machines can reach this one [default: its address towards
    /// the server]
    #[arg(long, value_name = "IP", env = "MILLRACE_GANG_ADDRESS")]
    gang_address: Option<IpAddr>,
    /// How long running steps get to finish after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "25s", value_parser = parse_duration)]
    drain_timeout: Duration,
}

impl Capacity {
    /// An executor for the user's own run, which may do whatever the user may.
    pub(crate) fn private_executor(&self, client: &Client, home: &Home) -> Config {
        let (name, mut capacity) = millrace_executor::machine();
        capacity.cpu = self.cpu.or(capacity.cpu);
        capacity.memory = self.memory.map(|size| size.as_u64()).or(capacity.memory);
        capacity.other.extend(self.resources.iter().cloned());
        Config {
            id: ExecutorId(uuid::Uuid::new_v4()),
            client: client.clone(),
            spec: ExecutorSpec {
                name,
                capacity,
                allow_exec: true,
                private: true,
                ..ExecutorSpec::default()
            },
            worker: home.model_worker(true),
            threads: self.threads.map_or(millrace_worker::cores(), usize::from),
            storage: home.storage(self.cache_size),
            work_dir: home.work(),
            data_root: None,
            allow_read: Allowed::All,
            allow_http: Allowed::All,
            drain_timeout: LOCAL_DRAIN_TIMEOUT,
            gang_address: None,
        }
    }
}

impl Policy {
    pub(crate) fn shared_executor(
        &self,
        capacity: &Capacity,
        client: &Client,
        home: &Home,
    ) -> Result<Config> {
        let mut config = capacity.private_executor(client, home);
        config.spec.labels = self.labels.iter().cloned().collect();
        config.spec.taints = self.taints.iter().cloned().collect();
        config.spec.allow_exec = self.allow_exec;
        config.worker = home.model_worker(self.allow_exec);
        config.spec.private = false;
        config.data_root = self.data_root()?;
        config.storage.cloud.allowed = Some(self.allow_cloud());
        let mut readable = Vec::new();
        for path in &self.allow_read {
            readable.push(folder("--allow-read", path)?.display().to_string());
        }
        config.allow_read = Allowed::Only(readable);
        config.allow_http = Allowed::Only(self.allow_http.clone());
        config.drain_timeout = self.drain_timeout;
        config.gang_address = self.gang_address;
        Ok(config)
    }

    pub(crate) fn allow_cloud(&self) -> Vec<CloudUrl> {
        [&*self.allow_s3, &self.allow_gcs, &self.allow_azure].concat()
    }

    pub(crate) fn data_root(&self) -> Result<Option<PathBuf>> {
        let root = self.data_root.as_ref();
        root.map(|path| folder("--data-root", path)).transpose()
    }
}

fn folder(flag: &str, path: &PathBuf) -> Result<PathBuf> {
    let invalid = || Invalid(format!("{flag} {} is not a folder", path.display()));
    let folder = std::fs::canonicalize(path).with_context(invalid)?;
    ensure!(folder.is_dir(), invalid());
    Ok(folder)
}

pub(crate) fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        None | Some(("", _)) => Err("write it as KEY=VALUE"),
        Some((key, value)) => Ok((key.to_owned(), value.to_owned())),
    }
}

fn cache_size(text: &str) -> Result<u64, &'static str> {
    match text.parse::<ByteSize>() {
        Ok(size) if size >= SMALLEST_CACHE => Ok(size.as_u64()),
        _ => Err("write it as a size of at least 4MiB, such as 50GiB"),
    }
}

fn counted(text: &str) -> Result<(String, u64), &'static str> {
    let (name, count) = key_and_value(text)?;
    if matches!(&*name, "cpu" | "memory") {
        return Err("use --cpu or --memory for that");
    }
    let count = count.parse().or(Err("the count must be a whole number"))?;
    Ok((name, count))
}

//! Where this machine's state lives, according to the environment.

use std::{
    env,
    path::{self, Path, PathBuf},
    process::Command,
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use millrace_artifacts::{Cache, CloudAccess, CloudSettings, Store, StoreAddress, is_cloud_url};
use millrace_builtins::Builtins;
use millrace_executor::Storage;
use millrace_worker::WorkerCommand;

use crate::{exit::Invalid, program};

/// Of a bucket, for a server or a command that only scores, previews and exports.
const READER_CACHE: ByteSize = ByteSize::gib(1);

/// The folder of local state, and the store.
#[derive(Clone)]
pub struct Home {
    root: PathBuf,
    store: StoreAddress,
    opened: Arc<OnceLock<Store>>,
}

impl Home {
    /// Creates nothing.
    pub fn locate() -> Result<Self> {
        let root = path::absolute(root().context("there is no home folder; set MILLRACE_HOME")?)?;
        let store = store_address(&root)?;
        Ok(Self {
            root,
            store,
            opened: Arc::default(),
        })
    }

    /// Makes the folder if need be.
    pub(crate) fn create() -> Result<Self> {
        let home = Self::locate()?;
        millrace_postgres::create_private_folder(&home.root)?;
        Ok(home)
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn store_address(&self) -> &StoreAddress {
        &self.store
    }

    /// Blocks the first time.
    pub(crate) fn store(&self) -> Result<Store> {
        if let Some(store) = self.opened.get() {
            return Ok(store.clone());
        }
        let store = Store::open(&self.store)?;
        Ok(self.opened.get_or_init(|| store).clone())
    }

    /// Whatever the user's credentials reach, but the store.
    pub(crate) fn cloud(&self) -> CloudAccess {
        CloudAccess {
            settings: CloudSettings::from_variables(variable),
            allowed: None,
            store: self.store.url().cloned(),
        }
    }

    /// For an executor.
    pub(crate) fn storage(&self, cache_bytes: u64) -> Storage {
        let mut store = self.store.clone();
        if let StoreAddress::Bucket { cache, .. } = &mut store {
            cache.folder = self.work().join("cache");
            cache.bytes = cache_bytes;
        }
        Storage {
            store,
            cache_bytes,
            cloud: self.cloud(),
        }
    }

    /// Scratch space, and copies of a server's objects.
    pub fn work(&self) -> PathBuf {
        self.root.join("work")
    }

    /// Plugins as machine code.
    pub fn compiled(&self) -> PathBuf {
        self.root.join("compiled")
    }

    pub fn builtins(&self) -> Arc<Builtins> {
        Arc::new(Builtins::new(self.compiled()))
    }

    pub(crate) fn worker(&self) -> WorkerCommand {
        program::worker(self.compiled())
    }

    /// One that loads models, and with `allow_exec` also those that run code.
    pub(crate) fn model_worker(&self, allow_exec: bool) -> WorkerCommand {
        let mut worker = self.worker();
        worker
            .args
            .extend(allow_exec.then(|| "--allow-exec".into()));
        worker
    }

    pub(crate) fn keeper(&self) -> Command {
        program::keeper(&self.root)
    }
}

fn root() -> Option<PathBuf> {
    if let Some(root) = path_variable("MILLRACE_HOME") {
        return Some(root);
    }
    let data = path_variable("XDG_DATA_HOME");
    let data = data.or_else(|| Some(env::home_dir()?.join(".local/share")))?;
    Some(data.join("millrace"))
}

fn store_address(root: &Path) -> Result<StoreAddress> {
    let store = path_variable("MILLRACE_STORE").unwrap_or_else(|| root.join("store"));
    let text = store.to_string_lossy();
    if !is_cloud_url(&text) {
        let advice = "MILLRACE_STORE must be a folder, or a bucket's s3://, gs:// or az:// URL";
        ensure!(!text.contains("://"), Invalid(advice.to_owned()));
        return Ok(StoreAddress::Folder(path::absolute(store)?));
    }
    let url = text.parse();
    Ok(StoreAddress::Bucket {
        url: url.map_err(|why| Invalid(format!("MILLRACE_STORE: {why}")))?,
        settings: CloudSettings::from_variables(variable),
        cache: Cache {
            folder: root.join("work/reader-cache"),
            bytes: READER_CACHE.as_u64(),
        },
        id: None,
    })
}

fn path_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

/// A variable that is empty counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

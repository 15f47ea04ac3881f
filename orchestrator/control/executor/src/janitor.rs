//! Bounds the local copies of an executor whose objects come through the server.
//!
//! They cannot lie in a `Cache`, whose copies may go at any time: some are the only ones so far.

use std::{
    io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use millrace_artifacts::Folder;
use tokio_util::task::AbortOnDropHandle;

use crate::config::Config;

const PERIOD: Duration = Duration::from_secs(600);

/// A copy that is younger than this may be a running step's output that has yet to be pushed.
const YOUNGEST_REMOVED: Duration = Duration::from_secs(6 * 3600);

pub(crate) fn copies(config: &Config) -> PathBuf {
    config.work_dir.join("copies")
}

pub(crate) fn spawn(config: &Config) -> AbortOnDropHandle<()> {
    let copies = copies(config);
    let kept_bytes = config.storage.cache_bytes;
    AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            let copies = copies.clone();
            let swept = tokio::task::spawn_blocking(move || sweep(&copies, kept_bytes)).await;
            if let Ok(Err(error)) = swept {
                tracing::warn!(%error, "could not trim the copies of artifacts");
            }
            tokio::time::sleep(PERIOD).await;
        }
    }))
}

/// Removes the least recently used beyond `kept_bytes`.
fn sweep(copies: &Path, kept_bytes: u64) -> io::Result<()> {
    let folder = Folder::open(copies).map_err(io::Error::other)?;
    let cutoff = SystemTime::now() - YOUNGEST_REMOVED;
    let mut objects = folder.list()?;
    objects.sort_by_key(|object| std::cmp::Reverse(object.modified));
    let mut bytes = 0;
    for object in objects {
        bytes += object.bytes;
        if bytes > kept_bytes {
            folder.remove_if_older(object.digest, cutoff)?;
        }
    }
    folder.remove_abandoned(cutoff)
}

//! Bounds the local copies of an executor whose objects come through the server.

use std::{
    io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use millrace_artifacts::Folder;
use tokio_util::task::AbortOnDropHandle;

/// Under the executor's own folder.
pub(crate) const COPIES: &str = "copies";

const PERIOD: Duration = Duration::from_secs(600);

/// A copy that is younger than this may be a running step's output that has yet to be pushed.
const YOUNGEST_REMOVED: Duration = Duration::from_secs(6 * 3600);

pub(crate) fn spawn(copies: PathBuf, kept_bytes: u64) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            let copies = copies.clone();
            if let Ok(Err(error)) =
                tokio::task::spawn_blocking(move || sweep(&copies, kept_bytes)).await
            {
                tracing::warn!(%error, "could not trim the copies of artifacts");
            }
            tokio::time::sleep(PERIOD).await;
        }
    }))
}

/// Removes the least recently used beyond `kept_bytes`.
fn sweep(copies: &Path, kept_bytes: u64) -> io::Result<()> {
    let (folder, cutoff) = (
        Folder::open(copies).map_err(io::Error::other)?,
        SystemTime::now() - YOUNGEST_REMOVED,
    );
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

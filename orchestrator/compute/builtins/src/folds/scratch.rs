//! A store for one fold's tables and model, which nothing needs once the fold has been predicted.

use std::{fs, path::PathBuf, sync::Arc};

use millrace_artifacts::Folder;
use millrace_contract::{BlobWriter, Blobs, Context, Digest, Failure};

/// Writes to a folder that goes when this does. It reads from there, or else from the step's store.
pub(super) struct ScratchStore {
    own: Folder,
    under: Arc<dyn Blobs>,
}

impl ScratchStore {
    pub(super) fn new(context: &dyn Context) -> Result<Self, Failure> {
        Ok(Self {
            own: Folder::open(&context.scratch()?)?,
            under: context.blobs().clone(),
        })
    }

    fn holder(&self, digest: Digest) -> &dyn Blobs {
        if self.own.path(digest).exists() {
            &self.own
        } else {
            &*self.under
        }
    }
}

impl Blobs for ScratchStore {
    fn create(&self) -> Result<Box<dyn BlobWriter>, Failure> {
        self.own.create()
    }

    fn get(&self, digest: Digest) -> Result<Vec<u8>, Failure> {
        self.holder(digest).get(digest)
    }

    fn read_at(&self, digest: Digest, offset: u64, buffer: &mut [u8]) -> Result<(), Failure> {
        self.holder(digest).read_at(digest, offset, buffer)
    }

    fn size(&self, digest: Digest) -> Result<Option<u64>, Failure> {
        self.holder(digest).size(digest)
    }

    fn local_path(&self, digest: Digest) -> Result<PathBuf, Failure> {
        self.holder(digest).local_path(digest)
    }

    /// Nothing here has to outlive the attempt.
    fn flush(&self) -> Result<(), Failure> {
        Ok(())
    }
}

impl Drop for ScratchStore {
    fn drop(&mut self) {
        // Whatever is left goes when the attempt ends.
        let _ = fs::remove_dir_all(self.own.root());
    }
}

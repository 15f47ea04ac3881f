use std::{io, ops::Range, path::PathBuf};

use crate::{Digest, Failure};

/// Immutable objects named by their content. Calls block, and may come from many threads.
///
/// An object that is missing or damaged is reported as [`Failure::corrupt`]. Pass that on
/// unchanged: the engine then drops the object and runs its producer again.
pub trait Blobs: Send + Sync {
    /// Starts an object. Nothing is visible until it is finished, and dropping it leaves no trace.
    fn create(&self) -> Result<Box<dyn BlobWriter>, Failure>;

    /// Reads a whole object and checks it against its digest.
    fn get(&self, digest: Digest) -> Result<Vec<u8>, Failure>;

    /// Fills `buffer` from `offset` on. The bytes are not checked: compare them with a hash of that
    /// range.
    fn read_at(&self, digest: Digest, offset: u64, buffer: &mut [u8]) -> Result<(), Failure>;

    /// The object's length, or `None` if there is no such object.
    fn size(&self, digest: Digest) -> Result<Option<u64>, Failure>;

    /// A file on this machine that holds the object, fetched if need be. Never write to it.
    fn local_path(&self, digest: Digest) -> Result<PathBuf, Failure>;

    /// Waits until every object finished so far would survive a power cut. The worker calls this
    /// before it reports a result or a checkpoint, so steps need not.
    fn flush(&self) -> Result<(), Failure>;

    fn put(&self, bytes: &[u8]) -> Result<Digest, Failure> {
        let mut writer = self.create()?;
        writer
            .write_all(bytes)
            .map_err(|error| Failure::io("write to the artifact store", &error))?;
        writer.finish()
    }

    /// [`Blobs::read_at`] into a new vector.
    fn read_range(&self, digest: Digest, range: Range<u64>) -> Result<Vec<u8>, Failure> {
        let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
        self.read_at(digest, range.start, &mut bytes)?;
        Ok(bytes)
    }
}

/// An object being written. It is not buffered, so write large pieces.
pub trait BlobWriter: io::Write + Send {
    /// Makes the object readable and returns its name.
    fn finish(self: Box<Self>) -> Result<Digest, Failure>;
}

use std::{
    collections::HashMap,
    io::{self, Read},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use millrace_contract::{BlobWriter, Blobs, Digest, Failure};

/// A store that needs no disk, for the objects of a model file. Its clones share what it holds.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<HashMap<Digest, Vec<u8>>>>);

impl MemoryStore {
    fn with<T>(&self, digest: Digest, look: impl FnOnce(&[u8]) -> T) -> Result<T, Failure> {
        match self.objects().get(&digest) {
            Some(bytes) => Ok(look(bytes)),
            None => Err(Failure::corrupt(digest, "is missing")),
        }
    }

    fn objects(&self) -> MutexGuard<'_, HashMap<Digest, Vec<u8>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Blobs for MemoryStore {
    fn create(&self) -> Result<Box<dyn BlobWriter>, Failure> {
        Ok(Box::new(Writer {
            store: self.clone(),
            bytes: Vec::new(),
        }))
    }

    fn get(&self, digest: Digest) -> Result<Vec<u8>, Failure> {
        self.with(digest, <[u8]>::to_vec)
    }

    fn read_at(&self, digest: Digest, offset: u64, buffer: &mut [u8]) -> Result<(), Failure> {
        let was_read = self.with(digest, |bytes| {
            let mut rest = bytes.get(offset as usize..).unwrap_or_default();
            rest.read_exact(buffer)
        })?;
        was_read.map_err(|_| Failure::corrupt(digest, "is cut short"))
    }

    fn size(&self, digest: Digest) -> Result<Option<u64>, Failure> {
        Ok(self.with(digest, |bytes| bytes.len() as u64).ok())
    }

    fn local_path(&self, _: Digest) -> Result<PathBuf, Failure> {
        Err(Failure::error("a store in memory has no files"))
    }

    fn flush(&self) -> Result<(), Failure> {
        Ok(())
    }
}

struct Writer {
    store: MemoryStore,
    bytes: Vec<u8>,
}

impl io::Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl BlobWriter for Writer {
    fn finish(self: Box<Self>) -> Result<Digest, Failure> {
        let digest = Digest::of(&self.bytes);
        self.store.objects().insert(digest, self.bytes);
        Ok(digest)
    }
}

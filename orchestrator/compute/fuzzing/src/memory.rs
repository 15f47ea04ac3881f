//! A store in memory, since one on disk would take most of the fuzzer's time.

use std::{
    collections::HashMap,
    io,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use millrace_contract::{BlobWriter, Blobs, Digest, Failure};

#[derive(Clone, Default)]
pub(crate) struct Memory(Arc<Mutex<HashMap<Digest, Vec<u8>>>>);

impl Memory {
    fn with<T>(&self, digest: Digest, look: impl FnOnce(&[u8]) -> T) -> Result<T, Failure> {
        let objects = self.0.lock().unwrap();
        objects
            .get(&digest)
            .map(|bytes| look(bytes))
            .ok_or_else(|| Failure::corrupt(digest, "is missing"))
    }
}

impl Blobs for Memory {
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
        self.with(digest, |bytes| {
            buffer.copy_from_slice(&bytes[offset as usize..][..buffer.len()])
        })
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
    store: Memory,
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
        self.store.0.lock().unwrap().insert(digest, self.bytes);
        Ok(digest)
    }
}

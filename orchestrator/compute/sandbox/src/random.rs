use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use millrace_sdk::Batch;

/// A guest's randomness. It depends only on the seed, so that the same input gives the same result,
/// and is therefore of no use for keys.
#[derive(Clone, Default)]
pub(crate) struct SeededRandom(Arc<AtomicU64>);

impl SeededRandom {
    pub(crate) fn reseed(&self, seed: u64) {
        self.0.store(Batch::key(seed), Relaxed);
    }

    fn next(&self) -> u64 {
        Batch::key(self.0.fetch_add(1, Relaxed))
    }
}

impl rand_core::TryRng for SeededRandom {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.next() as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.next())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for chunk in bytes.chunks_mut(8) {
            chunk.copy_from_slice(&self.next().to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }
}

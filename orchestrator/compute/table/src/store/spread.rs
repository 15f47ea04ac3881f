//! Sharing one pass over a table among the ranks of a gang.

use std::{ops::Range, sync::Arc};

use millrace_contract::{Blobs, Channel, Digest, Failure, FailureKind, Gang};
use serde::{Serialize, de::DeserializeOwned};

use crate::PARTITION_BLOCKS;

/// One rank's part in a pass over a table. Without a gang, that is all of it.
///
/// A rank takes a run of whole partitions, so it reads only their objects, and writes the very
/// objects that one worker would. Every rank must make the same calls of [`Spread::agree`] and
/// [`Spread::all_gather`].
#[derive(Clone)]
pub struct Spread(Option<Arc<dyn Gang>>);

impl Spread {
    pub const ALONE: Self = Self(None);

    pub fn new(gang: Option<Arc<dyn Gang>>) -> Self {
        Self(gang)
    }

    pub fn gang(&self) -> Option<&dyn Gang> {
        self.0.as_deref()
    }

    /// Whether this rank's output is the step's.
    pub fn leads(&self) -> bool {
        self.gang().is_none_or(|gang| gang.rank() == 0)
    }

    /// This rank's run of a table's blocks. It may be empty.
    pub fn blocks(&self, blocks: usize) -> Range<usize> {
        let Some(gang) = self.gang() else {
            return 0..blocks;
        };
        let partitions = gang.share(blocks.div_ceil(PARTITION_BLOCKS));
        let start = blocks.min(partitions.start * PARTITION_BLOCKS);
        start..blocks.min(partitions.end * PARTITION_BLOCKS)
    }

    /// Names bytes that every rank has. Only rank 0 stores them.
    pub fn put(&self, blobs: &dyn Blobs, bytes: &[u8]) -> Result<Digest, Failure> {
        if self.leads() {
            blobs.put(bytes)
        } else {
            Ok(Digest::of(bytes))
        }
    }

    /// What every rank made of its blocks, in rank order.
    ///
    /// A rank that found bad rows first lets the lower ranks finish. So the gang reports the
    /// table's first bad row, as one worker would, whichever rank was quickest.
    pub fn agree<T: Serialize + DeserializeOwned>(
        &self,
        own: Result<T, Failure>,
    ) -> Result<Vec<T>, Failure> {
        if let Some(gang) = self.gang()
            && let Err(failure) = &own
            && failure.kind == FailureKind::BadInput
        {
            for lower_rank in 0..gang.rank() {
                gang.receive(lower_rank, Channel::COLLECTIVE)?;
            }
        }
        self.all_gather(own?)
    }

    /// Every rank's value, in rank order.
    pub fn all_gather<T: Serialize + DeserializeOwned>(&self, own: T) -> Result<Vec<T>, Failure> {
        let Some(gang) = self.gang() else {
            return Ok(vec![own]);
        };
        let all = gang.all_gather(serde_json::to_vec(&own).map_err(malformed)?)?;
        all.iter()
            .map(|bytes| serde_json::from_slice(bytes).map_err(malformed))
            .collect()
    }
}

fn malformed(error: serde_json::Error) -> Failure {
    Failure::crash(format!("a message between ranks is malformed: {error}"))
}

//! Writes a layer from blocks that arrive on any thread, in any order.

use std::{
    collections::{BTreeMap, VecDeque},
    io::Write,
    sync::{Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
};

use millrace_contract::{BlobWriter, Blobs, Digest, Failure};
use serde::{Deserialize, Serialize};

use super::{
    Chunk, index,
    manifest::{Layer, Partition},
};
use crate::PARTITION_BLOCKS;

/// A power of two, at which the store's hash is fastest, and small enough to stay in the cache.
const WRITE_BYTES: usize = 256 << 10;

/// How many finished objects may wait for the disk while work goes on.
const MAX_SYNCING: usize = 8;

pub(crate) struct LayerWriter<'a> {
    blobs: &'a dyn Blobs,
    state: Mutex<State>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WrittenLayer {
    pub layer: Layer,
    /// By column.
    pub nulls: Vec<u64>,
    /// By column: in how many blocks it has a chunk of its own.
    pub stored_blocks: Vec<usize>,
    /// By column: the sum of its chunks' checksums, since blocks come in any order.
    pub checksums: Vec<u64>,
}

impl WrittenLayer {
    /// Followed by the partitions that the next rank wrote.
    pub(crate) fn then(mut self, later: Self) -> Self {
        self.layer.partitions.extend(later.layer.partitions);
        self.nulls
            .iter_mut()
            .zip(later.nulls)
            .for_each(|(nulls, more)| *nulls += more);
        self.stored_blocks
            .iter_mut()
            .zip(later.stored_blocks)
            .for_each(|(stored, more)| *stored += more);
        self.checksums
            .iter_mut()
            .zip(later.checksums)
            .for_each(|(sum, more)| *sum = sum.wrapping_add(more));
        self
    }
}

type Syncing = (usize, JoinHandle<Result<Partition, Failure>>);

#[derive(Default)]
struct State {
    /// Blocks that came before their turn.
    early: BTreeMap<usize, Vec<Chunk>>,
    /// Objects that no thread is writing to, by the block they need next.
    idle: BTreeMap<usize, Object>,
    syncing: VecDeque<Syncing>,
    finished: BTreeMap<usize, Partition>,
    nulls: Vec<u64>,
    stored_blocks: Vec<usize>,
    checksums: Vec<u64>,
}

impl<'a> LayerWriter<'a> {
    pub(crate) fn new(blobs: &'a dyn Blobs, columns: usize) -> Self {
        let state = State {
            nulls: vec![0; columns],
            stored_blocks: vec![0; columns],
            checksums: vec![0; columns],
            ..State::default()
        };
        Self {
            blobs,
            state: Mutex::new(state),
        }
    }

    /// Never waits for another thread: a block that is early is left for whoever writes the one before.
    pub(crate) fn push(&self, mut block: usize, mut chunks: Vec<Chunk>) -> Result<(), Failure> {
        let mut state = self.lock();
        assert_eq!(
            chunks.len(),
            state.nulls.len(),
            "a block has a chunk for each column"
        );
        for (slot, chunk) in chunks.iter().enumerate() {
            state.nulls[slot] += u64::from(chunk.nulls);
            state.stored_blocks[slot] += usize::from(!chunk.bytes.is_empty());
            state.checksums[slot] = state.checksums[slot].wrapping_add(chunk.checksum);
        }
        let object = state.idle.remove(&block);
        if object.is_none() && !block.is_multiple_of(PARTITION_BLOCKS) {
            state.early.insert(block, chunks);
            return Ok(());
        }
        drop(state);
        let mut object = object.map_or_else(|| Object::create(self.blobs), Ok)?;
        loop {
            object.add(chunks)?;
            block += 1;
            if block.is_multiple_of(PARTITION_BLOCKS) {
                return self.sync_behind(block / PARTITION_BLOCKS - 1, object);
            }
            let mut state = self.lock();
            match state.early.remove(&block) {
                Some(next) => chunks = next,
                None => {
                    state.idle.insert(block, object);
                    return Ok(());
                }
            }
        }
    }

    pub(crate) fn finish(self) -> Result<WrittenLayer, Failure> {
        let mut state = self
            .state
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        assert!(
            state.early.is_empty() && state.idle.len() <= 1,
            "no block is left out"
        );
        if let Some((block, object)) = state.idle.pop_first() {
            state
                .finished
                .insert(block / PARTITION_BLOCKS, object.finish()?);
        }
        for (partition, thread) in state.syncing {
            state.finished.insert(partition, join(thread)?);
        }
        let layer = Layer {
            columns: state.nulls.len(),
            partitions: state.finished.into_values().collect(),
        };
        Ok(WrittenLayer {
            layer,
            nulls: state.nulls,
            stored_blocks: state.stored_blocks,
            checksums: state.checksums,
        })
    }

    /// Finishing an object waits for the disk, so it gets a thread of its own.
    fn sync_behind(&self, partition: usize, object: Object) -> Result<(), Failure> {
        let thread = thread::Builder::new()
            .name("sync".to_owned())
            .spawn(|| object.finish());
        let thread = thread.map_err(|error| Failure::io("start a thread", &error))?;
        let mut state = self.lock();
        state.syncing.push_back((partition, thread));
        if state.syncing.len() > MAX_SYNCING
            && let Some((oldest, thread)) = state.syncing.pop_front()
        {
            drop(state);
            let finished = join(thread)?;
            self.lock().finished.insert(oldest, finished);
        }
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn join<T>(thread: JoinHandle<T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// A partition's object while it is being written.
struct Object {
    writer: Box<dyn BlobWriter>,
    buffer: Vec<u8>,
    len: u64,
    index: Vec<u8>,
}

impl Object {
    fn create(blobs: &dyn Blobs) -> Result<Self, Failure> {
        let mut object = Self {
            writer: blobs.create()?,
            buffer: Vec::new(),
            len: 0,
            index: Vec::new(),
        };
        object.write(index::MAGIC)?;
        Ok(object)
    }

    fn add(&mut self, chunks: Vec<Chunk>) -> Result<(), Failure> {
        chunks.into_iter().try_for_each(|chunk| {
            index::push(&mut self.index, &chunk);
            self.write(&chunk.bytes)
        })
    }

    fn write(&mut self, mut bytes: &[u8]) -> Result<(), Failure> {
        self.len += bytes.len() as u64;
        while let Some(filling) = bytes.split_off(..WRITE_BYTES - self.buffer.len()) {
            self.buffer.extend_from_slice(filling);
            self.flush()?;
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Failure> {
        self.writer
            .write_all(&self.buffer)
            .map_err(|error| Failure::io("write to the artifact store", &error))?;
        self.buffer.clear();
        Ok(())
    }

    fn finish(mut self) -> Result<Partition, Failure> {
        let (index_at, index) = (self.len, std::mem::take(&mut self.index));
        self.write(&index)?;
        self.flush()?;
        Ok(Partition {
            object: self.writer.finish()?,
            index_at,
            index_hash: Digest::of(&index),
        })
    }
}

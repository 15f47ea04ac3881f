//! Writes a layer from blocks that arrive on any thread, in any order.

use std::{
    collections::{BTreeMap, VecDeque},
    io::Write,
    panic::resume_unwind,
    sync::{Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
};

use millrace_contract::{BlobWriter, Blobs, Digest, Failure};
use serde::{Deserialize, Serialize};

use super::{
    Chunk, Spread, index,
    manifest::{Layer, Manifest, Partition, Source, StoredColumn},
};
use crate::{PARTITION_BLOCKS, Schema, for_each_in_order};

/// A power of two, at which the store's hash is fastest, and small enough to stay in the cache.
const WRITE_BYTES: usize = 256 << 10;

/// How many finished objects may wait for the disk while work goes on.
const MAX_SYNCING: usize = 8;

/// Writes this rank's share of the `blocks`, and learns what the other ranks wrote.
pub(crate) fn write_layer(
    spread: &Spread,
    blobs: &dyn Blobs,
    columns: usize,
    blocks: usize,
    encode: impl Fn(usize) -> Result<Vec<Chunk>, Failure> + Sync,
) -> Result<WrittenLayer, Failure> {
    let writer = LayerWriter::new(blobs, columns);
    let pushed = for_each_in_order(spread.blocks(blocks), |_, block| {
        writer.push(block, encode(block)?)
    });
    let shares = spread.agree(pushed.and_then(|()| writer.finish()))?;
    let whole = shares.into_iter().reduce(WrittenLayer::followed_by);
    Ok(whole.expect("there is a rank"))
}

pub(crate) struct LayerWriter<'a> {
    blobs: &'a dyn Blobs,
    state: Mutex<State>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WrittenLayer {
    pub layer: Layer,
    #[serde(flatten)]
    pub totals: Totals,
}

/// Of each column's chunks.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub nulls: Vec<u64>,
    /// In how many blocks it has a chunk of its own.
    pub stored_blocks: Vec<usize>,
    /// Sums, since blocks come in any order.
    checksums: Vec<u64>,
}

impl Totals {
    fn add(&mut self, slot: usize, nulls: u64, stored_blocks: usize, checksum: u64) {
        self.nulls[slot] += nulls;
        self.stored_blocks[slot] += stored_blocks;
        self.checksums[slot] = self.checksums[slot].wrapping_add(checksum);
    }
}

impl WrittenLayer {
    /// The manifest of a table of raw rows, all in this layer.
    pub(crate) fn into_manifest(self, schema: Schema, rows: u64) -> Manifest {
        let mut manifest = Manifest {
            rows,
            roles: schema.roles,
            layers: vec![self.layer],
            ..Manifest::default()
        };
        for (slot, field) in schema.fields.into_iter().enumerate() {
            let checksum = self.totals.checksums[slot];
            manifest.origin.insert(field.name.clone(), checksum);
            manifest.columns.push(StoredColumn {
                field,
                nulls: self.totals.nulls[slot],
                sources: vec![Source(0, slot)],
                fill: None,
            });
        }
        manifest
    }

    /// With the partitions that the next rank wrote.
    fn followed_by(mut self, Self { layer, totals }: Self) -> Self {
        self.layer.partitions.extend(layer.partitions);
        for (slot, &stored) in totals.stored_blocks.iter().enumerate() {
            let checksum = totals.checksums[slot];
            self.totals.add(slot, totals.nulls[slot], stored, checksum);
        }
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
    totals: Totals,
}

impl<'a> LayerWriter<'a> {
    pub(crate) fn new(blobs: &'a dyn Blobs, columns: usize) -> Self {
        let mut state = State::default();
        state.totals.nulls.resize(columns, 0);
        state.totals.stored_blocks.resize(columns, 0);
        state.totals.checksums.resize(columns, 0);
        let state = Mutex::new(state);
        Self { blobs, state }
    }

    /// Never waits for another thread: an early block is left for whoever writes the one before.
    pub(crate) fn push(&self, mut block: usize, mut chunks: Vec<Chunk>) -> Result<(), Failure> {
        let mut state = self.lock();
        let totals = &mut state.totals;
        assert_eq!(chunks.len(), totals.nulls.len(), "a chunk for each column");
        for (slot, chunk) in chunks.iter().enumerate() {
            let stored = usize::from(!chunk.bytes.is_empty());
            totals.add(slot, chunk.nulls.into(), stored, chunk.identity);
        }
        let object = state.idle.remove(&block);
        if object.is_none() && !block.is_multiple_of(PARTITION_BLOCKS) {
            state.early.insert(block, chunks);
            return Ok(());
        }
        drop(state);
        let mut object = match object {
            Some(object) => object,
            None => Object::create(self.blobs)?,
        };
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
        let mut state = std::mem::take(&mut *self.lock());
        let is_complete = state.early.is_empty() && state.idle.len() <= 1;
        assert!(is_complete, "no block is left out");
        if let Some((block, object)) = state.idle.pop_first() {
            let partition = block / PARTITION_BLOCKS;
            state.finished.insert(partition, object.finish()?);
        }
        for (partition, thread) in state.syncing {
            state.finished.insert(partition, join(thread)?);
        }
        let totals = state.totals;
        let layer = Layer {
            columns: totals.nulls.len(),
            partitions: state.finished.into_values().collect(),
        };
        Ok(WrittenLayer { layer, totals })
    }

    /// Finishing an object waits for the disk, so it gets a thread of its own.
    fn sync_behind(&self, partition: usize, object: Object) -> Result<(), Failure> {
        let thread = thread::Builder::new()
            .name("sync".to_owned())
            .spawn(|| object.finish())
            .map_err(|error| Failure::io("start a thread", &error))?;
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
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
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
        for chunk in chunks {
            index::push(&mut self.index, &chunk);
            self.write(&chunk.bytes)?;
        }
        Ok(())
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
        let index_at = self.len;
        let index = std::mem::take(&mut self.index);
        self.write(&index)?;
        self.flush()?;
        Ok(Partition {
            object: self.writer.finish()?,
            index_at,
            index_hash: Digest::of(&index),
        })
    }
}

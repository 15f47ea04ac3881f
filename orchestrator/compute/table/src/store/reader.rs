//! Finds, fetches and checks chunks.

use std::{
    cell::Cell,
    sync::{Arc, OnceLock},
};

use millrace_contract::{Blobs, Digest, Failure};

use super::{
    Manifest, Source, chunk,
    index::{self, Entry},
};
use crate::{BLOCK_ROWS, Column, DataType, PARTITION_BLOCKS};

/// Chunks are fetched together while they span less than this, so that they are decoded from the cache.
const FETCH_BYTES: u64 = 256 << 10;

/// Reading through a gap this small costs less than another call.
const GAP_BYTES: u64 = 12 << 10;

thread_local! {
    /// Reused, since a fresh buffer costs a page fault for every 4 KiB.
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub(crate) struct ChunkReader {
    pub blobs: Arc<dyn Blobs>,
    pub manifest: Manifest,
    /// By layer and partition.
    indexes: Vec<Vec<OnceLock<Vec<Entry>>>>,
}

impl ChunkReader {
    pub(crate) fn new(blobs: Arc<dyn Blobs>, manifest: Manifest) -> Self {
        let indexes = manifest
            .layers
            .iter()
            .map(|layer| vec![OnceLock::new(); layer.partitions.len()])
            .collect();
        Self {
            blobs,
            manifest,
            indexes,
        }
    }

    pub(crate) fn blocks(&self) -> usize {
        self.manifest.rows.div_ceil(BLOCK_ROWS as u64) as usize
    }

    pub(crate) fn block_rows(&self, block: usize) -> usize {
        (self.manifest.rows - (block * BLOCK_ROWS) as u64).min(BLOCK_ROWS as u64) as usize
    }

    pub(crate) fn nulls(&self, block: usize, sources: &[Source]) -> Result<u32, Failure> {
        Ok(self.locate(block, sources)?.1.nulls)
    }

    pub(crate) fn read(
        &self,
        block: usize,
        wanted: &[(&[Source], &DataType)],
    ) -> Result<Vec<Column>, Failure> {
        let locate = |(at, (sources, _)): (usize, &(&[Source], _))| {
            self.locate(block, sources)
                .map(|(object, entry)| (object, entry, at))
        };
        let mut places = wanted
            .iter()
            .enumerate()
            .map(locate)
            .collect::<Result<Vec<_>, _>>()?;
        places.sort_unstable_by_key(|(object, entry, _)| (*object, entry.offset));

        let end_of = |entry: &Entry| entry.offset + u64::from(entry.len);
        let mut columns = vec![None; wanted.len()];
        let mut buffer = BUFFER.take();
        let mut places = &places[..];
        while let [(object, first, _), ..] = *places {
            let joins = |pair: &&[(Digest, Entry, usize)]| {
                let ((_, last, _), (next_object, next, _)) = (pair[0], pair[1]);
                next_object == object
                    && next.offset <= end_of(&last) + GAP_BYTES
                    && end_of(&next) - first.offset <= FETCH_BYTES
            };
            let (run, rest) = places.split_at(1 + places.windows(2).take_while(joins).count());
            let len = (end_of(&run[run.len() - 1].1) - first.offset) as usize;
            buffer.resize(len.max(buffer.len()), 0);
            self.blobs
                .read_at(object, first.offset, &mut buffer[..len])?;
            for (_, entry, at) in run {
                let bytes = &buffer[(entry.offset - first.offset) as usize..][..entry.len as usize];
                let sound = chunk::checksum(bytes) == entry.checksum;
                let column = sound
                    .then(|| chunk::decode(bytes, wanted[*at].1, self.block_rows(block)))
                    .flatten();
                columns[*at] = Some(column.ok_or_else(|| damaged(object))?);
            }
            places = rest;
        }
        BUFFER.set(buffer);
        Ok(columns.into_iter().flatten().collect())
    }

    fn locate(&self, block: usize, sources: &[Source]) -> Result<(Digest, Entry), Failure> {
        let (partition, block) = (block / PARTITION_BLOCKS, block % PARTITION_BLOCKS);
        for &Source(layer, slot) in sources {
            let stored = &self.manifest.layers[layer];
            let entry = self.index(layer, partition)?[block * stored.columns + slot];
            if entry.len > 0 {
                return Ok((stored.partitions[partition].object, entry));
            }
        }
        Err(Failure::bad_input(
            "the table's manifest names no source for a block",
        ))
    }

    fn index(&self, layer: usize, partition: usize) -> Result<&[Entry], Failure> {
        let cached = &self.indexes[layer][partition];
        if let Some(index) = cached.get() {
            return Ok(index);
        }
        let blocks = (self.blocks() - partition * PARTITION_BLOCKS).min(PARTITION_BLOCKS);
        let layer = &self.manifest.layers[layer];
        let stored = &layer.partitions[partition];
        let mut bytes = vec![0; blocks * layer.columns * index::ENTRY_BYTES];
        self.blobs
            .read_at(stored.object, stored.index_at, &mut bytes)?;
        if Digest::of(&bytes) != stored.index_hash {
            return Err(damaged(stored.object));
        }
        Ok(cached.get_or_init(|| index::parse(&bytes)))
    }
}

fn damaged(object: Digest) -> Failure {
    Failure::corrupt(object, "does not match its checksum")
}

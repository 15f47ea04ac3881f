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
use crate::{BLOCK_ROWS, PARTITION_BLOCKS};

/// Chunks are fetched together up to this span, so that they are decoded from the cache.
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
        let layers = manifest.layers.iter();
        let indexes = layers.map(|layer| vec![OnceLock::new(); layer.partitions.len()]);
        Self {
            indexes: indexes.collect(),
            blobs,
            manifest,
        }
    }

    pub(crate) fn blocks(&self) -> usize {
        self.manifest.rows.div_ceil(BLOCK_ROWS as u64) as usize
    }

    pub(crate) fn nulls(&self, block: usize, sources: &[Source]) -> Result<u32, Failure> {
        Ok(self.locate(block, sources)?.1.nulls)
    }

    /// One block of each of the `columns`. `decode` is given a position among them, and its chunk.
    pub(crate) fn read<'a, T>(
        &self,
        block: usize,
        columns: impl Iterator<Item = &'a [Source]>,
        decode: impl Fn(usize, &[u8]) -> Option<T>,
    ) -> Result<Vec<T>, Failure> {
        let mut places = Vec::new();
        for (at, sources) in columns.enumerate() {
            let (object, entry) = self.locate(block, sources)?;
            places.push(Place { object, entry, at });
        }
        places.sort_unstable_by_key(|place| (place.object, place.entry.offset));

        let mut decoded: Vec<Option<T>> = places.iter().map(|_| None).collect();
        let mut buffer = BUFFER.take();
        let mut rest = &places[..];
        while let Some(fetched) = take_neighbours(&mut rest) {
            let object = fetched[0].object;
            let start = fetched[0].entry.offset;
            let len = (fetched[fetched.len() - 1].entry.end() - start) as usize;
            buffer.resize(len.max(buffer.len()), 0);
            self.blobs.read_at(object, start, &mut buffer[..len])?;
            for &Place { entry, at, .. } in fetched {
                let bytes = &buffer[(entry.offset - start) as usize..][..entry.len as usize];
                if chunk::checksum(bytes) != entry.checksum {
                    return Err(damaged(object));
                }
                decoded[at] = Some(decode(at, bytes).ok_or_else(|| damaged(object))?);
            }
        }
        BUFFER.set(buffer);
        Ok(decoded.into_iter().flatten().collect())
    }

    fn locate(&self, block: usize, sources: &[Source]) -> Result<(Digest, Entry), Failure> {
        let partition = block / PARTITION_BLOCKS;
        let block = block % PARTITION_BLOCKS;
        for &Source(layer, slot) in sources {
            let stored = &self.manifest.layers[layer];
            let entry = self.index(layer, partition)?[block * stored.columns + slot];
            if entry.len > 0 {
                return Ok((stored.partitions[partition].object, entry));
            }
        }
        let problem = "the table's manifest names no source for a block";
        Err(Failure::bad_input(problem))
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

/// Where a wanted chunk lies.
struct Place {
    object: Digest,
    entry: Entry,
    /// Its position among those wanted.
    at: usize,
}

/// Takes from sorted places the first, and those that are worth fetching with it.
fn take_neighbours<'a>(places: &mut &'a [Place]) -> Option<&'a [Place]> {
    let first = places.first()?;
    let neighbours = places.array_windows().take_while(|[last, next]| {
        next.object == first.object
            && next.entry.offset <= last.entry.end() + GAP_BYTES
            && next.entry.end() - first.entry.offset <= FETCH_BYTES
    });
    places.split_off(..1 + neighbours.count())
}

fn damaged(object: Digest) -> Failure {
    Failure::corrupt(object, "does not match its checksum")
}

//! The index at the end of a partition's object.

use super::Chunk;

/// The first bytes of a partition's object.
pub(super) const MAGIC: &[u8; 8] = b"MRPART01";

pub(super) const ENTRY_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub offset: u64,
    pub len: u32,
    pub nulls: u32,
    pub checksum: u64,
}

impl Entry {
    pub(super) fn end(&self) -> u64 {
        self.offset + u64::from(self.len)
    }
}

pub(super) fn push(index: &mut Vec<u8>, chunk: &Chunk) {
    index.extend((chunk.bytes.len() as u32).to_le_bytes());
    index.extend(chunk.nulls.to_le_bytes());
    index.extend(chunk.checksum.to_le_bytes());
}

pub(super) fn parse(index: &[u8]) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::with_capacity(index.len() / ENTRY_BYTES);
    for &bytes in index.as_chunks::<ENTRY_BYTES>().0 {
        let fields = u128::from_le_bytes(bytes);
        entries.push(Entry {
            offset: entries.last().map_or(MAGIC.len() as u64, Entry::end),
            len: fields as u32,
            nulls: (fields >> 32) as u32,
            checksum: (fields >> 64) as u64,
        });
    }
    entries
}

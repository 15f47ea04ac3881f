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

pub(super) fn push(index: &mut Vec<u8>, chunk: &Chunk) {
    index.extend((chunk.bytes.len() as u32).to_le_bytes());
    index.extend(chunk.nulls.to_le_bytes());
    index.extend(chunk.checksum.to_le_bytes());
}

pub(super) fn parse(index: &[u8]) -> Vec<Entry> {
    let mut offset = MAGIC.len() as u64;
    let entry = |bytes: &[u8; ENTRY_BYTES]| {
        let fields = u128::from_le_bytes(*bytes);
        let entry = Entry {
            offset,
            len: fields as u32,
            nulls: (fields >> 32) as u32,
            checksum: (fields >> 64) as u64,
        };
        offset += u64::from(entry.len);
        entry
    };
    index.as_chunks().0.iter().map(entry).collect()
}

//! How a table lies in the store.
//!
//! A step that adds or changes columns writes a *layer*: one object for each partition, with only
//! the *chunks* (one block of one column) that it changed. The object holds them block after block,
//! and then an index of their lengths and checksums. The manifest names each object and the hash of
//! its index, and says which layers hold each column. That keeps the manifest small, the number of
//! files low, and any chunk readable and checkable alone.

mod chunk;
mod fill;
mod index;
mod layer;
mod manifest;
mod numbers;
mod packing;
mod reader;
mod spread;
mod vectorised;

#[cfg(test)]
pub(crate) use self::chunk::decode;
pub use self::{chunk::Chunk, fill::Fill, manifest::StoredRecord, spread::Spread};
pub(crate) use self::{
    chunk::decode_numbers,
    layer::{LayerWriter, WrittenLayer, write_layer},
    manifest::{
        Manifest, Source, StoredBasis, StoredColumn, StoredFolds, StoredIdentities, StoredSplit,
    },
    numbers::Number,
    reader::ChunkReader,
};

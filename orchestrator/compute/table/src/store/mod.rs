//! How a table lies in the store.
//!
//! A step that adds or changes columns writes a *layer*: one object per partition. The object holds a
//! *chunk* for each of the layer's columns in each block, block after block, and then an index of their
//! lengths and checksums. The manifest names each object and the hash of its index, and says which layers
//! hold each column.

mod chunk;
mod index;
mod layer;
mod manifest;
mod numbers;
mod reader;
mod spread;

pub(crate) use chunk::Chunk;
pub(crate) use layer::{LayerWriter, WrittenLayer};
pub(crate) use manifest::{Manifest, Source, StoredColumn, StoredIdentities, StoredSplit};
pub(crate) use reader::ChunkReader;
pub use spread::Spread;

//! Where the rows go that are read.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use arrow_array::ArrayRef;
use millrace_contract::{Blobs, Failure};
use millrace_table::{Chunk, Schema, Spellings, TableWriter};

use crate::locks::lock;

pub(crate) trait Sink: Sync {
    /// Comes before the first block, and again whenever the reader starts over.
    fn restart(&mut self, schema: &Schema, spellings: &Spellings);

    /// Takes blocks on any thread, in any order.
    fn push(&self, index: usize, block: Block) -> Result<(), Failure>;

    /// A store takes chunks and not arrays, and needs no schema until the end.
    fn is_store(&self) -> bool {
        false
    }
}

/// Adjacent columns of a block, in the form that the sink takes.
#[derive(Default)]
pub(crate) struct Block {
    pub(super) chunks: Vec<Chunk>,
    pub arrays: Vec<ArrayRef>,
}

impl Block {
    pub(super) fn append(&mut self, later_columns: Self) {
        self.chunks.extend(later_columns.chunks);
        self.arrays.extend(later_columns.arrays);
    }
}

pub(super) struct Store<'a> {
    pub blobs: &'a Arc<dyn Blobs>,
    pub writer: TableWriter<'a>,
}

impl Sink for Store<'_> {
    fn restart(&mut self, schema: &Schema, _: &Spellings) {
        self.writer = TableWriter::new(self.blobs, schema.fields.len());
    }

    fn push(&self, index: usize, block: Block) -> Result<(), Failure> {
        self.writer.push(index, block.chunks)
    }

    fn is_store(&self) -> bool {
        true
    }
}

/// Keeps every block.
pub(super) type Memory = Mutex<BTreeMap<usize, Vec<ArrayRef>>>;

impl Sink for Memory {
    fn restart(&mut self, _: &Schema, _: &Spellings) {
        lock(self).clear();
    }

    fn push(&self, index: usize, block: Block) -> Result<(), Failure> {
        lock(self).insert(index, block.arrays);
        Ok(())
    }
}

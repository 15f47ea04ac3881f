//! What a format's writer is, and what it builds on.

use std::{collections::BTreeMap, io, sync::Mutex};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;
use millrace_contract::Failure;
use millrace_table::arrays;

use crate::{
    Format,
    locks::{into_inner, lock},
};

#[derive(Clone, Copy, Debug)]
pub struct WriteOptions {
    pub format: Format,
    /// In CSV and TSV, put an apostrophe before text that a spreadsheet would run as a formula.
    pub escape_formulas: bool,
}

pub(crate) trait Writer: Sync {
    /// Takes blocks on any thread, in any order. Each has at least one column.
    fn push(&self, block: usize, columns: &[ArrayRef]) -> Result<(), Failure>;

    /// Returns any warnings.
    fn finish(self: Box<Self>) -> Result<Vec<String>, Failure>;
}

/// Writes blocks in order, though they are encoded on many threads.
pub(crate) struct InOrder<W, T>(Mutex<Queue<W, T>>);

struct Queue<W, T> {
    output: W,
    next: usize,
    early: BTreeMap<usize, T>,
}

impl<W, T> InOrder<W, T> {
    pub(crate) fn new(output: W) -> Self {
        Self(Mutex::new(Queue {
            output,
            next: 0,
            early: BTreeMap::new(),
        }))
    }

    /// A block that is early is left for whoever writes the one before. The lock is held while
    /// writing, so that a slow disk holds the threads back and blocks do not pile up.
    pub(crate) fn push<E: Into<io::Error>>(
        &self,
        block: usize,
        encoded: T,
        write: impl Fn(&mut W, T) -> Result<(), E>,
    ) -> Result<(), Failure> {
        let queue = &mut *lock(&self.0);
        queue.early.insert(block, encoded);
        while let Some(encoded) = queue.early.remove(&queue.next) {
            write(&mut queue.output, encoded).map_err(unwritable)?;
            queue.next += 1;
        }
        Ok(())
    }

    pub(crate) fn into_output(self) -> W {
        into_inner(self.0).output
    }
}

/// The columns with their dictionaries spelt out, so that every block has the one schema.
pub(crate) fn plain_batch(schema: &SchemaRef, columns: &[ArrayRef]) -> RecordBatch {
    let columns = columns.iter().map(arrays::plain).collect();
    RecordBatch::try_new(schema.clone(), columns).expect("the columns are the schema's")
}

pub(crate) fn unwritable(error: impl Into<io::Error>) -> Failure {
    Failure::io("write the file", &error.into())
}

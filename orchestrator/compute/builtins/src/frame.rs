//! Tables as record batches in a client's memory, on their way into the store and out of it.

use std::{
    io::{self, BufWriter},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use arrow_array::RecordBatch;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, SchemaRef};
use millrace_contract::{Blobs, Digest, EarlierReading, Failure, GivenTable, Options};
use millrace_formats::{
    ColumnarFile, Describe, InputFile, ReadOptions, Reading, View, written_block, written_fields,
};
use millrace_table::{Schema, Table, arrays};
use rayon::prelude::*;

use crate::steps::read::frame_options;

/// Rows that are read just as a Parquet file of them would be. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Frame {
    /// For messages.
    pub name: String,
    pub schema: SchemaRef,
    pub batches: Arc<[RecordBatch]>,
    /// Once this is set, any work on the frame soon fails.
    pub abandoned: Arc<AtomicBool>,
}

impl Frame {
    /// Stores it as `read` would with these `options`, on the threads of the current pool.
    pub fn store_as_table(
        &self,
        blobs: &Arc<dyn Blobs>,
        options: Options,
    ) -> Result<GivenTable, Failure> {
        let reading = self.read(blobs, &frame_options(options.clone())?)?;
        let artifact = reading.table.artifact();
        Ok(GivenTable {
            digest: artifact.digest,
            read: Some(EarlierReading {
                options,
                parts: artifact.parts,
                notes: reading.notes,
                warnings: reading.warnings,
            }),
        })
    }

    /// Stores it unread, for a step that must first have a model to read it by.
    pub fn store_as_file(&self, blobs: &dyn Blobs) -> Result<GivenTable, Failure> {
        let mut object = blobs.create()?;
        self.write_stream(&mut object)
            .map_err(|error| Failure::error(format!("could not store {}: {error}", self.name)))?;
        Ok(GivenTable {
            digest: object.finish()?,
            read: None,
        })
    }

    pub(crate) fn read(
        &self,
        blobs: &Arc<dyn Blobs>,
        options: &ReadOptions,
    ) -> Result<Reading, Failure> {
        let file = InputFile::new(self.name.clone(), PathBuf::new()).seen_through(self.clone());
        millrace_formats::read(blobs, &[file], options, &|_, _| {})
    }

    fn write_stream(&self, to: impl io::Write) -> Result<(), ArrowError> {
        let mut writer = StreamWriter::try_new(BufWriter::new(to), &self.schema)?;
        for block in self.clone().pieces(None) {
            writer.write(&block?)?;
        }
        writer.finish()?;
        writer.flush()
    }

    /// The rows of some or all columns, in pieces short enough to stop between.
    fn pieces(
        self,
        columns: Option<Vec<usize>>,
    ) -> impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send {
        const PIECE_ROWS: usize = 8 * millrace_table::BLOCK_ROWS;
        let mut at = 0;
        let mut start = 0;
        std::iter::from_fn(move || {
            if self.abandoned.load(Ordering::Relaxed) {
                return Some(Err(io::Error::from(io::ErrorKind::Interrupted).into()));
            }
            while start == self.batches.get(at)?.num_rows() {
                at += 1;
                start = 0;
            }
            let batch = match &columns {
                Some(columns) => self.batches[at].project(columns),
                None => Ok(self.batches[at].clone()),
            };
            let rows = PIECE_ROWS.min(self.batches[at].num_rows() - start);
            start += rows;
            Some(batch.map(|batch| batch.slice(start - rows, rows)))
        })
    }
}

impl View for Frame {
    fn describe<'a>(&'a self, _: &'a InputFile, _: Describe) -> Result<ColumnarFile<'a>, Failure> {
        let rows = self.batches.iter().map(|batch| batch.num_rows() as u64);
        Ok(ColumnarFile {
            schema: self.schema.clone(),
            rows: Some(rows.sum()),
            has_separate_columns: true,
            open: Box::new(|columns| Ok(Box::new(self.clone().pieces(Some(columns))))),
        })
    }
}

/// A stored table, with the columns that an export would have.
pub fn table_batches(
    blobs: &Arc<dyn Blobs>,
    table: Digest,
) -> Result<(SchemaRef, Vec<RecordBatch>), Failure> {
    let table = Table::open(blobs, table)?;
    let schema = Schema::new(written_fields(&table)).to_arrow();
    let batches = (0..table.blocks()).into_par_iter().map(|block| {
        let columns = written_block(&table, block)?;
        RecordBatch::try_new(schema.clone(), columns.iter().map(arrays::plain).collect())
            .map_err(|error| Failure::crash(error.to_string()))
    });
    let batches = batches.collect::<Result<_, _>>()?;
    Ok((schema, batches))
}

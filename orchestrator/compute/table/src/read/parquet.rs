//! Parquet files, which many threads read at once, each its own columns.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    os::unix::fs::FileExt,
    sync::Arc,
};

use arrow_schema::{DataType, Schema, SchemaRef, TimeUnit};
use bytes::Bytes;
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{
            ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
            ParquetRecordBatchReaderBuilder,
        },
    },
    basic::Type,
    errors::{ParquetError, Result},
    file::{
        metadata::{ParquetMetaData, ParquetStatisticsPolicy, RowGroupMetaData},
        reader::{ChunkReader, Length},
    },
};

use crate::BLOCK_ROWS;

/// Text whose compressed values average less than this is taken to be mostly dictionary codes.
const CODED_BYTES_PER_VALUE: i64 = 2;

pub(super) struct ParquetFile {
    file: SharedFile,
    metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    pub(super) fn open(file: File) -> Result<Self> {
        let file = SharedFile {
            len: file.metadata()?.len(),
            file: Arc::new(file),
            at: 0,
        };
        // Without the embedded Arrow schema, durations would be bare integers.
        let options =
            ArrowReaderOptions::new().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let plain = ArrowReaderMetadata::load(&file, options)?;
        let tuned = ArrowReaderOptions::new().with_schema(tuned(plain.schema(), plain.metadata()));
        let metadata =
            ArrowReaderMetadata::try_new(plain.metadata().clone(), tuned).unwrap_or(plain);
        Ok(Self { file, metadata })
    }

    pub(super) fn schema(&self) -> &SchemaRef {
        self.metadata.schema()
    }

    pub(super) fn rows(&self) -> u64 {
        self.metadata.metadata().file_metadata().num_rows().max(0) as u64
    }

    /// The bytes in the pages, as the footer gives them. A value of the longest column counts as at least one,
    /// since a run of any length takes only a few.
    pub(super) fn unpacked_size(&self) -> u64 {
        let of_group = |group: &RowGroupMetaData| {
            let chunks = group.columns().iter();
            let bytes = chunks
                .clone()
                .map(|chunk| chunk.uncompressed_size().max(0))
                .fold(0, i64::saturating_add);
            chunks.map(|chunk| chunk.num_values()).fold(bytes, i64::max) as u64
        };
        self.metadata
            .metadata()
            .row_groups()
            .iter()
            .map(of_group)
            .fold(0, u64::saturating_add)
    }

    /// Batches of the given columns, in the file's order of columns.
    pub(super) fn batches(&self, columns: &[usize]) -> Result<ParquetRecordBatchReader> {
        let projection =
            ProjectionMask::roots(self.metadata.parquet_schema(), columns.iter().copied());
        ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), self.metadata.clone())
            .with_projection(projection)
            .with_batch_size(BLOCK_ROWS)
            .build()
    }
}

/// Asks for dictionaries as they are stored, and for Spark's timestamps in a unit that holds any year.
fn tuned(schema: &Schema, metadata: &ParquetMetaData) -> SchemaRef {
    let leaves = metadata.file_metadata().schema_descr();
    let mut fields: Vec<_> = schema
        .fields()
        .iter()
        .map(|field| (**field).clone())
        .collect();
    for leaf in 0..leaves.num_columns() {
        let Some(field) = fields.get_mut(leaves.get_column_root_idx(leaf)) else {
            continue;
        };
        let mut chunks = metadata.row_groups().iter().map(|group| group.column(leaf));
        match field.data_type() {
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
                let coded = chunks.any(|chunk| {
                    chunk.dictionary_page_offset().is_some()
                        && chunk.compressed_size() / CODED_BYTES_PER_VALUE < chunk.num_values()
                });
                if coded {
                    field.set_data_type(DataType::Dictionary(
                        Box::new(DataType::Int32),
                        Box::new(DataType::Utf8),
                    ));
                }
            }
            DataType::Timestamp(_, zone) if leaves.column(leaf).physical_type() == Type::INT96 => {
                field.set_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone.clone()));
            }
            _ => {}
        }
    }
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

/// Reads by position. Clones of a `File` share one cursor, so threads cannot read them at once.
#[derive(Clone)]
struct SharedFile {
    file: Arc<File>,
    len: u64,
    at: u64,
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.len
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read_at(buffer, self.at)?;
        self.at += len as u64;
        Ok(len)
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    /// Used for page headers, which are short.
    fn get_read(&self, at: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(1024, Self { at, ..self.clone() }))
    }

    fn get_bytes(&self, at: u64, len: usize) -> Result<Bytes> {
        if at.saturating_add(len as u64) > self.len {
            return Err(ParquetError::EOF(
                "a page lies past the end of the file".to_owned(),
            ));
        }
        let mut bytes = vec![0; len];
        self.file.read_exact_at(&mut bytes, at)?;
        Ok(bytes.into())
    }
}

//! The Arrow file that takes a query's rows as they come.

use std::{
    fs::{self, File},
    io::BufWriter,
    iter::zip,
    path::{Path, PathBuf},
};

use arrow_array::{ArrayRef, RecordBatch, cast::AsArray};
use arrow_ipc::{
    CompressionType,
    reader::StreamReader,
    writer::{IpcWriteOptions, StreamWriter},
};
use arrow_schema::ArrowError;
use millrace_contract::{Failure, quote_name};
use millrace_table::{BLOCK_ROWS, limits::ROW_BYTES};
use sqlx::{
    Column as _, Row, TypeInfo,
    postgres::{PgColumn, PgRow},
};

use super::{
    columns::{self, Builder, Placeholder},
    numeric::Extent,
};
use crate::errors::failure;

/// Long rows go to the file after this much, and not only when they fill a block.
const BATCH_BYTES: usize = 16 << 20;

/// What is to become of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Values,
    /// A `numeric` is never rounded: it comes as text unless it is whole.
    Ids,
    /// It may be of any type, and comes as nulls.
    Dropped,
}

pub(super) struct Spool {
    folder: PathBuf,
    file: ArrowFile,
    columns: Vec<Column>,
    rows: u64,
    /// Of the rows that are not yet in the file.
    held_rows: usize,
    held_bytes: usize,
}

struct Column {
    name: String,
    purpose: Purpose,
    builder: Box<dyn Builder>,
    /// Of a `numeric`, so far.
    extent: Option<Extent>,
}

impl Spool {
    pub(super) fn create(
        folder: PathBuf,
        described: &[PgColumn],
        purposes: &[Purpose],
    ) -> Result<Self, Failure> {
        let columns = zip(described, purposes).map(|(it, &purpose)| Column::new(it, purpose));
        Ok(Self {
            file: ArrowFile::new(folder.join("fetched.arrow")),
            folder,
            columns: columns.collect::<Result<_, _>>()?,
            rows: 0,
            held_rows: 0,
            held_bytes: 0,
        })
    }

    pub(super) fn rows(&self) -> u64 {
        self.rows
    }

    pub(super) fn push(&mut self, row: &PgRow) -> Result<(), Failure> {
        self.rows += 1;
        let number = self.rows;
        let mut bytes = 0;
        for (index, column) in self.columns.iter_mut().enumerate() {
            let cell: Option<&[u8]> = match column.purpose {
                Purpose::Dropped => None,
                _ => row.try_get_unchecked(index).map_err(failure)?,
            };
            bytes += cell.map_or(0, <[u8]>::len);
            if bytes > ROW_BYTES {
                return Err(Failure::bad_input(format!(
                    "row {number} is longer than {} MiB, which is the limit",
                    ROW_BYTES >> 20
                )));
            }
            column.builder.push(cell).map_err(|flaw| {
                Failure::bad_input(format!("in row {number}, column `{}` {flaw}", column.name))
            })?;
        }
        self.held_rows += 1;
        self.held_bytes += bytes;
        if self.held_rows == BLOCK_ROWS || self.held_bytes >= BATCH_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Failure> {
        let arrays = self.columns.iter_mut().map(Column::take).collect();
        self.held_rows = 0;
        self.held_bytes = 0;
        self.file.write(&self.columns, arrays).map_err(unwritable)
    }

    /// Returns the finished file. `tick` is called for each batch that has to be rewritten.
    pub(super) fn finish(mut self, tick: &dyn Fn()) -> Result<PathBuf, Failure> {
        if self.held_rows > 0 || self.rows == 0 {
            self.flush()?;
        }
        let fetched = self.file.close().map_err(unwritable)?;
        if self.columns.iter().all(|column| column.extent.is_none()) {
            return Ok(fetched);
        }
        let settled = ArrowFile::new(self.folder.join("settled.arrow"));
        settle_numerics(&self.columns, &fetched, settled, tick).map_err(unwritable)
    }
}

/// Moves the rows from one file to another, in which each `numeric` has its final type.
fn settle_numerics(
    columns: &[Column],
    from: &Path,
    mut to: ArrowFile,
    tick: &dyn Fn(),
) -> Result<PathBuf, ArrowError> {
    for batch in StreamReader::try_new_buffered(File::open(from)?, None)? {
        let batch = batch?;
        let arrays = zip(columns, batch.columns()).map(|(column, array)| column.settle(array));
        to.write(columns, arrays.collect())?;
        tick();
    }
    fs::remove_file(from)?;
    to.close()
}

impl Column {
    fn new(described: &PgColumn, purpose: Purpose) -> Result<Self, Failure> {
        let type_info = described.type_info();
        let is_kept = purpose != Purpose::Dropped;
        let builder = if is_kept {
            columns::builder(type_info).ok_or_else(|| unsupported(described))?
        } else {
            Box::new(Placeholder::default())
        };
        Ok(Self {
            name: described.name().to_owned(),
            purpose,
            builder,
            extent: (is_kept && columns::is_numeric(type_info)).then_some(Extent::Nothing),
        })
    }

    fn take(&mut self) -> ArrayRef {
        let array = self.builder.finish();
        if let Some(extent) = &mut self.extent {
            *extent = Extent::of(array.as_string()).max(*extent);
        }
        array
    }

    fn settle(&self, array: &ArrayRef) -> ArrayRef {
        match self.extent {
            Some(extent) => extent.convert(array.as_string(), self.purpose != Purpose::Ids),
            None => array.clone(),
        }
    }
}

fn unsupported(column: &PgColumn) -> Failure {
    let name = column.name();
    let found = column.type_info().name().to_lowercase();
    let nearest = columns::nearest_type(column.type_info());
    Failure::bad_input(format!(
        "column `{name}` is of type {found}, which a table cannot hold; select {}::{nearest} in \
         its place, or add it to `drop`",
        quote_name(name)
    ))
}

/// It is made when the first batch comes, and takes its schema from that.
struct ArrowFile {
    path: PathBuf,
    writer: Option<StreamWriter<BufWriter<File>>>,
}

impl ArrowFile {
    fn new(path: PathBuf) -> Self {
        Self { path, writer: None }
    }

    fn write(&mut self, columns: &[Column], arrays: Vec<ArrayRef>) -> Result<(), ArrowError> {
        let fields = zip(columns, arrays).map(|(column, array)| (&column.name, array, true));
        let batch = RecordBatch::try_from_iter_with_nullable(fields)?;
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => {
                // LZ4 never packs so tightly that the reader would take the file for a bomb.
                let packing = Some(CompressionType::LZ4_FRAME);
                let options = IpcWriteOptions::default().try_with_compression(packing)?;
                let file = BufWriter::new(File::create(&self.path)?);
                let schema = batch.schema();
                none.insert(StreamWriter::try_new_with_options(file, &schema, options)?)
            }
        };
        writer.write(&batch)
    }

    fn close(self) -> Result<PathBuf, ArrowError> {
        if let Some(mut writer) = self.writer {
            writer.finish()?;
            writer.flush()?;
        }
        Ok(self.path)
    }
}

fn unwritable(error: ArrowError) -> Failure {
    let action = "keep the rows in the step's scratch folder";
    match error {
        ArrowError::IoError(_, error) => Failure::io(action, &error),
        other => Failure::error(format!("could not {action}: {other}")),
    }
}

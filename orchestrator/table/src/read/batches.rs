//! The typed formats, Parquet and Arrow.
//!
//! The threads share out the columns, not the rows. Each reads its columns straight through the row groups and
//! files, so blocks line up whatever the files' own divisions are, and a page is decoded from the cache.

use std::{
    fmt::Display,
    io::BufReader,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex, PoisonError, Weak},
};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{DataType as Arrow, SchemaRef};
use millrace_step::Failure;
use rayon::prelude::*;

use super::{
    Contents, Format, InputFile, Remarks, Request, arrow, expansion, parquet::ParquetFile,
    selection::Selection, stream::peek,
};
use crate::{
    BLOCK_ROWS, Column, DataType, Schema, Spellings,
    store::{Chunk, LayerWriter, WrittenLayer},
};

/// Setting up a reader takes time in proportion to all the file's columns, so there are not more than this.
const MAX_CURSORS: usize = 512;

/// The threads meet after about this many cells: enough to make that cheap, and little to hold in memory.
const STRIPE_CELLS: usize = 8 << 20;

/// What pandas names an index that has no name.
const PANDAS_INDEX: &str = "__index_level_0__";

type Batches = Box<dyn RecordBatchReader + Send>;

pub(super) fn column_names(file: &InputFile, format: Format) -> Result<Vec<String>, Failure> {
    Ok(names(&describe(file, format)?.0))
}

pub(super) fn read(
    request: &Request<'_>,
    format: Format,
    remarks: &mut Remarks,
) -> Result<Contents, Failure> {
    let describe = |file| {
        (request.progress)(0, None);
        describe(file, format)
    };
    let described = request.files.iter().map(describe).collect::<Result<Vec<_>, _>>()?;
    let mut options = request.options.clone();
    let has_index = described.iter().any(|(schema, _)| schema.column_with_name(PANDAS_INDEX).is_some());
    if has_index && !options.id.iter().any(|id| id == PANDAS_INDEX) {
        remarks.note(format!("left out `{PANDAS_INDEX}`, the index that pandas saved"));
        options.drop.push(PANDAS_INDEX.to_owned());
    }
    let later = described[1..].iter().map(|(schema, _)| names(schema));
    let selection = Selection::new(&request.files[0], &names(&described[0].0), later, &options)?;
    let part = |(file, (schema, _)): (_, &(SchemaRef, _))| {
        let positions = selection.positions(file, &names(schema))?;
        Ok(Part { file, schema: schema.clone(), positions, open: Mutex::default() })
    };
    let parts = request.files.iter().zip(&described).map(part).collect::<Result<Vec<_>, Failure>>()?;
    let types = (0..selection.columns.len()).map(|column| common_type(&parts, &selection, column));
    let schema = selection.schema(types.collect::<Result<Vec<_>, _>>()?);
    let total = described.iter().map(|(_, rows)| *rows).sum();

    let mut source = Source { format, parts, schema, spellings: options.spellings(false) };
    loop {
        match source.store(request, total) {
            Ok((rows, written)) => {
                return Ok(Contents { schema: source.schema, spellings: source.spellings, rows, written });
            }
            Err(Stop { misfit: Some(column), .. })
                if selection.columns[column].data_type.is_none()
                    && source.schema.fields[column].data_type == DataType::Int =>
            {
                let field = &mut source.schema.fields[column];
                remarks.note(format!(
                    "column `{}` is text, since its numbers are too large to be exact otherwise",
                    field.name
                ));
                field.data_type = DataType::Text;
            }
            Err(stop) => return Err(stop.failure),
        }
    }
}

fn describe(file: &InputFile, format: Format) -> Result<(SchemaRef, Option<u64>), Failure> {
    if format == Format::Arrow {
        let seekable = file.seekable()?;
        expansion::check_declared(file, decoding(file, || expansion::arrow_size(&seekable))?)?;
        return Ok((open_arrow(file, None)?.schema(), None));
    }
    let parquet = open_parquet(file)?;
    expansion::check_declared(file, parquet.unpacked_size())?;
    Ok((parquet.schema().clone(), Some(parquet.rows())))
}

fn names(schema: &SchemaRef) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

fn open_parquet(file: &InputFile) -> Result<ParquetFile, Failure> {
    let seekable = file.seekable()?;
    decoding(file, || ParquetFile::open(seekable))
}

fn open_arrow(file: &InputFile, columns: Option<Vec<usize>>) -> Result<Batches, Failure> {
    let (start, stream) = peek(file.unpacked()?, 6).map_err(|error| file.unreadable(&error))?;
    if start == b"ARROW1" {
        let seekable = file.seekable()?;
        return Ok(Box::new(decoding(file, || FileReader::try_new_buffered(seekable, columns))?));
    }
    Ok(Box::new(decoding(file, || StreamReader::try_new(BufReader::new(stream), columns))?))
}

/// The decoders panic at some kinds of damage, which is still the file's fault and not worth a retry.
fn decoding<T, E: Display>(file: &InputFile, decode: impl FnOnce() -> Result<T, E>) -> Result<T, Failure> {
    let decoded = catch_unwind(AssertUnwindSafe(decode)).map_err(|_| damaged(file, "the decoder gave up"))?;
    decoded.map_err(|error| damaged(file, error))
}

fn damaged(file: &InputFile, error: impl Display) -> Failure {
    file.refuse(format!("it is damaged or cut short ({error})"))
}

/// The type that holds the column's values in all the files.
fn common_type(parts: &[Part<'_>], selection: &Selection, column: usize) -> Result<DataType, Failure> {
    let (name, given) = (&selection.columns[column].name, &selection.columns[column].data_type);
    let mut common: Option<DataType> = None;
    for part in parts {
        let stored = part.schema.field(part.positions[column]).data_type();
        let Some(found) = arrow::data_type(stored) else {
            return Err(part
                .file
                .refuse(format!("column `{name}` is nested ({stored}); flatten it, or add it to `drop`")));
        };
        common = match common {
            _ if *stored == Arrow::Null || given.is_some() => common,
            Some(common) if common != found && common.is_numeric() && found.is_numeric() => {
                Some(DataType::F64)
            }
            Some(common) if common != found => {
                return Err(part.file.refuse(format!(
                    "column `{name}` is {found} here, but {common} in an earlier file; choose with `types`"
                )));
            }
            _ => Some(found),
        };
    }
    Ok(given.clone().or(common).unwrap_or(DataType::F64))
}

struct Source<'a> {
    format: Format,
    parts: Vec<Part<'a>>,
    schema: Schema,
    spellings: Spellings,
}

struct Part<'a> {
    file: &'a InputFile,
    schema: SchemaRef,
    /// Where each of the table's columns is in the file.
    positions: Vec<usize>,
    /// Shared by the cursors that are in the file, and closed after the last.
    open: Mutex<Weak<ParquetFile>>,
}

struct Stop {
    failure: Failure,
    /// The column with a value that is not of its type.
    misfit: Option<usize>,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self { failure, misfit: None }
    }
}

impl Source<'_> {
    fn store(&self, request: &Request<'_>, total: Option<u64>) -> Result<(u64, WrittenLayer), Stop> {
        let columns = self.schema.fields.len();
        // An Arrow file is read a whole batch at a time, whichever columns are wanted.
        let each = if self.format == Format::Arrow { columns } else { columns.div_ceil(MAX_CURSORS) };
        let cursor =
            |first: usize| Cursor { columns: first..columns.min(first + each), part: 0, file: None, rows: 0 };
        let mut cursors: Vec<Cursor> = (0..columns).step_by(each).map(cursor).collect();
        let stripe_blocks = (STRIPE_CELLS / BLOCK_ROWS / columns).clamp(1, 16);

        let writer = LayerWriter::new(request.blobs, columns);
        let (mut ready, mut written): (Vec<Vec<Chunk>>, usize) = (Vec::new(), 0);
        loop {
            let first = written;
            written += ready.len();
            let (stripes, stored): (Vec<_>, _) = rayon::join(
                || {
                    cursors
                        .par_iter_mut()
                        .with_max_len(1)
                        .map(|cursor| cursor.blocks(self, stripe_blocks))
                        .collect()
                },
                || {
                    (first..)
                        .zip(std::mem::take(&mut ready))
                        .try_for_each(|(block, chunks)| writer.push(block, chunks))
                },
            );
            stored?;
            for stripe in stripes {
                let stripe = stripe?;
                ready.resize_with(stripe.len().max(ready.len()), Vec::new);
                ready.iter_mut().zip(stripe).for_each(|(block, chunks)| block.extend(chunks));
            }
            let rows = cursors[0].rows;
            if let Some(odd) = cursors.iter().find(|cursor| cursor.rows != rows) {
                return Err(damaged(
                    self.parts[odd.part.min(self.parts.len() - 1)].file,
                    "its columns differ in length",
                )
                .into());
            } else if ready.is_empty() {
                return Ok((rows, writer.finish()?));
            }
            (request.progress)(rows, total);
        }
    }
}

/// Reads some adjacent columns of the table through all the files.
struct Cursor {
    columns: Range<usize>,
    part: usize,
    file: Option<OpenPart>,
    rows: u64,
}

struct OpenPart {
    batches: Batches,
    /// Where each of the cursor's columns is in a batch.
    order: Vec<usize>,
    rest: Option<RecordBatch>,
    rows: usize,
    _shared: Option<Arc<ParquetFile>>,
}

impl Cursor {
    fn blocks(&mut self, source: &Source<'_>, count: usize) -> Result<Vec<Vec<Chunk>>, Stop> {
        std::iter::from_fn(|| self.block(source).transpose()).take(count).collect()
    }

    fn block(&mut self, source: &Source<'_>) -> Result<Option<Vec<Chunk>>, Stop> {
        let fields = &source.schema.fields[self.columns.clone()];
        let mut block: Vec<Column> = fields.iter().map(|field| Column::nulls(&field.data_type, 0)).collect();
        let mut rows = 0;
        while rows < BLOCK_ROWS
            && let Some(part) = source.parts.get(self.part)
        {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(part.open(source.format, self.columns.clone())?),
            };
            let next = || file.rest.take().map(Ok).or_else(|| file.batches.next()).transpose();
            let Some(batch) = decoding(part.file, next)? else {
                (self.part, self.file) = (self.part + 1, None);
                continue;
            };
            let taken = batch.num_rows().min(BLOCK_ROWS - rows);
            file.rest = (taken < batch.num_rows()).then(|| batch.slice(taken, batch.num_rows() - taken));
            for (at, (column, field)) in block.iter_mut().zip(fields).enumerate() {
                let name = &field.name;
                let more =
                    arrow::column(&batch.column(file.order[at]).slice(0, taken)).map_err(|problem| {
                        part.file
                            .refuse(format!("column `{name}` {problem}; add it to `drop` to go without it"))
                    })?;
                column.append(more.cast(&field.data_type, &source.spellings).map_err(|misfit| {
                    Stop {
                        failure: part
                            .file
                            .refuse(format!("row {}, column `{name}`: {misfit}", file.rows + misfit.row + 1)),
                        misfit: Some(self.columns.start + at),
                    }
                })?);
            }
            file.rows += taken;
            rows += taken;
        }
        self.rows += rows as u64;
        Ok((rows > 0).then(|| block.into_iter().map(Chunk::encode).collect()))
    }
}

impl Part<'_> {
    fn open(&self, format: Format, columns: Range<usize>) -> Result<OpenPart, Failure> {
        let mut wanted = self.positions[columns.clone()].to_vec();
        wanted.sort_unstable();
        let order =
            self.positions[columns].iter().map(|at| wanted.partition_point(|other| other < at)).collect();
        if format == Format::Arrow {
            return Ok(OpenPart {
                batches: open_arrow(self.file, Some(wanted))?,
                order,
                rest: None,
                rows: 0,
                _shared: None,
            });
        }
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = open.upgrade().map_or_else(|| open_parquet(self.file).map(Arc::new), Ok)?;
        *open = Arc::downgrade(&shared);
        drop(open);
        let batches = Box::new(decoding(self.file, || shared.batches(&wanted))?);
        Ok(OpenPart { batches, order, rest: None, rows: 0, _shared: Some(shared) })
    }
}

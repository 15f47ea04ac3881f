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
use millrace_contract::Failure;
use rayon::prelude::*;
use serde_json::Value;

use super::{
    Contents, Format, InputFile, Remarks, Request, arrow, expansion,
    intake::Intake,
    parquet::ParquetFile,
    selection::{Selected, Selection},
    stream::peek,
};
use crate::{
    BLOCK_ROWS, Column, DataType, Field, Schema, Spellings, Values,
    parse::{ColumnSpelling, Evidence, Notation, excerpt, is_canonical_int},
    store::Chunk,
    time,
};

/// Setting up a reader takes time in proportion to all the file's columns, so there are not more than this.
const MAX_CURSORS: usize = 512;

/// The threads meet after about this many cells: enough to make that cheap, and little to hold in memory.
const STRIPE_CELLS: usize = 8 << 20;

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
    let described = request
        .files
        .iter()
        .map(describe)
        .collect::<Result<Vec<_>, _>>()?;
    let Request {
        files,
        folders,
        options,
        ..
    } = request;
    let all_names = |file: usize| folders.after(file, names(&described[file].0));
    let indexes = described
        .iter()
        .flat_map(|(schema, _)| pandas_indexes(schema))
        .collect();
    let selection = Selection::new(
        &files[0],
        &all_names(0),
        (1..files.len()).map(all_names),
        indexes,
        options,
    )?;
    selection.report(remarks);
    let part = |(file, (schema, _)): (usize, &(SchemaRef, _))| {
        let in_folders = folders.columns(file, &names(schema));
        let origin = |at: usize| match at.checked_sub(schema.fields().len()) {
            None => Origin::Stored(at),
            Some(at) => Origin::Folder(in_folders[at].1),
        };
        let origins = selection
            .positions(&files[file], &all_names(file))?
            .into_iter()
            .map(origin)
            .collect();
        Ok(Part {
            file: &files[file],
            schema: schema.clone(),
            origins,
            open: Mutex::default(),
        })
    };
    let parts = described
        .iter()
        .enumerate()
        .map(part)
        .collect::<Result<Vec<_>, Failure>>()?;
    let types = (0..selection.columns.len()).map(|column| common_type(&parts, &selection, column));
    let schema = selection.schema(types.collect::<Result<Vec<_>, _>>()?);
    let total = described.iter().map(|(_, rows)| *rows).sum();

    let spellings = options.spellings(false);
    let notations = (0..schema.fields.len())
        .map(|column| notation(request, &selection, column))
        .collect();
    let is_doubted = |(column, field): (&Selected, &Field)| {
        let is_ignored =
            options.model_ignores(&field.name) || schema.roles.id.contains(&field.name);
        options.doubts_text
            && column.data_type.is_none()
            && field.data_type == DataType::Text
            && !is_ignored
    };
    let doubted = selection
        .columns
        .iter()
        .zip(&schema.fields)
        .map(is_doubted)
        .collect();
    let mut source = Source {
        format,
        parts,
        schema,
        spellings,
        notations,
        doubted,
    };
    loop {
        let intake = Intake::new(request, &selection, &source.schema, &source.spellings, None);
        match source.store(request, &intake, total) {
            Ok(rows) => {
                let mut spellings = source.remembered();
                let written = intake.finish(&mut spellings, remarks)?;
                return Ok(Contents {
                    schema: source.schema,
                    spellings,
                    rows,
                    written,
                });
            }
            Err(Stop {
                misfit: Some(column),
                failure,
            }) if source.schema.fields[column].data_type == DataType::Int => {
                let field = &mut source.schema.fields[column];
                if selection.columns[column].may_widen() {
                    field.data_type = DataType::F64;
                } else if selection.columns[column].data_type.is_none() {
                    let why = "since its numbers are too large to be exact otherwise";
                    remarks.note(format!("column `{}` is text, {why}", field.name));
                    field.data_type = DataType::Text;
                } else {
                    return Err(failure);
                }
            }
            Err(stop) => return Err(stop.failure),
        }
    }
}

/// The columns that hold the index of a frame that pandas saved.
fn pandas_indexes(schema: &SchemaRef) -> Vec<String> {
    let saved = schema
        .metadata()
        .get("pandas")
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    // An index that only counts the rows is described by an object, and has no column.
    let entries = saved
        .iter()
        .filter_map(|saved| saved["index_columns"].as_array())
        .flatten();
    let named = entries
        .filter_map(Value::as_str)
        .filter(|name| schema.column_with_name(name).is_some());
    named.map(str::to_owned).collect()
}

/// How to read the column where it is stored as another type than it is to have.
fn notation(request: &Request<'_>, selection: &Selection, column: usize) -> Notation {
    let selected = &selection.columns[column];
    let mut notation = match request.trained().filter(|_| selected.is_trained) {
        Some(trained) => trained.notation(&selected.name),
        None => Notation {
            decimal_comma: Some(false),
            serial_dates: true,
            ..Notation::default()
        },
    };
    notation.date_order = request.options.date_order.or(notation.date_order);
    notation.verbatim = selection.is_id(column) && selected.data_type.is_none();
    notation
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
    schema
        .fields()
        .iter()
        .map(|field| field.name().clone())
        .collect()
}

fn open_parquet(file: &InputFile) -> Result<ParquetFile, Failure> {
    let seekable = file.seekable()?;
    decoding(file, || ParquetFile::open(seekable))
}

fn open_arrow(file: &InputFile, columns: Option<Vec<usize>>) -> Result<Batches, Failure> {
    let (start, stream) = peek(file.unpacked()?, 6).map_err(|error| file.unreadable(&error))?;
    if start == b"ARROW1" {
        let seekable = file.seekable()?;
        return Ok(Box::new(decoding(file, || {
            FileReader::try_new_buffered(seekable, columns)
        })?));
    }
    Ok(Box::new(decoding(file, || {
        StreamReader::try_new(BufReader::new(stream), columns)
    })?))
}

/// The decoders panic at some kinds of damage, which is still the file's fault and not worth a retry.
fn decoding<T, E: Display>(
    file: &InputFile,
    decode: impl FnOnce() -> Result<T, E>,
) -> Result<T, Failure> {
    let decoded =
        catch_unwind(AssertUnwindSafe(decode)).map_err(|_| damaged(file, "the decoder gave up"))?;
    decoded.map_err(|error| damaged(file, error))
}

fn damaged(file: &InputFile, error: impl Display) -> Failure {
    file.refuse(format!("it is damaged or cut short ({error})"))
}

/// The type that holds the column's values in all the files.
fn common_type(
    parts: &[Part<'_>],
    selection: &Selection,
    column: usize,
) -> Result<DataType, Failure> {
    let (name, given) = (
        &selection.columns[column].name,
        &selection.columns[column].data_type,
    );
    let is_feature = selection.roles.of(name).is_none();
    let stored = || {
        parts
            .iter()
            .filter_map(|part| Some((part, part.stored_type(column)?)))
    };
    // A dictionary of numbers is what pandas and Polars make of a category with numeric codes.
    let has_codes =
        |stored: &Arrow| matches!(stored, Arrow::Dictionary(_, levels) if levels.is_numeric());
    let is_category = is_feature && stored().any(|(_, stored)| has_codes(stored));
    let mut common = folder_type(parts, column);
    for (part, stored) in stored() {
        let Some(found) = arrow::data_type(stored) else {
            return Err(part.file.refuse(format!(
                "column `{name}` is nested ({stored}); flatten it, or add it to `drop`"
            )));
        };
        common = match common {
            _ if *stored == Arrow::Null || given.is_some() => common,
            _ if is_category => Some(DataType::Text),
            Some(common) if common != found && common.is_numeric() && found.is_numeric() => {
                // Integers become floats in a part that has nulls, but an id must not be rounded.
                Some(if selection.is_id(column) {
                    DataType::Int
                } else {
                    DataType::F64
                })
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

/// The type of the values that folders give the column, if any do.
fn folder_type(parts: &[Part<'_>], column: usize) -> Option<DataType> {
    let in_folder = |part: &Part<'_>| match part.origins[column] {
        Origin::Folder(value) if !value.is_empty() => Some(value.to_owned()),
        _ => None,
    };
    let values: Vec<String> = parts.iter().filter_map(in_folder).collect();
    let all = |fits: fn(&str) -> bool| values.iter().all(|value| fits(value));
    if values.is_empty() {
        None
    } else if all(is_canonical_int) {
        Some(DataType::Int)
    } else if all(|value| {
        value.contains('.') && value.parse::<f64>().is_ok() || is_canonical_int(value)
    }) {
        Some(DataType::F64)
    } else if all(|value| ["true", "false"].contains(&&*value.to_ascii_lowercase())) {
        Some(DataType::Bool)
    } else if all(|value| time::starts_with_year(value) && time::parse_unordered(value).is_some()) {
        Some(DataType::Timestamp)
    } else {
        Some(DataType::Text)
    }
}

struct Source<'a> {
    format: Format,
    parts: Vec<Part<'a>>,
    schema: Schema,
    spellings: Spellings,
    /// By column.
    notations: Vec<Notation>,
    /// By column, whether its text may be numbers.
    doubted: Vec<bool>,
}

struct Part<'a> {
    file: &'a InputFile,
    schema: SchemaRef,
    /// For each of the table's columns.
    origins: Vec<Origin<'a>>,
    /// Shared by the cursors that are in the file, and closed after the last.
    open: Mutex<Weak<ParquetFile>>,
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    /// At this position in the file.
    Stored(usize),
    /// In a folder's name, with this value in every row.
    Folder(&'a str),
}

struct Stop {
    failure: Failure,
    /// The column with a value that is not of its type.
    misfit: Option<usize>,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self {
            failure,
            misfit: None,
        }
    }
}

impl Source<'_> {
    /// The spellings, with what each column's notation adds to its type.
    fn remembered(&self) -> Spellings {
        let mut spellings = self.spellings.clone();
        for (column, (field, notation)) in
            self.schema.fields.iter().zip(&self.notations).enumerate()
        {
            let mut stored = self
                .parts
                .iter()
                .filter_map(|part| part.stored_type(column));
            let serial_dates =
                field.data_type == DataType::Timestamp && stored.any(Arrow::is_numeric);
            let spelling = ColumnSpelling {
                unit: notation.unit.clone(),
                serial_dates,
                ..ColumnSpelling::default()
            };
            spellings.record(&field.name, spelling);
        }
        spellings
    }

    /// Gives the number of rows.
    fn store(
        &self,
        request: &Request<'_>,
        intake: &Intake<'_>,
        total: Option<u64>,
    ) -> Result<u64, Stop> {
        let columns = self.schema.fields.len();
        // An Arrow file is read a whole batch at a time, whichever columns are wanted.
        let each = if self.format == Format::Arrow {
            columns
        } else {
            columns.div_ceil(MAX_CURSORS)
        };
        let cursor = |first: usize| Cursor {
            columns: first..columns.min(first + each),
            part: 0,
            file: None,
            rows: 0,
        };
        let mut cursors: Vec<Cursor> = (0..columns).step_by(each).map(cursor).collect();
        let stripe_blocks = (STRIPE_CELLS / BLOCK_ROWS / columns).clamp(1, 16);

        let (mut ready, mut written): (Vec<Vec<Chunk>>, usize) = (Vec::new(), 0);
        loop {
            let first = written;
            written += ready.len();
            let (stripes, stored): (Vec<_>, _) = rayon::join(
                || {
                    cursors
                        .par_iter_mut()
                        .with_max_len(1)
                        .map(|cursor| cursor.blocks(self, intake, stripe_blocks))
                        .collect()
                },
                || {
                    (first..)
                        .zip(std::mem::take(&mut ready))
                        .try_for_each(|(block, chunks)| intake.push(block, chunks))
                },
            );
            stored?;
            for stripe in stripes {
                let stripe = stripe?;
                ready.resize_with(stripe.len().max(ready.len()), Vec::new);
                ready
                    .iter_mut()
                    .zip(stripe)
                    .for_each(|(block, chunks)| block.extend(chunks));
            }
            let rows = cursors[0].rows;
            if let Some(odd) = cursors.iter().find(|cursor| cursor.rows != rows) {
                return Err(damaged(
                    self.parts[odd.part.min(self.parts.len() - 1)].file,
                    "its columns differ in length",
                )
                .into());
            } else if ready.is_empty() {
                return Ok(rows);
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
    /// The positions in the file of a batch's columns.
    wanted: Vec<usize>,
    rest: Option<RecordBatch>,
    rows: usize,
    _shared: Option<Arc<ParquetFile>>,
}

impl Cursor {
    fn blocks(
        &mut self,
        source: &Source<'_>,
        intake: &Intake<'_>,
        count: usize,
    ) -> Result<Vec<Vec<Chunk>>, Stop> {
        std::iter::from_fn(|| self.block(source, intake).transpose())
            .take(count)
            .collect()
    }

    fn block(
        &mut self,
        source: &Source<'_>,
        intake: &Intake<'_>,
    ) -> Result<Option<Vec<Chunk>>, Stop> {
        let fields = &source.schema.fields[self.columns.clone()];
        let mut block: Vec<Column> = fields
            .iter()
            .map(|field| Column::nulls(&field.data_type, 0))
            .collect();
        let mut rows = 0;
        while rows < BLOCK_ROWS
            && let Some(part) = source.parts.get(self.part)
        {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(part.open(source.format, self.columns.clone())?),
            };
            let next = || {
                file.rest
                    .take()
                    .map(Ok)
                    .or_else(|| file.batches.next())
                    .transpose()
            };
            let Some(batch) = decoding(part.file, next)? else {
                (self.part, self.file) = (self.part + 1, None);
                continue;
            };
            let taken = batch.num_rows().min(BLOCK_ROWS - rows);
            file.rest =
                (taken < batch.num_rows()).then(|| batch.slice(taken, batch.num_rows() - taken));
            for ((at, column), field) in self.columns.clone().zip(&mut block).zip(fields) {
                let name = &field.name;
                let more = match part.origins[at] {
                    Origin::Folder(value) => constant(value, taken),
                    Origin::Stored(position) => {
                        let array =
                            batch.column(file.wanted.partition_point(|&other| other < position));
                        arrow::column(&array.slice(0, taken)).map_err(|problem| {
                            part.file.refuse(format!(
                                "column `{name}` {problem}; add it to `drop` to go without it"
                            ))
                        })?
                    }
                };
                if source.doubted[at] && self.rows == 0 && rows == 0 {
                    check_is_text(&more, name, part.file)?;
                }
                let cast =
                    more.cast_with(&field.data_type, &source.spellings, &source.notations[at]);
                column.append(cast.map_err(|misfit| Stop {
                    failure: part.file.refuse(format!(
                        "row {}, column `{name}`: {misfit}",
                        file.rows + misfit.row + 1
                    )),
                    misfit: Some(at),
                })?);
            }
            file.rows += taken;
            rows += taken;
        }
        self.rows += rows as u64;
        let chunks = self
            .columns
            .clone()
            .zip(block)
            .map(|(at, column)| intake.encode(at, column));
        Ok((rows > 0).then(|| chunks.collect()))
    }
}

/// One flawed cell is enough for pandas to save a column of numbers as text, of which nothing could be learnt.
fn check_is_text(first_rows: &Column, name: &str, file: &InputFile) -> Result<(), Failure> {
    const SAMPLE: usize = 256;
    let texts = || {
        (0..first_rows.len())
            .filter_map(|row| first_rows.text(row))
            .take(SAMPLE)
    };
    let mut evidence = Evidence::default();
    texts().for_each(|text| evidence.observe(text, (0, 0), &Spellings::default()));
    match texts().find(|text| text.contains(char::is_numeric)) {
        Some(example) if evidence.is_of_amounts() => Err(file.refuse(format!(
            "column `{name}` is stored as text, but holds numbers such as `{}`; make it `float` or `string` with `types`",
            excerpt(example)
        ))),
        _ => Ok(()),
    }
}

/// A column of text with one value, which is null if it is empty.
fn constant(value: &str, rows: usize) -> Column {
    if value.is_empty() {
        return Column::nulls(&DataType::Text, rows);
    }
    Column::new(Values::Dictionary {
        codes: vec![0; rows],
        levels: [value].into_iter().collect(),
    })
}

impl Part<'_> {
    fn stored_type(&self, column: usize) -> Option<&Arrow> {
        match self.origins[column] {
            Origin::Stored(position) => Some(self.schema.field(position).data_type()),
            Origin::Folder(_) => None,
        }
    }

    fn open(&self, format: Format, columns: Range<usize>) -> Result<OpenPart, Failure> {
        let position = |origin: &Origin<'_>| {
            if let Origin::Stored(at) = *origin {
                Some(at)
            } else {
                None
            }
        };
        let mut wanted: Vec<usize> = self.origins[columns].iter().filter_map(position).collect();
        wanted.sort_unstable();
        if format == Format::Arrow {
            let batches = open_arrow(self.file, Some(wanted.clone()))?;
            return Ok(OpenPart {
                batches,
                wanted,
                rest: None,
                rows: 0,
                _shared: None,
            });
        }
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = open
            .upgrade()
            .map_or_else(|| open_parquet(self.file).map(Arc::new), Ok)?;
        *open = Arc::downgrade(&shared);
        drop(open);
        // Without any column, a batch still has its number of rows.
        let batches = Box::new(decoding(self.file, || shared.batches(&wanted))?);
        Ok(OpenPart {
            batches,
            wanted,
            rest: None,
            rows: 0,
            _shared: Some(shared),
        })
    }
}

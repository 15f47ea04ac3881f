//! The messages of a session. `session.py` describes their form.

use std::{
    error::Error,
    io::{BufRead, Read, Write},
};

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_ipc::{reader::StreamReader, writer::StreamWriter};
use arrow_schema::{ArrowError, SchemaRef};
use millrace_contract::{Failure, FailureKind};
use serde::Deserialize;
use serde_json::{Value, json};

const MAX_HEADER_BYTES: u64 = 64 << 20;

/// What a call passes besides its JSON.
pub enum Part<'a> {
    /// Arrives as `bytes`.
    Bytes(&'a [u8]),
    /// Arrives as a `pyarrow.Table`. Each batch is cast to the schema, and sent as it comes.
    Table(
        SchemaRef,
        Box<dyn Iterator<Item = Result<RecordBatch, Failure>> + 'a>,
    ),
}

/// What a function returned.
#[derive(Debug, Default)]
pub struct Answer {
    pub json: Value,
    pub bytes: Vec<Vec<u8>>,
    pub tables: Vec<Frame>,
}

/// A table from Python, in any of Arrow's types. No batch is longer than a block.
#[derive(Debug)]
pub struct Frame {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

/// An exception. Unless it was a refusal, its message follows the session's subject.
#[derive(Deserialize)]
pub(crate) struct Raised {
    kind: RaisedKind,
    message: String,
    traceback: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum RaisedKind {
    Refused,
    Memory,
    Raised,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Header {
    Failed {
        failure: Raised,
    },
    Returned {
        json: Value,
        parts: Vec<Option<u64>>,
    },
}

/// Why the channel is of no more use. It is a [`Failure`] if a part's own source failed.
pub(crate) type Broken = Box<dyn Error + Send + Sync>;

impl Part<'_> {
    /// A table of one batch.
    pub fn batch(batch: RecordBatch) -> Self {
        Self::Table(batch.schema(), Box::new([Ok(batch)].into_iter()))
    }
}

impl Raised {
    pub(crate) fn into_failure(self, subject: &str) -> Failure {
        let kind = match self.kind {
            RaisedKind::Refused => return Failure::bad_input(self.message),
            RaisedKind::Memory => FailureKind::OutOfMemory,
            RaisedKind::Raised => FailureKind::Error,
        };
        let failure = Failure::new(kind, format!("{subject} {}", self.message));
        failure.with_detail(self.traceback.unwrap_or_default())
    }
}

pub(crate) fn send(
    mut to: impl Write,
    function: &str,
    arguments: &Value,
    parts: Vec<Part<'_>>,
) -> Result<(), Broken> {
    let sizes = Vec::from_iter(parts.iter().map(|part| match part {
        Part::Bytes(bytes) => Some(bytes.len()),
        Part::Table(..) => None,
    }));
    let header = json!({"function": function, "arguments": arguments, "parts": sizes});
    writeln!(to, "{header}")?;
    for part in parts {
        match part {
            Part::Bytes(bytes) => to.write_all(bytes)?,
            Part::Table(schema, batches) => {
                let mut stream = StreamWriter::try_new(&mut to, &schema)?;
                for batch in batches {
                    stream.write(&conform(&batch?, &schema)?)?;
                }
                stream.finish()?;
            }
        }
    }
    Ok(to.flush()?)
}

fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let mut columns = Vec::new();
    for (column, field) in batch.columns().iter().zip(schema.fields()) {
        columns.push(arrow_cast::cast(column, field.data_type())?);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options)
}

pub(crate) fn receive(from: &mut impl BufRead) -> Result<Result<Answer, Raised>, Broken> {
    let mut line = Vec::new();
    from.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line)?;
    let (json, parts) = match serde_json::from_slice(&line)? {
        Header::Failed { failure } => {
            read_end(from)?;
            return Ok(Err(failure));
        }
        Header::Returned { json, parts } => (json, parts),
    };
    let mut answer = Answer {
        json,
        ..Answer::default()
    };
    for part in parts {
        match part {
            Some(len) => answer.bytes.push(read_bytes(from, len)?),
            None => answer.tables.push(read_frame(from)?),
        }
    }
    read_end(from)?;
    Ok(Ok(answer))
}

/// A stream that is cut between two batches looks whole, so a reply has an end of its own.
fn read_end(from: &mut impl Read) -> Result<(), Broken> {
    Ok(from.read_exact(&mut [0])?)
}

fn read_bytes(from: &mut impl Read, len: u64) -> Result<Vec<u8>, Broken> {
    let mut bytes = Vec::new();
    from.take(len).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn read_frame(from: &mut impl Read) -> Result<Frame, Broken> {
    let stream = StreamReader::try_new(from, None)?;
    Ok(Frame {
        schema: stream.schema(),
        batches: stream.collect::<Result<_, _>>()?,
    })
}

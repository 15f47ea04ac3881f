//! From files to a file, with nothing stored in between.

use std::{path::Path, sync::Mutex};

use arrow_array::RecordBatch;
use millrace_contract::Failure;
use millrace_table::{Schema, Spellings, arrays};

use crate::{
    InputFile, ReadOptions, Summary, WriteOptions,
    locks::{into_inner, lock},
    read::{Block, Sink, read_into},
    write::FileWriter,
};

/// Makes the rows to write from a block's number and rows. It runs on the threads of the pool.
pub type Transform<'a> =
    Box<dyn Fn(usize, RecordBatch) -> Result<RecordBatch, Failure> + Sync + 'a>;

pub struct Converted {
    /// Of the files that were read.
    pub summary: Summary,
    /// The writer's warnings, or the first failure to prepare, transform or write.
    pub written: Result<Vec<String>, Failure>,
}

/// Reads the files as [`read`](crate::read()) does, and writes to `to` what a transform makes of
/// each block, in order. Memory does not grow with the files.
///
/// `prepare` is given the columns as they are read, and returns those to write and the transform. A
/// late cell may show that a guess was wrong. Then the output starts over, and `prepare` is called
/// again. For that reason the files are read to their end even after a failure in
/// [`Converted::written`].
pub fn convert<'a>(
    files: &[InputFile],
    read_options: &ReadOptions,
    to: &Path,
    write_options: WriteOptions,
    mut prepare: impl FnMut(&Schema, &Spellings) -> Result<(Schema, Transform<'a>), Failure> + Sync,
) -> Result<Converted, Failure> {
    let mut sink = Converter {
        start: |schema: &Schema, spellings: &Spellings| {
            let (output, transform) = prepare(schema, spellings)?;
            Ok(Pass {
                input: schema.clone(),
                transform,
                writer: FileWriter::create(to, output, write_options)?,
                failure: Mutex::new(None),
            })
        },
        pass: None,
    };
    let summary = read_into(&mut sink, files, read_options, &|_, _| {})?;
    let pass = sink.pass.expect("every reader starts its sink");
    let written = pass.and_then(|pass| match into_inner(pass.failure) {
        Some((_, failure)) => Err(failure),
        None => pass.writer.finish(),
    });
    Ok(Converted { summary, written })
}

struct Converter<'a, Start> {
    start: Start,
    pass: Option<Result<Pass<'a>, Failure>>,
}

/// One try at reading the files.
struct Pass<'a> {
    input: Schema,
    transform: Transform<'a>,
    writer: FileWriter,
    /// With its block: the earliest, whatever the timing.
    failure: Mutex<Option<(usize, Failure)>>,
}

impl<'a, Start> Sink for Converter<'a, Start>
where
    Start: FnMut(&Schema, &Spellings) -> Result<Pass<'a>, Failure> + Sync,
{
    fn restart(&mut self, schema: &Schema, spellings: &Spellings) {
        // The old writer flushes as it is dropped, which must not reach the new file.
        self.pass = None;
        self.pass = Some((self.start)(schema, spellings));
    }

    fn push(&self, index: usize, block: Block) -> Result<(), Failure> {
        let Some(Ok(pass)) = &self.pass else {
            return Ok(());
        };
        if matches!(*lock(&pass.failure), Some((earlier, _)) if earlier < index) {
            return Ok(());
        }
        let rows = block.arrays[0].len();
        let output = (pass.transform)(index, arrays::batch(pass.input.names(), block.arrays, rows));
        if let Err(failure) = output.and_then(|batch| pass.writer.push(index, batch.columns())) {
            let mut first = lock(&pass.failure);
            if first.as_ref().is_none_or(|(other, _)| index < *other) {
                *first = Some((index, failure));
            }
        }
        Ok(())
    }
}

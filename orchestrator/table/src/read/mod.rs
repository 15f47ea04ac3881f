//! Reads users' files into a table.

mod arrow;
mod batches;
mod csv;
mod expansion;
mod format;
mod jsonl;
mod libsvm;
mod lines;
mod options;
mod parquet;
mod scanner;
mod selection;
mod stream;

use std::{fmt::Display, path::PathBuf, sync::Arc};

use millrace_step::{Blobs, Failure};

pub use self::{
    format::Format,
    options::{Ragged, ReadOptions},
    selection::matches_a_column,
};
use crate::{
    Schema, Spellings, Table,
    parse::Example,
    store::{Manifest, WrittenLayer},
};

/// A file to read.
#[derive(Clone, Debug)]
pub struct InputFile {
    /// For messages, and for its extension.
    pub name: String,
    pub path: PathBuf,
}

pub struct Reading {
    pub table: Table,
    /// What was guessed.
    pub notes: Vec<String>,
    /// What may not be as the user meant.
    pub warnings: Vec<String>,
}

/// Reads the files, in order, into one table. Work is spread over the current pool, and memory does not grow
/// with the files. `progress` is given the rows read so far, and their total where it is known.
pub fn read(
    blobs: &Arc<dyn Blobs>,
    files: &[InputFile],
    options: &ReadOptions,
    progress: &(dyn Fn(u64, Option<u64>) + Sync),
) -> Result<Reading, Failure> {
    let files = parts(files)?;
    let format = format::of_all(&files, options)?;
    options.check(format)?;
    let request = Request { blobs: &**blobs, files: &files, options, progress };
    let mut remarks = Remarks::default();
    let Contents { schema, spellings, rows, written } = match format {
        Format::Csv | Format::Tsv => csv::read(&request, &mut remarks)?,
        Format::Jsonl => jsonl::read(&request, &mut remarks)?,
        Format::Libsvm => libsvm::read(&request, &mut remarks)?,
        Format::Parquet | Format::Arrow => batches::read(&request, format, &mut remarks)?,
    };
    if rows == 0 {
        remarks.warnings.push(format!("{} has no rows", files[0].name));
    }
    if let Some(key) = files.iter().find_map(partition_key).filter(|key| schema.position(key).is_none()) {
        remarks.warnings.push(format!("the folders are named by `{key}`, which is not read as a column"));
    }
    let manifest = Manifest { spellings, ..Manifest::new(schema.fields, schema.roles, rows, written) };
    Ok(Reading { table: Table::save(blobs, manifest)?, notes: remarks.notes, warnings: remarks.warnings })
}

/// The names of the columns in the files, if the start of the first is enough to tell.
pub fn column_names(files: &[InputFile], options: &ReadOptions) -> Result<Option<Vec<String>>, Failure> {
    let files = parts(files)?;
    let format = format::of_all(&files[..1], options)?;
    options.check(format)?;
    Ok(match format {
        Format::Csv | Format::Tsv => Some(csv::column_names(&files[0], options)?),
        Format::Jsonl => None,
        Format::Libsvm => Some(libsvm::column_names(options)),
        Format::Parquet | Format::Arrow => Some(batches::column_names(&files[0], format)?),
    })
}

/// Leaves out what Spark and Hadoop put beside their parts.
fn parts(files: &[InputFile]) -> Result<Vec<InputFile>, Failure> {
    let is_marker = |file: &&InputFile| {
        let name = file.name.rsplit('/').next().unwrap_or_default();
        ["_SUCCESS", "_metadata", "_common_metadata"].contains(&name) || name.ends_with(".crc")
    };
    let parts: Vec<InputFile> = files.iter().filter(|file| !is_marker(file)).cloned().collect();
    if parts.is_empty() { Err(Failure::bad_input("there is no file to read")) } else { Ok(parts) }
}

/// The `year` of `year=2027/part-0.parquet`.
fn partition_key(file: &InputFile) -> Option<&str> {
    Some(file.name.rsplit('/').nth(1)?.split_once('=')?.0)
}

struct Request<'a> {
    blobs: &'a dyn Blobs,
    files: &'a [InputFile],
    options: &'a ReadOptions,
    progress: &'a (dyn Fn(u64, Option<u64>) + Sync),
}

/// What the reader of a format gives.
struct Contents {
    schema: Schema,
    spellings: Spellings,
    rows: u64,
    written: WrittenLayer,
}

#[derive(Default)]
struct Remarks {
    notes: Vec<String>,
    warnings: Vec<String>,
}

impl Remarks {
    /// A thousand parts, or columns, may each have the same to say.
    const MAX: usize = 30;

    fn note(&mut self, note: String) {
        Self::add(&mut self.notes, note);
    }

    fn warn(&mut self, warning: String) {
        Self::add(&mut self.warnings, warning);
    }

    /// About a long integer in a column of floats.
    fn warn_rounded(&mut self, files: &[InputFile], column: &str, example: &Example) {
        let Example { place: (file, line), value } = example;
        let fix = "make it `string` with `types` to keep every digit";
        self.warn(
            files[*file]
                .at(*line, format!("column `{column}` has fractions, so `{value}` was rounded; {fix}")),
        );
    }

    fn add(list: &mut Vec<String>, remark: String) {
        match list.len() {
            ..Self::MAX => list.push(remark),
            Self::MAX => list.push("and more of the same kind".to_owned()),
            _ => {}
        }
    }
}

impl InputFile {
    fn at(&self, line: u64, problem: impl Display) -> String {
        format!("{}, line {line}: {problem}", self.name)
    }

    fn refuse(&self, problem: impl Display) -> Failure {
        Failure::bad_input(format!("{}: {problem}", self.name))
    }

    fn refuse_line(&self, line: u64, problem: impl Display) -> Failure {
        Failure::bad_input(self.at(line, problem))
    }
}

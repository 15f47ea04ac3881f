//! Reads users' files into a table.

mod arrow;
mod batches;
mod csv;
mod expansion;
mod folders;
mod format;
mod intake;
mod jsonl;
mod libsvm;
mod lines;
mod options;
mod parquet;
mod scanner;
mod selection;
mod stream;
mod typing;

use std::{collections::BTreeMap, fmt::Display, path::PathBuf, sync::Arc};

use millrace_contract::{Blobs, Failure};

use self::folders::Folders;
pub use self::{
    format::Format,
    options::{Ragged, ReadOptions},
    selection::matches_a_column,
};
use crate::{
    Schema, Spellings, Table,
    parse::CodeMerge,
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
    let folders = Folders::of(&files, options);
    let mut request = Request {
        blobs: &**blobs,
        files: &files,
        folders: &folders,
        options,
        merges: BTreeMap::new(),
        progress,
    };
    let (mut contents, mut remarks) = request.read(format)?;
    // With a model, it is training's levels that decide which codes are one.
    if options.training.is_none() {
        request.merges = contents.code_merges(files.len() > 1);
    }
    if !request.merges.is_empty() {
        (contents, remarks) = request.read(format)?;
        for name in request.merges.keys() {
            remarks.note(format!(
                "in column `{name}`, a code that is written as a number too is one level"
            ));
        }
    }
    let Contents {
        schema,
        spellings,
        rows,
        written,
    } = contents;
    if rows == 0 {
        remarks
            .warnings
            .push(format!("{} has no rows", files[0].name));
    }
    let manifest = Manifest {
        spellings,
        ..Manifest::new(schema.fields, schema.roles, rows, written)
    };
    Ok(Reading {
        table: Table::save(blobs, manifest)?,
        notes: remarks.notes,
        warnings: remarks.warnings,
    })
}

/// The names of the columns in the files, if the start of the first is enough to tell.
pub fn column_names(
    files: &[InputFile],
    options: &ReadOptions,
) -> Result<Option<Vec<String>>, Failure> {
    let files = parts(files)?;
    let format = format::of_all(&files[..1], options)?;
    options.check(format)?;
    let own = match format {
        Format::Csv | Format::Tsv => csv::column_names(&files[0], options)?,
        Format::Jsonl => return Ok(None),
        Format::Libsvm => return Ok(Some(libsvm::column_names(options))),
        Format::Parquet | Format::Arrow => batches::column_names(&files[0], format)?,
    };
    Ok(Some(Folders::of(&files, options).after(0, own)))
}

/// Leaves out what Spark and Hadoop put beside their parts.
fn parts(files: &[InputFile]) -> Result<Vec<InputFile>, Failure> {
    let is_marker = |file: &&InputFile| {
        let name = file.name.rsplit('/').next().unwrap_or_default();
        ["_SUCCESS", "_metadata", "_common_metadata"].contains(&name) || name.ends_with(".crc")
    };
    let parts: Vec<InputFile> = files
        .iter()
        .filter(|file| !is_marker(file))
        .cloned()
        .collect();
    if parts.is_empty() {
        Err(Failure::bad_input("there is no file to read"))
    } else {
        Ok(parts)
    }
}

struct Request<'a> {
    blobs: &'a dyn Blobs,
    files: &'a [InputFile],
    folders: &'a Folders,
    options: &'a ReadOptions,
    /// By column, as an earlier reading has found them to be needed.
    merges: BTreeMap<String, CodeMerge>,
    progress: &'a (dyn Fn(u64, Option<u64>) + Sync),
}

impl Request<'_> {
    fn read(&self, format: Format) -> Result<(Contents, Remarks), Failure> {
        let mut remarks = Remarks::default();
        let contents = match format {
            Format::Csv | Format::Tsv => csv::read(self, &mut remarks)?,
            Format::Jsonl => jsonl::read(self, &mut remarks)?,
            Format::Libsvm => libsvm::read(self, &mut remarks)?,
            Format::Parquet | Format::Arrow => batches::read(self, format, &mut remarks)?,
        };
        Ok((contents, remarks))
    }

    /// What the model, if there is one, remembers of its training file.
    fn trained(&self) -> Option<&Spellings> {
        self.options
            .training
            .as_ref()
            .map(|(_, spellings)| spellings)
    }
}

/// What the reader of a format gives.
struct Contents {
    schema: Schema,
    spellings: Spellings,
    rows: u64,
    written: WrittenLayer,
}

impl Contents {
    /// For the text columns in which some code is written in two ways, such as `101` and `101.0`.
    fn code_merges(&self, has_parts: bool) -> BTreeMap<String, CodeMerge> {
        let merge = |name: &str| {
            Some((
                name.to_owned(),
                self.spellings.levels(name)?.code_merge(has_parts)?,
            ))
        };
        self.schema.names().filter_map(merge).collect()
    }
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

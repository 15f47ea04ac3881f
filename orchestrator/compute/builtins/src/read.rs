//! `read`: files in, a table out.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use millrace_contract::{
    Caching, Failure, Flow, Output, Port, PortKind, Problem, Progress, StepKind, StepPreview,
};
use millrace_table::{
    DataType, DateOrder, Field, Format, InputFile, Ragged, ReadOptions, Reading, Roles, Schema,
    Table, find_name, matches_a_column, matches_pattern,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    columns::{self, Unmatched},
    shape::{self, Columns, Known, TableShape},
    step::{Job, Step, options_schema, previewed_options, problem, table_output},
};

pub(crate) struct Read;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Options {
    /// A file, a folder or a glob, here or under `s3://`, or a list of them.
    path: OneOrMore,
    /// The column to predict.
    label: Option<String>,
    /// Columns that identify a row. They are not features, and `predict` passes them on.
    id: Option<OneOrMore>,
    /// The column with each row's weight in training.
    weight: Option<String>,
    /// Columns or patterns to leave out.
    drop: Option<OneOrMore>,
    /// The names of the columns, for a file without a header.
    names: Option<Vec<String>>,
    /// Values that mean null, besides the usual ones.
    #[serde(default)]
    nulls: Vec<Null>,
    /// Whether `NA`, `null` and the like are null in text columns. By default they are in CSV and TSV, except
    /// `None`, and `NA` among codes of countries or regions.
    usual_nulls: Option<bool>,
    /// The type of a column or pattern, in place of the one found.
    #[serde(default)]
    types: BTreeMap<String, Type>,
    /// By default the file's content decides.
    format: Option<FileFormat>,
    /// The character between cells. By default a comma, semicolon, tab or pipe is detected.
    delimiter: Option<String>,
    /// A name such as `windows-1252` or `shift_jis`, for a file that is not UTF-8 and has no byte-order mark.
    encoding: Option<String>,
    /// How many lines come before the header, or before the first row when `names` is given.
    skip_lines: Option<u64>,
    /// `false` if double quotes are plain text; `true` if they hold together lines that look like rows.
    quotes: Option<bool>,
    /// Reads rows that sum up the others as data. By default they are passed over.
    #[serde(default)]
    keep_totals: bool,
    /// What to do with a row that has too few or too many cells.
    ragged: Option<RaggedRows>,
    /// The decimal mark, for files whose numbers leave it open.
    decimal: Option<DecimalMark>,
    /// What comes first in a date, for files whose dates leave it open.
    dates: Option<Dates>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
enum OneOrMore {
    One(String),
    More(Vec<String>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Null {
    Text(String),
    Number(serde_json::Number),
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Type {
    String,
    Int,
    Float,
    Bool,
    Timestamp,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum FileFormat {
    Csv,
    Tsv,
    Parquet,
    Jsonl,
    Libsvm,
    Arrow,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum RaggedRows {
    Error,
    Pad,
    Skip,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
enum DecimalMark {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
enum Dates {
    #[serde(rename = "day_first")]
    Day,
    #[serde(rename = "month_first")]
    Month,
    #[serde(rename = "year_first")]
    Year,
}

impl Step for Read {
    fn kind(&self) -> StepKind {
        let ports = vec![Port::new("schema", Flow::Model, PortKind::Optional)];
        StepKind {
            caching: Caching::AfterFingerprint,
            input_files: vec!["path".to_owned()],
            ..StepKind::new(
                "Reads files into a table.",
                "1",
                options_schema::<Options>(),
                ports,
                Flow::Table,
            )
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        let options: Options = previewed_options(step)?;
        let files = input_files(
            options
                .path
                .list()
                .iter()
                .flat_map(|path| (step.files)(path)),
        );
        let names = match options.for_reader() {
            Err(failure) => {
                problems.push(problem(&["delimiter"], failure.message, None));
                None
            }
            // Whatever is wrong with the file is left to the run, which has the whole of it.
            Ok(reader) => millrace_table::column_names(&files, &reader)
                .ok()
                .flatten()
                .or(reader.names),
        };
        let columns = names.map(|names| Columns {
            schema: options.preview(names, &files, step, problems),
            expanded: Vec::new(),
        });
        Some(Known::Table(TableShape {
            columns,
            ..TableShape::default()
        }))
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let options: Options = job.options()?;
        let mut reader = options.for_reader()?;
        if job.invocation.inputs.contains_key("schema") {
            let model = job.model("schema")?;
            reader.training = Some((model.input, model.spellings));
        }
        let mut files = Vec::new();
        let paths = options.path.list();
        for (at, path) in paths.iter().enumerate() {
            if !paths[..at].contains(path) {
                files.extend(input_files(job.context.input_files(path)?));
            }
        }
        let progress = |done, total| {
            job.context.progress(Progress {
                phase: "reading".to_owned(),
                done,
                total,
            })
        };
        let Reading {
            table,
            notes,
            warnings,
        } = millrace_table::read(job.blobs(), &files, &reader, &progress)?;
        notes.iter().for_each(|note| job.info(note));
        job.info(summary(&table));
        Ok(table_output(&table, warnings))
    }
}

/// The reader's options from the step's, for the file or folder at `path`.
pub(crate) fn reader_options(
    path: &Path,
    mut with: millrace_contract::Options,
) -> Result<ReadOptions, Failure> {
    with.insert("path".to_owned(), path.to_string_lossy().into());
    let options = serde_json::from_value::<Options>(with.into());
    options
        .map_err(|error| Failure::bad_input(format!("invalid options for `read`: {error}")))?
        .for_reader()
}

fn input_files(files: impl IntoIterator<Item = (String, PathBuf)>) -> Vec<InputFile> {
    files
        .into_iter()
        .map(|(name, path)| InputFile { name, path })
        .collect()
}

/// The size of the table, and the types that were found.
fn summary(table: &Table) -> String {
    const LISTED: usize = 8;
    let mut by_type: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for field in &table.schema().fields {
        by_type
            .entry(field.data_type.to_string())
            .or_default()
            .push(&field.name);
    }
    let describe = |(data_type, names): (String, Vec<&str>)| match names.len() {
        ..=LISTED => format!("{data_type}: {}", names.join(", ")),
        count => format!(
            "{data_type}: {} and {} more",
            names[..LISTED - 1].join(", "),
            count - LISTED + 1
        ),
    };
    let types: Vec<String> = by_type.into_iter().map(describe).collect();
    format!(
        "read {} rows of {} columns ({})",
        table.rows(),
        table.schema().fields.len(),
        types.join("; ")
    )
}

impl OneOrMore {
    fn list(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::More(more) => more,
        }
    }

    /// Each entry with its place under `with`.
    fn places<'a>(&'a self, option: &'a str) -> impl Iterator<Item = (Vec<String>, &'a String)> {
        self.list().iter().enumerate().map(move |(index, entry)| {
            let index = matches!(self, Self::More(_)).then(|| index.to_string());
            (
                [option.to_owned()].into_iter().chain(index).collect(),
                entry,
            )
        })
    }
}

impl Options {
    fn for_reader(&self) -> Result<ReadOptions, Failure> {
        let list = |entries: &Option<OneOrMore>| {
            entries.iter().flat_map(OneOrMore::list).cloned().collect()
        };
        let null = |null: &Null| match null {
            Null::Text(text) => text.clone(),
            Null::Number(number) => number.to_string(),
        };
        let data_type = |data_type: &Type| match data_type {
            Type::String => DataType::Text,
            Type::Int => DataType::Int,
            Type::Float => DataType::F64,
            Type::Bool => DataType::Bool,
            Type::Timestamp => DataType::Timestamp,
        };
        let delimiter = |delimiter: &String| match delimiter.as_bytes() {
            b"\\t" | b"tab" => Ok(b'\t'),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
            _ => Err(Failure::bad_input(
                "`delimiter` must be one ASCII character, and not a quote or a line end",
            )),
        };
        Ok(ReadOptions {
            paths: self.path.list().to_vec(),
            doubts_text: true,
            label: self.label.clone(),
            id: list(&self.id),
            weight: self.weight.clone(),
            drop: list(&self.drop),
            types: self
                .types
                .iter()
                .map(|(pattern, given)| (pattern.clone(), data_type(given)))
                .collect(),
            nulls: self.nulls.iter().map(null).collect(),
            usual_nulls: self.usual_nulls,
            format: self.format.map(|format| match format {
                FileFormat::Csv => Format::Csv,
                FileFormat::Tsv => Format::Tsv,
                FileFormat::Parquet => Format::Parquet,
                FileFormat::Jsonl => Format::Jsonl,
                FileFormat::Libsvm => Format::Libsvm,
                FileFormat::Arrow => Format::Arrow,
            }),
            names: self.names.clone(),
            delimiter: self.delimiter.as_ref().map(delimiter).transpose()?,
            encoding: self.encoding.clone(),
            skip_lines: self.skip_lines,
            quotes: self.quotes,
            keep_totals: self.keep_totals,
            ragged: match self.ragged {
                None | Some(RaggedRows::Error) => Ragged::Refuse,
                Some(RaggedRows::Pad) => Ragged::Pad,
                Some(RaggedRows::Skip) => Ragged::Skip,
            },
            decimal_comma: self.decimal.map(|mark| mark == DecimalMark::Comma),
            date_order: self.dates.map(|first| match first {
                Dates::Day => DateOrder::Day,
                Dates::Month => DateOrder::Month,
                Dates::Year => DateOrder::Year,
            }),
            training: None,
            only_for_scoring: false,
        })
    }

    fn is_in_a_later_part(&self, pattern: &str, files: &[InputFile]) -> bool {
        let Ok(reader) = self.for_reader() else {
            return false;
        };
        let names = |part| millrace_table::column_names(part, &reader).ok().flatten();
        files
            .chunks(1)
            .skip(1)
            .filter_map(names)
            .any(|names| matches_a_column(pattern, &names))
    }

    /// Checks the options that name columns, and gives the columns that will be read.
    fn preview(
        &self,
        names: Vec<String>,
        files: &[InputFile],
        step: &StepPreview<'_>,
        problems: &mut Vec<Problem>,
    ) -> Schema {
        let is_libsvm = names.len() == 2 && names[1] == "features";
        let mut schema = Schema::new(
            names
                .iter()
                .map(|name| Field::new(name, DataType::Text))
                .collect(),
        );
        let model = shape::model(step, "schema");
        let mut report = |option: Vec<String>, pattern: &str| {
            let Unmatched { message, help } = columns::unmatched(&schema, pattern);
            problems.push(Problem {
                option,
                message,
                help: Some(help),
            });
        };
        let found = |name: &str| {
            find_name(name, schema.names()).map(|column| schema.fields[column].name.clone())
        };
        let mut role = |(option, name): (Vec<String>, &String)| {
            // A misspelt role still counts as given, so that it is reported once.
            found(name).unwrap_or_else(|| {
                report(option, name);
                name.clone()
            })
        };
        let trained = model
            .and_then(|model| model.input.as_ref())
            .map(|input| &input.roles);
        let implied_label = trained
            .and_then(|roles| found(roles.label.as_ref()?))
            .or(is_libsvm.then(|| schema.fields[0].name.clone()));
        let roles = Roles {
            label: self
                .label
                .as_ref()
                .map(|name| role((vec!["label".to_owned()], name)))
                .or(implied_label),
            weight: self
                .weight
                .as_ref()
                .map(|name| role((vec!["weight".to_owned()], name))),
            id: self
                .id
                .iter()
                .flat_map(|id| id.places("id"))
                .map(role)
                .collect(),
        };

        let typed = self
            .types
            .keys()
            .map(|pattern| (vec!["types".to_owned(), pattern.clone()], pattern));
        for (option, pattern) in self
            .drop
            .iter()
            .flat_map(|drop| drop.places("drop"))
            .chain(typed)
        {
            let is_known = matches_a_column(pattern, &names)
                || option[0] == "drop" && self.is_in_a_later_part(pattern, files);
            if model.is_none() && !is_known {
                report(option, pattern);
            }
        }
        let matches = |pattern: &str, name: &str| {
            found(pattern).map_or_else(|| matches_pattern(pattern, name), |exact| exact == name)
        };
        let is_dropped = |name: &str| {
            self.drop
                .iter()
                .flat_map(OneOrMore::list)
                .any(|pattern| matches(pattern, name))
        };
        let kept = schema
            .fields
            .iter()
            .filter(|field| roles.of(&field.name).is_some() || !is_dropped(&field.name));
        schema.fields = kept.cloned().collect();
        Schema { roles, ..schema }
    }
}

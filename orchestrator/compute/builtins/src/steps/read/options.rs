//! The options of `read`, and what they are to the reader.

use std::{collections::BTreeMap, path::Path};

use millrace_contract::{Failure, GivenTable};
use millrace_formats::{Format, Ragged, ReadOptions};
use millrace_table::{DataType, DateOrder};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::step::OneOrMore;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Options {
    /// A file, a folder or a glob, here or under `s3://`, `gs://` or `az://`, or a list of them.
    path: Option<OneOrMore>,
    /// In place of `path`: the name of a secret in `allow` that holds a postgres:// URL.
    pub database: Option<String>,
    /// The SQL to run in `database`. Parameters such as `$since` are bound, not pasted in.
    pub query: Option<String>,
    /// In place of `query`: a table or view to read whole, as `name` or `schema.name`.
    pub table: Option<String>,
    /// The column to predict.
    pub label: Option<String>,
    /// Columns that identify a row. They are not features, and `predict` passes them on.
    pub id: Option<OneOrMore>,
    /// The column with each row's weight in training.
    pub weight: Option<String>,
    /// The column that says which rows are ranked against each other, such as a query's id.
    pub group: Option<String>,
    /// Columns or patterns to leave out.
    pub drop: Option<OneOrMore>,
    /// The names of the columns, for a file without a header.
    names: Option<Vec<String>>,
    /// Values that mean null, besides the usual ones.
    #[serde(default)]
    nulls: Vec<Null>,
    /// Whether `NA`, `null` and the like are null in text columns. By default they are in CSV and
    /// TSV, except `None`, and `NA` among codes of countries or regions.
    usual_nulls: Option<bool>,
    /// The type of a column or pattern, in place of the one found.
    #[serde(default)]
    pub types: BTreeMap<String, Type>,
    /// By default the file's content decides.
    format: Option<FileFormat>,
    /// The name of the sheet to read, in a workbook that has several.
    sheet: Option<String>,
    /// The version of a Delta table to read. By default the latest.
    version: Option<u64>,
    /// The character between cells. By default a comma, semicolon, tab or pipe is detected.
    delimiter: Option<String>,
    /// A name such as `windows-1252` or `shift_jis`, for a file that is not UTF-8 and has no
    /// byte-order mark.
    encoding: Option<String>,
    /// How many lines come before the header, or before the first row when `names` is given.
    skip_lines: Option<u64>,
    /// `false` if double quotes are plain text; `true` if they hold together lines that look like
    /// rows.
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
    /// [`implied::GIVEN`](millrace_contract::implied::GIVEN).
    #[serde(rename = "$given")]
    #[schemars(skip)]
    pub given: Option<GivenTable>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Null {
    Text(String),
    Number(serde_json::Number),
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Type {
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

/// The reader's options from the step's, for the file or folder at `path`.
pub(crate) fn reader_options(
    path: &Path,
    mut with: millrace_contract::Options,
) -> Result<ReadOptions, Failure> {
    with.insert("path".to_owned(), path.to_string_lossy().into());
    let options = Options::parse(with)?;
    if options.database.is_some() || options.query.is_some() || options.table.is_some() {
        return Err(Failure::bad_input(
            "`database`, `query` and `table` are for a `read` step, and not for a file",
        ));
    }
    options.for_reader()
}

/// The reader's options from the step's, for rows in memory.
pub(crate) fn frame_options(with: millrace_contract::Options) -> Result<ReadOptions, Failure> {
    Options::parse(with)?.for_reader()
}

impl Options {
    fn parse(with: millrace_contract::Options) -> Result<Self, Failure> {
        serde_json::from_value(with.into())
            .map_err(|error| Failure::bad_input(format!("invalid options for `read`: {error}")))
    }

    pub(super) fn for_reader(&self) -> Result<ReadOptions, Failure> {
        Ok(ReadOptions {
            paths: self.paths().to_vec(),
            doubts_text: true,
            label: self.label.clone(),
            id: self.id.iter().flat_map(OneOrMore::list).cloned().collect(),
            weight: self.weight.clone(),
            group: self.group.clone(),
            drop: self.dropped().cloned().collect(),
            types: (self.types.iter())
                .map(|(pattern, given)| (pattern.clone(), given.data_type()))
                .collect(),
            nulls: self.nulls.iter().map(Null::spelling).collect(),
            usual_nulls: self.usual_nulls,
            format: self.format.map(|format| match format {
                FileFormat::Csv => Format::CSV,
                FileFormat::Tsv => Format::TSV,
                FileFormat::Parquet => Format::PARQUET,
                FileFormat::Jsonl => Format::JSONL,
                FileFormat::Libsvm => Format::LIBSVM,
                FileFormat::Arrow => Format::ARROW,
            }),
            sheet: self.sheet.clone(),
            version: self.version,
            names: self.names.clone(),
            delimiter: self.delimiter.as_deref().map(parse_delimiter).transpose()?,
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
            ..ReadOptions::default()
        })
    }

    pub(super) fn has_path(&self) -> bool {
        self.path.is_some()
    }

    pub(super) fn paths(&self) -> &[String] {
        self.path.as_ref().map_or(&[], OneOrMore::list)
    }

    pub(super) fn dropped(&self) -> impl Iterator<Item = &String> {
        self.drop.iter().flat_map(OneOrMore::list)
    }
}

impl Null {
    fn spelling(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
        }
    }
}

impl Type {
    fn data_type(self) -> DataType {
        match self {
            Self::String => DataType::Text,
            Self::Int => DataType::Int,
            Self::Float => DataType::F64,
            Self::Bool => DataType::Bool,
            Self::Timestamp => DataType::Timestamp,
        }
    }
}

fn parse_delimiter(delimiter: &str) -> Result<u8, Failure> {
    match delimiter.as_bytes() {
        b"\\t" | b"tab" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err(Failure::bad_input(
            "`delimiter` must be one ASCII character, and not a quote or a line end",
        )),
    }
}

//! Tells formats apart, by content before name.

use std::fmt;

use millrace_contract::Failure;

use super::{InputFile, ReadOptions, stream::peek};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Tsv,
    Parquet,
    Jsonl,
    Libsvm,
    Arrow,
}

impl Format {
    /// By the last extension that is not that of a compression.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let name = [".gz", ".zst"]
            .iter()
            .find_map(|packed| name.strip_suffix(packed))
            .unwrap_or(&name);
        Some(match name.rsplit_once('.')?.1 {
            "csv" => Self::Csv,
            "tsv" => Self::Tsv,
            "parquet" | "pq" => Self::Parquet,
            "jsonl" | "ndjson" => Self::Jsonl,
            "libsvm" | "svm" => Self::Libsvm,
            "arrow" | "feather" | "ipc" => Self::Arrow,
            _ => return None,
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Csv => "CSV",
            Self::Tsv => "TSV",
            Self::Parquet => "Parquet",
            Self::Jsonl => "JSON Lines",
            Self::Libsvm => "LIBSVM",
            Self::Arrow => "Arrow",
        })
    }
}

pub(super) fn of_all(files: &[InputFile], options: &ReadOptions) -> Result<Format, Failure> {
    let mut found: Option<(Format, &InputFile)> = None;
    for file in files {
        match (found, detect(file, options)?) {
            (None, Some(format)) => found = Some((format, file)),
            (Some((first, first_file)), Some(format)) if format != first => {
                return Err(file.refuse(format!(
                    "it is {format}, but {} is {first}; narrow `path` to one format",
                    first_file.name
                )));
            }
            _ => {}
        }
    }
    found
        .map(|(format, _)| format)
        .ok_or_else(|| files[0].refuse("it is empty"))
}

/// `None` for an empty file. CSV stands for any delimited text.
fn detect(file: &InputFile, options: &ReadOptions) -> Result<Option<Format>, Failure> {
    let start_of = |stream| {
        peek(stream, 4096)
            .map(|(start, _)| start)
            .map_err(|error| file.unreadable(&error))
    };
    let start = start_of(file.unpacked()?)?;
    let contains = |text: &[u8]| memchr::memmem::find(&start, text).is_some();
    let workbook = "it is a workbook; save the sheet as CSV and read that";
    match start[..] {
        [] => return Ok(None),
        [b'P', b'A', b'R', b'1', 0..0x20, ..] => return Ok(Some(Format::Parquet)),
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
            return Ok(Some(Format::Arrow));
        }
        [0xd0, 0xcf, 0x11, 0xe0, ..] => return Err(file.refuse(workbook)),
        [b'P', b'K', 3, 4, ..] => {
            let marks = [
                &b"[Content_Types].xml"[..],
                b"xl/",
                b"docProps/",
                b"_rels/",
                b"opendocument.spreadsheet",
            ];
            return Err(file.refuse(if marks.into_iter().any(contains) {
                workbook
            } else {
                "it is a zip archive; unpack it first"
            }));
        }
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            return Err(file.refuse("only gzip and zstd are unpacked; unpack it first"));
        }
        _ => {}
    }
    let start = start_of(file.text(options)?)?;
    let text = String::from_utf8_lossy(&start);
    let text = text.trim_start();
    let is_control = |byte: &&u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let opens = |bracket: char, next: char| {
        text.strip_prefix(bracket)
            .is_some_and(|rest| rest.trim_start().starts_with(next))
    };
    Ok(Some(
        match options.format.or_else(|| Format::from_name(&file.name)) {
            Some(format @ (Format::Parquet | Format::Arrow)) if options.format.is_some() => format,
            _ if options.delimiter.is_none()
                && start.iter().filter(is_control).count() > 8 + start.len() / 20 =>
            {
                return Err(file
                    .refuse("it is not text, Parquet or Arrow; if it is UTF-16, set `encoding`"));
            }
            Some(format @ (Format::Jsonl | Format::Libsvm)) => format,
            Some(Format::Csv | Format::Tsv) if options.format.is_some() => Format::Csv,
            _ if opens('{', '"') || opens('[', '{') => Format::Jsonl,
            _ if text.starts_with("version https://git-lfs") => {
                return Err(file.refuse("it is a Git LFS pointer; run `git lfs pull`"));
            }
            _ if text.to_ascii_lowercase().starts_with("<!doctype html") => {
                return Err(file.refuse("it is a web page, not a table"));
            }
            None if looks_like_libsvm(text) => Format::Libsvm,
            _ => Format::Csv,
        },
    ))
}

fn looks_like_libsvm(text: &str) -> bool {
    let line = text
        .lines()
        .find(|line| !line.starts_with('#'))
        .unwrap_or_default();
    let mut words = line.split_whitespace();
    let is_pair = |word: &str| {
        word.split_once(':').is_some_and(|(key, value)| {
            (key == "qid" || key.parse::<u32>().is_ok()) && value.parse::<f64>().is_ok()
        })
    };
    words
        .next()
        .is_some_and(|label| label.parse::<f64>().is_ok())
        && words.next().is_some_and(is_pair)
}

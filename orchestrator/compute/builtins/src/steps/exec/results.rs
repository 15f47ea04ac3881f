//! What a command leaves in `MILLRACE_OUTPUT`.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use millrace_contract::{Artifact, Digest, Failure, Output};
use millrace_formats::{ReadOptions, Reading, column_names};
use millrace_table::{Roles, Table, find_name};
use serde_json::Value;

use super::options::Options;
use crate::{files::local_files, job::Job, lineage, split_column};

const TABLE: &str = "table.parquet";
const JSON: &str = "output.json";
const METRICS: &str = "metrics.json";
const MAX_METRICS: usize = 1000;

pub(super) fn collect(
    job: &Job<'_>,
    options: &Options,
    input: Option<&Table>,
    folder: &Path,
) -> Result<Output, Failure> {
    let mut output = Output {
        json: read_json(folder, JSON)?,
        ..Output::default()
    };
    if let Some(metrics) = read_json(folder, METRICS)? {
        add_metrics(&mut output, metrics)?;
    }
    if folder.join(TABLE).exists() {
        let roles = input.map(|input| input.schema().roles.clone());
        let reading = read_table(job, options, roles.unwrap_or_default(), folder)?;
        output.warnings.extend(reading.warnings);
        output.artifact = Some(match input {
            Some(input) => as_successor(job, options, input, reading.table)?,
            None => reading.table.artifact(),
        });
    }
    if let Some(stray) = first_stray(folder) {
        output.warnings.push(format!(
            "{stray} in MILLRACE_OUTPUT is not kept; only {TABLE}, {JSON} and {METRICS} are"
        ));
    }
    Ok(output)
}

fn add_metrics(output: &mut Output, metrics: Value) -> Result<(), Failure> {
    let Some(metrics) = metrics.as_object().filter(|all| all.len() <= MAX_METRICS) else {
        return Err(Failure::bad_input(format!(
            "{METRICS} must be an object of at most {MAX_METRICS} numbers"
        )));
    };
    for (name, value) in metrics {
        match value.as_f64() {
            Some(number) => output.set_metric(name, number),
            None if value.is_null() => output.set_metric(name, f64::NAN),
            None => return Err(refuse(METRICS, format!("`{name}` is not a number"))),
        }
    }
    Ok(())
}

/// A role that the options do not give is `inherited`, if the table still has that column.
fn read_table(
    job: &Job<'_>,
    options: &Options,
    inherited: Roles,
    folder: &Path,
) -> Result<Reading, Failure> {
    let mut files = local_files(&folder.join(TABLE), None)?;
    for file in &mut files {
        if let Ok(shown) = Path::new(&file.name).strip_prefix(folder) {
            file.name = shown.display().to_string();
        }
    }
    let names = column_names(&files, &ReadOptions::default())?.unwrap_or_default();
    let kept = |name: String| {
        let column = find_name(&name, names.iter().map(String::as_str))?;
        Some(names[column].clone())
    };
    let mut reader = ReadOptions {
        label: options.label.clone().or(inherited.label.and_then(kept)),
        weight: options.weight.clone().or(inherited.weight.and_then(kept)),
        group: options.group.clone().or(inherited.group.and_then(kept)),
        id: options.id.clone(),
        ..ReadOptions::default()
    };
    if reader.id.is_empty() {
        reader.id.extend(inherited.id.into_iter().filter_map(kept));
    }
    job.read("reading output", &files, &reader)
}

/// The table that the command `made`, with its input's split and history.
fn as_successor(
    job: &Job<'_>,
    options: &Options,
    input: &Table,
    made: Table,
) -> Result<Artifact, Failure> {
    let made = split_column::restore(input, made)?;
    if lineage::is_unchanged(input, &made)? {
        return Ok(input.artifact());
    }
    let (made, comparison) = lineage::compare(&[input], made, "the command")?;
    let step = job.context.step_name().unwrap_or("exec");
    let command = comparison.command(step, Digest::of_json(&options.words().into()));
    Ok(lineage::record(&[input], made, command)?.artifact())
}

fn first_stray(folder: &Path) -> Option<String> {
    let entries = fs::read_dir(folder).ok()?.flatten();
    entries
        .map(|entry| entry.file_name().display().to_string())
        .filter(|name| ![TABLE, JSON, METRICS].contains(&&**name))
        .min()
}

fn read_json(folder: &Path, name: &str) -> Result<Option<Value>, Failure> {
    let file = match File::open(folder.join(name)) {
        Ok(file) => file,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(refuse(name, error)),
    };
    let text = io::read_to_string(file.take(Output::MAX_JSON_BYTES as u64 + 1))
        .map_err(|error| refuse(name, error))?;
    if text.len() > Output::MAX_JSON_BYTES {
        let limit = Output::MAX_JSON_BYTES >> 20;
        let problem = format!("it is over {limit} MiB, which is the limit");
        return Err(refuse(name, problem));
    }
    let json = serde_json::from_str(&without_non_finite(&text));
    json.map(Some).map_err(|error| refuse(name, error))
}

fn refuse(file: &str, problem: impl Display) -> Failure {
    Failure::bad_input(format!("{file}: {problem}"))
}

/// Python's `json` writes `NaN` and `Infinity`, which JSON lacks. They become null.
fn without_non_finite(mut text: &str) -> String {
    const WORDS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];
    let mut clean = String::new();
    let mut in_string = false;
    let mut escaped = false;
    while let Some(c) = text.chars().next() {
        if !in_string && let Some(rest) = WORDS.iter().find_map(|word| text.strip_prefix(word)) {
            clean.push_str("null");
            text = rest;
            continue;
        }
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        clean.push(c);
        text = &text[c.len_utf8()..];
    }
    clean
}

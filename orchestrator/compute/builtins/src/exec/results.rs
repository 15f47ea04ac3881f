//! What a command leaves in `MILLRACE_OUTPUT`.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use millrace_contract::{Artifact, Failure, Output, Progress};
use millrace_table::{
    Identities, InputFile, KeyColumns, Part, ReadOptions, Table, find_name, split_column_name,
};
use serde_json::Value;

use super::{Options, lineage};
use crate::{files::local_files, step::Job};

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
        json: json(folder, JSON)?,
        ..Output::default()
    };
    match json(folder, METRICS)? {
        None => {}
        Some(Value::Object(metrics)) if metrics.len() <= MAX_METRICS => {
            for (name, value) in metrics {
                let number = value.as_f64().or(value.is_null().then_some(f64::NAN));
                let refuse = || Failure::bad_input(format!("{METRICS}: `{name}` is not a number"));
                output.set_metric(&name, number.ok_or_else(refuse)?);
            }
        }
        Some(_) => {
            return Err(Failure::bad_input(format!(
                "{METRICS} must be an object of at most {MAX_METRICS} numbers"
            )));
        }
    }
    if folder.join(TABLE).exists() {
        let mut files = local_files(&folder.join(TABLE))?;
        files.iter_mut().for_each(|file| {
            file.name = file
                .path
                .strip_prefix(folder)
                .unwrap_or(&file.path)
                .display()
                .to_string()
        });
        output.artifact = Some(table(job, options, input, &files, &mut output.warnings)?);
    }
    let names = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().display().to_string());
    if let Some(stray) = names
        .filter(|name| ![TABLE, JSON, METRICS].contains(&&**name))
        .min()
    {
        output.warnings.push(format!(
            "{stray} in MILLRACE_OUTPUT is not kept; only {TABLE}, {JSON} and {METRICS} are"
        ));
    }
    Ok(output)
}

/// The command's table, with the input's roles and split.
fn table(
    job: &Job<'_>,
    options: &Options,
    input: Option<&Table>,
    files: &[InputFile],
    warnings: &mut Vec<String>,
) -> Result<Artifact, Failure> {
    let names = millrace_table::column_names(files, &ReadOptions::default())?.unwrap_or_default();
    let roles = input
        .map(|input| input.schema().roles.clone())
        .unwrap_or_default();
    let kept =
        |name: String| Some(names[find_name(&name, names.iter().map(String::as_str))?].clone());
    let reader = ReadOptions {
        label: options.label.clone().or(roles.label.and_then(kept)),
        weight: options.weight.clone().or(roles.weight.and_then(kept)),
        id: if options.id.is_empty() {
            roles.id.into_iter().filter_map(kept).collect()
        } else {
            options.id.clone()
        },
        ..ReadOptions::default()
    };
    let progress = |done, total| {
        job.context.progress(Progress {
            phase: "reading output".to_owned(),
            done,
            total,
        })
    };
    let reading = millrace_table::read(job.blobs(), files, &reader, &progress)?;
    reading.notes.iter().for_each(|note| job.info(note));
    warnings.extend(reading.warnings);

    let Some(input) = input else {
        return Ok(reading.table.artifact());
    };
    let made = with_marked_split(input, reading.table)?;
    if lineage::is_unchanged(input, &made)? {
        return Ok(input.artifact());
    }
    let made = lineage::inherit(job, options, input, made)?;
    if made.split().is_none() {
        return Ok(made.artifact());
    }
    let identities = Identities::of(&made, &KeyColumns::of(made.schema()))?;
    Ok(made
        .with_identities(&identities, input.keeps_ids_together())?
        .artifact())
}

/// Turns the column that carried the input's split back into one, if it is still there.
fn with_marked_split(input: &Table, table: Table) -> Result<Table, Failure> {
    let Some(name) = split_column_name(input) else {
        return Ok(table);
    };
    let Some(column) = table.schema().position(&name) else {
        return Ok(table);
    };
    table.with_split(std::slice::from_ref(&name), |block| {
        let marks = table.read_column(block, column)?;
        let part = |row| {
            Part::ALL
                .into_iter()
                .find(|part| marks.text(row) == Some(part.name()))
        };
        let refuse = || {
            Failure::bad_input(format!(
                "{TABLE}: column `{name}` may hold only train, valid and test"
            ))
        };
        (0..marks.len())
            .map(part)
            .collect::<Option<_>>()
            .ok_or_else(refuse)
    })
}

fn json(folder: &Path, name: &str) -> Result<Option<Value>, Failure> {
    let mut text = String::new();
    let read = File::open(folder.join(name)).and_then(|file| {
        file.take(Output::MAX_JSON_BYTES as u64 + 1)
            .read_to_string(&mut text)
    });
    let refuse = |problem: &dyn std::fmt::Display| Failure::bad_input(format!("{name}: {problem}"));
    match read {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(refuse(&error)),
        Ok(len) if len > Output::MAX_JSON_BYTES => Err(refuse(&format_args!(
            "it is over {} MiB, which is the limit",
            Output::MAX_JSON_BYTES >> 20
        ))),
        Ok(_) => serde_json::from_str(&without_non_finite(&text))
            .map(Some)
            .map_err(|error| refuse(&error)),
    }
}

/// Python's `json` writes `NaN` and `Infinity`, which JSON lacks. They become null.
fn without_non_finite(mut text: &str) -> String {
    let (mut clean, mut in_string, mut escaped) = (String::new(), false, false);
    while let Some(c) = text.chars().next() {
        if !in_string
            && let Some(rest) = ["NaN", "Infinity", "-Infinity"]
                .iter()
                .find_map(|word| text.strip_prefix(word))
        {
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

//! A command's input, as files.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
};

use millrace_contract::{ArtifactKind, Failure};
use millrace_formats::{Format, WriteOptions};
use millrace_table::Table;

use crate::job::Job;

/// Writes what arrives at `data` to files, and names them. Returns the table, if it is one.
pub(super) fn add(
    job: &Job<'_>,
    scratch: &Path,
    command: &mut Command,
) -> Result<Option<Table>, Failure> {
    let Some(input) = job.input("data") else {
        return Ok(None);
    };
    let failed = |error| Failure::io("write the command's input", &error);
    if let Some(json) = &input.json {
        let path = scratch.join("input.json");
        fs::write(&path, json.to_string()).map_err(failed)?;
        command.env("MILLRACE_INPUT_JSON", path);
    }
    let Some(artifact) = &input.artifact else {
        return Ok(None);
    };
    if artifact.kind == ArtifactKind::Model {
        let path = scratch.join("model.millrace");
        let mut file = File::create(&path).map_err(failed)?;
        millrace_model::file::write(job.blobs(), artifact.digest, &mut file)?;
        command.env("MILLRACE_INPUT_MODEL", path);
        return Ok(None);
    }
    let table = job.table("data")?;
    let ticker = job.ticker("writing input", table.blocks());
    let path = scratch.join("input.parquet");
    let options = WriteOptions {
        format: Format::PARQUET,
        escape_formulas: false,
    };
    millrace_formats::write(&table, &path, options, &|| ticker.tick())?;
    command.env("MILLRACE_INPUT", path);
    Ok(Some(table))
}

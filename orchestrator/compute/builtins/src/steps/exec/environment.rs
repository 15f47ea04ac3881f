//! What a command is given through its environment.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
};

use millrace_contract::{ArtifactKind, Context, Failure};
use millrace_formats::{Format, WriteOptions};
use millrace_table::Table;

use crate::job::Job;

/// Its threads, trace, gang and GPUs. For the last two, the names are torchrun's and CUDA's.
pub(super) fn about_the_attempt(context: &dyn Context) -> Vec<(&'static str, String)> {
    let mut variables = vec![
        // Python would otherwise hold its lines back from the live log.
        ("PYTHONUNBUFFERED", "1".to_owned()),
        ("MILLRACE_THREADS", context.threads().to_string()),
    ];
    variables.extend(context.traceparent().map(|parent| ("TRACEPARENT", parent)));
    if let Some(gang) = context.rendezvous() {
        variables.extend([
            ("MASTER_ADDR", gang.master.ip().to_string()),
            ("MASTER_PORT", gang.master.port().to_string()),
            ("WORLD_SIZE", gang.size.to_string()),
            ("RANK", gang.rank.to_string()),
            ("LOCAL_WORLD_SIZE", gang.local_size.to_string()),
            ("LOCAL_RANK", gang.local_rank.to_string()),
        ]);
        // Each rank would otherwise start a thread for every core of the machine.
        if std::env::var_os("OMP_NUM_THREADS").is_none() {
            variables.push(("OMP_NUM_THREADS", context.threads().to_string()));
        }
    }
    // An empty list hides the GPUs that belong to other steps.
    if let Some(gpus) = context.gpus() {
        variables.push(("CUDA_VISIBLE_DEVICES", gpus.join(",")));
    }
    variables
}

pub(super) fn add_secrets(job: &Job<'_>, command: &mut Command) -> Result<(), Failure> {
    for name in &job.invocation.grants.secrets {
        let Some(value) = job.context.secret(name) else {
            return Err(Failure::error(format!(
                "secret `{name}` is not set; give the executor MILLRACE_SECRET_{name}"
            )));
        };
        command.env(name, value);
    }
    Ok(())
}

/// Writes what arrives at `data` to files, and names them. Returns the table, if it is one.
pub(super) fn add_input(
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

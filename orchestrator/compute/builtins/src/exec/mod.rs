//! `exec`: any command as a step. It is not sandboxed.

mod checkpoint;
mod gang;
mod lineage;
mod lines;
mod process;
mod results;

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Component, Path, PathBuf},
    process::Command,
};

use millrace_contract::{
    ArtifactKind, Caching, Failure, Flow, Output, Port, PortKind, Powers, StepKind,
};
use millrace_table::{Format, Scalar, Table, WriteOptions};
use schemars::JsonSchema;
use serde::Deserialize;

use self::checkpoint::CheckpointFolder;
use crate::{
    bundle,
    step::{Job, Step, options_schema},
};

pub(crate) struct Exec;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Options {
    /// The program and its arguments. No shell is involved.
    #[schemars(with = "Vec<Word>", length(min = 1))]
    command: Vec<Scalar>,
    /// Variables to add to the command's environment.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Word>")]
    env: BTreeMap<String, Scalar>,
    /// Files, folders or globs that the command reads. `submit` uploads them, and with `cache: true` they join the key.
    #[serde(default)]
    #[expect(dead_code, reason = "the worker lays them out")]
    inputs: Vec<String>,
    /// The label of the table that the command makes. By default, that of its input.
    label: Option<String>,
    /// Its id columns. By default, those of its input.
    #[serde(default)]
    id: Vec<String>,
    /// Its weight column. By default, that of its input.
    weight: Option<String>,
}

/// Lets `[sleep, 5]` do without quotes.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum Word {
    Text(String),
    Number(f64),
    Bool(bool),
}

impl Step for Exec {
    fn kind(&self) -> StepKind {
        let ports = vec![Port::new("data", Flow::Any, PortKind::Optional)];
        StepKind {
            caching: Caching::OnRequest,
            spreads: true,
            powers: Powers {
                runs_command: true,
                code_options: &["command"],
                text_options: &["command", "env"],
                ..Powers::default()
            },
            input_files: vec!["inputs".to_owned()],
            ..StepKind::new(
                "Runs a command, outside the sandbox.",
                "1",
                options_schema::<Options>(),
                ports,
                Flow::Any,
            )
        }
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        if !job.invocation.runs_command {
            return Err(Failure::bad_input(
                "the server did not check that this executor may run commands; upgrade the server",
            ));
        }
        let options: Options = job.options()?;
        let words: Vec<String> = options.command.iter().map(Scalar::to_string).collect();
        let (program, arguments) = words
            .split_first()
            .ok_or_else(|| Failure::bad_input("`command` is empty"))?;
        let scratch = job.context.scratch()?;
        let output = new_folder(scratch.join("output"))?;
        let mut checkpoint =
            CheckpointFolder::restore(new_folder(scratch.join("checkpoint"))?, &**job.context)?;

        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(job.context.resolve(".")?);
        // Python would otherwise hold its lines back from the live log.
        command
            .env("PYTHONUNBUFFERED", "1")
            .env("MILLRACE_THREADS", job.context.threads().to_string());
        command.envs(
            job.context
                .traceparent()
                .map(|parent| ("TRACEPARENT", parent)),
        );
        command.envs(gang::variables(&**job.context));
        command.envs(
            options
                .env
                .iter()
                .map(|(name, value)| (name, value.to_string())),
        );
        command
            .env("MILLRACE_OUTPUT", &output)
            .env("MILLRACE_CHECKPOINT", checkpoint.path());
        for name in &job.invocation.grants.secrets {
            let unset = || {
                Failure::error(format!(
                    "secret `{name}` is not set; give the executor MILLRACE_SECRET_{name}"
                ))
            };
            command.env(name, job.context.secret(name).ok_or_else(unset)?);
        }
        let input = hand_over_input(job, &scratch, &mut command)?;

        if job
            .context
            .rendezvous()
            .is_some_and(|rendezvous| rendezvous.rank > 0)
        {
            // Only rank 0's output and checkpoint count.
            return process::run(command, &**job.context, || {}).map(|()| Output::default());
        }
        let outcome = process::run(command, &**job.context, || checkpoint.save_if_due());
        let result =
            outcome.and_then(|()| results::collect(job, &options, input.as_ref(), &output));
        if result.is_err() {
            checkpoint.save();
        }
        result
    }
}

/// Writes what arrives at `data` to files and names them in the environment. Returns the table, if it is one.
fn hand_over_input(
    job: &Job<'_>,
    scratch: &Path,
    command: &mut Command,
) -> Result<Option<Table>, Failure> {
    let Some(input) = job.invocation.input("data") else {
        return Ok(None);
    };
    let failed = |error| Failure::io("write the command's input", &error);
    let mut file = |variable: &str, name: &str| {
        command.env(variable, scratch.join(name));
        scratch.join(name)
    };
    if let Some(json) = &input.json {
        fs::write(file("MILLRACE_INPUT_JSON", "input.json"), json.to_string()).map_err(failed)?;
    }
    let Some(artifact) = &input.artifact else {
        return Ok(None);
    };
    if artifact.kind == ArtifactKind::Model {
        let mut bundle =
            File::create(file("MILLRACE_INPUT_MODEL", "model.millrace")).map_err(failed)?;
        return bundle::write(&**job.blobs(), artifact.digest, &mut bundle).map(|()| None);
    }
    let table = job.table("data")?;
    let ticker = job.ticker("writing input", table.blocks());
    let options = WriteOptions {
        format: Format::Parquet,
        escape_formulas: false,
    };
    millrace_table::write(
        &table,
        &file("MILLRACE_INPUT", "input.parquet"),
        options,
        &|| ticker.tick(),
    )?;
    Ok(Some(table))
}

fn stays_inside(path: &Path) -> bool {
    path.components()
        .all(|component| matches!(component, Component::Normal(_) | Component::CurDir))
}

fn new_folder(path: PathBuf) -> Result<PathBuf, Failure> {
    fs::create_dir_all(&path)
        .map_err(|error| Failure::io(format_args!("make {}", path.display()), &error))?;
    Ok(path)
}

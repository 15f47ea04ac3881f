use std::{
    env,
    ffi::OsString,
    path::{self, Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use millrace_artifacts::DataRoot;
use millrace_contract::{Blobs, Failure, FailureKind, Output};
use millrace_pipeline::file::Outline;
use serde_json::json;

use crate::{
    exit::Invalid,
    output::{self, text},
    session::Session,
    transfer::{read_here, save_object},
};

/// Save a step's table, model or JSON as a file
///
/// The extension chooses the format: .csv, .tsv, .parquet, .jsonl or .arrow for a table; .millrace for a whole
/// model, or .txt for its trees in LightGBM's format; .json for a step's JSON output, or else its metrics.
/// The file that a submitted `write` step made keeps its format.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace export last/scores --to scores.parquet
  millrace export 3f2a/train --to churn.millrace
  millrace export last/best --to leaderboard.json
  millrace export last/report --report --to curves.json")]
pub(crate) struct Args {
    /// The run and the step
    #[arg(value_name = "RUN/STEP", value_parser = run_and_step)]
    source: (String, String),
    /// The file to write; it is replaced in one step
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
    /// One task of a sweep, counted from 0
    #[arg(long, value_name = "N")]
    item: Option<u32>,
    /// Save the step's long report, such as curves and importances, as JSON
    #[arg(long)]
    report: bool,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let shown = text::line(&args.to.display().to_string());
    let warnings = Session::with(async |session| {
        let (run, step) = &args.source;
        if args.to.exists() {
            refuse_to_replace_input(session, run, &args.to).await?;
        }
        let mut output = session.client.output(run, step, args.item).await?;
        if let Some(file) = output.file.filter(|_| !args.report) {
            let run = session.client.run(run).await?;
            let files = run.steps.get(step).into_iter().flat_map(|step| &step.files);
            let written = files
                .max_by_key(|(_, digest)| **digest == file)
                .map(|(path, _)| path);
            if let Some(path) =
                written.filter(|path| extension(Path::new(path)) != extension(&args.to))
            {
                let advice = "keep its extension, or export the step that it reads from";
                ensure!(
                    extension(&args.to) == "json",
                    Invalid(format!("step `{step}` wrote {path}; {advice}"))
                );
                output.file = None;
            }
        }
        let saved = session
            .with_objects(move |blobs| save(blobs, &output, &args))
            .await;
        let failure = saved
            .as_ref()
            .err()
            .and_then(|error| error.downcast_ref::<Failure>());
        let Some(Failure {
            kind: FailureKind::Corrupt,
            object: Some(object),
            ..
        }) = failure
        else {
            return saved;
        };
        if session.inside.is_some() {
            session.home.store()?.verify_or_remove(*object);
        }
        saved.context(
            "the result is no longer whole in the store; run the pipeline again to make it anew",
        )
    });
    warnings
        .await?
        .iter()
        .for_each(|warning| output::warn(warning));
    output::note(format!("wrote {shown}"));
    Ok(())
}

/// A submitted run's files were uploaded from a folder that is not known, so they are looked for in this one.
async fn refuse_to_replace_input(session: &Session, run: &str, to: &Path) -> Result<()> {
    let stored = session.client.source(run).await?;
    let root = match stored.base {
        Some(base) => DataRoot::anywhere(base),
        None if stored.download => DataRoot::anywhere(env::current_dir()?),
        None => return Ok(()),
    };
    let mut mentions =
        Outline::of(&stored.source, &*session.home.builtins()).mentions(&stored.params);
    // The run made such a file itself.
    mentions
        .inputs
        .retain(|path| !mentions.outputs.contains(path));
    if let Some(input) = read_here(&root, &mentions)
        .taking(&path::absolute(to)?.to_string_lossy())
        .first()
    {
        bail!(Invalid(format!(
            "the run read {} as `{input}`; give --to another path",
            to.display()
        )));
    }
    Ok(())
}

fn save(blobs: &Arc<dyn Blobs>, output: &Output, args: &Args) -> Result<Vec<String>> {
    let (step, to) = (&args.source.1, &args.to);
    let wants_json = extension(to) == "json";
    match output {
        Output {
            report: Some(report),
            ..
        } if args.report => save_object(&**blobs, *report, to)?,
        _ if args.report => bail!(Invalid(format!("step `{step}` has no report"))),
        Output {
            file: Some(file), ..
        } => save_object(&**blobs, *file, to)?,
        Output {
            json: Some(json), ..
        } if wants_json => save_json(json, to)?,
        Output { metrics, .. } if wants_json && !metrics.is_empty() => {
            save_json(&json!(metrics), to)?
        }
        Output {
            artifact: Some(artifact),
            ..
        } => return Ok(millrace_builtins::export(blobs, artifact, to)?),
        _ if wants_json => bail!(Invalid(format!("step `{step}` has no output"))),
        _ => bail!(Invalid(format!(
            "step `{step}` has no table or model; export its JSON to a .json file, or pick a sweep's task with --item"
        ))),
    }
    Ok(Vec::new())
}

fn extension(path: &Path) -> OsString {
    path.extension().unwrap_or_default().to_ascii_lowercase()
}

fn save_json(value: &serde_json::Value, to: &Path) -> Result<(), Failure> {
    output::save(to, format!("{value:#}\n"))
}

fn run_and_step(text: &str) -> Result<(String, String), &'static str> {
    let parts = text
        .split_once('/')
        .filter(|(run, step)| !run.is_empty() && !step.is_empty());
    parts
        .map(|(run, step)| (run.to_owned(), step.to_owned()))
        .ok_or("name a run and a step, such as last/train")
}

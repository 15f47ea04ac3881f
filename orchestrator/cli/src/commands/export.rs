use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use millrace_api::Run;
use millrace_client::{PipelineFile, save_object};
use millrace_contract::{Blobs, Digest, Failure, FailureKind, Output};
use serde_json::json;

use crate::{exit::Invalid, output, session::Session};

/// Save a step's table, model or JSON as a file
///
/// The extension chooses the format: .csv, .tsv, .parquet, .jsonl or .arrow for a table; .millrace
/// for a whole model, .txt for its trees in LightGBM's format, .mlflow for a folder that MLflow
/// loads, or .zip for that folder in one file; .json for a step's JSON output, or else its metrics.
/// The file that a submitted `write` step made keeps its format.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace export last/scores --to scores.parquet
  millrace export 3f2a/train --to churn.millrace
  millrace export last/train --to churn.mlflow
  millrace export last/best --to leaderboard.json
  millrace export last/report --report --to curves.json
  millrace export last/train --out-of-fold --to predictions.csv")]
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
    /// Save a cross-validated model's predictions for the rows of each fold, as a table
    #[arg(long, conflicts_with = "report")]
    out_of_fold: bool,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let done = format!("wrote {}", args.to.display());
    let warnings = Session::with(async |session| export(session, args).await).await?;
    output::warn_all(&warnings);
    output::note_line(done);
    Ok(())
}

/// Returns the warnings.
async fn export(session: &Session, args: Args) -> Result<Vec<String>> {
    let (run, step) = &args.source;
    if args.to.exists() {
        refuse_to_replace_input(session, run, &args.to).await?;
    }
    let mut output = session.client.output(run, step, args.item).await?;
    if let Some(file) = output.file
        && !args.report
        && let Some(path) = written_path(&session.client.run(run).await?, step, file)
        && extension(Path::new(&path)) != extension(&args.to)
    {
        let advice = "keep its extension, or export the step that it reads from";
        let mismatch = Invalid(format!("step `{step}` wrote {path}; {advice}"));
        ensure!(extension(&args.to) == "json", mismatch);
        output.file = None;
    }
    let objects = session.objects()?;
    let saved = objects.with(move |blobs| save(blobs, &output, &args)).await;
    if let Err(error) = &saved
        && let Some(failure) = error.downcast_ref::<Failure>()
        && let (FailureKind::Corrupt, Some(object)) = (failure.kind, failure.object)
    {
        if session.inside.is_some() {
            session.home.store()?.verify_or_remove(object);
        }
        return saved.context(
            "the result is no longer whole in the store; run the pipeline again to make it anew",
        );
    }
    saved
}

/// The path that a `write` step gave to `file`, or failing that, to any of its files.
fn written_path(run: &Run, step: &str, file: Digest) -> Option<String> {
    let files = run.steps.get(step)?.files.iter();
    let (path, _) = files.max_by_key(|(_, digest)| **digest == file)?;
    Some(path.clone())
}

/// A submitted run's files came from a folder that is not known, so they are looked for in this
/// one.
pub(super) async fn refuse_to_replace_input(session: &Session, run: &str, to: &Path) -> Result<()> {
    let stored = session.client.source(run).await?;
    let base = match stored.base {
        Some(base) => base.into(),
        None if stored.download => env::current_dir()?,
        None => return Ok(()),
    };
    let catalog = session.home.builtins();
    let mut file = PipelineFile::from_text(run.to_owned(), stored.source, base, &*catalog);
    file.params = stored.params;
    if let Some(input) = file.input_at(to)? {
        let to = to.display();
        bail!(Invalid(format!(
            "the run read {to} as `{input}`; give --to another path"
        )));
    }
    Ok(())
}

fn save(blobs: &Arc<dyn Blobs>, output: &Output, args: &Args) -> Result<Vec<String>> {
    let (_, step) = &args.source;
    let to = &args.to;
    let wants_json = extension(to) == "json";
    if args.report {
        let none = Invalid(format!("step `{step}` has no report"));
        save_object(&**blobs, output.report.ok_or(none)?, to)?;
    } else if args.out_of_fold {
        let none = Invalid(format!(
            "step `{step}` has no out-of-fold predictions; a trainer gives them if its `split` has \
             `folds`"
        ));
        let predictions = output.out_of_fold.as_deref().ok_or(none)?;
        return Ok(millrace_builtins::export(blobs, predictions, to)?);
    } else if let Some(file) = output.file {
        save_object(&**blobs, file, to)?;
    } else if wants_json && let Some(json) = &output.json {
        output::save(to, format!("{json:#}\n"))?;
    } else if wants_json && !output.metrics.is_empty() {
        output::save(to, format!("{:#}\n", json!(output.metrics)))?;
    } else if let Some(artifact) = &output.artifact {
        return Ok(millrace_builtins::export(blobs, artifact, to)?);
    } else if wants_json {
        bail!(Invalid(format!("step `{step}` has no output")));
    } else {
        bail!(Invalid(format!(
            "step `{step}` has no table or model; export its JSON to a .json file, or pick a \
             sweep's task with --item"
        )));
    }
    Ok(Vec::new())
}

fn extension(path: &Path) -> OsString {
    path.extension().unwrap_or_default().to_ascii_lowercase()
}

fn run_and_step(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('/') {
        None | Some(("", _) | (_, "")) => Err("name a run and a step, such as last/train"),
        Some((run, step)) => Ok((run.to_owned(), step.to_owned())),
    }
}

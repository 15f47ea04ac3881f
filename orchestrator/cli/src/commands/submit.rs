use std::time::{Duration, Instant};

use anyhow::Result;
use millrace_api::{Run, Submission};
use millrace_client::{Client, Error};
use uuid::Uuid;

use crate::{
    exit::Exit,
    follow::{Display, follow},
    output,
    pipeline_file::{PipelineArgs, PipelineFile},
    session::Session,
    signals::Interrupts,
    transfer::{Existing, Inputs, download, upload_plugins},
};

/// How long a server that was there a moment ago may be away.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Send a pipeline to a server, with the files and plugins that it names
///
/// It prints the run's id. A file that is not on this machine is looked for under the server's data root.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  export MILLRACE_SERVER=http://127.0.0.1:7878 MILLRACE_TOKEN=...
  millrace submit churn.yaml
  millrace submit score.yaml -p out=scores.csv --wait

With --wait, the exit status is that of `millrace run`.")]
pub(crate) struct Args {
    #[command(flatten)]
    pipeline: PipelineArgs,
    /// Follow the run to its end and download what it writes; Ctrl-C cancels it
    #[arg(long)]
    wait: bool,
    /// Run every step, whatever the cache holds
    #[arg(long)]
    no_cache: bool,
    /// Move no data: read and write every path, those of -p too, under the server's data root
    #[arg(long)]
    server_paths: bool,
    /// Submitting again with the same key gives the same run
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    display: Display,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let mut file = args.pipeline.load()?;
    let outcome = Session::with(async |session| {
        let submission = prepare(&session.client, &mut file, &args).await?;
        let interrupts = args.wait.then(Interrupts::catch).transpose()?;
        let key = args
            .idempotency_key
            .clone()
            .unwrap_or_else(|| Uuid::new_v4().to_string());
        let run = submit(&session.client, &submission, &key)
            .await
            .map_err(|error| file.explain(error))?;
        if session.inside.is_some()
            && session
                .client
                .executors()
                .await?
                .iter()
                .all(|other| other.spec.private)
        {
            output::warn(
                "MILLRACE_SERVER is not set, so the run waits in the local database for `millrace server`",
            );
        }
        let Some(interrupts) = interrupts else {
            return Ok((run, Ok(())));
        };
        let run = follow(&session.client, run, &args.display, interrupts).await?;
        let downloaded = download(session, &file, &run, Existing::Replace).await;
        Ok((run, downloaded))
    });
    let (run, downloaded) = outcome.await?;
    if args.wait {
        args.display.conclude_after(&run, downloaded)
    } else {
        args.display.hand_over(&run)
    }
}

/// The server sees the pipeline before its data, so that a slip costs no upload.
async fn prepare(client: &Client, file: &mut PipelineFile, args: &Args) -> Result<Submission> {
    let inputs = (!args.server_paths)
        .then(|| Inputs::find(file, |_| true))
        .transpose()?;
    let mut submission = with_plugins(client, file, args.server_paths).await?;
    submission.no_cache = args.no_cache;
    submission.download = !args.server_paths;
    if let Some(inputs) = &inputs {
        submission.uploads = inputs.hash().await?;
    }
    let validation = client.validate(&submission).await?;
    file.show(&validation.diagnostics);
    if !validation.valid {
        return Err(Exit::INVALID.into());
    }
    if let Some(inputs) = inputs {
        submission.uploads = inputs.upload(client, args.display.quiet).await?;
    }
    Ok(submission)
}

/// With `server_paths`, parameters go as they were typed, and only plugins are looked for here.
pub(super) async fn with_plugins(
    client: &Client,
    file: &mut PipelineFile,
    server_paths: bool,
) -> Result<Submission> {
    if server_paths {
        file.use_server_paths();
    }
    Ok(Submission {
        plugins: upload_plugins(file, client).await?,
        ..file.submission()
    })
}

/// The key makes it safe to ask again when a reply is lost.
async fn submit(client: &Client, submission: &Submission, key: &str) -> Result<Run, Error> {
    let began = Instant::now();
    loop {
        match client.submit(submission, key).await {
            Err(error) if error.is_transient() && began.elapsed() < PATIENCE => {
                tokio::time::sleep(RETRY_PAUSE).await
            }
            outcome => return outcome,
        }
    }
}

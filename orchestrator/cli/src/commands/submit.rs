use anyhow::Result;
use millrace_client::{Existing, Paths, PipelineFile};

use crate::{
    follow::{Display, Left},
    output,
    pipeline_args::{PipelineArgs, explain},
    session::Session,
    signals::Interrupts,
};

/// Send a pipeline to a server, with the files and plugins that it names
///
/// It prints the run's id. A file that is not on this machine is looked for under the server's data
/// root.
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
    let file = args.pipeline.load()?;
    let left = Session::with(async |session| submit(session, file, &args).await).await?;
    args.display.conclude(left)
}

async fn submit(session: &Session, mut file: PipelineFile, args: &Args) -> Result<Left> {
    let client = &session.client;
    let display = &args.display;
    let paths = match args.server_paths {
        true => Paths::OnServer,
        false => Paths::Here,
    };
    let show = display.events();
    let prepared = client.prepare(&mut file, paths, args.no_cache, &show).await;
    let submission = explain(&file, prepared)?;
    // From here on Ctrl-C must cancel the run, not leave it behind.
    let interrupts = args.wait.then(Interrupts::catch).transpose()?;
    let key = args.idempotency_key.clone();
    let run = explain(&file, client.start(&submission, key).await)?;
    if session.inside.is_some() && client.executors().await?.iter().all(|it| it.spec.private) {
        output::warn(
            "MILLRACE_SERVER is not set, so the run waits in the local database for \
             `millrace server`",
        );
    }
    let Some(interrupts) = interrupts else {
        return Ok(Left::Running(run));
    };
    let run = display.follow(client, &run, interrupts).await?;
    let downloaded = display
        .download(session, &file, &run, Existing::Replace)
        .await;
    Ok(Left::Ended(run, downloaded))
}

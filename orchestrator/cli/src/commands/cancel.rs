use std::time::Duration;

use anyhow::Result;

use crate::{
    output::{Format, format},
    session::ask,
};

const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// Stop a run, and wait until its steps have stopped
#[derive(clap::Args)]
#[command(after_help = "Example:\n  millrace cancel last")]
pub(crate) struct Args {
    /// An id, a unique prefix of one, or `last`
    run: String,
    /// Return as soon as the request is recorded
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let run = ask(async |client| {
        let run = client.cancel(&args.run).await?;
        if args.no_wait || run.summary.state.has_ended() {
            return Ok(run);
        }
        client.wait(&run.summary.id.to_string(), LONGEST_WAIT).await
    });
    args.format.print(&run.await?, |run| {
        let id = format::short(run.summary.id);
        match run.summary.state {
            millrace_api::RunState::Cancelled => format!("run {id} is cancelled"),
            state if state.has_ended() => format!("run {id} had already ended: {}", state.name()),
            _ => format!(
                "run {id} is being cancelled, and ends once its executors have stopped its steps"
            ),
        }
    })
}

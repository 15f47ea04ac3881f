//! Watches a run until it ends.

use std::time::Duration;

use anyhow::Result;
use millrace_api::{LogFilter, LogLine, Run};
use millrace_client::{Client, Error};
use tokio::time::sleep;

use crate::{
    exit::{self, Exit},
    output::{self, progress::Progress, summary},
    signals::Interrupts,
};

const REFRESH: Duration = Duration::from_millis(150);
/// Each refresh carries every step, so a large run is looked at less often. Its end is still seen at once.
const REFRESH_PER_STEP: Duration = Duration::from_millis(1);
const LONGEST_REFRESH: Duration = Duration::from_secs(5);
const OUTAGE_PAUSE: Duration = Duration::from_millis(500);
const LOG_PAGE: u32 = 2000;

#[derive(clap::Args)]
pub(crate) struct Display {
    /// Print the run as JSON
    #[arg(long)]
    pub json: bool,
    /// Show no progress or logs
    #[arg(short, long)]
    pub quiet: bool,
}

impl Display {
    /// Prints an ended run, and fails unless it succeeded.
    pub(crate) fn conclude(&self, run: &Run) -> Result<()> {
        let printed = if self.json {
            output::print_json(run)
        } else {
            output::print(summary::of(run))
        };
        summary::explain(run);
        Exit::unless_succeeded(run.summary.state)?;
        printed
    }

    /// As [`Display::conclude`], and then reports a failed download. The run's own failure decides the status.
    pub(crate) fn conclude_after(&self, run: &Run, downloaded: Result<()>) -> Result<()> {
        let concluded = self.conclude(run);
        if let (Err(_), Err(error)) = (&concluded, &downloaded) {
            exit::report(error);
        }
        concluded.and(downloaded)
    }

    /// Prints a run that goes on without this command.
    pub(crate) fn hand_over(&self, run: &Run) -> Result<()> {
        if self.json {
            output::print_json(run)
        } else {
            output::print(run.summary.id.to_string())
        }
    }
}

/// The first interrupt cancels the run, and the second stops waiting for that. An outage is waited out.
pub(crate) async fn follow(
    client: &Client,
    run: Run,
    display: &Display,
    mut interrupts: Interrupts,
) -> Result<Run> {
    let id = run.summary.id.to_string();
    let progress = Progress::new(&run, display.quiet);
    let cancel = async {
        interrupts.next().await;
        progress.say("cancelling; press Ctrl-C again to stop waiting");
        let request = async {
            while let Err(error) = client.cancel(&id).await {
                if !error.is_transient() {
                    progress.say(&format!("could not cancel: {error}"));
                    break;
                }
                sleep(OUTAGE_PAUSE).await;
            }
            std::future::pending::<()>().await;
        };
        tokio::select! {
            () = request => {}
            () = interrupts.next() => {}
        }
    };
    tokio::select! {
        run = watch(client, &run, &progress, display.quiet) => run,
        () = cancel => Err(Exit::CANCELLED.into()),
    }
}

async fn watch(client: &Client, start: &Run, progress: &Progress, quiet: bool) -> Result<Run> {
    let id = start.summary.id.to_string();
    let refresh = (REFRESH + REFRESH_PER_STEP * start.steps.len() as u32).min(LONGEST_REFRESH);
    let mut log = LogFilter {
        limit: Some(LOG_PAGE),
        ..LogFilter::default()
    };
    let mut is_behind = false;
    let mut in_outage = false;
    loop {
        let wait = if quiet { LONGEST_REFRESH } else { refresh };
        let look = async {
            let run = client
                .wait(&id, if is_behind { Duration::ZERO } else { wait })
                .await?;
            let lines = if quiet {
                Vec::new()
            } else {
                next_lines(client, &id, &mut log).await?
            };
            Ok::<_, Error>((run, lines))
        };
        match look.await {
            Ok((run, lines)) => {
                in_outage = false;
                is_behind = lines.len() >= LOG_PAGE as usize;
                progress.update(&run, &lines, is_behind);
                if run.summary.state.has_ended() && !is_behind {
                    return Ok(run);
                }
            }
            Err(error) if error.is_transient() => {
                if !std::mem::replace(&mut in_outage, true) {
                    progress.say(&format!("{error}; waiting for it to come back"));
                }
                sleep(OUTAGE_PAUSE).await;
            }
            Err(error) => return Err(error.into()),
        }
    }
}

async fn next_lines(
    client: &Client,
    run: &str,
    filter: &mut LogFilter,
) -> Result<Vec<LogLine>, Error> {
    let logs = client.logs(run, filter).await?;
    filter.after = Some(logs.next);
    Ok(logs.lines)
}

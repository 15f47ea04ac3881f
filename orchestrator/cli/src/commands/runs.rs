use anyhow::Result;
use millrace_api::{RunFilter, RunState, RunSummary, limits::MAX_PAGE};

use crate::{
    output::{Format, format},
    session::ask,
};

/// List runs, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  millrace runs --pipeline churn --state failed -n 5")]
pub(crate) struct Args {
    /// Only runs of this pipeline
    #[arg(long, value_name = "NAME")]
    pipeline: Option<String>,
    /// Only runs that are queued, running, succeeded, failed, rejected or cancelled
    #[arg(long, value_parser = state)]
    state: Option<RunState>,
    /// The most runs to list
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let mut filter = RunFilter {
        pipeline: args.pipeline,
        state: args.state,
        ..RunFilter::default()
    };
    let runs = ask(async |client| {
        let mut runs = Vec::new();
        loop {
            filter.limit = Some((args.limit - runs.len() as u32).min(MAX_PAGE));
            let page = client.runs(&filter).await?;
            runs.extend(page.items);
            filter.cursor = page.next;
            if filter.cursor.is_none() || runs.len() >= args.limit as usize {
                return Ok(runs);
            }
        }
    });
    let heading = ["RUN", "PIPELINE", "STATE", "SUBMITTED", "TIME", "BY"];
    args.format.table(&runs.await?, heading, row)
}

fn row(run: &RunSummary) -> [String; 6] {
    [
        format::short(run.id),
        run.pipeline.clone(),
        run.state.name().to_owned(),
        format::time(run.created_at),
        format::seconds(run.seconds),
        run.submitted_by.clone(),
    ]
}

fn state(text: &str) -> Result<RunState, &'static str> {
    serde_json::from_value(text.into())
        .map_err(|_| "use queued, running, succeeded, failed, rejected or cancelled")
}

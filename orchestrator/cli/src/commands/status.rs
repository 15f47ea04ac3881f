use anyhow::Result;
use millrace_api::{Client, Task, TaskFilter, limits::MAX_PAGE};

use crate::{
    output::{Format, format, summary, table::Table},
    session::Session,
};

/// Show a run's steps and metrics, or one step's tasks
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace status last
  millrace status 3f2a --json
  millrace status last train     Every trial of a sweep, with its options and metrics")]
pub(crate) struct Args {
    /// An id, a unique prefix of one, or `last`
    run: String,
    /// List this step's tasks
    step: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(args: Args) -> Result<()> {
    if let Some(step) = &args.step {
        let tasks = Session::with(async |session| tasks(&session.client, &args.run, step).await).await?;
        let heading = ["ITEM", "STATE", "TIME", "OPTIONS", "RESULT"];
        return args.format.print(&tasks, |tasks| Table::new(heading, tasks.iter().map(row)).render());
    }
    let run = Session::with(async |session| Ok(session.client.run(&args.run).await?)).await?;
    args.format.print(&run, summary::of)?;
    if !args.format.json {
        summary::explain(&run);
    }
    Ok(())
}

async fn tasks(client: &Client, run: &str, step: &str) -> Result<Vec<Task>> {
    // `last` could come to mean another run between two pages.
    let run = client.run(run).await?.summary.id.to_string();
    let mut filter =
        TaskFilter { step: Some(step.to_owned()), limit: Some(MAX_PAGE), ..TaskFilter::default() };
    let mut tasks = Vec::new();
    loop {
        let page = client.tasks(&run, &filter).await?;
        tasks.extend(page.items);
        filter.cursor = page.next;
        if filter.cursor.is_none() {
            return Ok(tasks);
        }
    }
}

fn row(Task { item, options, status, .. }: &Task) -> [String; 5] {
    let state = if status.cached { "cached" } else { status.state.name() };
    let result = status
        .error
        .clone()
        .or_else(|| status.reason.clone())
        .unwrap_or_else(|| format::metrics(&status.metrics));
    [item.to_string(), state.to_owned(), format::seconds(status.seconds), format::options(options), result]
}

use anyhow::Result;
use bytesize::ByteSize;
use millrace_api::{Attempt, AttemptFilter, Page, Run, Task, TaskFilter, limits::MAX_PAGE};
use millrace_client::{Client, Error};

use crate::{
    output::{self, Format, format, ranks, summary, table::Table},
    session::ask,
};

/// Show a run's steps and metrics, or one step's tasks
///
/// While a step with `workers` runs, each rank is listed with its clock and the rank that it waits
/// for.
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
    /// List the attempts instead, with their CPU time, peak memory and bytes read and written
    #[arg(long)]
    attempts: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(args: Args) -> Result<()> {
    if args.attempts {
        let attempts = ask(async |client| attempts(client, &args).await).await?;
        return args.format.print(&attempts, |all| attempt_table(all));
    }
    if let Some(step) = &args.step {
        let tasks = ask(async |client| tasks(client, &args).await).await?;
        return args.format.print(&tasks, |tasks| task_tables(step, tasks));
    }
    let run = ask(async |client| client.run(&args.run).await).await?;
    args.format.print(&run, summary::of)?;
    if !args.format.json {
        if run.critical_path.len() > 1 {
            output::print_line(format!("critical path: {}", critical_path(&run)))?;
        }
        summary::explain(&run);
    }
    Ok(())
}

/// The chain of steps that decided how long the run took. Of a long one, its ends.
fn critical_path(run: &Run) -> String {
    const AT_EACH_END: usize = 6;
    let mut steps = Vec::new();
    for name in &run.critical_path {
        let time = format::seconds(run.steps[name].status.seconds);
        steps.push(format!("{name} {time}"));
    }
    if let Some(hidden @ 2..) = steps.len().checked_sub(2 * AT_EACH_END) {
        let middle = AT_EACH_END..AT_EACH_END + hidden;
        steps.splice(middle, [format!("{hidden} more")]);
    }
    steps.join(" > ")
}

async fn attempts(client: &Client, args: &Args) -> Result<Vec<Attempt>, Error> {
    all_pages(client, &args.run, async |run, cursor| {
        let filter = AttemptFilter {
            step: args.step.clone(),
            item: None,
            limit: Some(MAX_PAGE),
            cursor,
        };
        client.attempts(run, &filter).await
    })
    .await
}

async fn tasks(client: &Client, args: &Args) -> Result<Vec<Task>, Error> {
    all_pages(client, &args.run, async |run, cursor| {
        let filter = TaskFilter {
            step: args.step.clone(),
            state: None,
            limit: Some(MAX_PAGE),
            cursor,
        };
        client.tasks(run, &filter).await
    })
    .await
}

/// `fetch` is given the run's id, since `last` could come to mean another run between two pages.
async fn all_pages<T>(
    client: &Client,
    run: &str,
    fetch: impl AsyncFn(&str, Option<String>) -> Result<Page<T>, Error>,
) -> Result<Vec<T>, Error> {
    let id = client.run(run).await?.summary.id.to_string();
    let mut all = fetch(&id, None).await?;
    while all.next.is_some() {
        let page = fetch(&id, all.next).await?;
        all.items.extend(page.items);
        all.next = page.next;
    }
    Ok(all.items)
}

fn attempt_table(attempts: &[Attempt]) -> String {
    let heading = [
        "STEP",
        "ITEM",
        "ATTEMPT",
        "RANK",
        "STATE",
        "CPU",
        "PEAK MEMORY",
        "READ",
        "WRITTEN",
    ];
    let table = Table::new(heading, attempts.iter().map(attempt_row));
    table.optional("RANK").render()
}

fn attempt_row(attempt: &Attempt) -> [String; 9] {
    let usage = attempt.usage.unwrap_or_default();
    [
        attempt.step.clone(),
        attempt.item.to_string(),
        attempt.number.to_string(),
        format::or_blank(attempt.rank),
        attempt.state.name().to_owned(),
        format::or_blank(attempt.usage.map(|it| format::seconds(it.cpu_seconds))),
        size(usage.peak_memory),
        size(usage.bytes_read),
        size(usage.bytes_written),
    ]
}

fn size(bytes: u64) -> String {
    format::or_blank((bytes > 0).then_some(ByteSize(bytes)))
}

/// The tasks, and then the ranks of those that have any.
fn task_tables(step: &str, tasks: &[Task]) -> String {
    let heading = ["ITEM", "STATE", "TIME", "OPTIONS", "RESULT"];
    let mut shown = Table::new(heading, tasks.iter().map(task_row)).render();
    let gangs = tasks.iter().map(|task| match tasks.len() {
        1 => (step.to_owned(), &task.status.ranks[..]),
        _ => (format!("{step}[{}]", task.item), &task.status.ranks[..]),
    });
    shown.extend(ranks::table(gangs).map(|table| format!("\n\n{table}")));
    shown
}

fn task_row(task: &Task) -> [String; 5] {
    let status = &task.status;
    let state = match status.cached {
        true => "cached",
        false => status.state.name(),
    };
    let why = status.error.clone().or_else(|| status.reason.clone());
    let mut result = why.unwrap_or_else(|| format::metrics(&status.metrics));
    if status.measured.as_ref().is_some_and(|it| it.gave_up) {
        result += " (stopped early)";
    }
    [
        task.item.to_string(),
        state.to_owned(),
        format::seconds(status.seconds),
        format::options(&task.options),
        result,
    ]
}

use anyhow::Result;
use bytesize::ByteSize;
use millrace_api::{Attempt, AttemptFilter, Run, Task, TaskFilter, Usage, limits::MAX_PAGE};
use millrace_client::Client;

use crate::{
    output::{self, Format, format, ranks, summary, table::Table, text},
    session::Session,
};

/// Show a run's steps and metrics, or one step's tasks
///
/// While a step with `workers` runs, each rank is listed with its clock and the rank that it waits for.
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
        let list =
            async |session: &Session| attempts(&session.client, &args.run, args.step.clone()).await;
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
        let render = |attempts: &Vec<Attempt>| {
            Table::new(heading, attempts.iter().map(attempt_row))
                .optional("RANK")
                .render()
        };
        return args.format.print(&Session::with(list).await?, render);
    }
    if let Some(step) = &args.step {
        let tasks =
            Session::with(async |session| tasks(&session.client, &args.run, step).await).await?;
        let heading = ["ITEM", "STATE", "TIME", "OPTIONS", "RESULT"];
        return args.format.print(&tasks, |tasks| {
            let name = |task: &Task| {
                if tasks.len() > 1 {
                    format!("{step}[{}]", task.item)
                } else {
                    step.clone()
                }
            };
            let gangs = ranks::table(
                tasks
                    .iter()
                    .map(|task| (name(task), &task.status.ranks[..])),
            );
            let tasks = Table::new(heading, tasks.iter().map(row)).render();
            Vec::from_iter([tasks].into_iter().chain(gangs)).join("\n\n")
        });
    }
    let run = Session::with(async |session| Ok(session.client.run(&args.run).await?)).await?;
    args.format.print(&run, summary::of)?;
    if !args.format.json {
        if run.critical_path.len() > 1 {
            output::print(text::line(&format!(
                "critical path: {}",
                critical_path(&run)
            )))?;
        }
        summary::explain(&run);
    }
    Ok(())
}

/// The chain of steps that decided how long the run took. Of a long one, its ends.
fn critical_path(run: &Run) -> String {
    const AT_EACH_END: usize = 6;
    let timed =
        |name: &String| format!("{name} {}", format::seconds(run.steps[name].status.seconds));
    let mut steps: Vec<String> = run.critical_path.iter().map(timed).collect();
    if let Some(hidden @ 2..) = steps.len().checked_sub(2 * AT_EACH_END) {
        steps.splice(
            AT_EACH_END..AT_EACH_END + hidden,
            [format!("{hidden} more")],
        );
    }
    steps.join(" > ")
}

async fn attempts(client: &Client, run: &str, step: Option<String>) -> Result<Vec<Attempt>> {
    let run = client.run(run).await?.summary.id.to_string();
    let mut filter = AttemptFilter {
        step,
        item: None,
        limit: Some(MAX_PAGE),
        cursor: None,
    };
    let mut page = client.attempts(&run, &filter).await?;
    let mut attempts = page.items;
    while page.next.is_some() {
        filter.cursor = page.next;
        page = client.attempts(&run, &filter).await?;
        attempts.append(&mut page.items);
    }
    Ok(attempts)
}

fn attempt_row(
    Attempt {
        step,
        item,
        number,
        rank,
        state,
        usage,
        ..
    }: &Attempt,
) -> [String; 9] {
    let size = |bytes: u64| {
        if bytes > 0 {
            ByteSize(bytes).to_string()
        } else {
            String::new()
        }
    };
    let Usage {
        cpu_seconds,
        peak_memory,
        bytes_read,
        bytes_written,
    } = usage.unwrap_or_default();
    let cpu = usage
        .map(|_| format::seconds(cpu_seconds))
        .unwrap_or_default();
    let [item, number, state] = [
        item.to_string(),
        number.to_string(),
        state.name().to_owned(),
    ];
    let rank = rank.map(|rank| rank.to_string()).unwrap_or_default();
    [
        step.clone(),
        item,
        number,
        rank,
        state,
        cpu,
        size(peak_memory),
        size(bytes_read),
        size(bytes_written),
    ]
}

async fn tasks(client: &Client, run: &str, step: &str) -> Result<Vec<Task>> {
    // `last` could come to mean another run between two pages.
    let run = client.run(run).await?.summary.id.to_string();
    let mut filter = TaskFilter {
        step: Some(step.to_owned()),
        limit: Some(MAX_PAGE),
        ..TaskFilter::default()
    };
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

fn row(
    Task {
        item,
        options,
        status,
        ..
    }: &Task,
) -> [String; 5] {
    let state = if status.cached {
        "cached"
    } else {
        status.state.name()
    };
    let result = status
        .error
        .clone()
        .or_else(|| status.reason.clone())
        .unwrap_or_else(|| format::metrics(&status.metrics));
    [
        item.to_string(),
        state.to_owned(),
        format::seconds(status.seconds),
        format::options(options),
        result,
    ]
}

use anyhow::Result;
use millrace_api::{LogFilter, LogLine, Run, limits::MAX_PAGE};
use millrace_client::Client;

use crate::{
    output::{self, events, format, text},
    session::Session,
};

const FOLLOW_WAIT_MS: u64 = 10_000;

/// Print what a run's steps logged
///
/// Each line starts with its step: `train[3]#2` is the second attempt at item 3 of a sweep, and
/// `train:1` is rank 1 of a gang.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  millrace logs last train -f\n  millrace logs 3f2a --search \
        warning --tail 20"
)]
pub(crate) struct Args {
    /// An id, a unique prefix of one, or `last`
    run: String,
    /// Only this step's lines
    step: Option<String>,
    /// Go on printing until the run ends
    #[arg(short, long)]
    follow: bool,
    /// Only this task of a sweep, counted from 0
    #[arg(long, value_name = "N", requires = "step")]
    item: Option<u32>,
    /// Only this rank of a step with `workers`, counted from 0
    #[arg(long, value_name = "N")]
    rank: Option<u16>,
    /// Only lines that hold this text, in any case
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Start with the last N lines
    #[arg(short = 'n', long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_PAGE)))]
    tail: Option<u32>,
    /// Start each line with its time
    #[arg(short, long)]
    timestamps: bool,
    /// Print a JSON object for each line
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(args: Args) -> Result<()> {
    Session::with(async |session| print_lines(&session.client, &args).await).await
}

async fn print_lines(client: &Client, args: &Args) -> Result<()> {
    let run = client.run(&args.run).await?;
    let id = run.summary.id.to_string();
    let mut filter = LogFilter {
        step: args.step.clone(),
        item: args.item,
        rank: args.rank,
        search: args.search.clone(),
        tail: args.tail.map(|_| true),
        limit: args.tail.or(Some(MAX_PAGE)),
        wait_ms: args.follow.then_some(FOLLOW_WAIT_MS),
        ..LogFilter::default()
    };
    loop {
        let request = async || client.logs(&id, &filter).await;
        let logs = if args.follow {
            Client::through_outage(request, &|event| events::show(event, false)).await?
        } else {
            request().await?
        };
        if !logs.lines.is_empty() {
            let lines = logs.lines.iter().map(|line| show(line, &run, args));
            output::print(lines.collect::<Result<Vec<_>>>()?.join("\n"))?;
        }
        if logs.done || (!args.follow && (logs.lines.is_empty() || args.tail.is_some())) {
            return Ok(());
        }
        filter.after = Some(logs.next);
        filter.tail = None;
        filter.limit = Some(MAX_PAGE);
    }
}

fn show(line: &LogLine, run: &Run, args: &Args) -> Result<String> {
    Ok(if args.json {
        text::json(&serde_json::to_string(line)?)
    } else if args.timestamps {
        format!("{:.3} {}", line.at, format::log_line(line, run))
    } else {
        format::log_line(line, run)
    })
}

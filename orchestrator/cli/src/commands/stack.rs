use anyhow::{Result, ensure};
use millrace_api::{StackDump, StackQuery};

use crate::{
    output::{Format, text},
    session::ask,
};

/// Show where a running step is now
///
/// Prints the stack of each busy thread, plugins' functions included, or for `exec` the tree of its
/// processes. The step goes on.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  millrace stack last train")]
pub(crate) struct Args {
    /// An id, a unique prefix of one, or `last`
    run: String,
    /// A step that is running
    step: String,
    /// One task of a sweep, counted from 0
    #[arg(long, value_name = "N")]
    item: Option<u32>,
    /// One rank of a step with `workers`, counted from 0
    #[arg(long, value_name = "N")]
    rank: Option<u16>,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let Args { item, rank, .. } = args;
    let query = StackQuery { item, rank };
    let dumps = ask(async |client| client.stacks(&args.run, &args.step, &query).await).await?;
    args.format.print(&dumps, |dumps| {
        text::block(&Vec::from_iter(dumps.iter().map(render)).join("\n\n"))
    })?;
    let has_answer = dumps.iter().any(|dump| dump.stacks.is_some());
    ensure!(has_answer, "no executor answered");
    Ok(())
}

fn render(dump: &StackDump) -> String {
    let mut shown = format!("task {}, attempt {}", dump.item, dump.attempt);
    shown.extend(dump.rank.map(|rank| format!(", rank {rank}")));
    shown += &format!(", on {}; ", dump.executor);
    match &dump.progress {
        Some(progress) => {
            shown += &format!("last progress: {} {}", progress.phase, progress.done);
            shown.extend(progress.total.map(|total| format!(" of {total}")));
        }
        None => shown += "no progress yet",
    }
    let stacks = dump.stacks.as_deref();
    let stacks = stacks.unwrap_or("its executor did not answer");
    format!("{shown}\n{}", stacks.trim_end())
}

use anyhow::{Result, ensure};
use millrace_api::{StackDump, StackQuery};
use millrace_contract::Progress;

use crate::{
    output::{Format, text},
    session::Session,
};

/// Show where a running step is now
///
/// Prints the stack of each busy thread, plugins' functions included, or for `exec` the tree of its processes.
/// The step goes on.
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

pub(super) async fn run(
    Args {
        run,
        step,
        item,
        rank,
        format,
    }: Args,
) -> Result<()> {
    let query = StackQuery { item, rank };
    let dumps =
        Session::with(async |session| Ok(session.client.stacks(&run, &step, &query).await?))
            .await?;
    format.print(&dumps, |dumps| {
        text::block(&dumps.iter().map(render).collect::<Vec<_>>().join("\n\n"))
    })?;
    ensure!(
        dumps.iter().any(|dump| dump.stacks.is_some()),
        "no executor answered"
    );
    Ok(())
}

fn render(
    StackDump {
        item,
        attempt,
        rank,
        executor,
        progress,
        stacks,
    }: &StackDump,
) -> String {
    let progress = progress.as_ref().map_or_else(
        || "no progress yet".to_owned(),
        |Progress { phase, done, total }| {
            format!(
                "last progress: {phase} {done}{}",
                total
                    .map(|total| format!(" of {total}"))
                    .unwrap_or_default()
            )
        },
    );
    let stacks = stacks.as_deref().unwrap_or("its executor did not answer");
    let rank = rank
        .map(|rank| format!(", rank {rank}"))
        .unwrap_or_default();
    format!(
        "task {item}, attempt {attempt}{rank}, on {executor}; {progress}\n{}",
        stacks.trim_end()
    )
}

use std::path::PathBuf;

use anyhow::{Result, bail};
use millrace_api::{ProfileFormat, ProfileQuery};

use crate::{exit::Invalid, output, session::ask};

/// Save where the time of a run or a step went, as a flame graph or folded stacks
///
/// Every attempt of 50 ms or more has a wall-clock profile, with plugins' functions and waiting in
/// it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace profile last --to run.svg           Open it in a browser to zoom and search
  millrace profile last/train --to train.folded")]
pub(crate) struct Args {
    /// A run, or one of its steps
    #[arg(value_name = "RUN[/STEP]")]
    source: String,
    /// Only this rank of a step with `workers`, counted from 0
    #[arg(long, value_name = "N")]
    rank: Option<u16>,
    /// A .svg or .folded file
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
}

pub(super) async fn run(Args { source, rank, to }: Args) -> Result<()> {
    let extension = to.extension().unwrap_or_default().to_ascii_lowercase();
    let format = match extension.to_str() {
        Some("svg") => ProfileFormat::Svg,
        Some("folded") => ProfileFormat::Folded,
        _ => bail!(Invalid("--to must name a .svg or .folded file".to_owned())),
    };
    let (run, step) = match source.split_once('/') {
        Some((run, step)) => (run, Some(step.to_owned())),
        None => (&*source, None),
    };
    let query = ProfileQuery { step, rank, format };
    output::save(
        &to,
        ask(async |client| client.profile(run, &query).await).await?,
    )?;
    output::note_line(format!("wrote {}", to.display()));
    Ok(())
}

use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use millrace_api::{Collect, Collected, Retention};

use crate::{
    output::{Format, format::counted},
    session::Session,
};

/// Remove old runs, logs and stored results
///
/// What a registered model, a pushed plugin or a live run needs is always kept. With MILLRACE_SERVER, the defaults
/// are that server's own settings.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  millrace gc --dry-run\n  millrace gc --keep-artifacts 7d")]
pub(crate) struct Args {
    /// Count what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    keep: Keep,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Retention")]
pub(super) struct Keep {
    /// How long ended runs are kept [default: 90d]
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    keep_runs: Option<u32>,
    /// How long their logs are kept [default: 30d]
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    keep_logs: Option<u32>,
    /// How long tables, models and cached results are kept after their last use [default: 30d]
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    keep_artifacts: Option<u32>,
    /// How long an upload is kept while no run names it [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = seconds)]
    grace: Option<u32>,
}

impl Keep {
    pub(super) fn retention(&self) -> Retention {
        Retention::default().except(self.asked())
    }

    fn asked(&self) -> Collect {
        Collect {
            runs_seconds: self.keep_runs,
            logs_seconds: self.keep_logs,
            artifacts_seconds: self.keep_artifacts,
            grace_seconds: self.grace,
            dry_run: false,
        }
    }
}

pub(super) async fn run(args: Args) -> Result<()> {
    let collect = Collect { dry_run: args.dry_run, ..args.keep.asked() };
    let collected =
        Session::with(async |session| Ok(session.client.collect_garbage(&collect).await?)).await?;
    args.format.print(&collected, |&Collected { runs, log_lines, cache_entries, objects, bytes }| {
        format!(
            "{} {}, {}, {} and {} ({})",
            if args.dry_run { "would remove" } else { "removed" },
            counted(runs as usize, "run"),
            counted(log_lines as usize, "log line"),
            counted(cache_entries as usize, "cached result"),
            counted(objects as usize, "object"),
            ByteSize(bytes),
        )
    })
}

/// Longer than a step's time limits may be, since records are often kept for years.
fn seconds(text: &str) -> Result<u32, &'static str> {
    let span = if text == "0" { Ok(jiff::Span::new()) } else { text.parse::<jiff::Span>() };
    let duration = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours())).ok();
    let seconds =
        duration.and_then(|duration| Duration::try_from(duration).ok()).map(|duration| duration.as_secs());
    seconds
        .filter(|&seconds| seconds <= Retention::FOR_EVER.into())
        .map(|seconds| seconds as u32)
        .ok_or("write it as 12h or 30d, up to 18250d")
}

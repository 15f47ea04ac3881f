use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use millrace_api::{Claimed, Collect, Collected, Retention};

use crate::{
    output::{
        Format,
        format::{self, counted},
        text,
    },
    session::ask,
};

/// Remove old runs, logs and stored results
///
/// What a registered model, a pushed plugin or a live run needs is always kept, and so is what
/// another database claims in the same store. With MILLRACE_SERVER, the defaults are that server's
/// own settings.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  millrace gc --dry-run\n  millrace gc --keep-artifacts 7d")]
pub(crate) struct Args {
    /// Count what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// First drop this claim, of a database that no longer uses the store
    #[arg(long, value_name = "CLAIM", conflicts_with = "dry_run")]
    forget: Vec<String>,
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
    let collect = Collect {
        dry_run: args.dry_run,
        ..args.keep.asked()
    };
    let collected = ask(async |client| {
        for id in &args.forget {
            client.forget_claim(id).await?;
        }
        client.collect_garbage(&collect).await
    });
    let collected = collected.await?;
    args.format
        .print(&collected, |it| describe(it, args.dry_run))
}

fn describe(collected: &Collected, dry_run: bool) -> String {
    let mut lines = vec![format!(
        "{} {}, {}, {} and {} ({})",
        if dry_run { "would remove" } else { "removed" },
        counted(collected.runs as usize, "run"),
        counted(collected.log_lines as usize, "log line"),
        counted(collected.cache_entries as usize, "cached result"),
        counted(collected.objects as usize, "object"),
        ByteSize(collected.bytes),
    )];
    lines.extend(collected.claimed.iter().map(describe_claim));
    text::block(&lines.join("\n"))
}

fn describe_claim(claim: &Claimed) -> String {
    let Claimed { id, holder, .. } = claim;
    let objects = counted(claim.objects as usize, "object");
    let bytes = ByteSize(claim.bytes);
    let advice = match claim.since {
        Some(since) => format!(
            "its claim dates from {}, and `millrace gc` on it renews that; if it is gone",
            format::time(since)
        ),
        None => "once every database that used the store has run `millrace gc` with this release"
            .to_owned(),
    };
    format!(
        "kept {objects} ({bytes}) that {holder} may need\n  {advice}: millrace gc --forget {id}"
    )
}

/// Longer than a step's time limits may be, since records are often kept for years.
fn seconds(text: &str) -> Result<u32, &'static str> {
    const HINT: &str = "write it as 12h or 30d, up to 18250d";
    if text == "0" {
        return Ok(0);
    }
    let span: jiff::Span = text.parse().or(Err(HINT))?;
    let duration = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours());
    let duration = duration.and_then(Duration::try_from).or(Err(HINT))?;
    match duration.as_secs().try_into() {
        Ok(seconds @ ..=Retention::FOR_EVER) => Ok(seconds),
        _ => Err(HINT),
    }
}

use anyhow::{Context, Result};
use millrace_api::Backfill;

use super::schedule::{Edge, TimeArg};
use crate::{
    exit::Invalid,
    output::{self, Format, format::counted},
    session::Session,
};

/// Start a saved pipeline once for each past tick of its schedule
///
/// Both ends count, and a tick that already has a run gets no other. It prints the ids of the new runs.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace backfill nightly --from 2027-01-01 --to 2027-01-31
  millrace backfill hourly --from 2027-01-01T06:00:00Z --to 2027-01-01T12:00:00Z

A time without an offset is in the schedule's time zone, and a date stands for that whole day.")]
pub(crate) struct Args {
    /// The saved pipeline
    name: String,
    /// The earliest tick
    #[arg(long, value_name = "TIME")]
    from: TimeArg,
    /// The latest tick
    #[arg(long, value_name = "TIME")]
    to: TimeArg,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let done = Session::with(async |session| {
        let saved = session
            .client
            .pipelines()
            .await?
            .into_iter()
            .find(|saved| saved.name == args.name);
        let unknown = || {
            Invalid(format!(
                "no saved pipeline `{}` has a schedule; see `millrace schedule list`",
                args.name
            ))
        };
        let zone = saved
            .and_then(|saved| saved.schedule)
            .with_context(unknown)?
            .timezone;
        let range = Backfill {
            from: args.from.resolve(&zone, Edge::Start)?,
            to: args.to.resolve(&zone, Edge::End)?,
        };
        Ok(session.client.backfill(&args.name, &range).await?)
    });
    let done = done.await?;
    if args.format.json {
        return output::print_json(&done);
    }
    output::note(format!(
        "started {}; {} already had one",
        counted(done.runs.len(), "run"),
        counted(done.existing, "tick")
    ));
    done.runs
        .iter()
        .try_for_each(|id| output::print(id.to_string()))
}

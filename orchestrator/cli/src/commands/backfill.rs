use anyhow::{Result, bail};
use millrace_api::Backfill;

use super::schedule::{Edge, TimeArg};
use crate::{
    exit::Invalid,
    output::{self, Format, format::counted},
    session::Session,
};

/// Start a saved pipeline once for each past tick of its schedule
///
/// Both ends count, and a tick that already has a run gets no other. It prints the ids of the new
/// runs.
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
        let name = &args.name;
        let pipelines = session.client.pipelines().await?;
        let saved = pipelines.into_iter().find(|saved| saved.name == *name);
        let Some(schedule) = saved.and_then(|saved| saved.schedule) else {
            bail!(Invalid(format!(
                "no saved pipeline `{name}` has a schedule; see `millrace schedule list`"
            )));
        };
        let range = Backfill {
            from: args.from.resolve(&schedule.timezone, Edge::Start)?,
            to: args.to.resolve(&schedule.timezone, Edge::End)?,
        };
        Ok(session.client.backfill(name, &range).await?)
    });
    let done = done.await?;
    if args.format.json {
        return output::print_json(&done);
    }
    let runs = counted(done.runs.len(), "run");
    let ticks = counted(done.existing, "tick");
    output::note(format!("started {runs}; {ticks} already had one"));
    for id in done.runs {
        output::print(id.to_string())?;
    }
    Ok(())
}

use std::str::FromStr;

use anyhow::{Context, Result};
use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time},
};
use millrace_api::{Pipeline, Run, StartPipeline};
use millrace_client::Client;
use millrace_pipeline::{cron::Schedule, file::Outline};

use crate::{
    exit::Invalid,
    output::{self, Format, format},
    pipeline_args::ParamArgs,
    session::{Session, ask},
};

/// Try a cron line; list, pause, resume and start saved pipelines
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace schedule next '0 3 * * MON-FRI' --timezone Europe/Paris -n 3
  millrace schedule pause nightly")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the next times that a cron line fires, in UTC
    #[command(
        after_help = "Example:\n  millrace schedule next '0 3 * * MON-FRI' --timezone \
            Europe/Paris -n 3"
    )]
    Next {
        /// Five fields, as in a crontab; quote them
        cron: String,
        /// The time zone that the line is read in
        #[arg(long, value_name = "ZONE", default_value = "UTC")]
        timezone: String,
        /// Count from this time [default: now]
        #[arg(long, value_name = "TIME")]
        after: Option<TimeArg>,
        /// How many times to print
        #[arg(short = 'n', long, value_name = "N", default_value_t = 5)]
        count: usize,
    },
    /// List the pipelines saved by `millrace apply`
    #[command(after_help = "Example:\n  millrace schedule list --json")]
    List(Format),
    /// Stop a saved pipeline's schedule from firing
    #[command(after_help = "Example:\n  millrace schedule pause nightly")]
    Pause {
        /// A pipeline saved by `millrace apply`
        name: String,
    },
    /// Let a paused schedule fire again
    #[command(after_help = "Example:\n  millrace schedule resume nightly")]
    Resume {
        /// A pipeline saved by `millrace apply`
        name: String,
    },
    /// Start a saved pipeline now, and print the run's id
    #[command(after_help = "Example:\n  millrace schedule start nightly -p data=june.parquet")]
    #[command(mut_arg("pairs", ParamArgs::on_server))]
    Start {
        /// A pipeline saved by `millrace apply`
        name: String,
        #[command(flatten)]
        params: ParamArgs,
        #[command(flatten)]
        format: Format,
    },
}

pub(super) async fn run(args: Args) -> Result<()> {
    match args.command {
        Command::Next {
            cron,
            timezone,
            after,
            count,
        } => {
            let mut schedule = Schedule::new(&cron);
            schedule.timezone = timezone;
            print_ticks(&schedule, after, count)
        }
        Command::List(format) => {
            let saved = ask(Client::pipelines).await?;
            let heading = ["PIPELINE", "REVISION", "SCHEDULE", "NEXT", "NOTE"];
            format.table(&saved, heading, row)
        }
        Command::Pause { name } => set_paused(&name, true).await,
        Command::Resume { name } => set_paused(&name, false).await,
        Command::Start {
            name,
            params,
            format,
        } => {
            let run = Session::with(async |session| start(session, &name, params).await).await?;
            format.print(&run, |run| run.summary.id.to_string())
        }
    }
}

fn print_ticks(schedule: &Schedule, after: Option<TimeArg>, count: usize) -> Result<()> {
    // This comes first for its better account of a wrong time zone.
    let mut ticks = schedule.ticks_after(Timestamp::now()).map_err(Invalid)?;
    if let Some(after) = after {
        let after = after.resolve(&schedule.timezone, Edge::Start)?;
        ticks = schedule.ticks_after(after).map_err(Invalid)?;
    }
    for tick in ticks.take(count) {
        output::print(tick.to_string())?;
    }
    Ok(())
}

async fn start(session: &Session, name: &str, params: ParamArgs) -> Result<Run> {
    let pipelines = session.client.pipelines().await?;
    let saved = pipelines.iter().find(|saved| saved.name == name);
    let source = saved.map_or("", |saved| &saved.source);
    let outline = Outline::of(source, &*session.home.builtins());
    let mut start = StartPipeline::default();
    for (param, text) in params.pairs {
        let value = outline.parse_param(&param, &text);
        start.params.insert(param, value);
    }
    Ok(session.client.start_pipeline(name, &start).await?)
}

async fn set_paused(name: &str, paused: bool) -> Result<()> {
    let saved = ask(async |client| client.set_paused(name, paused).await).await?;
    output::print_line(match saved.next.first() {
        _ if paused => format!("{name} is paused"),
        Some(&tick) => format!("{name} fires next at {}", format::time(tick)),
        None => format!("{name} has no schedule"),
    })
}

fn row(saved: &Pipeline) -> [String; 5] {
    let schedule = saved.schedule.as_ref();
    let next = match saved.next.first() {
        _ if saved.paused => "paused".to_owned(),
        next => format::or_blank(next.copied().map(format::time)),
    };
    [
        saved.name.clone(),
        saved.revision.to_string(),
        format::or_blank(schedule.map(|it| format!("{} ({})", it.cron, it.timezone))),
        next,
        format::or_blank(saved.last_skip.as_ref()),
    ]
}

/// A time as typed, which may still need a time zone.
#[derive(Clone, Copy)]
pub(super) enum TimeArg {
    Instant(Timestamp),
    WallClock(DateTime),
    Day(Date),
}

/// Which end of a whole day is meant.
#[derive(Clone, Copy)]
pub(super) enum Edge {
    Start,
    End,
}

impl TimeArg {
    pub(super) fn resolve(self, zone: &str, edge: Edge) -> Result<Timestamp> {
        let wall_clock = match (self, edge) {
            (Self::Instant(instant), _) => return Ok(instant),
            (Self::WallClock(time), _) => time,
            (Self::Day(day), Edge::Start) => day.to_datetime(Time::MIN),
            (Self::Day(day), Edge::End) => day.at(23, 59, 59, 0),
        };
        let zoned = wall_clock
            .in_tz(zone)
            .with_context(|| Invalid(format!("{wall_clock} is not a time in {zone}")))?;
        Ok(zoned.timestamp())
    }
}

impl FromStr for TimeArg {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = match text.parse() {
            Ok(instant) => Ok(Self::Instant(instant)),
            Err(_) if text.contains(['T', 't', ' ']) => text.parse().map(Self::WallClock),
            Err(_) => text.parse().map(Self::Day),
        };
        parsed.map_err(|_| "write it as 2027-01-31 or 2027-01-31T03:00:00Z")
    }
}

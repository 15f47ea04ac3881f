use std::str::FromStr;

use anyhow::{Context, Result};
use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time},
};
use millrace_api::{Pipeline, StartPipeline};
use millrace_pipeline::{cron::Schedule, file::Outline};

use crate::{
    exit::Invalid,
    output::{self, Format, format, table::Table, text},
    pipeline_file::ParamArgs,
    session::Session,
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
        after_help = "Example:\n  millrace schedule next '0 3 * * MON-FRI' --timezone Europe/Paris -n 3"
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
            let schedule = Schedule {
                timezone,
                ..Schedule::new(&cron)
            };
            let ticks_after = |after| schedule.ticks_after(after).map_err(Invalid);
            // This comes first for its better account of a wrong time zone.
            let mut ticks = ticks_after(Timestamp::now())?;
            if let Some(after) = after {
                ticks = ticks_after(after.resolve(&schedule.timezone, Edge::Start)?)?;
            }
            ticks
                .take(count)
                .try_for_each(|tick| output::print(tick.to_string()))
        }
        Command::List(format) => {
            let saved =
                Session::with(async |session| Ok(session.client.pipelines().await?)).await?;
            let heading = ["PIPELINE", "REVISION", "SCHEDULE", "NEXT", "NOTE"];
            format.print(&saved, |saved| {
                Table::new(heading, saved.iter().map(row)).render()
            })
        }
        Command::Pause { name } => set_paused(&name, true).await,
        Command::Resume { name } => set_paused(&name, false).await,
        Command::Start {
            name,
            params,
            format,
        } => {
            let run = Session::with(async |session| {
                let saved = session
                    .client
                    .pipelines()
                    .await?
                    .into_iter()
                    .find(|saved| saved.name == name);
                let outline = Outline::of(
                    saved.as_ref().map_or("", |saved| &saved.source),
                    &*session.home.builtins(),
                );
                let params = params
                    .pairs
                    .iter()
                    .map(|(name, text)| (name.clone(), outline.parse_param(name, text)));
                let start = StartPipeline {
                    params: params.collect(),
                    no_cache: false,
                };
                Ok(session.client.start_pipeline(&name, &start).await?)
            });
            format.print(&run.await?, |run| run.summary.id.to_string())
        }
    }
}

async fn set_paused(name: &str, paused: bool) -> Result<()> {
    let saved =
        Session::with(async |session| Ok(session.client.set_paused(name, paused).await?)).await?;
    output::print(text::line(&match saved.next.first() {
        _ if paused => format!("{name} is paused"),
        Some(&tick) => format!("{name} fires next at {}", format::time(tick)),
        None => format!("{name} has no schedule"),
    }))
}

fn row(saved: &Pipeline) -> [String; 5] {
    let schedule = saved
        .schedule
        .as_ref()
        .map(|schedule| format!("{} ({})", schedule.cron, schedule.timezone));
    let next = if saved.paused {
        Some("paused".to_owned())
    } else {
        saved.next.first().copied().map(format::time)
    };
    let [schedule, next, note] =
        [schedule, next, saved.last_skip.clone()].map(Option::unwrap_or_default);
    [
        saved.name.clone(),
        saved.revision.to_string(),
        schedule,
        next,
        note,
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
        let local = || {
            if text.contains(['T', 't', ' ']) {
                text.parse().map(Self::WallClock)
            } else {
                text.parse().map(Self::Day)
            }
        };
        text.parse()
            .map(Self::Instant)
            .or_else(|_| local())
            .map_err(|_| "write it as 2027-01-31 or 2027-01-31T03:00:00Z")
    }
}

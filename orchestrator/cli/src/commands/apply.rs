use anyhow::Result;
use millrace_api::Pipeline;
use millrace_pipeline::cron::Schedule;

use crate::{
    output::{self, Format, text},
    pipeline_args::{ParamArgs, PipelineArgs, explain},
    session::Session,
};

/// Save a pipeline under its name, and start its schedule
///
/// Only its plugins are uploaded. Its data paths are looked up under the server's data root at each
/// run, so a nightly run sees new data.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  millrace apply nightly.yaml -p data=incoming/today.parquet")]
#[command(mut_arg("pairs", ParamArgs::on_server))]
pub(crate) struct Args {
    #[command(flatten)]
    pipeline: PipelineArgs,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let mut file = args.pipeline.load()?;
    let saved = Session::with(async |session| {
        let saved = session.client.save(&mut file).await;
        let saved = explain(&file, saved)?;
        if session.inside.is_some() && saved.schedule.is_some() {
            output::note("the schedule fires only while `millrace server` runs on this database");
        }
        Ok(saved)
    });
    args.format.print(&saved.await?, describe)
}

fn describe(saved: &Pipeline) -> String {
    let mut shown = format!("saved {} as revision {}\n", saved.name, saved.revision);
    if let Some(Schedule { cron, timezone, .. }) = &saved.schedule {
        let paused = if saved.paused {
            ", once it is resumed"
        } else {
            ""
        };
        shown += &format!("`{cron}` in {timezone} fires next{paused}:\n");
        for tick in &saved.next {
            shown += &match tick.in_tz(timezone) {
                Ok(local) => format!("  {tick}  {}\n", local.strftime("%a %H:%M %Z")),
                Err(_) => format!("  {tick}\n"),
            };
        }
    }
    text::block(&shown)
}

use anyhow::Result;
use millrace_api::Pipeline;

use super::submit::with_plugins;
use crate::{
    output::{self, Format, text},
    pipeline_file::{ParamArgs, PipelineArgs},
    session::Session,
};

/// Save a pipeline under its name, and start its schedule
///
/// Only its plugins are uploaded. Its data paths are looked up under the server's data root at each run, so a
/// nightly run sees new data.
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
        let submission = with_plugins(&session.client, &mut file, true).await?;
        let saved = session
            .client
            .apply(&submission)
            .await
            .map_err(|error| file.explain(error))?;
        if session.inside.is_some() && saved.schedule.is_some() {
            output::note("the schedule fires only while `millrace server` runs on this database");
        }
        Ok(saved)
    });
    args.format.print(&saved.await?, describe)
}

fn describe(saved: &Pipeline) -> String {
    let mut lines = vec![format!(
        "saved {} as revision {}",
        saved.name, saved.revision
    )];
    if let Some(schedule) = &saved.schedule {
        let paused = if saved.paused {
            ", once it is resumed"
        } else {
            ""
        };
        lines.push(format!(
            "`{}` in {} fires next{paused}:",
            schedule.cron, schedule.timezone
        ));
        lines.extend(
            saved
                .next
                .iter()
                .map(|&tick| match tick.in_tz(&schedule.timezone) {
                    Ok(local) => format!("  {tick}  {}", local.strftime("%a %H:%M %Z")),
                    Err(_) => format!("  {tick}"),
                }),
        );
    }
    text::block(&lines.join("\n"))
}

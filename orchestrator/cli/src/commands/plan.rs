use anyhow::Result;
use millrace_api::{Forecast, Foreseen, StepForecast, Submission};

use crate::{
    output::{Format, format::counted, table::Table},
    pipeline_file::PipelineArgs,
    session::Session,
    transfer::{Inputs, upload_plugins},
};

/// Show which steps would run, and why they are not cached
#[derive(clap::Args)]
#[command(after_help = "Example:\n  millrace plan churn.yaml -p num_leaves=63")]
pub(crate) struct Args {
    #[command(flatten)]
    pipeline: PipelineArgs,
    #[command(flatten)]
    format: Format,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let mut file = args.pipeline.load()?;
    let forecast = Session::with(async |session| {
        let submission = if session.inside.is_some() {
            file.local_submission(None)?
        } else {
            let uploads = Inputs::find(&mut file, |_| true)?.hash().await?;
            let plugins = upload_plugins(&file, &session.client).await?;
            Submission {
                uploads,
                plugins,
                download: true,
                ..file.submission()
            }
        };
        session
            .client
            .plan(&submission)
            .await
            .map_err(|error| file.explain(error))
    });
    args.format.print(&forecast.await?, describe)
}

fn describe(forecast: &Forecast) -> String {
    let table = Table::new(
        ["STEP", "USES", "ACTION", "WHY"],
        forecast.steps.iter().map(row),
    );
    let to_run = forecast
        .steps
        .iter()
        .filter(|step| step.action == Foreseen::Run)
        .count();
    format!(
        "{}\n\n{to_run} of {} would run",
        table.render(),
        counted(forecast.steps.len(), "step")
    )
}

fn row(step: &StepForecast) -> [String; 4] {
    let action = match step.action {
        Foreseen::Cached => "cached",
        Foreseen::Run => "run",
        Foreseen::Skip => "skip",
    };
    let tasks = step
        .tasks
        .filter(|&tasks| tasks > 1)
        .map(|tasks| format!("{} of {tasks} tasks cached", step.cached_tasks));
    let why: Vec<String> = step.reason.clone().into_iter().chain(tasks).collect();
    [
        step.name.clone(),
        step.uses.clone(),
        action.to_owned(),
        why.join("; "),
    ]
}

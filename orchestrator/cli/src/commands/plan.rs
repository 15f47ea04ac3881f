use anyhow::Result;
use millrace_api::{Forecast, Foreseen, StepForecast};

use crate::{
    output::{Format, format::counted, table::Table},
    pipeline_args::{PipelineArgs, explain},
    session::Session,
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
        if session.inside.is_some() {
            let submission = file.local_submission(None)?;
            return explain(&file, session.client.plan(&submission).await);
        }
        let forecast = session.client.forecast(&mut file).await;
        explain(&file, forecast)
    });
    args.format.print(&forecast.await?, describe)
}

fn describe(Forecast { steps, .. }: &Forecast) -> String {
    let table = Table::new(["STEP", "USES", "ACTION", "WHY"], steps.iter().map(row)).render();
    let to_run = steps.iter().filter(|step| step.action == Foreseen::Run);
    let all = counted(steps.len(), "step");
    format!("{table}\n\n{} of {all} would run", to_run.count())
}

fn row(step: &StepForecast) -> [String; 4] {
    let action = match step.action {
        Foreseen::Cached => "cached",
        Foreseen::Run => "run",
        Foreseen::Skip => "skip",
    };
    let mut why = Vec::from_iter(step.reason.clone());
    if let Some(tasks @ 2..) = step.tasks {
        why.push(format!("{} of {tasks} tasks cached", step.cached_tasks));
    }
    [
        step.name.clone(),
        step.uses.clone(),
        action.to_owned(),
        why.join("; "),
    ]
}

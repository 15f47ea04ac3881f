use anyhow::Result;
use millrace_api::Submission;
use uuid::Uuid;

use crate::{
    follow::Display, home::variable, local_run, machine::Capacity, output::note,
    pipeline_file::PipelineArgs, session::Session,
};

/// Run a pipeline on this machine
///
/// Steps whose options and inputs have not changed come from the cache. Ctrl-C cancels the run.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace run churn.yaml
  millrace run churn.yaml -p data=june.parquet -p num_leaves=63
  millrace run churn.yaml --json | jq .steps.report.metrics

Exit status: 0 succeeded, 1 failed, 2 invalid file or call, 3 rejected by a gate, 130 cancelled.")]
pub(crate) struct Args {
    #[command(flatten)]
    pipeline: PipelineArgs,
    /// Run every step, whatever the cache holds
    #[arg(long)]
    no_cache: bool,
    #[command(flatten)]
    display: Display,
    #[command(flatten)]
    capacity: Capacity,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let file = args.pipeline.load()?;
    if variable("MILLRACE_SERVER").is_some() && !args.display.quiet {
        note(
            "this run is local, and MILLRACE_SERVER will not see it; `millrace submit` runs it there",
        );
    }
    let session = Session::start(None).await?;
    let run = session.run(async |session| {
        let submit = async |executor| {
            let submission = Submission {
                no_cache: args.no_cache,
                ..file.local_submission(Some(executor))?
            };
            // Its errors come with the refusal below.
            if let Some(checked) = session
                .client
                .validate(&submission)
                .await
                .ok()
                .filter(|it| it.valid)
            {
                file.show(&checked.diagnostics);
            }
            let key = Uuid::new_v4().to_string();
            session
                .client
                .submit(&submission, &key)
                .await
                .map_err(|error| file.explain(error))
        };
        local_run::own(session, &args.capacity, &args.display, submit).await
    });
    args.display.conclude(&run.await?)
}

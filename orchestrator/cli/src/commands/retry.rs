use std::env;

use anyhow::{Result, ensure};
use millrace_api::Retry;
use millrace_client::{Existing, PipelineFile};

use crate::{
    exit::Invalid,
    follow::{Display, Left},
    local_run,
    machine::Capacity,
    output::format,
    pipeline_args::{ParamArgs, explain},
    session::Session,
    signals::Interrupts,
};

/// Go on with a run that failed, or run part of one again
///
/// Alone, it reopens the same run and keeps the steps that succeeded. With --from or -p it starts a
/// new run, which takes over the results that are not affected; that works on a run that succeeded
/// too.
///
/// A relative path given with -p starts at the working directory, or at the server's data root if
/// the run was scheduled or submitted with --server-paths. With --wait, the pipeline's own relative
/// paths are downloaded into the working directory, where they replace no file.
#[derive(clap::Args)]
#[command(
    mut_arg("pairs", |arg| arg.help("Set a parameter")),
    after_help = "Examples:\n  millrace retry last\n  millrace retry 3f2a --from train -p \
        num_leaves=63"
)]
pub(crate) struct Args {
    /// An id, a unique prefix of one, or `last`
    run: String,
    /// Run this step and all that follows it again, whatever the cache holds
    #[arg(long, value_name = "STEP")]
    from: Option<String>,
    #[command(flatten)]
    params: ParamArgs,
    /// Follow a submitted run to its end, as a local one always is
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    display: Display,
    #[command(flatten)]
    capacity: Capacity,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let left = Session::with(async |session| retry(session, &args).await).await?;
    args.display.conclude(left)
}

async fn retry(session: &Session, args: &Args) -> Result<Left> {
    let client = &session.client;
    let display = &args.display;
    let original = client.run(&args.run).await?.summary.id;
    let id = original.to_string();
    let stored = client.source(&id).await?;
    let mut file = args.params.set_in(PipelineFile::from_text(
        format!("run {}", format::short(original)),
        stored.source.clone(),
        env::current_dir()?,
        &*session.home.builtins(),
    ))?;
    if stored.base.is_some() {
        return retry_local(session, &id, &file, args).await;
    }

    let show = display.events();
    let mut retry = client.prepare_retry(&mut file, &stored, &show).await?;
    retry.from = args.from.clone();
    let run = explain(&file, client.retry(&id, &retry).await)?;
    if !args.wait {
        return Ok(Left::Running(run));
    }
    let run = display.follow(client, &run, Interrupts::catch()?).await?;
    let downloaded = display.download(session, &file, &run, Existing::Keep).await;
    Ok(Left::Ended(run, downloaded))
}

/// Has this command's own executor adopt the run.
async fn retry_local(
    session: &Session,
    id: &str,
    file: &PipelineFile,
    args: &Args,
) -> Result<Left> {
    let advice =
        "it reads files on the machine that ran it, so retry it there, without MILLRACE_SERVER";
    let elsewhere = Invalid(format!("{} is a local run: {advice}", file.name));
    ensure!(session.inside.is_some(), elsewhere);
    let adopt = async |executor| {
        let retry = Retry {
            from: args.from.clone(),
            params: file.params.clone(),
            executor: Some(executor),
            ..Retry::default()
        };
        explain(file, session.client.retry(id, &retry).await)
    };
    local_run::own(session, &args.capacity, &args.display, adopt).await
}

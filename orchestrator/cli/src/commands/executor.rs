use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use millrace_api::ExecutorId;
use millrace_executor::{Config, Executor};
use tokio_util::sync::CancellationToken;

use crate::{
    exit::{Exit, Invalid},
    home::Home,
    machine::{Capacity, Policy},
    output::note,
    session::remote_client,
    signals::Interrupts,
};

/// Take work from a server and run it on this machine
///
/// It needs no database and no shared disk. On SIGTERM it takes no more work and lets its steps
/// finish.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  export MILLRACE_SERVER=https://millrace.example.org:7878 MILLRACE_TOKEN=...
  millrace executor --cpu 16 --memory 48GiB --resource gpu=1

A step that is granted the secret NAME gets this process's MILLRACE_SECRET_NAME.")]
pub(crate) struct Args {
    /// The name to show for it [default: the host's name and the process id]
    #[arg(long)]
    name: Option<String>,
    /// Join as this executor, run the one task that it was launched for, and exit. For Kubernetes
    /// Jobs
    #[arg(long, value_name = "ID")]
    dedicated: Option<ExecutorId>,
    #[command(flatten)]
    capacity: Capacity,
    #[command(flatten)]
    policy: Policy,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let advice = "set MILLRACE_SERVER to the server's address, and MILLRACE_TOKEN to a token \
        with the role `executor`";
    let client = remote_client()?.with_context(|| Invalid(advice.to_owned()))?;
    let home = Home::create()?;
    let mut config = args
        .policy
        .shared_executor(&args.capacity, &client, &home)?;
    config.spec.name = args.name.unwrap_or(config.spec.name);
    config.spec.dedicated = args.dedicated.is_some();
    config.id = args.dedicated.unwrap_or(config.id);
    work_until_interrupted(vec![config], Interrupts::catch()?).await
}

/// The first interrupt drains the executors, and the second abandons their work to others.
pub(super) async fn work_until_interrupted(
    configs: Vec<Config>,
    mut interrupts: Interrupts,
) -> Result<()> {
    let drain = CancellationToken::new();
    let work = async |config| -> Result<()> {
        let Some(executor) = drain.run_until_cancelled(Executor::join(config)).await else {
            return Ok(());
        };
        Ok(tokio::spawn(executor?.run(drain.clone())).await??)
    };
    let all_work = async {
        let ended = try_join_all(configs.into_iter().map(work)).await?;
        // A server may have no executor of its own.
        if ended.is_empty() {
            drain.cancelled().await;
        }
        Ok(())
    };
    let interrupted_twice = async {
        interrupts.next().await;
        note("stopping once running steps have finished; interrupt again to stop at once");
        drain.cancel();
        interrupts.next().await;
    };
    tokio::select! {
        result = all_work => result,
        () = interrupted_twice => Err(Exit::CANCELLED.into()),
    }
}

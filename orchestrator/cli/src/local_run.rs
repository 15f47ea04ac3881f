//! A run that this command owns: its own executor does the work, and the run ends with the command.

use anyhow::{Context, Result, bail};
use millrace_api::{ExecutorId, Run};
use millrace_executor::Executor;
use tokio_util::sync::CancellationToken;

use crate::{
    follow::{Display, Left},
    machine::Capacity,
    session::Session,
    signals::Interrupts,
};

/// Starts an executor, has `start` hand it a run, and follows the run to its end.
pub(crate) async fn own(
    session: &Session,
    capacity: &Capacity,
    display: &Display,
    start: impl AsyncFnOnce(ExecutorId) -> Result<Run>,
) -> Result<Left> {
    let inside = session.inside.as_ref();
    let inside = inside.context("a local run needs the database; unset MILLRACE_SERVER")?;
    let config = capacity.private_executor(&session.client, &session.home);
    let id = config.id;
    let owner = inside.owners.register(&id.to_string())?;
    let executor = Executor::join(config).await?;
    let drain = CancellationToken::new();
    let mut working = tokio::spawn(executor.run(drain.clone()));

    let followed = async {
        let interrupts = Interrupts::catch()?;
        let run = start(id).await?;
        display.follow(&session.client, &run, interrupts).await
    };
    let run = tokio::select! {
        run = followed => run,
        stopped = &mut working => {
            stopped?.context("the executor stopped")?;
            bail!("the executor stopped before the run had ended");
        }
    };
    if run.is_err() {
        // Whatever is still running has no one left to report to.
        let _ = session.client.leave(id).await;
    }
    drain.cancel();
    if matches!(working.await, Ok(Ok(()))) {
        owner.forget();
    }
    Ok(Left::Ended(run?, Ok(())))
}

//! The private server and executor behind a Python process. They live in a child of it, so that it
//! needs no signal handlers or forks of ours, and workers stay warm from one run to the next.

use anyhow::{Context, Result, bail};
use millrace_artifacts::StoreAddress;
use millrace_executor::Executor;
use serde_json::json;
use tokio::io;
use tokio_util::sync::CancellationToken;

use crate::{machine::Capacity, output, session::Session, signals::Interrupts};

/// Print where to send local runs, and run them until standard input closes
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    capacity: Capacity,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let session = Session::private().await?;
    session
        .run(async |session| stand_by(session, &args.capacity).await)
        .await
}

async fn stand_by(session: &Session, capacity: &Capacity) -> Result<()> {
    let Session { client, home, .. } = session;
    let mut interrupts = Interrupts::catch()?;
    let inside = session.inside.as_ref();
    let inside = inside.context("the server did not start")?;
    let config = capacity.private_executor(client, home);
    let id = config.id;
    let owner = inside.owners.register(&id.to_string())?;
    let drain = CancellationToken::new();
    let mut working = tokio::spawn(Executor::join(config).await?.run(drain.clone()));

    // A bucket is reached through the server, which has the credentials.
    let store = match home.store_address() {
        StoreAddress::Folder(folder) => folder.to_str(),
        StoreAddress::Bucket { .. } => None,
    };
    let greeting = json!({"endpoint": client.endpoint(), "executor": id, "store": store});
    output::print(greeting.to_string())?;

    let (mut input, mut nowhere) = (io::stdin(), io::sink());
    tokio::select! {
        _ = io::copy(&mut input, &mut nowhere) => {}
        () = interrupts.next() => {}
        stopped = &mut working => {
            stopped?.context("the executor stopped")?;
            bail!("the executor stopped");
        }
    }
    // Whatever is still running has no one left to report to.
    let left = client.leave(id).await;
    drain.cancel();
    let _ = working.await;
    if left.is_ok() {
        owner.forget();
    }
    Ok(())
}

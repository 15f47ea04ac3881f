use anyhow::Result;
use millrace_api::Pool;
use millrace_pipeline::file::check_pool;

use crate::{
    output::{self, Format},
    session::Session,
};

/// List and set the limits that steps share through `pool`
///
/// A pool counts running tasks across all runs, and a gang as one. Until it is set, its limit is 1.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  millrace pool set warehouse 4")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the pools that have a limit or that a live run names
    #[command(after_help = "Example:\n  millrace pool list")]
    List(Format),
    /// Set a pool's limit. Lowering it stops nothing that is running
    #[command(after_help = "Example:\n  millrace pool set warehouse 4")]
    Set {
        /// The pool's name
        #[arg(value_parser = pool_name)]
        name: String,
        /// The most tasks at once. At 0 they all wait
        limit: u32,
    },
    /// Forget a pool's limit, so that it is 1 again
    #[command(after_help = "Example:\n  millrace pool remove warehouse")]
    Remove {
        /// The pool's name
        #[arg(value_parser = pool_name)]
        name: String,
    },
}

pub(super) async fn run(args: Args) -> Result<()> {
    Session::with(async |Session { client, .. }| match args.command {
        Command::List(format) => {
            let heading = ["NAME", "LIMIT", "RUNNING", "QUEUED"];
            format.table(&client.pools().await?, heading, row)
        }
        Command::Set { name, limit } => {
            client.set_pool(&name, limit).await?;
            output::print_line(format!("pool {name} has a limit of {limit}"))
        }
        Command::Remove { name } => {
            client.remove_pool(&name).await?;
            output::print_line(format!("removed the limit of pool {name}"))
        }
    })
    .await
}

fn pool_name(name: &str) -> Result<String, String> {
    check_pool(name).map(|()| name.to_owned())
}

fn row(pool: &Pool) -> [String; 4] {
    let limit = pool.limit.map(|limit| limit.to_string());
    [
        pool.name.clone(),
        limit.unwrap_or_else(|| "1 (not set)".to_owned()),
        pool.running.to_string(),
        pool.queued.to_string(),
    ]
}

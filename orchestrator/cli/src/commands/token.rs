use anyhow::Result;
use millrace_api::{NewToken, Role, Token};

use crate::{
    output::{self, Format, format},
    session::Session,
};

/// Create, list and revoke the tokens that a server accepts
///
/// With MILLRACE_SERVER this takes an admin's token. Without it, access to the database is enough.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  export MILLRACE_TOKEN=$(millrace token create ci --role operator)"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a new token. Only its hash is stored, so it cannot be shown again
    #[command(after_help = "Example:\n  millrace token create ci --role operator")]
    Create {
        /// What to call it in the list, and when revoking it
        name: String,
        /// viewer (reads and scores), operator (also runs and publishes), executor (takes work) or
        /// admin
        #[arg(long)]
        role: Role,
    },
    /// List the tokens' names and roles
    #[command(after_help = "Example:\n  millrace token list")]
    List(Format),
    /// Stop a token from working
    #[command(after_help = "Example:\n  millrace token revoke ci")]
    Revoke {
        /// The token's name
        name: String,
    },
}

pub(super) async fn run(args: Args) -> Result<()> {
    Session::with(async |Session { client, .. }| match args.command {
        Command::Create { name, role } => {
            output::print_line(client.create_token(&NewToken { name, role }).await?.token)
        }
        Command::List(format) => {
            let heading = ["NAME", "ROLE", "CREATED", "REVOKED"];
            format.table(&client.tokens().await?, heading, row)
        }
        Command::Revoke { name } => {
            client.revoke_token(&name).await?;
            output::print_line(format!("revoked {name}"))
        }
    })
    .await
}

fn row(token: &Token) -> [String; 4] {
    [
        token.name.clone(),
        token.role.to_string(),
        format::time(token.created_at),
        format::or_blank(token.revoked_at.map(format::time)),
    ]
}

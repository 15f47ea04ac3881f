use std::{
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Result, ensure};
use millrace_core::pipeline::parse_duration;
use millrace_server::{DEFAULT_LEASE, Shared, Tls};

use super::{executor::work_until_interrupted, gc::Keep};
use crate::{
    exit::Invalid,
    home::variable,
    machine::{Capacity, Policy},
    output::note,
    session::Session,
    signals::Interrupts,
};

const SHORTEST_LEASE: Duration = Duration::from_millis(100);

/// Serve the REST API, fire schedules, and run an executor
///
/// Several servers can share one database. The first start on a database prints an admin token.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace server --data-root /srv/data
  MILLRACE_DATABASE_URL=postgres://millrace@db/millrace millrace server --executors 0 \\
      --listen 0.0.0.0:7878 --tls-cert cert.pem --tls-key key.pem

Webhooks are signed with MILLRACE_WEBHOOK_SECRET.")]
pub(crate) struct Args {
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7878", value_parser = address)]
    listen: SocketAddr,
    /// How many executors to run in this process
    #[arg(long, value_name = "N", default_value_t = 1)]
    executors: u8,
    /// How long an executor may be silent before its work goes to others [default: 15s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    lease: Option<Duration>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Ask for no token; only on a loopback address
    #[arg(long)]
    no_auth: bool,
    /// A host that pipelines' webhooks may call
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_webhook: Vec<String>,
    /// Remove nothing, however old
    #[arg(long, conflicts_with_all = ["keep_runs", "keep_logs", "keep_artifacts", "grace"])]
    no_retention: bool,
    #[command(flatten)]
    policy: Policy,
    #[command(flatten)]
    capacity: Capacity,
    #[command(flatten)]
    keep: Keep,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let lease = args.lease.unwrap_or(DEFAULT_LEASE);
    ensure!(lease >= SHORTEST_LEASE, Invalid(format!("--lease must be at least {SHORTEST_LEASE:?}")));
    let is_private = args.listen.ip().is_loopback();
    ensure!(is_private || !args.no_auth, Invalid("--no-auth works only on a loopback address".to_owned()));
    let shared = Shared {
        listen: args.listen,
        tls: args.tls_cert.zip(args.tls_key).map(|(certificate, key)| Tls { certificate, key }),
        lease,
        data_root: args.policy.data_root()?,
        require_tokens: !args.no_auth,
        webhook_hosts: args.allow_webhook,
        webhook_secret: variable("MILLRACE_WEBHOOK_SECRET"),
        retention: (!args.no_retention).then(|| args.keep.retention()),
        owner: None,
    };
    let session = Session::start(Some(shared)).await?;
    session
        .run(async |Session { client, home, inside }| {
            let interrupts = Interrupts::catch()?;
            let server = inside.as_ref().map(|inside| &inside.server);
            // The token comes first, so that whoever waits for the address has seen it.
            if let Some(token) = server.and_then(|server| server.admin_token()) {
                note(format!("admin token: {token}"));
            }
            if let Some(url) = server.and_then(|server| server.url()) {
                note(format!("listening on {url}"));
            }
            let configs =
                (0..args.executors).map(|_| args.policy.shared_executor(&args.capacity, client, home));
            work_until_interrupted(configs.collect::<Result<_>>()?, interrupts).await
        })
        .await
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs()
        .ok()
        .and_then(|mut found| found.next())
        .ok_or("write it as HOST:PORT, such as 127.0.0.1:7878")
}

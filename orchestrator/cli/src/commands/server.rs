use std::{
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use millrace_kubernetes::Cluster;
use millrace_pipeline::file::parse_duration;
use millrace_server::{DEFAULT_LEASE, Launching, Shared, Tls};

use super::{executor::work_until_interrupted, gc::Keep};
use crate::{
    home::variable,
    machine::{Capacity, Policy},
    output::note,
    queries::QueryPolicy,
    session::Session,
    signals::Interrupts,
};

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
    #[command(flatten)]
    queries: QueryPolicy,
    #[command(flatten)]
    kubernetes: millrace_kubernetes::Flags,
    /// The most Jobs at once
    #[arg(
        long,
        value_name = "N",
        default_value_t = 100,
        help_heading = "Kubernetes"
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=10_000))]
    kubernetes_max_jobs: u32,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let mut launching = None;
    if let Some(settings) = args.kubernetes.settings(args.policy.allow_exec) {
        let launcher = Arc::new(Cluster::connect(settings).await?);
        let limit = args.kubernetes_max_jobs as usize;
        launching = Some(Launching { launcher, limit });
    }
    let tls = args.tls_cert.clone().zip(args.tls_key.clone());
    let shared = Shared {
        listen: args.listen,
        tls: tls.map(|(certificate, key)| Tls { certificate, key }),
        lease: args.lease.unwrap_or(DEFAULT_LEASE),
        data_root: args.policy.data_root()?,
        allow_cloud: args.policy.allow_cloud(),
        require_tokens: !args.no_auth,
        webhook_hosts: args.allow_webhook.clone(),
        webhook_secret: variable("MILLRACE_WEBHOOK_SECRET"),
        retention: (!args.no_retention).then(|| args.keep.retention()),
        launching,
        owner: None,
    };
    let session =
        Session::start(Some(shared), args.queries.limits(), args.policy.allow_exec).await?;
    session
        .run(async |session| serve(session, &args).await)
        .await
}

async fn serve(session: &Session, args: &Args) -> Result<()> {
    let interrupts = Interrupts::catch()?;
    if let Some(inside) = &session.inside {
        // The token comes first, so that whoever waits for the address has seen it.
        if let Some(token) = inside.server.admin_token() {
            note(format!("admin token: {token}"));
        }
        if let Some(url) = inside.server.url() {
            note(format!("listening on {url}"));
        }
    }
    let Session { client, home, .. } = session;
    let mut configs = Vec::new();
    for _ in 0..args.executors {
        let mut config = args.policy.shared_executor(&args.capacity, client, home)?;
        config.gang_address = config.gang_address.or_else(|| own_address(args.listen));
        configs.push(config);
    }
    work_until_interrupted(configs, interrupts).await
}

/// Other machines reach this server, so its executors' ranks can listen where it does.
fn own_address(listen: SocketAddr) -> Option<IpAddr> {
    if !listen.ip().is_unspecified() {
        return Some(listen.ip());
    }
    let system = rustix::system::uname();
    let host = system.nodename().to_string_lossy();
    let addresses = (&*host, 0).to_socket_addrs().ok()?;
    addresses.map(|it| it.ip()).find(|ip| !ip.is_loopback())
}

pub(super) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let first = text.to_socket_addrs().into_iter().flatten().next();
    first.ok_or("write it as HOST:PORT, such as 127.0.0.1:7878")
}

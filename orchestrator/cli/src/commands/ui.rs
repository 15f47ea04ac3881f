use std::{
    net::{Ipv4Addr, TcpListener},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use millrace_api::ExecutorId;
use millrace_server::{DEFAULT_LEASE, Owner, Shared};

use super::executor::work_until_interrupted;
use crate::{
    home::variable,
    machine::{Capacity, Policy},
    output::{note, print},
    queries::private_limits,
    session::Session,
    signals::Interrupts,
};

/// Beside a server's 7878. A steady port keeps bookmarks and the chosen theme.
const USUAL_PORT: u16 = 7879;

/// Open the web UI on local state, signed in
///
/// It listens on the loopback address until interrupted, and runs what is submitted or retried in
/// the browser. Unless --data-root is given, paths in a submitted pipeline lie under the working
/// directory. It fires no schedule. With MILLRACE_SERVER set, it only opens that server's address.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace ui
  millrace ui --no-open --port 8000")]
pub(crate) struct Args {
    /// The port to listen on [default: 7879, or any if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the address; otherwise $BROWSER or xdg-open opens it
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    policy: Policy,
    #[command(flatten)]
    capacity: Capacity,
}

pub(super) async fn run(args: Args) -> Result<()> {
    if let Some(servers) = variable("MILLRACE_SERVER") {
        crate::session::remote_client()?;
        let url = servers.split(',').next().unwrap_or_default().trim();
        args.open(url);
        return print(url);
    }
    let port = args.port.unwrap_or_else(|| {
        let is_free = TcpListener::bind((Ipv4Addr::LOCALHOST, USUAL_PORT)).is_ok();
        if is_free { USUAL_PORT } else { 0 }
    });
    let data_root = match args.policy.data_root()? {
        Some(root) => root,
        None => std::env::current_dir()?,
    };
    let owner = Owner::new(ExecutorId(uuid::Uuid::new_v4()));
    let shared = Shared {
        listen: (Ipv4Addr::LOCALHOST, port).into(),
        tls: None,
        lease: DEFAULT_LEASE,
        data_root: Some(data_root.clone()),
        allow_cloud: args.policy.allow_cloud(),
        require_tokens: true,
        webhook_hosts: Vec::new(),
        webhook_secret: None,
        retention: None,
        launching: None,
        owner: Some(owner.clone()),
    };
    let session = Session::start(Some(shared), private_limits(), args.policy.allow_exec).await?;
    session
        .run(async |session| serve(session, &args, &owner, data_root).await)
        .await
}

async fn serve(session: &Session, args: &Args, owner: &Owner, data_root: PathBuf) -> Result<()> {
    let Session { client, home, .. } = session;
    let interrupts = Interrupts::catch()?;
    let inside = session.inside.as_ref();
    let inside = inside.context("the server did not start")?;
    let url = inside.server.url().context("the server has no address")?;

    // One executor for what is submitted, and one that may do what `millrace run` may, for its
    // runs.
    let mut for_submitted = args.policy.shared_executor(&args.capacity, client, home)?;
    for_submitted.data_root = Some(data_root);
    let mut for_adopted = args.capacity.private_executor(client, home);
    for_adopted.id = owner.executor;
    let lock = inside.owners.register(&owner.executor.to_string())?;

    // A browser never sends the part after `#`, so no log holds it.
    print(format!("{url}/#token={}", owner.token))?;
    note("the address above signs you in; press Ctrl-C to stop");
    args.open(&format!("{url}/#token={}", owner.launch_code));
    work_until_interrupted(vec![for_submitted, for_adopted], interrupts).await?;
    lock.forget();
    Ok(())
}

impl Args {
    fn open(&self, url: &str) {
        if self.no_open {
            return;
        }
        let program = variable("BROWSER").unwrap_or_else(|| "xdg-open".to_owned());
        let browser = Command::new(&program)
            .arg(url)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // In a group of its own, Ctrl-C does not close the browser.
            .process_group(0)
            .spawn();
        match browser {
            Ok(mut child) => drop(std::thread::spawn(move || child.wait())),
            Err(error) => note(format!(
                "could not start {program} ({error}); open the address yourself"
            )),
        }
    }
}

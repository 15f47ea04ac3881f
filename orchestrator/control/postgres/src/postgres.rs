//! Runs `initdb` and `postgres`.

use std::{
    env,
    fs::{self, File},
    os::{fd::AsRawFd, unix::process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::{
    io::FdFlags,
    process::{Pid, Signal, set_parent_process_death_signal},
};

use crate::{
    account::Account,
    binaries, bundle,
    error::{During, Error},
    layout::{Layout, create_private_folder},
    sync,
};

pub(crate) const ROLE: &str = "millrace";

/// The wheel's build reads these too. They trust every connection, which is safe here: there is no TCP
/// port, and only this user can reach the socket.
const INITDB_OPTIONS: &str = include_str!("../initdb.options");

const DATA: &str = "data";
const NEW_DATA: &str = "data.new";
const SETTINGS: [&str; 5] = [
    "listen_addresses=",
    "port=5432",
    "max_connections=300",
    "jit=off",
    "log_checkpoints=off",
];

/// Recovery after a crash counts towards this.
const START_LIMIT: Duration = Duration::from_secs(300);
/// How long a server whose keeper was killed may take to get out of the way.
const PREDECESSOR_LIMIT: Duration = Duration::from_secs(10);
const STOP_LIMIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(2);
const LOG_LINES_SHOWN: usize = 10;

pub(crate) struct Postgres {
    binaries: PathBuf,
    account: Account,
    cluster: PathBuf,
    /// Inherited by Postgres, which reaches its data through `/proc/self/fd/N`: for root it runs as
    /// an unprivileged user, who cannot enter root's home.
    handle: File,
    log: PathBuf,
}

impl Postgres {
    /// Creates the cluster if there is none. `bundle` is copied into `scratch` if Postgres's account
    /// cannot reach it, as in a virtual environment under root's home.
    pub(crate) fn open(
        layout: &Layout,
        bundle: Option<&Path>,
        scratch: &Path,
    ) -> Result<Self, Error> {
        let cluster = layout.cluster();
        let mut binaries = binaries::find_with(bundle, &cluster.join(DATA))?;
        create_private_folder(&cluster)?;
        let account = Account::for_cluster(&cluster);
        account.make_owner_of_tree(&cluster)?;
        let bundle = bundle.filter(|bundle| binaries.starts_with(bundle));
        if let Some(bundle) = bundle
            && !account.can_run(&binaries.join("postgres"))
        {
            let copy = scratch.join("programs");
            bundle::copy_programs(bundle, &copy).during("copy Postgres to", &copy)?;
            binaries = copy.join("bin");
        }
        account.make_owner_of(scratch)?;
        let handle = File::open(&cluster).during("open", &cluster)?;
        rustix::io::fcntl_setfd(&handle, FdFlags::empty())
            .map_err(Into::into)
            .during("share", &cluster)?;

        let postgres = Self {
            binaries,
            account,
            cluster,
            handle,
            log: layout.log(),
        };
        if !postgres.cluster.join(DATA).exists() {
            postgres.initialise(bundle)?;
        }
        Ok(postgres)
    }

    /// Returns once the server takes connections. It shuts down if this thread ends.
    pub(crate) fn start(&self, sockets: &Path) -> Result<Child, Error> {
        let began = Instant::now();
        let pid_file = self.cluster.join(DATA).join("postmaster.pid");
        let program = self.binaries.join("postgres");
        loop {
            let mut command = self.command(&program, DATA)?;
            command.arg("-k").arg(sockets);
            command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
            let mut server = command.spawn().during("run", &program)?;
            while is_running(&mut server) && began.elapsed() < START_LIMIT {
                if is_ready(&pid_file, server.id()) {
                    return Ok(server);
                }
                thread::sleep(POLL);
            }
            stop(&mut server);
            if !pid_file.exists() || began.elapsed() > PREDECESSOR_LIMIT {
                return Err(self.failure("start"));
            }
            thread::sleep(50 * POLL);
        }
    }

    /// Works in a folder of its own, so that a cluster is either whole or absent.
    fn initialise(&self, bundle: Option<&Path>) -> Result<(), Error> {
        let new = self.cluster.join(NEW_DATA);
        let data = self.cluster.join(DATA);
        if new.exists() {
            fs::remove_dir_all(&new).during("remove", &new)?;
        }
        if let Some(bundle) = bundle {
            create_private_folder(&new)?;
            bundle::unpack_cluster(bundle, &new).during("unpack a database into", &new)?;
            self.account.make_owner_of_tree(&new)?;
        } else {
            let program = self.binaries.join("initdb");
            let mut command = self.command(&program, NEW_DATA)?;
            let status = command.args(INITDB_OPTIONS.lines()).status();
            if !status.during("run", &program)?.success() {
                return Err(self.failure("create"));
            }
        }
        sync::tree(&new).during("sync", &new)?;
        fs::rename(&new, &data).during("create", &data)?;
        self.handle.sync_all().during("sync", &self.cluster)
    }

    fn command(&self, program: &Path, data: &str) -> Result<Command, Error> {
        let cluster = match self.account {
            Account::Own => self.cluster.clone(),
            Account::Unprivileged { .. } => {
                format!("/proc/self/fd/{}", self.handle.as_raw_fd()).into()
            }
        };
        let log = File::create(&self.log).during("create", &self.log)?;
        let mut command = Command::new(program);
        command
            .arg("-D")
            .arg(cluster.join(data))
            .env_clear()
            // The one zone that Postgres knows on a machine with no time zone files.
            .env("TZ", "GMT")
            .envs(env::vars_os().filter(|(name, _)| name == "PATH" || name == "LD_LIBRARY_PATH"))
            .stdin(Stdio::null())
            .stdout(log.try_clone().during("share", &self.log)?)
            .stderr(log);
        self.account.apply_to(&mut command);
        // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::INT))?)) };
        Ok(command)
    }

    fn failure(&self, action: &'static str) -> Error {
        let log = String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned();
        let lines: Vec<&str> = log.lines().filter(|line| !line.is_empty()).collect();
        let last = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
        Error::Postgres {
            action,
            log: format!("{last}\n(from {})", self.log.display()),
        }
    }
}

/// A fast shutdown, then an immediate one, which the next start recovers from.
pub(crate) fn stop(server: &mut Child) {
    for signal in [Signal::INT, Signal::QUIT] {
        let began = Instant::now();
        if is_running(server) {
            let _ = rustix::process::kill_process(Pid::from_child(server), signal);
        }
        while is_running(server) && began.elapsed() < STOP_LIMIT {
            thread::sleep(POLL);
        }
    }
}

pub(crate) fn is_running(server: &mut Child) -> bool {
    matches!(server.try_wait(), Ok(None))
}

/// The first line of the file is the server's process id, and the eighth its state.
fn is_ready(pid_file: &Path, pid: u32) -> bool {
    let text = fs::read_to_string(pid_file).unwrap_or_default();
    let line = |index| text.lines().nth(index).map(str::trim);
    line(0) == Some(&pid.to_string()) && line(7) == Some("ready")
}

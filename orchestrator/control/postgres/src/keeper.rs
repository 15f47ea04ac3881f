//! The process that Postgres belongs to. No command can own it, since any of them may be killed
//! while others go on.

use std::{
    env,
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Child,
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

use crate::{
    error::{During, Error},
    layout::{Layout, Lock},
    postgres::{self, Postgres},
};

pub(crate) const READY: &str = "ready";

const FOLDER_PREFIX: &str = "millrace-pg-";
const SOCKET: &str = ".s.PGSQL.5432";

const POLL: Duration = Duration::from_millis(100);
/// Long enough for the next command of a script to find the cluster up.
const LINGER: Duration = Duration::from_millis(500);
/// A socket's whole path must fit in 107 bytes.
const LONGEST_SOCKET_PARENT: usize = 70;

/// Starts Postgres, says so on standard output, and stops it once no command has a share in it.
///
/// `bundle` is the folder of a Postgres that came with millrace. It is preferred to any other, unless
/// another major version made the cluster.
pub fn keep(home: &Path, bundle: Option<&Path>) -> Result<(), Error> {
    // Ctrl-C in the terminal of the command that started the cluster must not reach it.
    let _ = rustix::process::setsid();
    let keeper = Keeper::start(home, bundle);
    // The command may be gone by now. The cluster then stops by the usual rule.
    let _ = match &keeper {
        Ok(_) => answer(READY),
        Err(error) => answer(&error.to_string()),
    };
    keeper?.watch()
}

struct Keeper {
    postgres: Postgres,
    server: Child,
    sockets: TempDir,
    /// Released before `change`, so that a waiting command never takes a stopped cluster for a
    /// running one.
    _kept: Lock,
    users: Lock,
    change: Lock,
}

impl Keeper {
    fn start(home: &Path, bundle: Option<&Path>) -> Result<Self, Error> {
        let layout = Layout::create(home)?;
        let users = layout.users_lock()?;
        let change = layout.change_lock()?;
        let kept = layout.keeper_lock()?;
        kept.acquire()?;

        if let Ok(stale) = fs::read_to_string(&kept.path) {
            remove_if_abandoned(Path::new(&stale));
        }
        let sockets = socket_folder()?;
        fs::write(&kept.path, sockets.path().as_os_str().as_encoded_bytes())
            .during("write", &kept.path)?;
        let postgres = Postgres::open(&layout, bundle, sockets.path())?;
        let server = postgres.start(sockets.path())?;
        Ok(Self {
            postgres,
            server,
            sockets,
            _kept: kept,
            users,
            change,
        })
    }

    fn watch(mut self) -> Result<(), Error> {
        let mut last_used = Instant::now();
        loop {
            thread::sleep(POLL);
            let has_died = !postgres::is_running(&mut self.server);
            if self.users.is_held()? {
                last_used = Instant::now();
            }
            if !has_died && last_used.elapsed() < LINGER {
                continue;
            }
            self.change.acquire()?;
            if !self.users.is_held()? {
                postgres::stop(&mut self.server);
                return Ok(());
            }
            if has_died {
                self.server = self.postgres.start(self.sockets.path())?;
            }
            self.change.release()?;
        }
    }
}

/// Also lets go of the starting command's pipe and lock.
fn answer(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout();
    let written = write!(stdout, "{text}").and_then(|()| stdout.flush());
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    written
}

/// A keeper that was killed leaves its folder behind. One that still has a socket is in use, perhaps
/// by the home that this one is a copy of.
fn remove_if_abandoned(sockets: &Path) {
    let name = sockets.file_name().unwrap_or_default().to_string_lossy();
    if name.starts_with(FOLDER_PREFIX) && !sockets.join(SOCKET).exists() {
        let _ = fs::remove_dir_all(sockets);
    }
}

/// `/tmp` comes first: `TMPDIR` may be long, or out of reach of Postgres's account.
fn socket_folder() -> Result<TempDir, Error> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(FOLDER_PREFIX);
    builder.permissions(Permissions::from_mode(0o700));
    let usual = Path::new("/tmp");
    let fallback = env::temp_dir();
    let mut created = builder.tempdir_in(usual);
    if created.is_err() && fallback.as_os_str().len() <= LONGEST_SOCKET_PARENT {
        created = builder.tempdir_in(fallback);
    }
    created.during("create a folder in", usual)
}

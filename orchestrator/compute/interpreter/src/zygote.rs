//! The warm interpreter, from the host's side.

use std::{
    env,
    ffi::OsString,
    io::{self, IoSlice, Read},
    mem::MaybeUninit,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Arc, OnceLock},
};

use millrace_contract::Failure;
use parking_lot::Mutex;
use rustix::{
    io::retry_on_intr,
    net::{
        self, AddressFamily, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags,
        SocketType,
    },
};
use serde::Deserialize;
use serde_json::json;

use crate::packages::Packages;

/// As many as `guard.Channels` has.
pub(crate) const CHANNELS: usize = 5;

const MAX_GREETING_BYTES: usize = 64 << 10;

/// Runs the first packet. The working folder leaves the path first, as it may hold a `json.py`.
const COMMAND: &str =
    "import os, sys; sys.path[:] = filter(None, sys.path); exec(os.read(0, 1 << 16))";

const BOOT: &str = include_str!("../python/boot.py");

/// Each comes after those that it imports.
const MODULES: [(&str, &str); 9] = [
    ("errors", include_str!("../python/_millrace/errors.py")),
    ("frames", include_str!("../python/_millrace/frames.py")),
    ("named", include_str!("../python/_millrace/named.py")),
    ("imports", include_str!("../python/_millrace/imports.py")),
    ("project", include_str!("../python/_millrace/project.py")),
    ("stacks", include_str!("../python/_millrace/stacks.py")),
    ("session", include_str!("../python/_millrace/session.py")),
    ("guard", include_str!("../python/_millrace/guard.py")),
    ("zygote", include_str!("../python/_millrace/zygote.py")),
];

static HOST: OnceLock<PathBuf> = OnceLock::new();

/// Dropping it ends the interpreter, but not the sessions that were forked from it.
pub(crate) struct Zygote {
    /// The folder of its requirements.
    pub overlay: Option<PathBuf>,
    pub executable: PathBuf,
    /// It has PyPI's package of uv.
    pub has_uv: bool,
    pub packages: Arc<Packages>,
    socket: OwnedFd,
    process: Mutex<Child>,
}

#[derive(Deserialize)]
struct Greeting {
    version: String,
    executable: PathBuf,
    sites: Vec<PathBuf>,
    has_uv: bool,
}

/// Names the interpreter that this process runs in, if it is one. Only the first call counts.
pub fn set_host(python: PathBuf) {
    let _ = HOST.set(python);
}

/// The Python that runs users' code: `MILLRACE_PYTHON`, else the host, else `python3` on the `PATH`.
pub fn python() -> PathBuf {
    let named = env::var_os("MILLRACE_PYTHON").filter(|name| !name.is_empty());
    let chosen = named.map(PathBuf::from).or_else(|| HOST.get().cloned());
    chosen.unwrap_or_else(|| "python3".into())
}

/// The variables of this process that are for uv alone. An index's URL may hold a password, so
/// users' code must not inherit them.
pub fn installer_variables() -> impl Iterator<Item = OsString> {
    let names = env::vars_os().map(|(name, _)| name);
    names.filter(|name| name.as_encoded_bytes().starts_with(b"UV_"))
}

impl Zygote {
    pub(crate) fn start(overlay: Option<PathBuf>) -> Result<Self, Failure> {
        let python = python();
        let unusable = |why: &str| {
            Failure::error(format!(
                "could not start Python as `{}`: {why}; name another with MILLRACE_PYTHON",
                python.display()
            ))
        };
        let (socket, mut process) = spawn(&python).map_err(|error| unusable(&error.to_string()))?;
        let Ok(greeting) = greet(&socket, overlay.as_deref()) else {
            return Err(unusable(&last_words(&mut process)));
        };
        process.stderr = None;
        Ok(Self {
            overlay,
            executable: greeting.executable,
            has_uv: greeting.has_uv,
            packages: Arc::new(Packages::new(greeting.version, greeting.sites)),
            socket,
            process: Mutex::new(process),
        })
    }

    /// False once it has died, or a package that it may have imported has changed.
    pub(crate) fn is_usable(&self) -> bool {
        self.is_alive() && self.packages.are_unchanged()
    }

    /// Asks for a session on these channels. Whether that worked shows only on them.
    pub(crate) fn fork(
        &self,
        preload: &[&str],
        source: &str,
        channels: [BorrowedFd<'_>; CHANNELS],
    ) -> io::Result<()> {
        let request = json!([preload, source]).to_string();
        let request = [IoSlice::new(request.as_bytes())];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(CHANNELS))];
        let mut rights = SendAncillaryBuffer::new(&mut space);
        rights.push(SendAncillaryMessage::ScmRights(&channels));
        retry_on_intr(|| net::sendmsg(&self.socket, &request, &mut rights, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    /// Also false in a fork of the host, whose child it is not.
    fn is_alive(&self) -> bool {
        matches!(self.process.lock().try_wait(), Ok(None))
    }
}

impl Drop for Zygote {
    fn drop(&mut self) {
        if self.is_alive() {
            let process = self.process.get_mut();
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

fn spawn(python: &Path) -> io::Result<(OwnedFd, Child)> {
    let packets = SocketType::SEQPACKET;
    let (ours, theirs) = net::socketpair(AddressFamily::UNIX, packets, SocketFlags::CLOEXEC, None)?;
    let mut command = Command::new(python);
    command
        .args(["-u", "-c", COMMAND])
        // The order of a set of texts would otherwise differ from run to run.
        .env("PYTHONHASHSEED", "0")
        .stdin(theirs)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        // A terminal's Ctrl-C is for the host to act on.
        .process_group(0);
    // A worker is told its threads in this way. Libraries read theirs when they are imported.
    if let Some(threads) = env::var_os("RAYON_NUM_THREADS") {
        command.env("OMP_NUM_THREADS", &threads);
        command.env("POLARS_MAX_THREADS", &threads);
    }
    for name in installer_variables() {
        command.env_remove(name);
    }
    Ok((ours, command.spawn()?))
}

fn greet(socket: &OwnedFd, overlay: Option<&Path>) -> io::Result<Greeting> {
    let overlay = overlay.map(|folder| folder.to_string_lossy());
    let order = json!({"modules": MODULES, "overlay": overlay}).to_string();
    for packet in [BOOT, &order] {
        retry_on_intr(|| net::send(socket, packet.as_bytes(), SendFlags::NOSIGNAL))?;
    }
    let mut greeting = vec![0; MAX_GREETING_BYTES];
    let len = retry_on_intr(|| rustix::io::read(socket, &mut greeting[..]))?;
    Ok(serde_json::from_slice(&greeting[..len])?)
}

/// Of an interpreter that has closed its socket without a greeting.
fn last_words(process: &mut Child) -> String {
    let mut printed = Vec::new();
    if let Some(mut stderr) = process.stderr.take() {
        let _ = stderr.read_to_end(&mut printed);
    }
    let status = process.wait();
    match (
        String::from_utf8_lossy(&printed).trim().lines().last(),
        status,
    ) {
        (Some(line), _) => line.to_owned(),
        (None, Ok(status)) => format!("it ended at once ({status})"),
        (None, Err(error)) => error.to_string(),
    }
}

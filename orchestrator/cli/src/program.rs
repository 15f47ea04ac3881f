//! How millrace starts more of itself: as the binary, or through the Python that has loaded it.

use std::{
    ffi::OsString,
    fs::File,
    io,
    os::{fd::AsRawFd, unix::process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use millrace_worker::WorkerCommand;
use rustix::io::{FdFlags, fcntl_setfd};

/// Still this very program after an upgrade has replaced its file.
const THIS_BINARY: &str = "/proc/self/exe";

/// Loads the extension from the descriptor in the first argument, and nothing else of the package.
const BOOTSTRAP: &str = "\
    import os, sys; \
    from importlib.machinery import ExtensionFileLoader, ModuleSpec; \
    os.set_inheritable(int(sys.argv[1]), False); \
    loader = ExtensionFileLoader('_native', '/proc/self/fd/' + sys.argv[1]); \
    native = loader.create_module(ModuleSpec(loader.name, loader, origin=loader.path)); \
    loader.exec_module(native); \
    native.main(sys.argv[2:])";

static HOST: OnceLock<Host> = OnceLock::new();

/// The Python that has loaded millrace as an extension.
struct Host {
    interpreter: PathBuf,
    /// Children inherit it, so they run this very library after an upgrade has replaced its file.
    library: File,
    postgres: PathBuf,
}

/// Says that this code is the extension `library`, which `interpreter` has loaded. Only the first
/// call counts.
pub fn set_host(interpreter: PathBuf, library: &Path) -> io::Result<()> {
    let host = Host {
        interpreter,
        library: File::open(library)?,
        postgres: library.with_file_name("_postgres"),
    };
    fcntl_setfd(&host.library, FdFlags::empty())?;
    millrace_interpreter::set_host(host.interpreter.clone());
    HOST.get_or_init(|| host);
    Ok(())
}

pub(crate) fn worker(compiled: PathBuf) -> WorkerCommand {
    let mut worker = this_program();
    worker.args.extend(["worker".into(), compiled.into()]);
    worker
}

pub(crate) fn keeper(home: &Path) -> Command {
    let this = this_program();
    let mut keeper = Command::new(this.program);
    keeper.arg0(this.name).args(this.args);
    keeper.arg("keep-postgres").arg(home);
    keeper.args(HOST.get().map(|host| &host.postgres));
    keeper
}

/// All that comes before a subcommand.
fn this_program() -> WorkerCommand {
    let Some(host) = HOST.get() else {
        return WorkerCommand {
            program: THIS_BINARY.into(),
            name: "millrace".into(),
            args: Vec::new(),
            python: None,
        };
    };
    let library = host.library.as_raw_fd().to_string();
    // Without the working folder, PYTHON* variables and site-packages, it starts fast and alike
    // everywhere.
    let args = ["-I", "-S", "-c", BOOTSTRAP, &library];
    WorkerCommand {
        program: host.interpreter.clone(),
        // Python finds its standard library by this.
        name: host.interpreter.clone().into(),
        args: args.map(OsString::from).into(),
        python: Some(millrace_interpreter::python()),
    }
}

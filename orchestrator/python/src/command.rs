//! The `millrace` command, inside Python.

use std::{
    ffi::OsString,
    iter,
    path::{self, PathBuf},
    process::{self, ExitCode},
};

use pyo3::prelude::*;

/// Adds `main` to `module`, and has millrace start its other processes through this interpreter.
pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(main, module)?)?;
    // Those processes load the library without importing it, and start no more of their kind.
    let Some(library) = module.getattr_opt("__file__")? else {
        return Ok(());
    };
    let library = path::absolute(library.extract::<PathBuf>()?)?;
    Ok(millrace::set_host(interpreter(module.py())?, &library)?)
}

fn interpreter(python: Python<'_>) -> PyResult<PathBuf> {
    let sys = python.import("sys")?;
    let executable = sys.getattr("executable")?;
    if executable.is_truthy()? {
        return executable.extract();
    }
    // A program that embeds Python may leave it empty.
    let prefix: PathBuf = sys.getattr("exec_prefix")?.extract()?;
    Ok(prefix.join("bin/python3"))
}

/// Runs the `millrace` command with these arguments, and ends the process with its status.
#[pyfunction]
fn main(arguments: Vec<OsString>) {
    restore_signals();
    let code = millrace::main(iter::once("millrace".into()).chain(arguments));
    // `ExitCode` does not give up its number.
    let number = (0..=u8::MAX).find(|number| ExitCode::from(*number) == code);
    process::exit(number.map_or(1, i32::from))
}

/// Undoes what Python does at its start. It also ignores SIGPIPE, but so does any Rust binary.
fn restore_signals() {
    // SAFETY: neither disposition runs any code of this process.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_DFL);
        // A shell starts a background job with it ignored, and Python leaves that alone.
        if libc::signal(libc::SIGINT, libc::SIG_IGN) != libc::SIG_IGN {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
        }
    }
}

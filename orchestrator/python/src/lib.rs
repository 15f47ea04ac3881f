//! `millrace._native`: what the Python package in `sdk/python` cannot do in Python.
//!
//! `command` is the `millrace` command, and the rest serves the package's client. Workers load this
//! library too, so loading it must import nothing and start no thread.

mod command;
mod connection;
mod error;
mod frames;
mod model;
mod per_process;
mod rows;
mod submission;
mod threads;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    command::register(module)?;
    module.add_class::<connection::Connection>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<submission::Submission>()?;
    module.add_function(wrap_pyfunction!(frames::draft, module)?)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}

//! `millrace._native`: what the Python package in `sdk/python` cannot do in Python.

mod command;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    command::register(module)?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))
}

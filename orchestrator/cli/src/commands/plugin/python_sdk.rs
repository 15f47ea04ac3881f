//! The part of the Python package that plugins use. The client and its extension are left out,
//! since neither can run in WebAssembly.

use std::{fs, path::Path};

use anyhow::{Context, Result};

macro_rules! source {
    ($path:literal) => {
        source!($path as $path)
    };
    ($path:literal as $name:literal) => {
        (
            $name,
            include_str!(concat!("../../../../../sdk/python/millrace/", $path)),
        )
    };
}

const FILES: &[(&str, &str)] = &[
    source!("_plugin_sdk.py" as "__init__.py"),
    source!("_guest/__init__.py"),
    source!("_guest/common.py"),
    source!("_guest/metric.py"),
    source!("_guest/task.py"),
    source!("_guest/trainer.py"),
    source!("_guest/transform.py"),
    source!("_guest/wire.py"),
    source!("batch.py"),
    source!("build.py"),
    source!("errors.py"),
    source!("host.py"),
    source!("kinds.py"),
    source!("options.py"),
    source!("py.typed"),
    source!("testing.py"),
];

/// Writes the package `millrace` into `folder`.
pub(super) fn write(folder: &Path) -> Result<()> {
    let package = folder.join("millrace");
    let failure = || format!("could not write {}", package.display());
    fs::create_dir_all(package.join("_guest")).with_context(failure)?;
    for (name, text) in FILES {
        fs::write(package.join(name), text).with_context(failure)?;
    }
    Ok(())
}

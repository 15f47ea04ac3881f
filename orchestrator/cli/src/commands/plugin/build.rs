use std::{
    env, io,
    path::{self, Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{
    new::{WIT, unpack},
    python_sdk,
};
use crate::{exit::Invalid, output};

const TARGET: &str = "wasm32-wasip2";
const COMPONENTIZE_PY: &str = "componentize-py==0.25.1";

/// How the built-in plugins are compiled. Function names stay, for backtraces and profiles.
const PROFILE: [&str; 4] = [
    "inherits='release'",
    "codegen-units=1",
    "panic='abort'",
    "strip='debuginfo'",
];

/// Compile a Rust or Python plugin to WebAssembly, and print the file's path
///
/// Rust needs the wasm32-wasip2 target. Python needs componentize-py, which is installed into
/// DIR/.venv unless it is there or on PATH; pure-Python packages in DIR/.venv can be imported.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  millrace plugin build demo --to demo.wasm")]
pub(super) struct Args {
    /// The folder with Cargo.toml or plugin.py
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// The file to write [default: DIR/NAME.wasm]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
}

pub(super) fn run(Args { folder, to }: Args) -> Result<()> {
    if let Some(to) = &to {
        refuse_to_replace_source(to)?;
    }
    let wasm = compile(&folder)?;
    let name = super::describe(&wasm)?.name.replace('/', "_");
    let name = if name.is_empty() { "plugin" } else { &name };
    let to = to.unwrap_or_else(|| folder.join(format!("{name}.wasm")));
    output::save(&to, wasm)?;
    output::print_line(to.display().to_string())
}

/// Whatever is there and is not an earlier build may be what this one is made from.
fn refuse_to_replace_source(to: &Path) -> Result<()> {
    if !to.is_file() {
        return Ok(());
    }
    let old = std::fs::read(to)?;
    let is_wasm = old.starts_with(b"\0asm") || to.extension() == Some("wasm".as_ref());
    let shown = to.display();
    let refusal = format!("{shown} exists and is not WebAssembly; give --to another path");
    ensure!(old.is_empty() || is_wasm, Invalid(refusal));
    Ok(())
}

pub(super) fn compile(folder: &Path) -> Result<Vec<u8>> {
    if folder.join("Cargo.toml").is_file() {
        rust(folder)
    } else if folder.join("plugin.py").is_file() {
        python(&path::absolute(folder)?)
    } else {
        let shown = folder.display();
        bail!(Invalid(format!(
            "{shown} has neither Cargo.toml nor plugin.py; start one with `millrace plugin new`"
        )))
    }
}

fn rust(folder: &Path) -> Result<Vec<u8>> {
    let rustc = Command::new("rustc")
        .args(["--print", "target-libdir", "--target", TARGET])
        .current_dir(folder)
        .output()
        .context("could not run rustc; install Rust from https://rustup.rs")?;
    ensure!(
        Path::new(String::from_utf8_lossy(&rustc.stdout).trim()).exists(),
        "Rust lacks the target for plugins: run `rustup target add {TARGET}`"
    );

    // The file travels inside models, so it should not tell where it was built.
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cargo")));
    let remap = format!(
        "--remap-path-prefix={}=cargo",
        home.unwrap_or_default().display()
    );
    let flags = json!(["-Ctarget-feature=+simd128", remap]);
    let built = Command::new("cargo")
        .args(["build", "--profile=plugin", "--target", TARGET])
        .arg("--message-format=json-render-diagnostics")
        .args(PROFILE.map(|setting| format!("--config=profile.plugin.{setting}")))
        .arg(format!("--config=target.{TARGET}.rustflags={flags}"))
        // Either would replace the flags above with ones meant for this machine.
        .env_remove("RUSTFLAGS")
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .current_dir(folder)
        .stderr(Stdio::inherit())
        .output()
        .context("could not run cargo")?;
    ensure!(built.status.success(), "the plugin did not compile");
    let hint =
        "cargo made no WebAssembly file: put `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml";
    super::read(&last_wasm(&built.stdout).ok_or_else(|| Invalid(hint.to_owned()))?)
}

/// The last WebAssembly file that cargo's JSON messages name.
fn last_wasm(messages: &[u8]) -> Option<PathBuf> {
    let messages = serde_json::Deserializer::from_slice(messages).into_iter::<Value>();
    messages
        .flatten()
        .flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default())
        .filter_map(|file| file.as_str().map(PathBuf::from))
        .filter(|file| file.extension() == Some("wasm".as_ref()))
        .last()
}

fn python(folder: &Path) -> Result<Vec<u8>> {
    let venv = folder.join(".venv");
    let componentize = find_componentize(&venv)?;
    let scratch = tempfile::tempdir()?;
    let wit = scratch.path().join("wit");
    let wasm = scratch.path().join("plugin.wasm");
    unpack(&WIT, &wit, "")?;
    python_sdk::write(scratch.path())?;

    let mut python = Command::new(millrace_interpreter::python());
    if venv.exists() {
        python = Command::new(venv.join("bin/python"));
        python.env("VIRTUAL_ENV", &venv);
    }
    // The project's own copy of the SDK comes first, if it has one.
    python
        .current_dir(folder)
        .env("PYTHONPATH", scratch.path())
        .args(["-B", "-m", "millrace.build"])
        .args([&componentize, &wit, folder, &wasm]);
    succeed(&mut python, "the plugin did not build")?;
    super::read(&wasm)
}

/// Installs it into `venv` if it is neither there nor on `PATH`.
fn find_componentize(venv: &Path) -> Result<PathBuf> {
    let search = env::var_os("PATH").unwrap_or_default();
    for folder in std::iter::once(venv.join("bin")).chain(env::split_paths(&search)) {
        let program = folder.join("componentize-py");
        if program.is_file() {
            return Ok(path::absolute(program)?);
        }
    }
    let shown = venv.display();
    output::note_line(format!("installing {COMPONENTIZE_PY} into {shown}"));
    let failure = format!("could not install {COMPONENTIZE_PY}; put it on PATH, and build again");
    let mut python = Command::new(millrace_interpreter::python());
    succeed(python.args(["-m", "venv"]).arg(venv), &failure)?;
    let mut pip = Command::new(venv.join("bin/python"));
    pip.args(["-m", "pip", "install", "--quiet"])
        .args(["--disable-pip-version-check", COMPONENTIZE_PY]);
    succeed(&mut pip, &failure)?;
    Ok(venv.join("bin/componentize-py"))
}

fn succeed(python: &mut Command, failure: &str) -> Result<()> {
    let status = python.stdout(io::stderr()).status();
    let status = status.context("could not run Python; it must be 3.11 or later")?;
    ensure!(status.success(), "{failure}");
    Ok(())
}

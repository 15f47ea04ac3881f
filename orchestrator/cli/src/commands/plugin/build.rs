use std::{
    env, io,
    path::{self, Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::new::{PYTHON_SDK, WIT, unpack};
use crate::{
    exit::Invalid,
    output::{self, text},
};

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
/// Rust needs the wasm32-wasip2 target. Python needs componentize-py, which is installed into DIR/.venv unless
/// it is there or on PATH; pure-Python packages in DIR/.venv can be imported.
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
    let to = to.unwrap_or_else(|| {
        folder.join(format!(
            "{}.wasm",
            if name.is_empty() { "plugin" } else { &name }
        ))
    });
    output::save(&to, wasm)?;
    output::print(text::line(&to.display().to_string()))
}

/// Whatever is there and is not an earlier build may be what this one is made from.
fn refuse_to_replace_source(to: &Path) -> Result<()> {
    let old = if to.is_file() {
        std::fs::read(to)?
    } else {
        Vec::new()
    };
    ensure!(
        old.is_empty()
            || old.starts_with(b"\0asm")
            || to.extension().is_some_and(|it| it == "wasm"),
        Invalid(format!(
            "{} exists and is not WebAssembly; give --to another path",
            to.display()
        ))
    );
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
        .output();
    let library = rustc
        .context("could not run rustc; install Rust from https://rustup.rs")?
        .stdout;
    let is_installed = Path::new(String::from_utf8_lossy(&library).trim()).exists();
    ensure!(
        is_installed,
        "Rust lacks the target for plugins: run `rustup target add {TARGET}`"
    );

    // The file travels inside models, so it should not tell where it was built.
    let home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")));
    let hidden = format!(
        "--remap-path-prefix={}=cargo",
        home.unwrap_or_default().display()
    );
    let mut cargo = Command::new("cargo");
    cargo.args([
        "build",
        "--profile=plugin",
        "--message-format=json-render-diagnostics",
        "--target",
        TARGET,
    ]);
    cargo.args(PROFILE.map(|setting| format!("--config=profile.plugin.{setting}")));
    cargo.arg(format!(
        "--config=target.{TARGET}.rustflags={}",
        json!(["-Ctarget-feature=+simd128", hidden])
    ));
    // Either would replace the flags above with ones meant for this machine.
    cargo
        .env_remove("RUSTFLAGS")
        .env_remove("CARGO_ENCODED_RUSTFLAGS");
    let built = cargo
        .current_dir(folder)
        .stderr(Stdio::inherit())
        .output()
        .context("could not run cargo")?;
    ensure!(built.status.success(), "the plugin did not compile");

    let messages = serde_json::Deserializer::from_slice(&built.stdout)
        .into_iter::<Value>()
        .flatten();
    let files = messages
        .filter_map(|message| message["filenames"].as_array().cloned())
        .flatten();
    let wasm = files
        .filter_map(|file| file.as_str().map(PathBuf::from))
        .filter(|file| file.extension() == Some("wasm".as_ref()));
    let hint =
        "cargo made no WebAssembly file: put `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml";
    super::read(&wasm.last().ok_or_else(|| Invalid(hint.to_owned()))?)
}

fn python(folder: &Path) -> Result<Vec<u8>> {
    let environment = folder.join(".venv");
    let componentize = find_componentize(&environment)?;
    let scratch = tempfile::tempdir()?;
    let (wit, wasm) = (
        scratch.path().join("wit"),
        scratch.path().join("plugin.wasm"),
    );
    unpack(&WIT, &wit, "")?;
    unpack(&PYTHON_SDK, &scratch.path().join("millrace"), "")?;

    let mut python = Command::new(if environment.exists() {
        environment.join("bin/python")
    } else {
        "python3".into()
    });
    if environment.exists() {
        python.env("VIRTUAL_ENV", &environment);
    }
    // The project's own copy of the SDK comes first, if it has one.
    python
        .current_dir(folder)
        .env("PYTHONPATH", scratch.path())
        .args(["-B", "-m", "millrace.build"]);
    succeed(
        python.args([&componentize, &wit, folder, &wasm]),
        "the plugin did not build",
    )?;
    super::read(&wasm)
}

fn find_componentize(environment: &Path) -> Result<PathBuf> {
    let search = env::var_os("PATH").unwrap_or_default();
    let folders = [environment.join("bin")]
        .into_iter()
        .chain(env::split_paths(&search));
    if let Some(found) = folders
        .map(|folder| folder.join("componentize-py"))
        .find(|program| program.is_file())
    {
        return Ok(path::absolute(found)?);
    }
    output::note(format!(
        "installing {COMPONENTIZE_PY} into {}",
        text::line(&environment.display().to_string())
    ));
    let failure = format!("could not install {COMPONENTIZE_PY}; put it on PATH, and build again");
    succeed(
        Command::new("python3")
            .args(["-m", "venv"])
            .arg(environment),
        &failure,
    )?;
    let mut pip = Command::new(environment.join("bin/python"));
    succeed(
        pip.args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
            COMPONENTIZE_PY,
        ]),
        &failure,
    )?;
    Ok(environment.join("bin/componentize-py"))
}

fn succeed(python: &mut Command, failure: &str) -> Result<()> {
    let status = python
        .stdout(io::stderr())
        .status()
        .context("could not run Python; it must be 3.11 or later")?;
    ensure!(status.success(), "{failure}");
    Ok(())
}

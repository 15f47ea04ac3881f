//! Installs each list of requirements once, into a folder named by it.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use millrace_contract::{Digest, Failure};
use serde_json::{Value, json};

use crate::{setup::Setup, zygote::Zygote};

/// How many of uv's last lines a failure shows.
const LINES_SHOWN: usize = 12;

/// The folder with the setup's requirements for `python`. It appears whole or not at all.
pub(crate) fn install(
    environments: &Path,
    python: &Zygote,
    setup: &Setup<'_>,
) -> Result<PathBuf, Failure> {
    let mut identities = vec![json!(python.packages.python)];
    for requirement in BTreeSet::from_iter(setup.requirements) {
        identities.push(identity(requirement, setup.folder)?);
    }
    let folder = environments.join(Digest::of_json(&identities.into()).to_string());
    if folder.exists() {
        return Ok(folder);
    }

    let failed = |error| Failure::io(format_args!("write {}", folder.display()), &error);
    fs::create_dir_all(environments).map_err(failed)?;
    let lock = File::create(folder.with_extension("lock")).map_err(failed)?;
    while let Err(error) = lock.lock() {
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(failed(error));
        }
    }
    if !folder.exists() {
        let partial = folder.with_extension("partial");
        // An install that was killed may have left it.
        let _ = fs::remove_dir_all(&partial);
        run_uv(python, setup, &partial)?;
        fs::rename(&partial, &folder).map_err(failed)?;
    }
    Ok(folder)
}

/// A requirement that is a file counts by its bytes.
fn identity(requirement: &str, project: Option<&Path>) -> Result<Value, Failure> {
    let refuse = |why: &str| Failure::bad_input(format!("requirement `{requirement}` {why}"));
    if requirement.trim().is_empty() || requirement.trim_start().starts_with('-') {
        return Err(refuse("names no package; write it as `name==version`"));
    }
    let path = project.unwrap_or(Path::new("")).join(requirement);
    let is_path = requirement.contains('/') || requirement.starts_with('.');
    if is_path && path.is_dir() {
        return Err(refuse(
            "is a folder, whose changes would go unseen; import its modules, or name a wheel",
        ));
    }
    if (is_path || requirement.ends_with(".whl"))
        && let Ok(bytes) = fs::read(path)
    {
        return Ok(json!([requirement, Digest::of(&bytes)]));
    }
    Ok(json!(requirement))
}

fn run_uv(python: &Zygote, setup: &Setup<'_>, target: &Path) -> Result<(), Failure> {
    let listed = setup.requirements.join(", ");
    (setup.on_print)(&format!("installing {listed}"));
    let mut command = Command::new("uv");
    if python.has_uv {
        command = Command::new(&python.executable);
        command.args(["-P", "-m", "uv"]);
    }
    command
        .args(["pip", "install", "--color", "never", "--python"])
        .arg(&python.executable)
        .arg("--target")
        .arg(target)
        .arg("--")
        .args(setup.requirements)
        .current_dir(setup.folder.unwrap_or(Path::new(".")))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut uv = command.spawn().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Failure::error(
            "`requirements` are installed with uv, which is not on the PATH; `pip install uv`",
        ),
        _ => Failure::io("start uv", &error),
    })?;

    let mut printed = Vec::new();
    let stderr = BufReader::new(uv.stderr.take().expect("it is piped"));
    for line in stderr.split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line).trim().to_owned();
        (setup.on_print)(&line);
        printed.push(line);
    }
    let status = uv.wait().map_err(|error| Failure::io("run uv", &error))?;
    if status.success() {
        return Ok(());
    }
    let why = printed[printed.len().saturating_sub(LINES_SHOWN)..].join(" ");
    Err(Failure::error(format!("could not install {listed}: {why}")))
}

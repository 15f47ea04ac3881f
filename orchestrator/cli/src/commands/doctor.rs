use std::{ffi::OsStr, path::Path, process::Command};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use millrace_api::Identity;
use millrace_artifacts::StoreAddress;
use millrace_builtins::Simd;
use millrace_telemetry::{Signal, destination};
use rustix::fs::statvfs;
use serde::Serialize;

use crate::{
    exit::Exit,
    home::{Home, variable},
    output::{Format, format::counted, text},
    session::Session,
};

/// With less free space than this, a run is likely to fail.
const NEEDED_SPACE: ByteSize = ByteSize::mib(200);
/// With less than this, a large one is.
const AMPLE_SPACE: ByteSize = ByteSize::gib(5);

/// Check that this machine has what millrace needs, and say how to mend what it lacks
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  millrace doctor

Exit status: 0 if pipelines can run, whatever the warnings; 1 if not.")]
pub(crate) struct Args {
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    verdict: Verdict,
    detail: String,
    remedy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    Warning,
    Failed,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let home = Home::locate()?;
    let mut findings = vec![store(&home)];
    let is_remote = variable("MILLRACE_SERVER").is_some();
    // A server inside this command cannot start without its store, and would blame the database.
    if is_remote || findings[0].verdict == Verdict::Ok {
        findings.insert(0, engine(is_remote).await);
    }
    findings.extend([disk(&home), cpu(), rust(), python(), telemetry()]);
    args.format.print(&findings, |findings| {
        Vec::from_iter(findings.iter().map(Finding::render)).join("\n")
    })?;
    let has_failed = findings.iter().any(|it| it.verdict == Verdict::Failed);
    ensure!(!has_failed, Exit::FAILED);
    Ok(())
}

impl Finding {
    fn ok(check: &'static str, detail: String) -> Self {
        Self {
            check,
            verdict: Verdict::Ok,
            detail,
            remedy: None,
        }
    }

    fn warning(check: &'static str, detail: impl Into<String>, remedy: &str) -> Self {
        Self {
            verdict: Verdict::Warning,
            remedy: Some(remedy.to_owned()),
            ..Self::ok(check, detail.into())
        }
    }

    fn failed(check: &'static str, detail: String, remedy: &str) -> Self {
        Self {
            verdict: Verdict::Failed,
            ..Self::warning(check, detail, remedy)
        }
    }

    fn render(&self) -> String {
        let verdict = match self.verdict {
            Verdict::Ok => console::style("ok     ").green(),
            Verdict::Warning => console::style("warning").yellow(),
            Verdict::Failed => console::style("failed ").red(),
        };
        let lines = self
            .detail
            .lines()
            .chain(self.remedy.as_deref())
            .map(text::line);
        let detail = Vec::from_iter(lines).join(&format!("\n{:25}", ""));
        format!("{verdict}  {:<15} {detail}", self.check)
    }
}

/// Does what any command does to reach the engine.
async fn engine(is_remote: bool) -> Finding {
    let remedy = if is_remote {
        "check MILLRACE_SERVER and MILLRACE_TOKEN, or unset them to work locally"
    } else if variable("MILLRACE_DATABASE_URL").is_some() {
        "check MILLRACE_DATABASE_URL, or unset it to use a private cluster"
    } else {
        "or set MILLRACE_DATABASE_URL to a Postgres that is already running"
    };
    let check = if is_remote { "server" } else { "postgres" };
    match Session::with(describe_engine).await {
        Ok(detail) => Finding::ok(check, detail),
        Err(error) => Finding::failed(check, format!("{error:#}"), remedy),
    }
}

async fn describe_engine(session: &Session) -> Result<String> {
    let Identity { name, version, .. } = session.client.identity().await?;
    Ok(if session.inside.is_none() {
        let executors = match session.client.executors().await {
            Ok(all) => format!(" with {}", counted(all.len(), "executor")),
            Err(_) => String::new(),
        };
        format!("millrace {version}{executors}; the token is `{name}`")
    } else if variable("MILLRACE_DATABASE_URL").is_some() {
        "the database in MILLRACE_DATABASE_URL answers, and its schema is up to date".to_owned()
    } else {
        let home = session.home.root().display();
        format!("the private cluster in {home} starts")
    })
}

fn store(home: &Home) -> Finding {
    let address = home.store_address();
    let remedy = match address {
        StoreAddress::Folder(_) => {
            "mend its permissions, or point MILLRACE_HOME or MILLRACE_STORE at a folder of yours"
        }
        StoreAddress::Bucket { url, .. } => &format!(
            "check the {} variables, and that they may list, read, write and delete there",
            url.service().variables()
        ),
    };
    match Home::create().and_then(|home| Ok(home.store()?.probe()?)) {
        Ok(()) => Finding::ok("store", format!("{address} can be written")),
        Err(error) => Finding::failed("store", format!("{error:#}"), remedy),
    }
}

fn disk(home: &Home) -> Finding {
    let (folder, purpose, remedy) = match home.store_address() {
        StoreAddress::Folder(root) => (
            &**root,
            "the store",
            "run `millrace gc`, or point MILLRACE_STORE at a larger disk",
        ),
        StoreAddress::Bucket { .. } => (
            home.root(),
            "copies from the store",
            "point MILLRACE_HOME at a larger disk",
        ),
    };
    let volume = folder.ancestors().find_map(|folder| statvfs(folder).ok());
    let free = ByteSize(volume.map_or(0, |volume| volume.f_bavail.saturating_mul(volume.f_frsize)));
    let detail = format!("{free} free for {purpose}");
    if free < NEEDED_SPACE {
        Finding::failed("disk", detail, remedy)
    } else if free < AMPLE_SPACE {
        Finding::warning("disk", detail, remedy)
    } else {
        Finding::ok("disk", detail)
    }
}

fn cpu() -> Finding {
    let cores = counted(millrace_worker::cores(), "core");
    let kernels = Simd::detect().name();
    let detail = format!("{cores}; the trainers use their {kernels} kernels");
    if kernels != "portable" {
        return Finding::ok("cpu", detail);
    }
    let remedy = if variable("MILLRACE_SIMD").is_some() {
        "unset MILLRACE_SIMD to allow faster ones"
    } else {
        "a processor with AVX2 trains the same models faster; a virtual machine may be hiding it"
    };
    Finding::warning("cpu", detail, remedy)
}

fn rust() -> Finding {
    let check = "rust plugins";
    let Some(cargo) = printed("cargo", &["--version"]) else {
        let remedy = "to write plugins in Rust, install it from https://rustup.rs";
        return Finding::warning(check, "there is no cargo", remedy);
    };
    let query = ["--print", "target-libdir", "--target", "wasm32-wasip2"];
    if !printed("rustc", &query).is_some_and(|library| Path::new(&library).exists()) {
        let remedy = "to write plugins in Rust: rustup target add wasm32-wasip2";
        return Finding::warning(check, "Rust lacks the wasm32-wasip2 target", remedy);
    }
    Finding::ok(check, format!("{cargo}, with the wasm32-wasip2 target"))
}

fn python() -> Finding {
    let check = "python plugins";
    let script = "import ensurepip, platform, venv; print(platform.python_version())";
    let remedy = "to write plugins in Python, install it (on Debian: apt-get install python3-venv)";
    match printed(millrace_interpreter::python(), &["-I", "-c", script]) {
        Some(version) => Finding::ok(check, format!("Python {version}, with venv")),
        None => Finding::warning(check, "there is no python3 with venv", remedy),
    }
}

fn telemetry() -> Finding {
    let mut signals = Vec::new();
    for signal in [Signal::Traces, Signal::Metrics] {
        // An address may hold a password, so it is not shown.
        let state = match destination(signal) {
            Ok(Some(_)) => "go to OTLP",
            Ok(None) => "off",
            Err(why) => return Finding::warning("telemetry", why, "mend the OTEL_* variables"),
        };
        signals.push(format!("{} {state}", signal.name()));
    }
    Finding::ok("telemetry", signals.join(", "))
}

/// What a program prints, if it runs and succeeds.
fn printed(program: impl AsRef<OsStr>, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    output.status.success().then(|| text.trim().to_owned())
}

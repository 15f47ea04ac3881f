use std::{path::Path, process::Command};

use anyhow::Result;
use bytesize::ByteSize;
use millrace_api::RunState;
use millrace_artifacts::StoreAddress;
use millrace_builtins::Simd;
use millrace_telemetry::{Signal, destination};
use serde::Serialize;

use crate::{
    exit::Exit,
    home::{Home, variable},
    output::{Format, format::counted, text},
    session::Session,
};

/// Below the first a run is likely to fail, and below the second a large one is.
const FREE_SPACE: [ByteSize; 2] = [ByteSize::mib(200), ByteSize::gib(5)];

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
    remedy: Option<&'static str>,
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
        findings
            .iter()
            .map(Finding::render)
            .collect::<Vec<_>>()
            .join("\n")
    })?;
    let has_failed = findings
        .iter()
        .any(|finding| finding.verdict == Verdict::Failed);
    Ok(Exit::unless_succeeded(if has_failed {
        RunState::Failed
    } else {
        RunState::Succeeded
    })?)
}

impl Finding {
    /// `result` says what was found, good or bad.
    fn new(
        check: &'static str,
        result: Result<String, String>,
        otherwise: Verdict,
        remedy: &'static str,
    ) -> Self {
        match result {
            Ok(detail) => Self {
                check,
                verdict: Verdict::Ok,
                detail,
                remedy: None,
            },
            Err(detail) => Self {
                check,
                verdict: otherwise,
                detail,
                remedy: Some(remedy),
            },
        }
    }

    fn render(&self) -> String {
        let verdict = match self.verdict {
            Verdict::Ok => console::style("ok     ").green(),
            Verdict::Warning => console::style("warning").yellow(),
            Verdict::Failed => console::style("failed ").red(),
        };
        let lines: Vec<_> = self
            .detail
            .lines()
            .chain(self.remedy)
            .map(|line| text::line(line).to_string())
            .collect();
        format!(
            "{verdict}  {:<15} {}",
            self.check,
            lines.join(&format!("\n{:25}", ""))
        )
    }
}

/// Does what any command does to reach the engine.
async fn engine(is_remote: bool) -> Finding {
    let look = async |session: &Session| {
        let identity = session.client.identity().await?;
        Ok(match variable("MILLRACE_DATABASE_URL") {
            _ if is_remote => {
                let executors = session
                    .client
                    .executors()
                    .await
                    .map(|all| format!(" with {}", counted(all.len(), "executor")));
                format!(
                    "millrace {}{}; the token is `{}`",
                    identity.version,
                    executors.unwrap_or_default(),
                    identity.name
                )
            }
            Some(_) => {
                "the database in MILLRACE_DATABASE_URL answers, and its schema is up to date"
                    .to_owned()
            }
            None => format!(
                "the private cluster in {} starts",
                session.home.root().display()
            ),
        })
    };
    let (check, remedy) = match variable("MILLRACE_DATABASE_URL") {
        _ if is_remote => (
            "server",
            "check MILLRACE_SERVER and MILLRACE_TOKEN, or unset them to work locally",
        ),
        Some(_) => (
            "postgres",
            "check MILLRACE_DATABASE_URL, or unset it to use a private cluster",
        ),
        None => (
            "postgres",
            "or set MILLRACE_DATABASE_URL to a Postgres that is already running",
        ),
    };
    Finding::new(
        check,
        Session::with(look)
            .await
            .map_err(|error| format!("{error:#}")),
        Verdict::Failed,
        remedy,
    )
}

fn store(home: &Home) -> Finding {
    let probe = || -> Result<String> {
        Home::create()?.store()?.probe()?;
        Ok(format!("{} can be written", home.store_address()))
    };
    let remedy = match home.store_address() {
        StoreAddress::Folder(_) => {
            "mend its permissions, or point MILLRACE_HOME or MILLRACE_STORE at a folder of yours"
        }
        StoreAddress::Bucket { .. } => {
            "check the AWS_* variables, and that they may list, read, write and delete there"
        }
    };
    Finding::new(
        "store",
        probe().map_err(|error| format!("{error:#}")),
        Verdict::Failed,
        remedy,
    )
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
    let volume = folder
        .ancestors()
        .find_map(|folder| rustix::fs::statvfs(folder).ok());
    let free = ByteSize(volume.map_or(0, |volume| volume.f_bavail.saturating_mul(volume.f_frsize)));
    let detail = format!("{free} free for {purpose}");
    let otherwise = if free < FREE_SPACE[0] {
        Verdict::Failed
    } else {
        Verdict::Warning
    };
    Finding::new(
        "disk",
        if free < FREE_SPACE[1] {
            Err(detail)
        } else {
            Ok(detail)
        },
        otherwise,
        remedy,
    )
}

fn cpu() -> Finding {
    let (cores, kernels) = (
        std::thread::available_parallelism().map_or(1, usize::from),
        Simd::detect().name(),
    );
    let detail = format!(
        "{}; the trainers use their {kernels} kernels",
        counted(cores, "core")
    );
    let remedy = match variable("MILLRACE_SIMD") {
        Some(_) => "unset MILLRACE_SIMD to allow faster ones",
        None => {
            "a processor with AVX2 trains the same models faster; a virtual machine may be hiding it"
        }
    };
    Finding::new(
        "cpu",
        if kernels == "portable" {
            Err(detail)
        } else {
            Ok(detail)
        },
        Verdict::Warning,
        remedy,
    )
}

fn rust() -> Finding {
    let library = printed(
        "rustc",
        &["--print", "target-libdir", "--target", "wasm32-wasip2"],
    );
    let (result, remedy) = match (printed("cargo", &["--version"]), library) {
        (Some(cargo), Some(library)) if Path::new(&library).exists() => {
            (Ok(format!("{cargo}, with the wasm32-wasip2 target")), "")
        }
        (Some(_), _) => (
            Err("Rust lacks the wasm32-wasip2 target"),
            "to write plugins in Rust: rustup target add wasm32-wasip2",
        ),
        (None, _) => (
            Err("there is no cargo"),
            "to write plugins in Rust, install it from https://rustup.rs",
        ),
    };
    Finding::new(
        "rust plugins",
        result.map_err(str::to_owned),
        Verdict::Warning,
        remedy,
    )
}

fn python() -> Finding {
    let version = printed(
        "python3",
        &[
            "-c",
            "import ensurepip, platform, venv; print(platform.python_version())",
        ],
    );
    let result = version
        .map(|version| format!("Python {version}, with venv"))
        .ok_or("there is no python3 with venv".to_owned());
    Finding::new(
        "python plugins",
        result,
        Verdict::Warning,
        "to write plugins in Python, install it (on Debian: apt-get install python3-venv)",
    )
}

fn telemetry() -> Finding {
    // An address may hold a password, so it is not shown.
    let describe = |signal: Signal| {
        Ok(format!(
            "{} {}",
            signal.name(),
            if destination(signal)?.is_some() {
                "go to OTLP"
            } else {
                "off"
            }
        ))
    };
    let result = [Signal::Traces, Signal::Metrics]
        .into_iter()
        .map(describe)
        .collect::<Result<Vec<_>, String>>();
    Finding::new(
        "telemetry",
        result.map(|signals| signals.join(", ")),
        Verdict::Warning,
        "mend the OTEL_* variables",
    )
}

/// What a program prints, if it runs and succeeds.
fn printed(program: &str, args: &[&str]) -> Option<String> {
    let output = Command::new(program)
        .args(args)
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

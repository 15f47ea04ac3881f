//! The `millrace` command: the one crate that knows both the engine and the steps.
//!
//! It parses arguments, wires the two sides together and prints. What another client could use
//! belongs in `millrace_client`. Start at `commands`, which has a file for each, and `session`.

mod commands;
mod exit;
mod follow;
mod home;
mod local_run;
mod machine;
mod models;
mod output;
mod pipeline_args;
mod program;
mod queries;
mod session;
mod signals;
mod web;

use std::{env, ffi::OsString, process::ExitCode};

use clap::Parser;
pub use home::Home;
pub use program::set_host;

const AFTER_HELP: &str = "\
Examples:
  millrace init sales.csv --label churned   Write a first pipeline for a table
  millrace run churn.yaml                   Run it here; no server is needed
  millrace export last/train --to model.millrace

Environment:
  MILLRACE_HOME          Local state [default: ~/.local/share/millrace]
  MILLRACE_DATABASE_URL  Postgres [default: a private one that millrace manages]
  MILLRACE_STORE         Stored tables and models: a folder, or an s3://, gs:// or az:// URL \
    [default: under MILLRACE_HOME]
  MILLRACE_SERVER        The server to talk to [default: none, use local state]
  MILLRACE_TOKEN         The token for that server

RUN is a run's id, a unique prefix of one, or `last`.";

/// Run machine-learning pipelines, on one machine or for a team
#[derive(Parser)]
#[command(name = "millrace", version, after_help = AFTER_HELP, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// Does what `arguments` say, of which the first is the program's name. Call it before any thread
/// has been started.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    if home::variable("MILLRACE_DATABASE_URL").is_none() {
        forget_libpq_variables();
    }
    millrace_artifacts::install_crypto();
    Cli::parse_from(arguments).command.run()
}

/// They are meant for the user's other databases, and sqlx has no way to connect without heeding
/// them.
fn forget_libpq_variables() {
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG")) {
        // SAFETY: no other thread has been started yet.
        unsafe { env::remove_var(name) };
    }
}

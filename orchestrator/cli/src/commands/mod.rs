//! One file for each command. Its `Args` carry its help text, and its `run` does it.

mod apply;
mod backfill;
mod cancel;
mod check;
mod completions;
mod doctor;
mod executor;
mod executors;
mod export;
mod gc;
mod init;
mod logs;
mod model;
mod plan;
mod plugin;
mod pool;
mod profile;
mod query;
mod retry;
mod run;
mod runs;
mod schedule;
mod schema;
mod serve_model;
mod server;
mod stack;
mod stand_by;
mod status;
mod submit;
mod token;
mod ui;

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Result;
use millrace_builtins::Builtins;
use tracing_subscriber::EnvFilter;

use crate::{exit, home::variable};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    User(Box<UserCommand>),
    /// Runs attempts for an executor
    #[command(hide = true)]
    Worker {
        compiled: PathBuf,
        /// Load models that run code
        #[arg(long)]
        allow_exec: bool,
    },
    /// Runs the private Postgres while any command needs it
    #[command(hide = true)]
    KeepPostgres {
        home: PathBuf,
        bundle: Option<PathBuf>,
    },
}

#[derive(clap::Subcommand)]
pub(crate) enum UserCommand {
    Run(run::Args),
    Init(init::Args),
    Check(check::Args),
    Plan(plan::Args),
    Runs(runs::Args),
    Status(status::Args),
    Logs(logs::Args),
    Profile(profile::Args),
    Stack(stack::Args),
    Cancel(cancel::Args),
    Retry(retry::Args),
    Query(query::Args),
    Export(export::Args),
    Ui(ui::Args),
    Model(model::Args),
    Plugin(plugin::Args),
    Server(Box<server::Args>),
    Executor(executor::Args),
    Executors(executors::Args),
    Pool(pool::Args),
    Submit(submit::Args),
    Apply(apply::Args),
    Schedule(schedule::Args),
    Backfill(backfill::Args),
    Token(token::Args),
    Gc(gc::Args),
    Doctor(doctor::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    StandBy(stand_by::Args),
}

impl Command {
    pub(crate) fn run(self) -> ExitCode {
        let result = match self {
            Self::User(command) => command.run_to_end(),
            Self::Worker {
                compiled,
                allow_exec,
            } => {
                let mut builtins = Builtins::new(compiled);
                if allow_exec {
                    builtins = builtins.allowing_code();
                }
                return millrace_worker::serve(Arc::new(builtins));
            }
            Self::KeepPostgres { home, bundle } => {
                millrace_postgres::keep(&home, bundle.as_deref()).map_err(Into::into)
            }
        };
        match result {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => exit::report(&error),
        }
    }
}

impl UserCommand {
    fn run_to_end(self) -> Result<()> {
        start_logging(match &self {
            Self::Server(_) | Self::Executor(_) => "warn,millrace=info",
            Self::Model(args) if args.serves() => "warn,millrace=info",
            _ => "error,millrace=warn",
        });
        if let Some(service) = self.service() {
            millrace_telemetry::start(service);
        }
        let runtime = tokio::runtime::Runtime::new()?;
        let result = runtime.block_on(self.run());
        runtime.shutdown_background();
        millrace_telemetry::stop();
        result
    }

    /// The name in telemetry of a command that may run steps, start or end runs by itself, or serve
    /// a model.
    fn service(&self) -> Option<&'static str> {
        match self {
            Self::Server(_) => Some("millrace-server"),
            Self::Executor(_) => Some("millrace-executor"),
            Self::Model(args) if args.serves() => Some("millrace-model"),
            Self::Run(_) | Self::StandBy(_) => Some("millrace"),
            Self::Retry(_) | Self::Cancel(_) | Self::Submit(_) | Self::Backfill(_) => {
                variable("MILLRACE_SERVER").is_none().then_some("millrace")
            }
            _ => None,
        }
    }

    async fn run(self) -> Result<()> {
        match self {
            Self::Run(args) => run::run(args).await,
            Self::Init(args) => init::run(args).await,
            Self::Check(args) => check::run(args).await,
            Self::Plan(args) => plan::run(args).await,
            Self::Runs(args) => runs::run(args).await,
            Self::Status(args) => status::run(args).await,
            Self::Logs(args) => logs::run(args).await,
            Self::Profile(args) => profile::run(args).await,
            Self::Stack(args) => stack::run(args).await,
            Self::Cancel(args) => cancel::run(args).await,
            Self::Retry(args) => retry::run(args).await,
            Self::Query(args) => query::run(args).await,
            Self::Export(args) => export::run(args).await,
            Self::Ui(args) => ui::run(args).await,
            Self::Model(args) => model::run(args).await,
            Self::Plugin(args) => plugin::run(args).await,
            Self::Server(args) => server::run(*args).await,
            Self::Executor(args) => executor::run(args).await,
            Self::Executors(args) => executors::run(args).await,
            Self::Pool(args) => pool::run(args).await,
            Self::Submit(args) => submit::run(args).await,
            Self::Apply(args) => apply::run(args).await,
            Self::Schedule(args) => schedule::run(args).await,
            Self::Backfill(args) => backfill::run(args).await,
            Self::Token(args) => token::run(args).await,
            Self::Gc(args) => gc::run(args).await,
            Self::Doctor(args) => doctor::run(args).await,
            Self::Schema(_) => schema::run(),
            Self::Completions(args) => completions::run(&args),
            Self::StandBy(args) => stand_by::run(args).await,
        }
    }
}

/// millrace's own diagnostics, as opposed to steps' logs.
fn start_logging(default_filter: &str) {
    // The Delta kernel logs each error that it returns, and the user is told those in other words.
    let default_filter = format!("{default_filter},delta_kernel=off");
    let filter = EnvFilter::new(variable("MILLRACE_LOG").unwrap_or(default_filter));
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    match variable("MILLRACE_LOG_FORMAT").as_deref() {
        Some("json") => logger.json().init(),
        _ => logger
            .with_target(false)
            .with_ansi(console::colors_enabled_stderr())
            .init(),
    }
}

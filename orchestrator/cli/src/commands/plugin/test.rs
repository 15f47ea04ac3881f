use std::path::PathBuf;

use anyhow::{Result, ensure};
use console::style;
use millrace_builtins::{Check, Sample, Trial};
use millrace_contract::Options;

use crate::{
    home::Home,
    output::{self, Format, text},
};

/// Run a plugin on a sample file, and check that it keeps the contract
///
/// On the first 1,000 rows, results must agree within 1e-9 for any batch size, empty batches and
/// nulls must be taken, and the state must survive saving. No database is needed, and the plugin is
/// granted nothing.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  millrace plugin test demo.wasm --data customers.csv --label churned"
)]
pub(super) struct Args {
    /// A .wasm file, or a folder to build first
    #[arg(default_value = ".")]
    plugin: PathBuf,
    /// A table in any format that `read` takes [default: sample.csv beside the plugin]
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    /// The sample's label
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// The step's options. Without `columns`, a transform gets every column of a type that it
    /// accepts
    #[arg(long, value_name = "JSON", default_value = "{}", value_parser = options)]
    with: Options,
    #[command(flatten)]
    format: Format,
}

pub(super) fn run(args: Args) -> Result<()> {
    let plugin = &args.plugin;
    let (wasm, beside) = match plugin.is_dir() {
        true => (super::build::compile(plugin)?, plugin.join("sample.csv")),
        false => (super::read(plugin)?, plugin.with_file_name("sample.csv")),
    };
    let data = args.data.or(beside.is_file().then_some(beside));
    let sample = Sample {
        data: data.as_deref(),
        label: args.label,
        options: args.with,
    };
    let trial = Home::create()?.builtins().try_plugin(&wasm, sample)?;
    output::warn_all(&trial.warnings);
    args.format.print(&trial, render)?;
    ensure!(trial.passed(), "the plugin does not keep the contract");
    Ok(())
}

fn render(trial: &Trial) -> String {
    let mut lines = Vec::new();
    for shown in &trial.results {
        lines.push(text::line(&format!("{}: {}", shown.name, shown.value)));
    }
    for Check { name, failure } in &trial.checks {
        let Some(failure) = failure else {
            lines.push(format!("{}    {name}", style("ok").green()));
            continue;
        };
        let why = text::block(&match &failure.detail {
            Some(detail) => format!("{failure}\n{detail}"),
            None => failure.to_string(),
        });
        lines.push(format!("{}  {name}: {why}", style("FAIL").red().bold()));
    }
    lines.join("\n")
}

fn options(json: &str) -> Result<Options, String> {
    serde_json::from_str(json).map_err(|error| {
        format!("it must be a JSON object, such as '{{\"columns\": [\"age\"]}}': {error}")
    })
}

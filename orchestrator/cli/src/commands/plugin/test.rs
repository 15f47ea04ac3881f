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
/// On the first 1,000 rows, results must agree within 1e-9 for any batch size, empty batches and nulls must be
/// taken, and the state must survive saving. No database is needed, and the plugin is granted nothing.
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
    /// The step's options. Without `columns`, a transform gets every column of a type that it accepts
    #[arg(long, value_name = "JSON", default_value = "{}", value_parser = options)]
    with: Options,
    #[command(flatten)]
    format: Format,
}

pub(super) fn run(
    Args {
        plugin,
        data,
        label,
        with,
        format,
    }: Args,
) -> Result<()> {
    let (wasm, beside) = match plugin.is_dir() {
        true => (super::build::compile(&plugin)?, plugin.join("sample.csv")),
        false => (super::read(&plugin)?, plugin.with_file_name("sample.csv")),
    };
    let data = data.or(beside.is_file().then_some(beside));
    let trial = Home::create()?.builtins().try_plugin(
        &wasm,
        Sample {
            data: data.as_deref(),
            label,
            options: with,
        },
    )?;
    trial
        .warnings
        .iter()
        .for_each(|warning| output::warn(warning));
    format.print(&trial, render)?;
    ensure!(trial.passed(), "the plugin does not keep the contract");
    Ok(())
}

fn render(trial: &Trial) -> String {
    let check = |Check { name, failure }: &Check| match failure {
        None => format!("{}    {name}", style("ok").green()),
        Some(failure) => {
            let detail = failure
                .detail
                .as_ref()
                .map(|detail| format!("\n{detail}"))
                .unwrap_or_default();
            format!(
                "{}  {name}: {}",
                style("FAIL").red().bold(),
                text::block(&format!("{failure}{detail}"))
            )
        }
    };
    let results = trial
        .results
        .iter()
        .map(|shown| text::line(&format!("{}: {}", shown.name, shown.value)));
    results
        .chain(trial.checks.iter().map(check))
        .collect::<Vec<_>>()
        .join("\n")
}

fn options(json: &str) -> Result<Options, String> {
    serde_json::from_str(json).map_err(|error| {
        format!("it must be a JSON object, such as '{{\"columns\": [\"age\"]}}': {error}")
    })
}

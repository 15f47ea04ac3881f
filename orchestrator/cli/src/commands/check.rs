use std::{collections::BTreeMap, fs, path::Path};

use anyhow::Result;
use millrace_builtins::Builtins;
use millrace_client::PipelineFile;
use millrace_contract::{Describer, Digest, StepKind};
use millrace_pipeline::file::is_plugin_path;
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::{
    exit::Exit,
    home::Home,
    output::{self, Format, events::show_diagnostics, format::counted},
    pipeline_args::PipelineArgs,
    session::ask,
};

/// Find every problem in a pipeline without running it
///
/// It checks the graph, ports and options and, where the data is at hand, the names of columns. It
/// parses the files of Python functions, but runs none.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace check churn.yaml
  millrace check churn.yaml -p data=june.parquet --json

Exit status: 0 valid, 2 not valid.")]
pub(crate) struct Args {
    #[command(flatten)]
    pipeline: PipelineArgs,
    #[command(flatten)]
    format: Format,
}

/// A plugin, or why there is none.
type Found = Result<(Digest, StepKind), String>;

pub(super) async fn run(args: Args) -> Result<()> {
    let file = args.pipeline.load()?;
    let plugins = find_plugins(&file).await?;
    let builtins = Builtins::new(Home::locate()?.compiled()).inspecting_python();
    let checked = file.check(&builtins, &|uses| {
        let found = plugins.get(uses).cloned();
        found.unwrap_or_else(|| Err(format!("there is no plugin `{uses}`")))
    });
    let diagnostics = match &checked {
        Ok(compiled) => &compiled.warnings,
        Err(errors) => errors,
    };
    if args.format.json {
        output::print_json(&json!({"valid": checked.is_ok(), "diagnostics": diagnostics}))?;
    } else {
        show_diagnostics(&file, diagnostics);
    }
    let plan = checked.map_err(|_| Exit::INVALID)?.plan;
    for failure in file.missing_inputs() {
        output::warn(&format!("{failure}; so its columns were not checked"));
    }
    if !args.format.json {
        let steps = counted(plan.steps.len(), "step");
        output::print_line(format!("{} is valid: {steps}", file.name))?;
    }
    Ok(())
}

/// Only a pushed plugin makes the check need a database or a server.
async fn find_plugins(file: &PipelineFile) -> Result<BTreeMap<String, Found>> {
    let all = file.mentions().plugins.into_iter();
    let (paths, pushed): (Vec<_>, Vec<_>) = all.partition(|uses| is_plugin_path(uses));
    let mut plugins = BTreeMap::new();
    for uses in paths {
        let path = file.base.join(&uses);
        let builtins = Home::create()?.builtins();
        let found = spawn_blocking(move || describe(&path, &*builtins)).await?;
        plugins.insert(uses, found);
    }
    if pushed.is_empty() {
        return Ok(plugins);
    }
    ask(async |client| {
        for uses in pushed {
            let found = match client.plugin(&uses).await {
                Ok(plugin) => Ok((plugin.digest, plugin.kind)),
                Err(error) if matches!(error.status(), Some(400 | 404)) => Err(error.to_string()),
                Err(error) => return Err(error),
            };
            plugins.insert(uses, found);
        }
        Ok(plugins)
    })
    .await
}

fn describe(path: &Path, describer: &dyn Describer) -> Found {
    let wasm =
        fs::read(path).map_err(|error| format!("could not read {}: {error}", path.display()))?;
    let plugin = describer.describe(&wasm).map_err(|error| error.message)?;
    Ok((Digest::of(&wasm), plugin.kind))
}

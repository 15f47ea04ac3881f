use std::{collections::BTreeMap, fs};

use anyhow::Result;
use millrace_api::{Files, RunId};
use millrace_artifacts::DataRoot;
use millrace_contract::{Describer, Digest, StepKind};
use millrace_files::overwrites;
use millrace_pipeline::file::{Compiled, Diagnostic, Environment, FindPlugin, is_plugin_path};
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::{
    exit::Exit,
    home::Home,
    output::{self, Format, format::counted, text},
    pipeline_file::{PipelineArgs, PipelineFile},
    session::Session,
    transfer::purpose,
};

/// Find every problem in a pipeline without running it
///
/// It checks the graph, ports and options and, where the data is at hand, the names of columns.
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

type Plugins = BTreeMap<String, Result<(Digest, StepKind), String>>;

pub(super) async fn run(args: Args) -> Result<()> {
    let file = args.pipeline.load()?;
    let plugins = find_plugins(&file).await?;
    let root = DataRoot::anywhere(&file.base);
    let find = |uses: &str| {
        plugins
            .get(uses)
            .cloned()
            .unwrap_or_else(|| Err(format!("there is no plugin `{uses}`")))
    };
    let compiled = compile(&file, &find, &root)?;
    let diagnostics = compiled
        .as_ref()
        .map_or_else(|errors| errors, |compiled| &compiled.warnings);
    if args.format.json {
        output::print_json(&json!({"valid": compiled.is_ok(), "diagnostics": diagnostics}))?;
    } else {
        file.show(diagnostics);
    }
    let Ok(Compiled { plan, .. }) = &compiled else {
        return Err(Exit::INVALID.into());
    };
    let mentions = file.mentions();
    for failure in mentions
        .inputs
        .iter()
        .filter_map(|path| root.files_for(path, purpose(&mentions, path)).err())
    {
        output::warn(&format!("{failure}; so its columns were not checked"));
    }
    if !args.format.json {
        output::print(format!(
            "{} is valid: {}",
            text::line(&file.name),
            counted(plan.steps.len(), "step")
        ))?;
    }
    Ok(())
}

fn compile(
    file: &PipelineFile,
    plugin: &FindPlugin<'_>,
    root: &DataRoot,
) -> Result<Result<Compiled, Vec<Diagnostic>>> {
    let environment = Environment {
        catalog: &*Home::locate()?.builtins(),
        plugin,
        files: &|path| root.files(path).unwrap_or_default(),
        run_id: RunId(uuid::Uuid::nil()),
        scheduled_for: jiff::Timestamp::now(),
    };
    Ok(file
        .document
        .compile(&file.params, &environment)
        .and_then(|compiled| {
            let files = Files::Local {
                base: file.base.display().to_string(),
            };
            let overwrites = overwrites::check(&compiled.plan, &files, Some(root));
            if overwrites.is_empty() {
                Ok(compiled)
            } else {
                Err(file.document.diagnose(overwrites))
            }
        }))
}

/// Only a pushed plugin makes the check need a database or a server.
async fn find_plugins(file: &PipelineFile) -> Result<Plugins> {
    let (paths, pushed): (Vec<_>, Vec<_>) = file
        .mentions()
        .plugins
        .into_iter()
        .partition(|uses| is_plugin_path(uses));
    let mut plugins = Plugins::new();
    for uses in paths {
        let (path, builtins) = (file.base.join(&uses), Home::create()?.builtins());
        let describe = move || {
            let wasm = fs::read(&path)
                .map_err(|error| format!("could not read {}: {error}", path.display()))?;
            Ok((
                Digest::of(&wasm),
                builtins
                    .describe(&wasm)
                    .map_err(|failure| failure.message)?
                    .kind,
            ))
        };
        plugins.insert(uses, spawn_blocking(describe).await?);
    }
    if !pushed.is_empty() {
        let look_up = async |session: &Session| {
            for uses in pushed {
                let found = match session.client.plugin(&uses).await {
                    Err(error) if matches!(error.status(), Some(400 | 404)) => {
                        Err(error.to_string())
                    }
                    found => Ok(found.map(|plugin| (plugin.digest, plugin.kind))?),
                };
                plugins.insert(uses, found);
            }
            Ok(())
        };
        Session::with(look_up).await?;
    }
    Ok(plugins)
}

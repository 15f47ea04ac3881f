mod build;
mod inspect;
mod new;
mod test;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use millrace_api::Plugin;
use millrace_contract::{Describer, PluginInfo};
use millrace_sandbox::limits::MAX_WASM_BYTES;

use crate::{
    exit::Invalid,
    home::Home,
    output::{self, Format, format, table::Table, text},
    session::Session,
};

/// Write, build, test and publish plugins
///
/// A plugin is a transform, trainer, metric or task in a WebAssembly file. A step runs it in a sandbox, as
/// `uses: ./FILE.wasm` or, once it is pushed, as `uses: NAME@VERSION`.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace plugin new demo --lang python
  millrace plugin build demo --to demo.wasm
  millrace plugin test demo.wasm --data demo/sample.csv
  millrace plugin push demo.wasm")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    New(new::Args),
    Build(build::Args),
    Test(test::Args),
    Inspect(inspect::Args),
    /// Publish a plugin under its own name and version, which can then never change
    #[command(after_help = "Example:\n  millrace plugin push demo.wasm")]
    Push {
        /// A .wasm file
        file: PathBuf,
        #[command(flatten)]
        format: Format,
    },
    /// List the plugins that have been pushed
    #[command(after_help = "Example:\n  millrace plugin list")]
    List(Format),
}

pub(super) async fn run(args: Args) -> Result<()> {
    match args.command {
        Command::New(args) => new::run(&args),
        Command::Build(args) => tokio::task::spawn_blocking(|| build::run(args)).await?,
        Command::Test(args) => tokio::task::spawn_blocking(|| test::run(args)).await?,
        Command::Inspect(args) => inspect::run(args).await,
        Command::Push { file, format } => {
            let push = async |Session { client, .. }: &Session| {
                Ok(client.push_plugin(client.upload(&file).await?).await?)
            };
            check_file(&file)?;
            format.print(&Session::with(push).await?, |plugin| {
                text::line(&reference(plugin))
            })
        }
        Command::List(format) => {
            let plugins =
                Session::with(async |session| Ok(session.client.plugins().await?)).await?;
            let row = |plugin: &Plugin| {
                [
                    reference(plugin),
                    plugin.digest.short(),
                    format::time(plugin.created_at),
                    plugin.kind.summary.clone(),
                ]
            };
            format.print(&plugins, |plugins| {
                Table::new(
                    ["PLUGIN", "DIGEST", "PUSHED", "SUMMARY"],
                    plugins.iter().map(row),
                )
                .render()
            })
        }
    }
}

fn reference(plugin: &Plugin) -> String {
    format!("{}@{}", plugin.name, plugin.version)
}

fn check_file(file: &Path) -> Result<()> {
    let shown = file.display();
    let metadata = fs::metadata(file).map_err(|error| Invalid(format!("{shown}: {error}")))?;
    ensure!(
        metadata.is_file(),
        Invalid(format!(
            "{shown} is not a file; make one with `millrace plugin build {shown}`"
        ))
    );
    ensure!(
        metadata.len() <= MAX_WASM_BYTES as u64,
        Invalid(format!(
            "{shown} is over the limit of {} MiB for a plugin",
            MAX_WASM_BYTES >> 20
        ))
    );
    Ok(())
}

fn read(file: &Path) -> Result<Vec<u8>> {
    check_file(file)?;
    fs::read(file).with_context(|| format!("could not read {}", file.display()))
}

/// Runs the guest. Its machine code stays in the cache, so that its first step starts at once.
fn describe(wasm: &[u8]) -> Result<PluginInfo> {
    if wasm.len() > 4 << 20 {
        output::note("preparing the plugin's machine code, which takes a while the first time");
    }
    Ok(Home::create()?.builtins().describe(wasm)?)
}

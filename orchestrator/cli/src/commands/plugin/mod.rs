mod build;
mod inspect;
mod new;
mod python_sdk;
mod test;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use millrace_api::Plugin;
use millrace_client::Client;
use millrace_contract::{Describer, PluginInfo};
use millrace_sandbox::limits::MAX_WASM_BYTES;

use crate::{
    exit::Invalid,
    home::Home,
    output::{self, Format, format, text},
    session::ask,
};

/// Write, build, test and publish plugins
///
/// A plugin is a transform, trainer, metric or task in a WebAssembly file. A step runs it in a
/// sandbox, as `uses: ./FILE.wasm` or, once it is pushed, as `uses: NAME@VERSION`.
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
            check_file(&file)?;
            let push = ask(async |client| client.push_plugin(client.upload(&file).await?).await);
            format.print(&push.await?, |plugin| text::line(&reference(plugin)))
        }
        Command::List(format) => {
            let heading = ["PLUGIN", "DIGEST", "PUSHED", "SUMMARY"];
            format.table(&ask(Client::plugins).await?, heading, row)
        }
    }
}

fn row(plugin: &Plugin) -> [String; 4] {
    [
        reference(plugin),
        plugin.digest.short(),
        format::time(plugin.created_at),
        plugin.kind.summary.clone(),
    ]
}

fn reference(plugin: &Plugin) -> String {
    format!("{}@{}", plugin.name, plugin.version)
}

fn check_file(file: &Path) -> Result<()> {
    let shown = file.display();
    let problem = match fs::metadata(file) {
        Err(error) => format!("{shown}: {error}"),
        Ok(metadata) if !metadata.is_file() => {
            format!("{shown} is not a file; make one with `millrace plugin build {shown}`")
        }
        Ok(metadata) if metadata.len() > MAX_WASM_BYTES as u64 => {
            let limit = MAX_WASM_BYTES >> 20;
            format!("{shown} is over the limit of {limit} MiB for a plugin")
        }
        Ok(_) => return Ok(()),
    };
    bail!(Invalid(problem))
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

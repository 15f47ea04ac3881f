use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, output};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Example:\n  millrace completions bash > \
        ~/.local/share/bash-completion/completions/millrace")]
pub(crate) struct Args {
    /// The shell to complete in
    shell: Shell,
}

pub(super) fn run(args: &Args) -> Result<()> {
    // The generator offers hidden commands too, so it is given a tree without them.
    let whole = Cli::command();
    let visible = whole.get_subcommands().filter(|it| !it.is_hide_set());
    let mut command = clap::Command::new("millrace")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(visible.cloned());
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "millrace", &mut script);
    output::print(String::from_utf8(script)?.trim_end())
}

//! A pipeline file and its `-p` values, as the commands that take one are given them.

use std::path::PathBuf;

use anyhow::Result;
use millrace_client::{PipelineFile, SubmitError};

use crate::{exit::Exit, home::Home, machine::key_and_value, output::events::show_diagnostics};

#[derive(clap::Args)]
pub(crate) struct PipelineArgs {
    /// The pipeline, in YAML or JSON; `-` reads standard input
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
    #[command(flatten)]
    params: ParamArgs,
}

#[derive(clap::Args)]
pub(crate) struct ParamArgs {
    /// Set a parameter; a relative path starts at the working directory
    #[arg(short = 'p', long = "param", value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub pairs: Vec<(String, String)>,
}

impl PipelineArgs {
    pub(crate) fn load(&self) -> Result<PipelineFile> {
        let file = PipelineFile::read(&self.file, &*Home::locate()?.builtins())?;
        self.params.set_in(file)
    }
}

impl ParamArgs {
    /// Rewords `-p` for a command that moves no data.
    pub(crate) fn on_server(arg: clap::Arg) -> clap::Arg {
        arg.help("Set a parameter; a relative data path starts at the server's data root")
    }

    pub(crate) fn set_in(&self, mut file: PipelineFile) -> Result<PipelineFile> {
        for (name, text) in &self.pairs {
            file.parse_param(name, text)?;
        }
        Ok(file)
    }
}

/// Shows a server's refusal of the file against its lines.
pub(crate) fn explain<T>(
    file: &PipelineFile,
    sent: Result<T, impl Into<SubmitError>>,
) -> Result<T> {
    sent.map_err(|error| match error.into() {
        SubmitError::Invalid(diagnostics) => {
            show_diagnostics(file, &diagnostics);
            Exit::INVALID.into()
        }
        error => error.into(),
    })
}

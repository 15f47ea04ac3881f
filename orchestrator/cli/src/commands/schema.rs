use anyhow::Result;
use millrace_pipeline::file::json_schema;

use crate::{home::Home, output};

/// Print the JSON Schema of pipeline files, for completion in editors
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  millrace schema > millrace.schema.json

Then start a pipeline with the line
  # yaml-language-server: $schema=millrace.schema.json")]
pub(crate) struct Args {}

pub(super) fn run() -> Result<()> {
    output::print_json(&json_schema(&*Home::locate()?.builtins()))
}

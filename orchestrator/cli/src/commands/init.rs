use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use millrace_contract::Options;
use serde_json::Value;
use tokio::task::spawn_blocking;

use crate::{exit::Invalid, output};

/// Look at a table and write a pipeline that trains a model on it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace init customers.csv --label churned
  millrace init sales.csv --label units --with dates=day_first --with 'nulls=[\"?\"]' --to \
      sales.yaml")]
pub(crate) struct Args {
    /// A file in any format that `read` takes, or a folder of them
    data: PathBuf,
    /// The column to predict
    #[arg(long, value_name = "COLUMN")]
    label: String,
    /// An option for the `read` step, with lists in JSON
    #[arg(long, value_name = "KEY=VALUE", value_parser = option)]
    with: Vec<(String, Value)>,
    /// The pipeline file to create
    #[arg(long, value_name = "FILE", default_value = "pipeline.yaml")]
    to: PathBuf,
}

pub(super) async fn run(args: Args) -> Result<()> {
    let Args { data, to, .. } = args;
    let shown = to.display();
    let exists = Invalid(format!(
        "{shown} exists; remove it, or name another file with --to"
    ));
    ensure!(!to.exists(), exists);
    let mut with = Options::from_iter(args.with);
    let path = path_from(&to, &data)?;
    with.insert("path".to_owned(), path.to_string_lossy().into());
    with.insert("label".to_owned(), args.label.into());
    let draft = spawn_blocking(move || millrace_builtins::draft_pipeline(&data, &with)).await??;
    output::warn_all(&draft.warnings);
    match File::create_new(&to).and_then(|mut file| file.write_all(draft.yaml.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => bail!(exists),
        written => written.with_context(|| format!("could not write {shown}"))?,
    }
    output::note(format!(
        "wrote {shown}; read it, then: millrace run {shown}"
    ));
    Ok(())
}

/// `data` as `pipeline` names it: relative if it lies under the pipeline's folder.
fn path_from(pipeline: &Path, data: &Path) -> Result<PathBuf> {
    let data = path::absolute(data)?;
    if let Some(folder) = path::absolute(pipeline)?.parent()
        && let Ok(relative) = data.strip_prefix(folder)
        && !relative.as_os_str().is_empty()
    {
        return Ok(relative.to_owned());
    }
    Ok(data)
}

pub(super) fn option(text: &str) -> Result<(String, Value), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    let value = serde_json::from_str(value).unwrap_or_else(|_| value.into());
    Ok((key.to_owned(), value))
}

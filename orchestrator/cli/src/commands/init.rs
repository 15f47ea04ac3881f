use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};
use millrace_contract::Options;
use serde_json::Value;
use tokio::task::spawn_blocking;

use crate::{exit::Invalid, output};

/// Look at a table and write a pipeline that trains a model on it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  millrace init customers.csv --label churned
  millrace init sales.csv --label units --with dates=day_first --with 'nulls=[\"?\"]' --to sales.yaml")]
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

pub(super) async fn run(
    Args {
        data,
        label,
        with,
        to,
    }: Args,
) -> Result<()> {
    let exists = || {
        Invalid(format!(
            "{} exists; remove it, or name another file with --to",
            to.display()
        ))
    };
    if to.exists() {
        return Err(exists().into());
    }
    let mut with: Options = with.into_iter().collect();
    with.insert(
        "path".to_owned(),
        path_from(&to, &data)?.to_string_lossy().into(),
    );
    with.insert("label".to_owned(), label.into());
    let draft = spawn_blocking(move || millrace_builtins::draft_pipeline(&data, &with)).await??;
    draft
        .warnings
        .iter()
        .for_each(|warning| output::warn(warning));
    match File::create_new(&to).and_then(|mut file| file.write_all(draft.yaml.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Err(exists().into()),
        written => written.with_context(|| format!("could not write {}", to.display()))?,
    }
    output::note(format!(
        "wrote {0}; read it, then: millrace run {0}",
        to.display()
    ));
    Ok(())
}

/// `data` as `pipeline` names it: relative if it lies under the pipeline's folder.
fn path_from(pipeline: &Path, data: &Path) -> Result<PathBuf> {
    let (pipeline, data) = (path::absolute(pipeline)?, path::absolute(data)?);
    let relative = pipeline
        .parent()
        .and_then(|folder| data.strip_prefix(folder).ok());
    Ok(relative
        .filter(|relative| !relative.as_os_str().is_empty())
        .unwrap_or(&data)
        .to_owned())
}

pub(super) fn option(text: &str) -> Result<(String, Value), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((
        key.to_owned(),
        serde_json::from_str(value).unwrap_or_else(|_| value.into()),
    ))
}

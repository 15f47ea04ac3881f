//! Moves a pipeline's files to a server, and what it wrote back.

use std::{
    collections::BTreeMap,
    fs,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use futures_util::{StreamExt, TryStreamExt, stream};
use millrace_api::{Client, Run, Upload};
use millrace_artifacts::{DataRoot, hash_file, replace_file};
use millrace_core::pipeline::is_plugin_path;
use millrace_step::{Blobs, Digest, Failure};
use serde_json::Value;

use crate::{
    exit::Invalid,
    output::{format::counted, note, text::line},
    pipeline_file::PipelineFile,
    session::Session,
};

const PARALLEL_UPLOADS: usize = 4;

/// The files on this machine that a pipeline reads, by the path or glob that names them.
pub(crate) struct Inputs(BTreeMap<String, Vec<(String, PathBuf)>>);

impl Inputs {
    /// What is not here is left for the server to find under its data root, and so a parameter that leads to
    /// such a path goes back to how it was typed.
    pub(crate) fn find(file: &mut PipelineFile) -> Self {
        let root = DataRoot::anywhere(&file.base);
        let mut found = BTreeMap::new();
        let mut absent = Vec::new();
        for path in file.mentions().inputs {
            match root.files(&path) {
                Ok(files) => drop(found.insert(path, files)),
                Err(_) => absent.push(path),
            }
        }
        for (name, value) in &mut file.params {
            let leads_to = |path: &String| value.as_str().is_some_and(|start| path.starts_with(start));
            if absent.iter().any(leads_to) && !found.keys().any(leads_to) {
                *value = file.typed_params[name].clone();
            }
        }
        Self(found)
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.0.retain(|path, _| keep(path));
    }

    pub(crate) async fn upload(&self, client: &Client, quiet: bool) -> Result<BTreeMap<String, Vec<Upload>>> {
        let paths = || self.0.values().flatten().map(|(_, path)| path);
        if !quiet && !self.0.is_empty() {
            let bytes =
                ByteSize(paths().filter_map(|path| fs::metadata(path).ok()).map(|file| file.len()).sum());
            note(format!(
                "uploading {} ({bytes}), unless the server has the same",
                counted(paths().count(), "file")
            ));
        }
        self.digests(async |path| Ok(client.upload(path).await?)).await
    }

    /// What [`Inputs::upload`] would return.
    pub(crate) async fn hash(&self) -> Result<BTreeMap<String, Vec<Upload>>> {
        self.digests(async |path| {
            hash_file(path).with_context(|| format!("could not read {}", path.display()))
        })
        .await
    }

    async fn digests(
        &self,
        digest: impl AsyncFn(&Path) -> Result<Digest>,
    ) -> Result<BTreeMap<String, Vec<Upload>>> {
        let digest = &digest;
        let mut uploads = BTreeMap::new();
        for (pattern, files) in &self.0 {
            let each = stream::iter(files).map(|(name, path)| async move {
                anyhow::Ok(Upload { name: name.clone(), digest: digest(path).await? })
            });
            uploads.insert(pattern.clone(), each.buffered(PARALLEL_UPLOADS).try_collect().await?);
        }
        Ok(uploads)
    }
}

pub(crate) async fn upload_plugins(file: &PipelineFile, client: &Client) -> Result<BTreeMap<String, Digest>> {
    let mut plugins = BTreeMap::new();
    for uses in file.mentions().plugins.into_iter().filter(|uses| is_plugin_path(uses)) {
        let path = file.base.join(&uses);
        ensure!(
            path.is_file(),
            Invalid(format!("{} uses `{uses}`, but there is no file {}", file.name, path.display()))
        );
        plugins.insert(uses, client.upload(&path).await?);
    }
    Ok(plugins)
}

/// Saves what the run's `write` steps left in the store. The server chooses no path outside the pipeline's folder.
pub(crate) async fn download(session: &Session, file: &PipelineFile, run: &Run) -> Result<()> {
    let mut params = run.params.clone();
    params.extend(file.params.clone());
    let scheduled_for = run.summary.scheduled_for.unwrap_or(run.summary.created_at);
    params.insert("run_id".to_owned(), Value::from(run.summary.id.to_string()));
    params.insert(
        "scheduled_for".to_owned(),
        Value::from(scheduled_for.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()),
    );
    let named = file.outline.mentions(&params).outputs;

    for (path, &digest) in run.steps.values().flat_map(|step| &step.files) {
        let stays_inside =
            Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(
            stays_inside || named.contains(path),
            "the run wrote {path}, which {} does not name; fetch it with `millrace export`",
            file.name
        );
        let target = file.base.join(path);
        let shown = target.display().to_string();
        session.with_objects(move |blobs| Ok(save_object(&**blobs, digest, &target)?)).await?;
        note(format!("downloaded {}", line(&shown)));
    }
    Ok(())
}

pub(crate) fn save_object(blobs: &dyn Blobs, digest: Digest, to: &Path) -> Result<(), Failure> {
    let stored = blobs.local_path(digest)?;
    replace_file(to, |temporary| {
        let copy = || std::io::copy(&mut fs::File::open(&stored)?, &mut fs::File::create(temporary)?);
        let copied = copy().and_then(|_| hash_file(temporary));
        match copied.map_err(|error| Failure::io(format!("write {}", to.display()), &error))? {
            copied if copied == digest => Ok(()),
            _ => Err(Failure::corrupt(digest, "does not match its digest")),
        }
    })
}

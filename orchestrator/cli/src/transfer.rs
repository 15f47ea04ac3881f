//! Moves a pipeline's files to a server, and what it wrote back.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use futures_util::{StreamExt, TryStreamExt, stream};
use millrace_api::{Run, Upload};
use millrace_artifacts::{DataRoot, Footprints, Purpose, hash_file, is_s3, location, replace_file};
use millrace_client::Client;
use millrace_contract::{Blobs, Digest, Failure};
use millrace_files::inputs;
use millrace_pipeline::file::{Mentions, is_plugin_path};
use serde_json::Value;

use crate::{
    exit::{Exit, Invalid},
    output::{
        format::{counted, short},
        note,
        text::line,
    },
    pipeline_file::PipelineFile,
    session::Session,
    signals::Interrupts,
};

const PARALLEL_UPLOADS: usize = 4;

/// The files on this machine that a pipeline reads, by the path or glob that names them.
pub(crate) struct Inputs(BTreeMap<String, Vec<(String, PathBuf)>>);

impl Inputs {
    /// Looks for the paths that are `wanted`, and respells `-p` paths for the server. One that is not here goes
    /// back to how it was typed, to be found under the data root. One in the pipeline's folder becomes relative,
    /// since `exec` lays its inputs out by name.
    pub(crate) fn find(file: &mut PipelineFile, wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let root = DataRoot::anywhere(&file.base);
        let mentions = file.mentions();
        let Mentions {
            inputs,
            outputs,
            plugins,
            ..
        } = &mentions;
        // A URL that cannot be written should not cost a whole run.
        for path in outputs.iter().filter(|path| !is_s3(path)) {
            root.resolve(path)?;
        }
        let mut found = BTreeMap::new();
        for path in inputs.iter().filter(|path| !is_s3(path) && wanted(path)) {
            found.extend(
                root.files_if_any(path, purpose(&mentions, path))?
                    .map(|files| (path.clone(), files)),
            );
        }

        let mut respelt = Vec::new();
        for (given, typed) in file.given_paths() {
            let is_under = |path: &&String| path.starts_with(given.as_str());
            if !found.keys().any(|path| is_under(&path)) {
                if inputs.iter().any(|path| is_under(&path)) {
                    typed.clone_into(given);
                }
            } else if let Some(relative) = relative_to(root.base(), given) {
                let paths = found
                    .keys()
                    .filter(is_under)
                    .map(|path| path.replacen(given.as_str(), &relative, 1));
                let paths: Vec<String> = paths.collect();
                let is_taken = |path: &String| inputs.contains(path) && !found.contains_key(path);
                if !paths.iter().any(is_taken)
                    && !outputs.iter().chain(plugins).any(|path| is_under(&path))
                {
                    respelt.extend(paths);
                    *given = relative;
                }
            }
        }
        let mentions = file.mentions();
        for path in respelt {
            found.extend(
                root.files_if_any(&path, purpose(&mentions, &path))?
                    .map(|files| (path, files)),
            );
        }
        found.retain(|path, _| mentions.inputs.contains(path));
        check_downloads(&root, &mentions, mentions.outputs.iter())?;
        Ok(Self(found))
    }

    pub(crate) async fn upload(
        &self,
        client: &Client,
        quiet: bool,
    ) -> Result<BTreeMap<String, Vec<Upload>>> {
        let paths = || self.0.values().flatten().map(|(_, path)| path);
        if !quiet && !self.0.is_empty() {
            let bytes = ByteSize(
                paths()
                    .filter_map(|path| fs::metadata(path).ok())
                    .map(|file| file.len())
                    .sum(),
            );
            note(format!(
                "uploading {} ({bytes}), unless the server has the same",
                counted(paths().count(), "file")
            ));
        }
        self.digests(async |path| Ok(client.upload(path).await?))
            .await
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
        let aliases = &inputs::aliases(self.0.values().flatten());
        let mut uploads = BTreeMap::new();
        for (pattern, files) in &self.0 {
            let each = stream::iter(files).map(|(name, path)| async move {
                let same_as = aliases.get(name).cloned();
                anyhow::Ok(Upload {
                    name: name.clone(),
                    digest: digest(path).await?,
                    same_as,
                })
            });
            uploads.insert(
                pattern.clone(),
                each.buffered(PARALLEL_UPLOADS).try_collect().await?,
            );
        }
        Ok(uploads)
    }
}

pub(crate) fn purpose(mentions: &Mentions, path: &str) -> Purpose {
    if mentions.command_inputs.contains(path) {
        Purpose::Command
    } else {
        Purpose::Table
    }
}

/// What a pipeline reads on this machine, each tagged with the path that names it.
pub(crate) fn read_here<'a>(root: &'a DataRoot, mentions: &'a Mentions) -> Footprints<'a, &'a str> {
    let mut footprints = Footprints::new(Some(root));
    for path in mentions.inputs.iter().filter(|path| !is_s3(path)) {
        let purpose = purpose(mentions, path);
        if root.files_for(path, purpose).is_ok() {
            footprints.add(path, purpose, path.as_str());
        }
    }
    footprints
}

/// Refuses downloads to `paths` that would replace the run's own input, or one another.
fn check_downloads<'a>(
    root: &DataRoot,
    mentions: &Mentions,
    paths: impl Iterator<Item = &'a String>,
) -> Result<()> {
    let paths: Vec<&String> = paths.filter(|path| !is_s3(path)).collect();
    if paths.is_empty() {
        return Ok(());
    }
    let inputs = read_here(root, mentions);
    let mut spellings = HashMap::new();
    for path in paths {
        if let Some(input) = inputs.taking(path).first() {
            bail!(Invalid(format!(
                "the run would write `{path}`, which it reads as `{input}`; write to a path that it does not read"
            )));
        }
        // The server knows which steps write under one name, and in what order. It cannot see this disk's links.
        let other = *spellings.entry(location(Some(root), path)).or_insert(path);
        ensure!(
            location(None, other) == location(None, path),
            Invalid(format!(
                "the run would write both `{other}` and `{path}`, which are one file"
            ))
        );
    }
    Ok(())
}

/// The absolute `path` as `./…`, if it lies in `base`.
fn relative_to(base: &Path, path: &str) -> Option<String> {
    let mut folders = Path::new(path).ancestors();
    let home = folders.find(|folder| folder.canonicalize().is_ok_and(|folder| folder == base))?;
    let relative = format!(
        ".{}",
        path.strip_prefix(home.to_str()?.trim_end_matches('/'))?
    );
    stays_inside(&relative).then_some(relative)
}

fn stays_inside(path: &str) -> bool {
    Path::new(path)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

pub(crate) async fn upload_plugins(
    file: &PipelineFile,
    client: &Client,
) -> Result<BTreeMap<String, Digest>> {
    let mut plugins = BTreeMap::new();
    for uses in file
        .mentions()
        .plugins
        .into_iter()
        .filter(|uses| is_plugin_path(uses))
    {
        let path = file.base.join(&uses);
        ensure!(
            path.is_file(),
            Invalid(format!(
                "{} uses `{uses}`, but there is no file {}",
                file.name,
                path.display()
            ))
        );
        plugins.insert(uses, client.upload(&path).await?);
    }
    Ok(plugins)
}

/// What a download does with a file that is at a relative path already.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Existing {
    Replace,
    /// The pipeline's folder is not known, so the file may have nothing to do with it.
    Keep,
}

/// Saves what the run's `write` steps left in the store, until an interrupt comes.
pub(crate) async fn download(
    session: &Session,
    file: &PipelineFile,
    run: &Run,
    existing: Existing,
) -> Result<()> {
    let mut interrupts = Interrupts::catch()?;
    tokio::select! {
        saved = save_files(session, file, run, existing) => saved,
        () = interrupts.next() => {
            note("the download was stopped; `millrace export` fetches what is missing");
            Err(Exit::CANCELLED.into())
        }
    }
}

/// The server chooses no path outside the pipeline's folder.
async fn save_files(
    session: &Session,
    file: &PipelineFile,
    run: &Run,
    existing: Existing,
) -> Result<()> {
    let mut params = file.params.clone();
    let scheduled_for = run.summary.scheduled_for.unwrap_or(run.summary.created_at);
    params.insert("run_id".to_owned(), Value::from(run.summary.id.to_string()));
    params.insert(
        "scheduled_for".to_owned(),
        Value::from(scheduled_for.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()),
    );
    let mentions = file.outline.mentions(&params);
    let root = DataRoot::anywhere(&file.base);
    check_downloads(
        &root,
        &mentions,
        run.steps.values().flat_map(|step| step.files.keys()),
    )?;

    for (name, step) in &run.steps {
        for (path, &digest) in &step.files {
            ensure!(
                stays_inside(path) || mentions.outputs.contains(path),
                "the run wrote {path}, which {} does not name; fetch it with `millrace export`",
                file.name
            );
            let target = root.resolve(path)?;
            if existing == Existing::Keep
                && Path::new(path).is_relative()
                && target.symlink_metadata().is_ok()
            {
                let item = if step.sweep.is_some() {
                    " --item N"
                } else {
                    ""
                };
                let (id, to) = (short(run.summary.id), path.replace('\'', r"'\''"));
                note(line(&format!(
                    "{path} exists; to replace it: millrace export {id}/{name}{item} --to '{to}'"
                )));
                continue;
            }
            let shown = target.display().to_string();
            let saved = session
                .with_objects(move |blobs| Ok(save_object(&**blobs, digest, &target)?))
                .await;
            saved.with_context(|| format!("could not download {path}"))?;
            note(format!("downloaded {}", line(&shown)));
        }
    }
    Ok(())
}

pub(crate) fn save_object(blobs: &dyn Blobs, digest: Digest, to: &Path) -> Result<(), Failure> {
    let stored = blobs.local_path(digest)?;
    replace_file(to, |temporary| {
        let copy = || {
            std::io::copy(
                &mut fs::File::open(&stored)?,
                &mut fs::File::create(temporary)?,
            )
        };
        let copied = copy().and_then(|_| hash_file(temporary));
        match copied.map_err(|error| Failure::io(format!("write {}", to.display()), &error))? {
            copied if copied == digest => Ok(()),
            _ => Err(Failure::corrupt(digest, "does not match its digest")),
        }
    })
}

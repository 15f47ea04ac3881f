//! Finding the files on this machine that a pipeline reads, and sending them to a server.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use futures_util::{StreamExt, TryStreamExt, stream};
use millrace_api::Upload;
use millrace_artifacts::{DataRoot, hash_file, is_cloud_url};
use millrace_contract::{Digest, Failure};
use millrace_files::{code, inputs};
use millrace_pipeline::file::{Mentions, is_plugin_path};

use crate::{
    Client, Event, OnEvent, PipelineFile, SubmitError,
    download::{check_targets, stays_inside},
    pipeline_file::purpose,
};

const PARALLEL_UPLOADS: usize = 4;

type Uploads = BTreeMap<String, Vec<Upload>>;

/// Each file's name and its place on this machine, by the path or glob that names it.
#[derive(Default)]
pub(crate) struct Inputs(BTreeMap<String, Vec<(String, PathBuf)>>);

impl Inputs {
    /// Looks for the paths that are `wanted`, and rewrites the file's parameters for the server.
    pub(crate) fn find(
        file: &mut PipelineFile,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Self, SubmitError> {
        let root = file.root();
        let mentions = file.mentions();
        // A URL that cannot be written should not cost a whole run.
        for path in mentions.outputs.iter().filter(|path| !is_cloud_url(path)) {
            root.resolve(path)?;
        }
        let mut found = Self::default();
        for path in &mentions.inputs {
            if !is_cloud_url(path) && wanted(path) {
                found.add(&root, &mentions, path)?;
            }
        }

        let mut rewritten = Vec::new();
        for (param, given) in file.given_paths() {
            rewritten.extend(found.rewrite(param, given, root.base(), &mentions));
        }
        let mentions = file.mentions();
        for path in &rewritten {
            found.add(&root, &mentions, path)?;
        }
        found.0.retain(|path, _| mentions.inputs.contains(path));
        check_targets(&root, &mentions, &mentions.outputs)?;
        Ok(found)
    }

    /// Adds the pipeline's Python code, unless none of its functions is on this machine.
    pub(crate) fn add_code(&mut self, file: &PipelineFile) -> Result<(), Failure> {
        let functions = file.mentions().functions;
        let entries = code::files_here(&file.base, functions.iter().map(String::as_str));
        if !entries.is_empty() {
            let files = code::list(&file.base, &entries)?;
            self.0.insert(code::UPLOAD.to_owned(), files);
        }
        Ok(())
    }

    fn add(&mut self, root: &DataRoot, mentions: &Mentions, path: &str) -> Result<(), Failure> {
        if let Some(files) = root.files_if_any(path, purpose(mentions, path))? {
            self.0.insert(path.to_owned(), files);
        }
        Ok(())
    }

    /// Rewrites the absolute path in `param`, and returns the inputs' paths that this changes.
    ///
    /// One that is not here goes back to how it was `given`, to be found under the data root. One
    /// in the pipeline's folder becomes relative, since `exec` lays its inputs out by name.
    fn rewrite(&self, param: &mut String, given: &str, base: &Path, all: &Mentions) -> Vec<String> {
        let is_under = |path: &String| path.starts_with(param.as_str());
        if !self.0.keys().any(is_under) {
            if all.inputs.iter().any(is_under) {
                given.clone_into(param);
            }
            return Vec::new();
        }
        let Some(relative) = relative_to(base, param) else {
            return Vec::new();
        };
        let found = self.0.keys().filter(|path| is_under(path));
        let paths: Vec<String> = found
            .map(|path| path.replacen(param.as_str(), &relative, 1))
            .collect();
        let is_servers = |path: &String| all.inputs.contains(path) && !self.0.contains_key(path);
        if paths.iter().any(is_servers) || all.outputs.iter().chain(&all.plugins).any(is_under) {
            return Vec::new();
        }
        *param = relative;
        paths
    }

    pub(crate) async fn upload(
        &self,
        to: &Client,
        on: OnEvent<'_>,
    ) -> Result<Uploads, SubmitError> {
        if !self.0.is_empty() {
            let paths = self.0.values().flatten().map(|(_, path)| path);
            on(Event::Uploading {
                files: paths.clone().count(),
                bytes: paths.flat_map(fs::metadata).map(|file| file.len()).sum(),
            });
        }
        Ok(self.describe(async |path| to.upload(path).await).await?)
    }

    /// What [`Inputs::upload`] would return.
    pub(crate) async fn hash(&self) -> Result<Uploads, Failure> {
        self.describe(async |path| {
            hash_file(path).map_err(|error| Failure::io(format!("read {}", path.display()), &error))
        })
        .await
    }

    async fn describe<E>(
        &self,
        digest: impl AsyncFn(&Path) -> Result<Digest, E>,
    ) -> Result<Uploads, E> {
        let aliases = inputs::aliases(self.0.values().flatten());
        let mut uploads = Uploads::new();
        for (pattern, files) in &self.0 {
            let each = stream::iter(files).map(|(name, path)| async {
                Ok::<_, E>(Upload {
                    name: name.clone(),
                    digest: digest(path).await?,
                    same_as: aliases.get(name).cloned(),
                })
            });
            let described = each.buffered(PARALLEL_UPLOADS).try_collect().await?;
            uploads.insert(pattern.clone(), described);
        }
        Ok(uploads)
    }
}

/// Sends the plugins that the pipeline names by path, and returns their digests by `uses`.
pub(crate) async fn upload_plugins(
    file: &PipelineFile,
    client: &Client,
) -> Result<BTreeMap<String, Digest>, SubmitError> {
    let mut plugins = BTreeMap::new();
    let all = file.mentions().plugins;
    for uses in all.into_iter().filter(|uses| is_plugin_path(uses)) {
        let path = file.base.join(&uses);
        if !path.is_file() {
            let name = file.name.clone();
            return Err(SubmitError::MissingPlugin { name, uses, path });
        }
        plugins.insert(uses, client.upload(&path).await?);
    }
    Ok(plugins)
}

/// The absolute `path` as `./…`, if it lies in `base`.
fn relative_to(base: &Path, path: &str) -> Option<String> {
    let mut folders = Path::new(path).ancestors();
    let home = folders.find(|folder| folder.canonicalize().is_ok_and(|folder| folder == base))?;
    let rest = path.strip_prefix(home.to_str()?.trim_end_matches('/'))?;
    let relative = format!(".{rest}");
    stays_inside(&relative).then_some(relative)
}

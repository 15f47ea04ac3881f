//! Which files a step's paths name, and their part in its cache key. A worker and `plan` must agree
//! on both.

mod surroundings;
mod words;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
};

use millrace_artifacts::{
    CloudFile, CloudFiles, DataRoot, FileId, Purpose, delta, hash_file, is_cloud_url,
    keep_uploaded_parts, location,
};
use millrace_contract::{Digest, Failure};
use millrace_engine::cache_key;
use millrace_pipeline::plan::{Files, Upload};
use serde_json::json;

pub use self::surroundings::{Stamp, Surroundings};
pub(crate) use self::surroundings::{is_installed_or_built, is_tools_own};

#[derive(Clone)]
pub struct Input {
    pub name: String,
    pub source: Source,
    identity: Identity,
    /// From the folder of the Delta table that it is in. The log goes by this, so the cache must.
    name_in_table: Option<String>,
}

#[derive(Clone)]
pub enum Source {
    Upload(Digest),
    File(PathBuf),
    Cloud(CloudFile),
}

/// The same for all the names of one file. Two files with equal bytes are still two.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Identity {
    Here(FileId),
    /// By its first name, and for an upload by its digest too.
    Elsewhere(PathBuf, Option<Digest>),
}

/// Where a run's paths may lead.
pub struct Places<'a> {
    pub files: Option<&'a Files>,
    /// `None` if this machine does not have the run's folder.
    pub root: Option<DataRoot>,
    pub cloud: CloudFiles<'a>,
    pub purpose: Purpose,
}

pub fn purpose(runs_command: bool) -> Purpose {
    if runs_command {
        Purpose::Command
    } else {
        Purpose::Table
    }
}

impl Places<'_> {
    /// The files of each path, in order of name. A table has a file only where it is first reached.
    /// `elsewhere` is asked for those in a folder that this machine does not have. Blocks.
    pub fn list(
        &self,
        paths: &[String],
        mut elsewhere: impl FnMut(&str) -> Result<Vec<Input>, Failure>,
    ) -> Result<Vec<Vec<Input>>, Failure> {
        let mut seen = HashSet::new();
        let mut lists = Vec::new();
        for path in paths {
            let mut inputs = match self.list_one(path)? {
                Some(inputs) => inputs,
                None => elsewhere(path)?,
            };
            if self.purpose == Purpose::Table {
                keep_unseen(path, &mut inputs, &mut seen);
            }
            lists.push(inputs);
        }
        Ok(lists)
    }

    /// The folder where a command with these `inputs` starts, unless it starts among copies of
    /// them.
    pub fn home(&self, inputs: &[String]) -> Option<&Path> {
        let is_in_place = if inputs.is_empty() {
            !matches!(self.files, Some(Files::Server { download: true, .. }))
        } else {
            let mut paths = inputs.iter();
            paths.all(|path| !is_cloud_url(path) && self.uploads(path).is_none())
        };
        is_in_place.then_some(self.root.as_ref()?.base())
    }

    fn list_one(&self, path: &str) -> Result<Option<Vec<Input>>, Failure> {
        let found = if let Some(uploads) = self.uploads(path) {
            let mut uploads = uploads.to_vec();
            if self.purpose == Purpose::Table {
                keep_uploaded_parts(path, &mut uploads, |upload| &upload.name)?;
            }
            uploads.into_iter().map(Input::upload).collect()
        } else if is_cloud_url(path) {
            let objects = self.cloud.list_for(path, self.purpose)?;
            objects.into_iter().map(Input::object).collect()
        } else if let Some(root) = &self.root {
            let files = root.files_for(path, self.purpose)?;
            files.into_iter().map(Input::file).collect()
        } else {
            return Ok(None);
        };
        Ok(Some(found))
    }

    fn uploads(&self, path: &str) -> Option<&[Upload]> {
        self.files?.uploads(path)
    }
}

/// Leaves out the files that an earlier path has reached. A Delta table stays or goes as a whole.
fn keep_unseen(path: &str, inputs: &mut Vec<Input>, seen: &mut HashSet<Identity>) {
    if !delta::is_table(path, inputs.iter().map(|input| input.name.as_str())) {
        inputs.retain(|input| seen.insert(input.identity.clone()));
        return;
    }
    let mut is_new = false;
    for input in inputs.iter_mut() {
        input.name_in_table = delta::part_name(path, &input.name).map(str::to_owned);
        is_new |= seen.insert(input.identity.clone());
    }
    if !is_new {
        inputs.clear();
    }
}

impl Input {
    fn new(name: String, source: Source, identity: Identity) -> Self {
        Self {
            name,
            source,
            identity,
            name_in_table: None,
        }
    }

    pub fn file((name, path): (String, PathBuf)) -> Self {
        let identity = Identity::Here(FileId::of(&path));
        Self::new(name, Source::File(path), identity)
    }

    /// A copy at `path` of a file on another machine, which has these [`aliases`].
    pub fn copy(name: String, path: PathBuf, aliases: &BTreeMap<String, String>) -> Self {
        let first_name = aliases.get(&name).unwrap_or(&name);
        let identity = Identity::Elsewhere(location(None, first_name), None);
        Self::new(name, Source::File(path), identity)
    }

    fn upload(upload: Upload) -> Self {
        let first_name = upload.same_as.as_ref().unwrap_or(&upload.name);
        let identity = Identity::Elsewhere(location(None, first_name), Some(upload.digest));
        Self::new(upload.name, Source::Upload(upload.digest), identity)
    }

    fn object(object: CloudFile) -> Self {
        let name = object.name();
        let identity = Identity::Elsewhere(PathBuf::from(&name), None);
        Self::new(name, Source::Cloud(object), identity)
    }

    fn digest(&self) -> Result<Digest, Failure> {
        let content = self.content_digest()?;
        Ok(match &self.name_in_table {
            Some(name) => Digest::of_json(&json!([name, content])),
            None => content,
        })
    }

    fn content_digest(&self) -> Result<Digest, Failure> {
        match &self.source {
            Source::Upload(digest) => Ok(*digest),
            Source::Cloud(object) => Ok(object.digest()),
            Source::File(path) => hash_file(path).map_err(|error| {
                Failure::bad_input(format!("could not read `{}`: {error}", self.name))
            }),
        }
    }
}

/// For each name of a file that an earlier name leads to as well, that earlier name.
pub fn aliases<'a>(
    files: impl IntoIterator<Item = &'a (String, PathBuf)>,
) -> BTreeMap<String, String> {
    let mut first_names = HashMap::new();
    let mut aliases = BTreeMap::new();
    for (name, path) in files {
        let first = *first_names.entry(FileId::of(path)).or_insert(name);
        if first != name {
            aliases.insert(name.clone(), first.clone());
        }
    }
    aliases
}

/// Of all that a step's paths name, in their order. `before_each` is given each one's index before
/// it is hashed.
pub fn fingerprint(
    inputs: &[Input],
    purpose: Purpose,
    mut before_each: impl FnMut(usize),
) -> Result<Digest, Failure> {
    let mut digests = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        before_each(index);
        digests.push((input.name.as_str(), input.digest()?));
    }
    Ok(match purpose {
        Purpose::Table => cache_key::fingerprint(digests),
        // A command sees the names.
        Purpose::Command => Digest::of_json(&json!(digests)),
    })
}

//! Which files a step's paths name, and their part in its cache key. A worker and `plan` must agree on both.

use std::path::PathBuf;

use millrace_artifacts::{DataRoot, S3File, S3Files, hash_file, is_s3};
use millrace_core::{cache_key, plan::Files};
use millrace_step::{Digest, Failure};

#[derive(Clone)]
pub struct Input {
    pub name: String,
    pub source: Source,
}

#[derive(Clone)]
pub enum Source {
    Upload(Digest),
    File(PathBuf),
    S3(S3File),
}

/// Where a run's paths may lead.
pub struct Places<'a> {
    pub files: Option<&'a Files>,
    /// `None` if this machine does not have the run's folder.
    pub root: Option<DataRoot>,
    pub s3: S3Files<'a>,
}

impl Places<'_> {
    /// In order of name. `None` if they lie in a folder that this machine does not have. Blocks.
    pub fn list(&self, path: &str) -> Result<Option<Vec<Input>>, Failure> {
        let found = if let Some(uploads) = self.files.and_then(|files| files.uploads(path)) {
            uploads
                .iter()
                .map(|it| Input { name: it.name.clone(), source: Source::Upload(it.digest) })
                .collect()
        } else if is_s3(path) {
            let objects = self.s3.list(path)?.into_iter();
            objects.map(|object| Input { name: object.name(), source: Source::S3(object) }).collect()
        } else if let Some(root) = &self.root {
            root.files(path)?.into_iter().map(Input::file).collect()
        } else {
            return Ok(None);
        };
        Ok(Some(found))
    }
}

impl Input {
    pub fn file((name, path): (String, PathBuf)) -> Self {
        Self { name, source: Source::File(path) }
    }

    fn digest(&self) -> Result<Digest, Failure> {
        match &self.source {
            Source::Upload(digest) => Ok(*digest),
            Source::S3(object) => Ok(object.digest()),
            Source::File(path) => hash_file(path)
                .map_err(|error| Failure::bad_input(format!("could not read `{}`: {error}", self.name))),
        }
    }
}

/// Of all that a step's paths name, in their order. `turning_to` is given each one's index before it is hashed.
pub fn fingerprint(inputs: &[Input], mut turning_to: impl FnMut(usize)) -> Result<Digest, Failure> {
    let mut digests = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        turning_to(index);
        digests.push((input.name.as_str(), input.digest()?));
    }
    Ok(cache_key::fingerprint(digests))
}

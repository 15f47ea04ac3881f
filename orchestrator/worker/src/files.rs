//! The users' files that an attempt reads and writes: in place where this machine has them, and
//! otherwise through the store, the server or a bucket.

use std::{
    cell::Cell,
    collections::{BTreeMap, HashSet},
    fs::{self, File, Permissions},
    io::{self, BufReader},
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use millrace_api::{Files, Upload};
use millrace_artifacts::{CloudFile, DataRoot, Purpose, hash_file, is_cloud_url, replace_file};
use millrace_contract::{Context, Digest, Failure, FailureKind, Progress, pick_by_name};
use millrace_files::{
    code,
    inputs::{self, Input, Places, Source},
    overwrites,
};

use crate::{attempt::Attempt, store::cloud_files};

/// How far above its own folder a command's uploaded inputs may lie.
const WORKING_FOLDER_DEPTH: usize = 4;

type Fill<'a> = &'a mut dyn FnMut(&Path) -> Result<(), Failure>;

impl Attempt {
    /// All that the step's paths name, in their order.
    pub(crate) fn all_inputs(&self) -> Result<Vec<Input>, Failure> {
        let mut seen = HashSet::new();
        let mut inputs = Vec::new();
        for path in &self.job.assignment.reads {
            if self.purpose() == Purpose::Command || seen.insert(path) {
                inputs.extend(self.list(path)?);
            }
        }
        Ok(inputs)
    }

    pub(crate) fn find_input_files(&self, path: &str) -> Result<Vec<(String, PathBuf)>, Failure> {
        let inputs = self.list(path)?;
        let files = self.fetch(&inputs)?;
        let names = inputs.into_iter().map(|input| input.name);
        let found: Vec<_> = names.zip(files).collect();
        let here = found.iter().cloned().map(Input::file).collect();
        self.listed.lock().insert(path.to_owned(), here);
        Ok(found)
    }

    pub(crate) fn find_input_names(&self, path: &str) -> Result<Vec<String>, Failure> {
        let inputs = self.list(path)?.into_iter();
        Ok(inputs.map(|input| input.name).collect())
    }

    pub(crate) fn find_named_input_files(
        &self,
        path: &str,
        names: &[String],
    ) -> Result<Vec<PathBuf>, Failure> {
        let inputs = self.list(path)?.into_iter();
        let by_name = inputs.map(|input| (input.name.clone(), input));
        self.fetch(&pick_by_name(path, by_name, names)?)
    }

    /// The `inputs` are of one path, and so all have the same kind of source.
    fn fetch(&self, inputs: &[Input]) -> Result<Vec<PathBuf>, Failure> {
        let mut files = Vec::new();
        let mut objects = Vec::new();
        for input in inputs {
            match &input.source {
                Source::File(file) => files.push(file.clone()),
                Source::Upload(digest) => files.push(self.fetch_upload(*digest)?),
                Source::Cloud(object) => objects.push(object),
            }
        }
        if !objects.is_empty() {
            files.extend(self.download_from_cloud(&objects)?);
        }
        Ok(files)
    }

    /// The step's paths are listed together, since a file may be reached by several.
    fn list(&self, path: &str) -> Result<Vec<Input>, Failure> {
        let mut listed = self.listed.lock();
        if listed.is_empty() {
            let paths = &self.job.assignment.reads;
            let mut aliases = None;
            let places = self.places()?;
            let lists = places.list(paths, |path| self.download_data_files(path, &mut aliases))?;
            for (path, inputs) in paths.iter().zip(lists) {
                listed.entry(path.clone()).or_insert(inputs);
            }
        }
        let unnamed = || Failure::bad_input(format!("the step's options do not name `{path}`"));
        listed.get(path).cloned().ok_or_else(unnamed)
    }

    pub(crate) fn places(&self) -> Result<Places<'_>, Failure> {
        Ok(Places {
            files: self.files(),
            root: self.root()?,
            cloud: cloud_files(&self.job, &self.link),
            purpose: self.purpose(),
        })
    }

    pub(crate) fn purpose(&self) -> Purpose {
        inputs::purpose(self.job.assignment.invocation.runs_command)
    }

    pub(crate) fn place_output_file(
        &self,
        path: &str,
        write: Fill<'_>,
    ) -> Result<Option<Digest>, Failure> {
        let root = self.root()?;
        if self.downloads() && !is_cloud_url(path) {
            let file = self.write_scratch(path, write)?;
            let mut object = self.blobs.create()?;
            File::open(file)
                .and_then(|file| {
                    io::copy(&mut BufReader::with_capacity(1 << 20, file), &mut object)
                })
                .map_err(|error| unwritable(path, &error))?;
            return object.finish().map(Some);
        }
        overwrites::check_spared(path, &self.job.assignment.spared, root.as_ref())?;
        if is_cloud_url(path) {
            cloud_files(&self.job, &self.link).replace(path, || self.write_scratch(path, write))?;
        } else if let Some(root) = root {
            replace_file(&root.resolve(path)?, write)?;
        } else {
            let file = self.write_scratch(path, write)?;
            self.call(async |client| client.upload_data_file(path, &file).await)?;
        }
        Ok(None)
    }

    /// Has `write` fill a scratch file with the same name as `path`.
    fn write_scratch(&self, path: &str, write: Fill<'_>) -> Result<PathBuf, Failure> {
        let name = Path::new(path).file_name().unwrap_or("output".as_ref());
        let file = self.scratch()?.join(name);
        File::create(&file).map_err(|error| unwritable(path, &error))?;
        write(&file)?;
        Ok(file)
    }

    pub(crate) fn resolve_folder(&self, folder: &str) -> Result<PathBuf, Failure> {
        let granted = &self.job.assignment.invocation.grants.read;
        let is_granted = granted.iter().any(|granted| granted == folder);
        if folder == "." && (!is_granted || self.job.assignment.invocation.runs_python) {
            return self.working_folder();
        }
        let base = match self.root()? {
            Some(root) => root.base().to_owned(),
            None if Path::new(folder).is_absolute() => PathBuf::from("/"),
            None => {
                let why = format!("`{folder}` is relative, and this executor has no --data-root");
                return Err(Failure::bad_input(why));
            }
        };
        let resolved = DataRoot::anywhere(base).resolve(folder)?;
        if let Some(readable) = &self.job.site.readable {
            let mut readable = readable.iter().flat_map(fs::canonicalize);
            if !(resolved.exists() && readable.any(|allowed| resolved.starts_with(allowed))) {
                return Err(Failure::bad_input(format!(
                    "the step asks to read `{folder}`, which this executor's --allow-read does \
                     not permit"
                )));
            }
        }
        Ok(resolved)
    }

    /// Where a command starts: among the run's files if it uses them in place, else among copies of
    /// its inputs, and for Python of the pipeline's code.
    pub(crate) fn working_folder(&self) -> Result<PathBuf, Failure> {
        if let Some(folder) = self.folder.get() {
            return Ok(folder.clone());
        }
        let folder = self.make_working_folder()?;
        Ok(self.folder.get_or_init(|| folder).clone())
    }

    fn make_working_folder(&self) -> Result<PathBuf, Failure> {
        let reads = &self.job.assignment.reads;
        if let Some(home) = self.places()?.home(reads)
            && self.shipped_code().is_none()
        {
            // It runs among its inputs, but they must be there all the same.
            self.all_inputs()?;
            return Ok(home.to_owned());
        }
        let nested = ["work"; WORKING_FOLDER_DEPTH].join("/");
        let folder = self.scratch()?.join(nested);
        fs::create_dir_all(&folder)
            .map_err(|error| Failure::io("make the command's folder", &error))?;
        for (name, file) in self.code_files()? {
            lay_out(&name, &file, &folder)?;
        }
        for path in reads {
            for (name, file) in self.input_files(path)? {
                lay_out(&name, &file, &folder)?;
            }
        }
        Ok(folder)
    }

    /// The pipeline's Python files, if the step runs Python.
    fn code_files(&self) -> Result<Vec<(String, PathBuf)>, Failure> {
        if let Some(uploads) = self.shipped_code() {
            let fetch = |it: &Upload| Ok((it.name.clone(), self.fetch_upload(it.digest)?));
            let files: Result<_, Failure> = uploads.iter().map(fetch).collect();
            return files.map_err(|failure| explain_lost_upload(code::UPLOAD, failure));
        }
        match self.root()? {
            Some(root) if self.job.assignment.invocation.runs_python => {
                code::list(root.base(), &[])
            }
            _ => Ok(Vec::new()),
        }
    }

    fn shipped_code(&self) -> Option<&[Upload]> {
        let uploads = self.files()?.uploads(code::UPLOAD);
        uploads.filter(|_| self.job.assignment.invocation.runs_python)
    }

    fn files(&self) -> Option<&Files> {
        self.job.assignment.files.as_deref()
    }

    /// Whether what the run writes is kept for its submitter, and so out of the data root.
    fn downloads(&self) -> bool {
        matches!(self.files(), Some(Files::Server { download: true, .. }))
    }

    /// `None` if the run's files are only to be had from the server.
    fn root(&self) -> Result<Option<DataRoot>, Failure> {
        if let Some(Files::Local { base }) = self.files() {
            return Ok(Some(DataRoot::anywhere(base)));
        }
        let root = self.job.site.data_root.as_deref();
        let opened = root.map(DataRoot::confined).transpose();
        opened.map_err(|error| Failure::io("open the data root", &error))
    }

    /// Readers open an upload as a plain file and check no hash, so that is done here.
    fn fetch_upload(&self, digest: Digest) -> Result<PathBuf, Failure> {
        let path = self.blobs.local_path(digest)?;
        if hash_file(&path).ok() != Some(digest) {
            let _ = fs::remove_file(path);
            return Err(Failure::corrupt(digest, "does not match its digest"));
        }
        Ok(path)
    }

    fn download_from_cloud(&self, objects: &[&CloudFile]) -> Result<Vec<PathBuf>, Failure> {
        let total = objects.len() as u64;
        let done = Cell::new(0);
        let copied = || {
            done.set(done.get() + 1);
            self.progress(Progress::new("downloading", done.get(), total));
        };
        cloud_files(&self.job, &self.link).download(objects, &self.scratch()?, &copied)
    }

    /// `aliases` are fetched once for all of the step's paths.
    fn download_data_files(
        &self,
        path: &str,
        aliases: &mut Option<BTreeMap<String, String>>,
    ) -> Result<Vec<Input>, Failure> {
        let has_several_paths = self.job.assignment.reads.len() > 1;
        if aliases.is_none() && self.purpose() == Purpose::Table && has_several_paths {
            *aliases = Some(self.call(async |client| client.data_file_aliases().await)?);
        }
        let aliases = aliases.get_or_insert_default();
        let names = self.call(async |client| client.data_files(path).await)?;
        let folder = self.scratch()?;
        let total = names.len() as u64;
        let mut inputs = Vec::new();
        for (index, name) in (0..).zip(names) {
            self.progress(Progress::new("downloading", index, total));
            let file = folder.join(index.to_string());
            self.call(async |client| client.download_data_file(path, &name, &file).await)?;
            inputs.push(Input::copy(name, file, aliases));
        }
        Ok(inputs)
    }
}

/// Nothing can make an upload again.
pub(crate) fn explain_lost_upload(path: &str, failure: Failure) -> Failure {
    if failure.kind != FailureKind::Corrupt {
        return failure;
    }
    Failure::bad_input(format!(
        "the upload of `{path}` is gone ({failure}); submit it again"
    ))
}

fn unwritable(path: &str, error: &io::Error) -> Failure {
    Failure::io(format_args!("write `{path}`"), error)
}

/// Sees to it that a command that starts in `folder` finds `file` under `name`.
fn lay_out(name: &str, file: &Path, folder: &Path) -> Result<(), Failure> {
    let parts = Path::new(name).components();
    let climbs = parts.filter(|part| *part == Component::ParentDir).count();
    if Path::new(name).is_absolute() || climbs > WORKING_FOLDER_DEPTH {
        // No copy can be put there, but this machine may have the very same file.
        let there = hash_file(&folder.join(name)).ok();
        if there.is_some() && there == hash_file(file).ok() {
            return Ok(());
        }
        return Err(Failure::bad_input(format!(
            "the command cannot be given `{name}` under that name on this executor; move it into \
             the pipeline's folder, and name it from there"
        )));
    }
    let copy = folder.join(name);
    // An upload keeps no mode, and may be the command itself.
    let executable = Permissions::from_mode(0o755);
    fs::create_dir_all(copy.parent().unwrap_or(folder))
        .and_then(|()| fs::copy(file, &copy))
        .and_then(|_| fs::set_permissions(&copy, executable))
        .map_err(|error| Failure::io(format_args!("copy `{name}` for the command"), &error))
}

//! The users' files that an attempt reads and writes: in place where this machine has them, and otherwise
//! through the store, the server or S3.

use std::{
    cell::Cell,
    collections::{BTreeMap, HashMap, HashSet},
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use millrace_api::Files;
use millrace_artifacts::{DataRoot, Purpose, S3File, hash_file, is_s3, replace_file};
use millrace_contract::{Context, Digest, Failure, Progress};
use millrace_files::{
    inputs::{self, Input, Places, Source},
    overwrites,
};

use crate::{attempt::Attempt, store::s3_files};

/// How far above its own folder a command's uploaded inputs may lie.
const WORKING_FOLDER_DEPTH: usize = 4;

pub(crate) type Listed = Mutex<HashMap<String, Vec<Input>>>;

impl Attempt {
    /// All that the step's paths name, in their order.
    pub(crate) fn all_inputs(&self) -> Result<Vec<Input>, Failure> {
        let mut seen = HashSet::new();
        let is_taken =
            |path: &&String| self.purpose() == Purpose::Command || seen.insert(path.to_string());
        let paths = self.job.assignment.reads.iter().filter(is_taken);
        Ok(paths
            .map(|path| self.list(path))
            .collect::<Result<Vec<_>, _>>()?
            .concat())
    }

    pub(crate) fn find_input_files(&self, path: &str) -> Result<Vec<(String, PathBuf)>, Failure> {
        let inputs = self.list(path)?;
        // One path's files all have the same kind of source.
        let (mut files, mut objects) = (Vec::new(), Vec::new());
        for input in &inputs {
            match &input.source {
                Source::File(file) => files.push(file.clone()),
                Source::Upload(digest) => files.push(self.fetch_upload(*digest)?),
                Source::S3(object) => objects.push(object),
            }
        }
        if !objects.is_empty() {
            files.extend(self.download_from_s3(&objects)?);
        }
        let found: Vec<_> = inputs
            .into_iter()
            .map(|input| input.name)
            .zip(files)
            .collect();
        let here = found.iter().cloned().map(Input::file).collect();
        self.listed
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(path.to_owned(), here);
        Ok(found)
    }

    /// The step's paths are listed together, since a file may be reached by several.
    fn list(&self, path: &str) -> Result<Vec<Input>, Failure> {
        let mut listed = self.listed.lock().unwrap_or_else(PoisonError::into_inner);
        if listed.is_empty() {
            let paths = &self.job.assignment.reads;
            let mut aliases = None;
            let lists = self
                .places()?
                .list(paths, |path| self.download_data_files(path, &mut aliases))?;
            for (path, inputs) in paths.iter().zip(lists) {
                listed.entry(path.clone()).or_insert(inputs);
            }
        }
        let unnamed = || Failure::bad_input(format!("the step's options do not name `{path}`"));
        listed.get(path).cloned().ok_or_else(unnamed)
    }

    pub(crate) fn places(&self) -> Result<Places<'_>, Failure> {
        let s3 = s3_files(&self.job, &self.link);
        Ok(Places {
            files: self.files(),
            root: self.root()?,
            s3,
            purpose: self.purpose(),
        })
    }

    pub(crate) fn purpose(&self) -> Purpose {
        inputs::purpose(self.job.assignment.invocation.runs_command)
    }

    pub(crate) fn place_output_file(
        &self,
        path: &str,
        write: &mut dyn FnMut(&Path) -> Result<(), Failure>,
    ) -> Result<Option<Digest>, Failure> {
        let download = self.downloads();
        if !download || is_s3(path) {
            overwrites::check_spared(path, &self.job.assignment.spared, self.root()?.as_ref())?;
        }
        if let Some(root) = self.root()?.filter(|_| !download && !is_s3(path)) {
            return replace_file(&root.resolve(path)?, write).map(|()| None);
        }
        let failed = |error| Failure::io(format_args!("write `{path}`"), &error);
        let mut make = || {
            let temporary = self
                .scratch()?
                .join(Path::new(path).file_name().unwrap_or("output".as_ref()));
            File::create(&temporary).map_err(failed)?;
            write(&temporary).map(|()| temporary)
        };
        if is_s3(path) {
            return s3_files(&self.job, &self.link)
                .replace(path, make)
                .map(|()| None);
        }
        let temporary = make()?;
        if !download {
            return self
                .call(async |client| client.upload_data_file(path, &temporary).await)
                .map(|()| None);
        }
        let mut object = self.blobs.create()?;
        File::open(&temporary)
            .and_then(|file| {
                io::copy(
                    &mut io::BufReader::with_capacity(1 << 20, file),
                    &mut object,
                )
            })
            .map_err(failed)?;
        object.finish().map(Some)
    }

    pub(crate) fn resolve_folder(&self, folder: &str) -> Result<PathBuf, Failure> {
        let is_grant = self
            .job
            .assignment
            .invocation
            .grants
            .read
            .iter()
            .any(|granted| granted == folder);
        if !is_grant && folder == "." {
            return self.working_folder();
        }
        let base = match self.root()? {
            Some(root) => root.base().to_owned(),
            None if Path::new(folder).is_absolute() => PathBuf::from("/"),
            None => {
                return Err(Failure::bad_input(format!(
                    "`{folder}` is relative, and this executor has no --data-root"
                )));
            }
        };
        let resolved = DataRoot::anywhere(base).resolve(folder)?;
        let within = |allowed: &PathBuf| {
            allowed
                .canonicalize()
                .is_ok_and(|allowed| resolved.starts_with(allowed))
        };
        if self
            .job
            .site
            .readable
            .as_ref()
            .is_some_and(|readable| !(resolved.exists() && readable.iter().any(within)))
        {
            let message = format!(
                "the step asks to read `{folder}`, which this executor's --allow-read does not permit"
            );
            return Err(Failure::bad_input(message));
        }
        Ok(resolved)
    }

    /// Where a command starts: among the run's files if it uses them in place, else among copies of its inputs.
    fn working_folder(&self) -> Result<PathBuf, Failure> {
        let reads = &self.job.assignment.reads;
        if let Some(home) = self.places()?.home(reads) {
            // It runs among its inputs, but they must be there all the same.
            self.all_inputs()?;
            return Ok(home.to_owned());
        }
        let folder = self
            .scratch()?
            .join(["work"; WORKING_FOLDER_DEPTH].join("/"));
        fs::create_dir_all(&folder)
            .map_err(|error| Failure::io("make the command's folder", &error))?;
        for path in reads {
            for (name, file) in self.input_files(path)? {
                lay_out(&name, &file, &folder)?;
            }
        }
        Ok(folder)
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
        let open = |root: &PathBuf| {
            DataRoot::confined(root).map_err(|error| Failure::io("open the data root", &error))
        };
        self.job.site.data_root.as_ref().map(open).transpose()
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

    fn download_from_s3(&self, objects: &[&S3File]) -> Result<Vec<PathBuf>, Failure> {
        let done = Cell::new(0);
        let copied = || {
            done.set(done.get() + 1);
            self.progress(Progress::new(
                "downloading",
                done.get(),
                objects.len() as u64,
            ));
        };
        s3_files(&self.job, &self.link).download(objects, &self.scratch()?, &copied)
    }

    /// `aliases` are fetched once for all of the step's paths.
    fn download_data_files(
        &self,
        path: &str,
        aliases: &mut Option<BTreeMap<String, String>>,
    ) -> Result<Vec<Input>, Failure> {
        if aliases.is_none()
            && self.purpose() == Purpose::Table
            && self.job.assignment.reads.len() > 1
        {
            *aliases = Some(self.call(async |client| client.data_file_aliases().await)?);
        }
        let aliases = aliases.get_or_insert_default();
        let names = self.call(async |client| client.data_files(path).await)?;
        let (folder, total) = (self.scratch()?, names.len() as u64);
        let download = |(index, name): (u64, String)| {
            self.progress(Progress::new("downloading", index, total));
            let file = folder.join(index.to_string());
            self.call(async |client| client.download_data_file(path, &name, &file).await)?;
            Ok(Input::copy(name, file, aliases))
        };
        (0..).zip(names).map(download).collect()
    }
}

/// Sees to it that a command that starts in `folder` finds `file` under `name`.
fn lay_out(name: &str, file: &Path, folder: &Path) -> Result<(), Failure> {
    let climbs = Path::new(name)
        .components()
        .filter(|part| *part == Component::ParentDir)
        .count();
    if Path::new(name).is_absolute() || climbs > WORKING_FOLDER_DEPTH {
        // No copy can be put there, but this machine may have the very same file.
        let there = hash_file(&folder.join(name)).ok();
        if there.is_some() && there == hash_file(file).ok() {
            return Ok(());
        }
        return Err(Failure::bad_input(format!(
            "the command cannot be given `{name}` under that name on this executor; move it into the pipeline's \
             folder, and name it from there"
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

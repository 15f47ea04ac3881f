//! The users' files that an attempt reads and writes: in place where this machine has them, and otherwise
//! through the store, the server or S3.

use std::{
    cell::Cell,
    collections::HashMap,
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use millrace_api::{
    Files, Upload,
    inputs::{self, Input, Places, Source},
};
use millrace_artifacts::{DataRoot, S3File, hash_file, is_s3, replace_file};
use millrace_step::{Context, Digest, Failure, Progress};

use crate::{attempt::Attempt, store::s3_files};

/// How far above its own folder a command's uploaded inputs may lie.
const WORKING_FOLDER_DEPTH: usize = 4;

pub(crate) type Listed = Mutex<HashMap<String, Vec<Input>>>;

pub(crate) struct Hashed {
    pub(crate) fingerprint: Digest,
    /// Each file's name and path, and its [`stamp`] from before it was hashed.
    stamps: Vec<(String, PathBuf, Option<[i64; 3]>)>,
}

impl Hashed {
    /// A result made from other bytes than those hashed must not be cached under their key.
    pub(crate) fn check_unchanged(&self) -> Result<(), Failure> {
        match self.stamps.iter().find(|(_, path, before)| stamp(path) != *before) {
            Some((name, ..)) => Err(Failure::error(format!("`{name}` changed while it was being read"))),
            None => Ok(()),
        }
    }
}

impl Attempt {
    pub(crate) fn hash_input_files(&self) -> Result<Hashed, Failure> {
        let listed = self.job.assignment.reads.iter().map(|path| self.list(path));
        let inputs = listed.collect::<Result<Vec<_>, _>>()?.concat();
        let mut stamps = Vec::new();
        let fingerprint = inputs::fingerprint(&inputs, |index| {
            if let Input { name, source: Source::File(file) } = &inputs[index] {
                self.progress(Progress::new("hashing", index as u64, inputs.len() as u64));
                stamps.push((name.clone(), file.clone(), stamp(file)));
            }
        })?;
        Ok(Hashed { fingerprint, stamps })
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
        let found: Vec<_> = inputs.into_iter().map(|input| input.name).zip(files).collect();
        let here = found.iter().cloned().map(Input::file).collect();
        self.listed.lock().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned(), here);
        Ok(found)
    }

    fn list(&self, path: &str) -> Result<Vec<Input>, Failure> {
        let listed = || self.listed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(inputs) = listed().get(path) {
            return Ok(inputs.clone());
        }
        let places = Places { files: self.files(), root: self.root()?, s3: s3_files(&self.job, &self.link) };
        let inputs = places.list(path)?.map_or_else(|| self.download_data_files(path), Ok)?;
        listed().insert(path.to_owned(), inputs.clone());
        Ok(inputs)
    }

    pub(crate) fn place_output_file(
        &self,
        path: &str,
        write: &mut dyn FnMut(&Path) -> Result<(), Failure>,
    ) -> Result<Option<Digest>, Failure> {
        let download = self.downloads();
        if let Some(root) = self.root()?.filter(|_| !download && !is_s3(path)) {
            return replace_file(&root.resolve(path)?, write).map(|()| None);
        }
        let failed = |error| Failure::io(format_args!("write `{path}`"), &error);
        let mut make = || {
            let temporary = self.scratch()?.join(Path::new(path).file_name().unwrap_or("output".as_ref()));
            File::create(&temporary).map_err(failed)?;
            write(&temporary).map(|()| temporary)
        };
        if is_s3(path) {
            return s3_files(&self.job, &self.link).replace(path, make).map(|()| None);
        }
        let temporary = make()?;
        if !download {
            return self.call(async |client| client.upload_data_file(path, &temporary).await).map(|()| None);
        }
        let mut object = self.blobs.create()?;
        File::open(&temporary)
            .and_then(|file| io::copy(&mut io::BufReader::with_capacity(1 << 20, file), &mut object))
            .map_err(failed)?;
        object.finish().map(Some)
    }

    pub(crate) fn resolve_folder(&self, folder: &str) -> Result<PathBuf, Failure> {
        let is_grant = self.job.assignment.invocation.grants.read.iter().any(|granted| granted == folder);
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
        let within =
            |allowed: &PathBuf| allowed.canonicalize().is_ok_and(|allowed| resolved.starts_with(allowed));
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
        let reads: Vec<_> = self.job.assignment.reads.iter().filter(|path| !is_s3(path)).collect();
        let in_place = if reads.is_empty() {
            !self.downloads()
        } else {
            reads.iter().all(|path| self.uploads(path).is_none())
        };
        if let Some(root) = self.root()?.filter(|_| in_place) {
            return Ok(root.base().to_owned());
        }
        let folder = self.scratch()?.join(["work"; WORKING_FOLDER_DEPTH].join("/"));
        let failed = |error| Failure::io("lay out the command's inputs", &error);
        fs::create_dir_all(&folder).map_err(failed)?;
        for path in reads {
            for (name, file) in self.input_files(path)? {
                let climbs =
                    Path::new(&name).components().filter(|part| *part == Component::ParentDir).count();
                if Path::new(&name).is_relative() && climbs <= WORKING_FOLDER_DEPTH {
                    let copy = folder.join(name);
                    fs::create_dir_all(copy.parent().unwrap_or(&folder))
                        .and_then(|()| fs::copy(file, &copy))
                        .map_err(failed)?;
                    // An upload keeps no mode, and may be the command itself.
                    fs::set_permissions(copy, std::os::unix::fs::PermissionsExt::from_mode(0o755))
                        .map_err(failed)?;
                }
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

    fn uploads(&self, path: &str) -> Option<&[Upload]> {
        self.files()?.uploads(path)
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
            self.progress(Progress::new("downloading", done.get(), objects.len() as u64));
        };
        s3_files(&self.job, &self.link).download(objects, &self.scratch()?, &copied)
    }

    fn download_data_files(&self, path: &str) -> Result<Vec<Input>, Failure> {
        let names = self.call(async |client| client.data_files(path).await)?;
        let (folder, total) = (self.scratch()?, names.len() as u64);
        let download = |(index, name): (u64, String)| {
            self.progress(Progress::new("downloading", index, total));
            let file = folder.join(index.to_string());
            self.call(async |client| client.download_data_file(path, &name, &file).await)?;
            Ok(Input::file((name, file)))
        };
        (0..).zip(names).map(download).collect()
    }
}

/// Changes with any write: unlike the modification time, the change time cannot be set back.
fn stamp(path: &Path) -> Option<[i64; 3]> {
    fs::metadata(path).ok().map(|file| [file.len().cast_signed(), file.ctime(), file.ctime_nsec()])
}

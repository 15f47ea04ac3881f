use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{FileExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use millrace_contract::{BlobWriter, Blobs, Digest, Failure};
use parking_lot::Mutex;
use tempfile::NamedTempFile;
use uuid::Uuid;

use crate::identity;

/// A store in a folder, which any number of processes may share.
///
/// An object is written under `incoming/`, synced, and only then renamed to `objects/ab/cdef…`, so
/// a name never points at partial content, even after a power cut.
#[derive(Clone)]
pub struct Folder {
    root: Arc<Path>,
    id: Uuid,
    /// Folders with a new name in them that is not yet durable.
    unsynced: Arc<Mutex<Vec<PathBuf>>>,
}

/// An entry of [`Folder::list`].
pub struct StoredObject {
    pub digest: Digest,
    pub bytes: u64,
    /// When it was last written or [touched](Folder::touch).
    pub modified: SystemTime,
}

impl Folder {
    /// Opens the store at `root`, making it if there is none.
    pub fn open(root: &Path) -> Result<Self, Failure> {
        let shown = root.display();
        let failed = |error| Failure::io(format_args!("open the artifact store {shown}"), &error);
        for folder in ["objects", "incoming"] {
            fs::create_dir_all(root.join(folder)).map_err(failed)?;
        }
        let root = root.canonicalize().map_err(failed)?;
        let id = read_or_assign_id(&root).map_err(failed)?;
        Ok(Self {
            root: root.into(),
            id,
            unsynced: Arc::default(),
        })
    }

    /// The id of the store at `root`, if there is one. Makes nothing.
    pub fn id_at(root: &Path) -> Option<Uuid> {
        read_id(root).ok()
    }

    /// Tells stores apart wherever they are mounted. Cache entries belong to one store.
    pub fn id(&self) -> Uuid {
        self.id
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where the object is or would be.
    pub fn path(&self, digest: Digest) -> PathBuf {
        let name = digest.to_string();
        self.root.join("objects").join(&name[..2]).join(&name[2..])
    }

    /// Marks the object as in use, which holds off retention. Returns whether it exists.
    pub fn touch(&self, digest: Digest) -> bool {
        let Ok(file) = File::open(self.path(digest)) else {
            return false;
        };
        // Only the owner may set the time; for anyone else the object still exists.
        let _ = file.set_modified(SystemTime::now());
        // Retention may have set it aside between the opening and now.
        self.path(digest).exists()
    }

    /// Reads the whole object and removes it if it does not match its digest. Returns whether it is
    /// sound.
    pub fn verify_or_remove(&self, digest: Digest) -> bool {
        let mut hasher = blake3::Hasher::new();
        match File::open(self.path(digest)).and_then(|file| hasher.update_reader(file).map(drop)) {
            Ok(()) if Digest::from(hasher.finalize()) == digest => true,
            Ok(()) => {
                let _ = self.remove(digest);
                false
            }
            Err(_) => false,
        }
    }

    /// Removes the object, if there is one.
    pub fn remove(&self, digest: Digest) -> io::Result<()> {
        match fs::remove_file(self.path(digest)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            other => other,
        }
    }

    /// Removes the object unless it was written or touched since `cutoff`, even as this runs.
    /// Returns whether it did.
    pub fn remove_if_older(&self, digest: Digest, cutoff: SystemTime) -> io::Result<bool> {
        let path = self.path(digest);
        let aside = self.root.join("incoming").join(Uuid::new_v4().to_string());
        // Once it is aside, a later touch finds nothing and an earlier one shows in its time.
        if !is_older(&path, cutoff) || fs::rename(&path, &aside).is_err() {
            return Ok(false);
        }
        if is_older(&aside, cutoff) {
            fs::remove_file(aside).map(|()| true)
        } else {
            fs::rename(aside, path).map(|()| false)
        }
    }

    pub fn list(&self) -> io::Result<Vec<StoredObject>> {
        let mut objects = Vec::new();
        for shard in fs::read_dir(self.root.join("objects"))? {
            let shard = shard?;
            // File managers leave the likes of `.DS_Store` about.
            if !shard.path().is_dir() {
                continue;
            }
            for entry in fs::read_dir(shard.path())? {
                let entry = entry?;
                let mut name = shard.file_name().display().to_string();
                name += &entry.file_name().to_string_lossy();
                if let (Ok(digest), Ok(metadata)) = (name.parse(), entry.metadata()) {
                    objects.push(StoredObject {
                        digest,
                        bytes: metadata.len(),
                        modified: metadata.modified()?,
                    });
                }
            }
        }
        Ok(objects)
    }

    /// Removes what killed writers left behind, if last written before `cutoff`.
    pub fn remove_abandoned(&self, cutoff: SystemTime) -> io::Result<()> {
        for entry in fs::read_dir(self.root.join("incoming"))? {
            let path = entry?.path();
            if is_older(&path, cutoff) {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn read_failure(&self, digest: Digest, error: &io::Error) -> Failure {
        match error.kind() {
            io::ErrorKind::NotFound => Failure::corrupt(digest, "is missing"),
            io::ErrorKind::UnexpectedEof => Failure::corrupt(digest, "is cut short"),
            _ => Failure::io(format_args!("read {}", self.path(digest).display()), error),
        }
    }
}

impl Blobs for Folder {
    fn create(&self) -> Result<Box<dyn BlobWriter>, Failure> {
        let file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o644))
            .tempfile_in(self.root.join("incoming"))
            .map_err(|error| write_failure(&self.root, &error))?;
        Ok(Box::new(Writer {
            store: self.clone(),
            file,
            hasher: blake3::Hasher::new(),
        }))
    }

    fn get(&self, digest: Digest) -> Result<Vec<u8>, Failure> {
        let bytes =
            fs::read(self.path(digest)).map_err(|error| self.read_failure(digest, &error))?;
        if Digest::of(&bytes) != digest {
            return Err(Failure::corrupt(digest, "does not match its digest"));
        }
        Ok(bytes)
    }

    fn read_at(&self, digest: Digest, offset: u64, buffer: &mut [u8]) -> Result<(), Failure> {
        File::open(self.path(digest))
            .and_then(|file| file.read_exact_at(buffer, offset))
            .map_err(|error| self.read_failure(digest, &error))
    }

    fn size(&self, digest: Digest) -> Result<Option<u64>, Failure> {
        match fs::metadata(self.path(digest)) {
            Ok(metadata) => Ok(Some(metadata.len())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.read_failure(digest, &error)),
        }
    }

    fn local_path(&self, digest: Digest) -> Result<PathBuf, Failure> {
        self.size(digest)?
            .ok_or_else(|| Failure::corrupt(digest, "is missing"))?;
        Ok(self.path(digest))
    }

    fn flush(&self) -> Result<(), Failure> {
        // The lock is held throughout, so that a concurrent flush cannot return before this one is
        // done.
        let mut folders = self.unsynced.lock();
        folders.sort();
        folders.dedup();
        for folder in folders.drain(..) {
            File::open(folder)
                .and_then(|file| file.sync_all())
                .map_err(|e| write_failure(&self.root, &e))?;
        }
        Ok(())
    }
}

struct Writer {
    store: Folder,
    file: NamedTempFile,
    hasher: blake3::Hasher,
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.as_file_mut().write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl BlobWriter for Writer {
    fn finish(self: Box<Self>) -> Result<Digest, Failure> {
        let digest = Digest::from(self.hasher.finalize());
        let Self { store, file, .. } = *self;
        let path = store.path(digest);
        let shard = path.parent().expect("an object lies in a shard");
        let failed = |error| write_failure(&store.root, &error);
        file.as_file().sync_data().map_err(failed)?;
        fs::create_dir_all(shard).map_err(failed)?;
        // An existing object is replaced, which mends a damaged one and renews its age for
        // retention.
        file.persist(&path).map_err(|error| failed(error.error))?;
        let mut unsynced = store.unsynced.lock();
        unsynced.extend([shard.to_owned(), store.root.join("objects")]);
        Ok(digest)
    }
}

fn is_older(file: &Path, cutoff: SystemTime) -> bool {
    let modified = fs::metadata(file).and_then(|file| file.modified());
    modified.is_ok_and(|time| time < cutoff)
}

fn write_failure(root: &Path, error: &io::Error) -> Failure {
    let root = root.display();
    Failure::io(format_args!("write to the artifact store {root}"), error)
}

fn read_or_assign_id(root: &Path) -> io::Result<Uuid> {
    let path = root.join(identity::FILE);
    if !path.exists() {
        let mut file = NamedTempFile::new_in(root)?;
        file.write_all(identity::render(Uuid::new_v4()).as_bytes())?;
        file.as_file()
            .set_permissions(fs::Permissions::from_mode(0o644))?;
        file.as_file().sync_all()?;
        if let Err(lost) = file.persist_noclobber(&path)
            && lost.error.kind() != io::ErrorKind::AlreadyExists
        {
            return Err(lost.error);
        }
    }
    read_id(root)
}

fn read_id(root: &Path) -> io::Result<Uuid> {
    identity::parse(&fs::read_to_string(root.join(identity::FILE))?)
}

#[cfg(test)]
mod tests {
    use millrace_contract::FailureKind;

    use super::*;

    fn store() -> (tempfile::TempDir, Folder) {
        let root = tempfile::tempdir().unwrap();
        let store = Folder::open(root.path()).unwrap();
        (root, store)
    }

    #[test]
    fn an_object_reads_back_whole_and_by_range() {
        let (root, store) = store();
        let digest = store.put(b"millrace").unwrap();
        store.flush().unwrap();
        assert_eq!(store.get(digest).unwrap(), b"millrace");
        assert_eq!(store.read_range(digest, 4..8).unwrap(), b"race");
        assert_eq!(Folder::open(root.path()).unwrap().id(), store.id());
    }

    #[test]
    fn a_damaged_object_is_never_served_and_writing_it_again_mends_it() {
        let (_root, store) = store();
        let digest = store.put(b"millrace").unwrap();
        fs::write(store.path(digest), b"millrice").unwrap();
        let failure = store.get(digest).unwrap_err();
        assert_eq!(
            (failure.kind, failure.object),
            (FailureKind::Corrupt, Some(digest))
        );
        store.put(b"millrace").unwrap();
        assert!(store.verify_or_remove(digest));
    }

    #[test]
    fn a_stray_file_is_not_listed() {
        let (root, store) = store();
        store.put(b"millrace").unwrap();
        fs::write(root.path().join("objects/.DS_Store"), "").unwrap();
        assert_eq!(store.list().unwrap().len(), 1);
    }

    #[test]
    fn an_unfinished_object_leaves_nothing() {
        let (root, store) = store();
        store.create().unwrap().write_all(b"half").unwrap();
        assert!(store.list().unwrap().is_empty());
        assert_eq!(
            fs::read_dir(root.path().join("incoming")).unwrap().count(),
            0
        );
    }
}

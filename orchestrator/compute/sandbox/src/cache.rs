//! Compiled code on disk. It is machine code that runs unchecked, so it is read only from a folder that
//! nobody but this user can write to, and only if it is whole.

use std::{
    fs::{self, DirBuilder, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use millrace_contract::Digest;
use wasmtime::Engine;

/// Beyond this, the entries that were compiled longest ago are removed.
const MAX_FOLDER_BYTES: u64 = 1 << 30;

/// The place of one plugin's code. While it is held, other processes wait rather than compile it too.
pub(crate) struct Entry {
    path: PathBuf,
    _lock: File,
}

impl Entry {
    /// `None` if the folder cannot be used or trusted; then the plugin is compiled in every process.
    pub(crate) fn lock(folder: &Path, engine: &Engine, plugin: Digest) -> Option<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)
            .ok()?;
        is_private(&fs::metadata(folder).ok()?).then_some(())?;
        let mut compatibility = DefaultHasher::new();
        engine
            .precompile_compatibility_hash()
            .hash(&mut compatibility);
        // Plugins share 256 lock files, which therefore never need removing.
        let lock = File::create(folder.join(format!("{:02x}.lock", plugin.as_bytes()[0]))).ok()?;
        lock.lock().ok()?;
        Some(Self {
            path: folder.join(format!("{plugin}-{:016x}.code", compatibility.finish())),
            _lock: lock,
        })
    }

    pub(crate) fn read(&self) -> Option<Vec<u8>> {
        let mut file = File::open(&self.path).ok()?;
        is_private(&file.metadata().ok()?).then_some(())?;
        let mut code = Vec::new();
        io::Read::read_to_end(&mut file, &mut code).ok()?;
        let checksum = code.split_off(code.len().checked_sub(blake3::OUT_LEN)?);
        (blake3::hash(&code) == checksum[..]).then_some(code)
    }

    pub(crate) fn write(&self, code: &[u8]) -> io::Result<()> {
        let folder = self.path.parent().ok_or(io::ErrorKind::NotFound)?;
        make_room(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(code)?;
        file.write_all(blake3::hash(code).as_bytes())?;
        file.persist(&self.path)?;
        Ok(())
    }
}

fn is_private(metadata: &fs::Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

fn make_room(folder: &Path) -> io::Result<()> {
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let code = paths.filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "code")
    });
    let mut entries: Vec<_> = code
        .filter_map(|path| Some((path.metadata().ok()?, path)))
        .collect();
    entries.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.mtime()));
    let mut kept = 0;
    for (metadata, path) in entries {
        kept += metadata.len();
        if kept > MAX_FOLDER_BYTES {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use millrace_contract::Digest;

    use super::Entry;
    use crate::machine::Machine;

    fn entry(folder: &std::path::Path) -> Option<Entry> {
        Entry::lock(
            folder,
            &Machine::get().unwrap().engine,
            Digest::of(b"plugin"),
        )
    }

    #[test]
    fn damaged_code_is_not_loaded() {
        let folder = tempfile::tempdir().unwrap();
        let entry = entry(&folder.path().join("cache")).unwrap();
        entry.write(b"code").unwrap();
        assert_eq!(entry.read().unwrap(), b"code");

        let mut bytes = fs::read(&entry.path).unwrap();
        bytes[0] ^= 1;
        fs::write(&entry.path, bytes).unwrap();
        assert_eq!(entry.read(), None);
    }

    #[test]
    fn a_folder_that_others_can_write_to_is_not_used() {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o775)).unwrap();
        assert!(entry(folder.path()).is_none());
    }
}

//! Compiled code on disk. It is machine code that runs unchecked, so it is read only from a folder
//! that nobody but this user can write to, and only if it is whole.

use std::{
    fs::{self, DirBuilder, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use millrace_cache::Cache;
use millrace_contract::Digest;
use wasmtime::Engine;

/// Beyond this, the entries that were used longest ago are removed.
const MAX_FOLDER_BYTES: u64 = 1 << 30;

/// The place of one plugin's code. While it is held, other processes wait rather than compile too.
pub(crate) struct Entry {
    cache: Cache,
    path: PathBuf,
    _lock: File,
}

impl Entry {
    /// `None` if the folder cannot be used or trusted. Every process then compiles for itself.
    pub(crate) fn lock(folder: &Path, engine: &Engine, plugin: Digest) -> Option<Self> {
        let cache = Cache {
            folder: folder.to_owned(),
            bytes: MAX_FOLDER_BYTES,
        };
        for folder in [folder, &cache.copies()] {
            let mut builder = DirBuilder::new();
            builder.recursive(true).mode(0o700).create(folder).ok()?;
            if !is_private(&fs::metadata(folder).ok()?) {
                return None;
            }
        }
        let mut compatibility = DefaultHasher::new();
        engine
            .precompile_compatibility_hash()
            .hash(&mut compatibility);
        // Plugins share 256 lock files, which therefore never need removing.
        let lock = File::create(folder.join(format!("{:02x}.lock", plugin.as_bytes()[0]))).ok()?;
        lock.lock().ok()?;
        Some(Self {
            path: cache.path(format!("{plugin}-{:016x}.code", compatibility.finish())),
            cache,
            _lock: lock,
        })
    }

    pub(crate) fn read(&self) -> Option<Vec<u8>> {
        let mut file = Cache::open(&self.path)?;
        if !is_private(&file.metadata().ok()?) {
            return None;
        }
        let mut code = Vec::new();
        file.read_to_end(&mut code).ok()?;
        let checksum = code.split_off(code.len().checked_sub(blake3::OUT_LEN)?);
        (blake3::hash(&code) == checksum[..]).then_some(code)
    }

    pub(crate) fn write(&self, code: &[u8]) -> io::Result<()> {
        // Release 0.1 kept its code at the top of the folder, where the bound does not reach.
        for entry in fs::read_dir(&self.cache.folder)?.flatten() {
            if entry.path().extension() == Some("code".as_ref()) {
                let _ = fs::remove_file(entry.path());
            }
        }
        let mut file = tempfile::NamedTempFile::new_in(&self.cache.folder)?;
        file.write_all(code)?;
        file.write_all(blake3::hash(code).as_bytes())?;
        let bytes = (code.len() + blake3::OUT_LEN) as u64;
        self.cache
            .add(bytes, || Ok(file.persist(&self.path).map(drop)?))
    }
}

fn is_private(metadata: &fs::Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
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
    fn code_outside_the_bound_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let entry = entry(&folder.path().join("cache")).unwrap();
        let stray = entry.cache.folder.join("old.code");
        fs::write(&stray, "code").unwrap();
        entry.write(b"code").unwrap();
        assert!(!stray.exists());
    }

    #[test]
    fn copies_that_others_can_replace_are_not_used() {
        let top = tempfile::tempdir().unwrap();
        let folder = top.path().join("cache");
        let copies = entry(&folder).unwrap().cache.copies();
        fs::set_permissions(copies, fs::Permissions::from_mode(0o775)).unwrap();
        assert!(entry(&folder).is_none());
    }

    #[test]
    fn a_folder_that_others_can_write_to_is_not_used() {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o775)).unwrap();
        assert!(entry(folder.path()).is_none());
    }
}

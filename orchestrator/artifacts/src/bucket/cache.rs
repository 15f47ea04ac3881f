//! Copies of a bucket's objects on this machine, whole or a page at a time, within a bound.
//!
//! Any number of processes may share the folder. Each adds under one lock and makes room first, so the bound holds
//! at every instant. A copy may go at any time, and nothing depends on its staying.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use millrace_contract::Digest;
use serde::{Deserialize, Serialize};

/// A scratch file that has not changed for this long was left by a process that died.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cache {
    pub folder: PathBuf,
    pub bytes: u64,
}

impl Cache {
    pub(super) fn whole(&self, digest: Digest) -> PathBuf {
        self.copies().join(digest.to_string())
    }

    pub(super) fn page(&self, digest: Digest, page: u64) -> PathBuf {
        self.copies().join(format!("{digest}.{page}"))
    }

    /// For a process that has no scratch folder of its own.
    pub(super) fn scratch(&self) -> PathBuf {
        self.folder.join("scratch")
    }

    fn copies(&self) -> PathBuf {
        self.folder.join("copies")
    }

    /// Opens a copy, and marks it as used.
    pub(super) fn open(copy: &Path) -> Option<File> {
        let file = File::open(copy).ok()?;
        let _ = file.set_modified(SystemTime::now());
        Some(file)
    }

    /// Links `file` in as `copy`, unless it would push out most of the rest or the disk refuses.
    pub(super) fn keep(&self, file: &Path, copy: &Path) {
        let _ = self.try_keep(file, copy);
    }

    fn try_keep(&self, file: &Path, copy: &Path) -> io::Result<()> {
        let bytes = fs::metadata(file)?.len();
        if bytes > self.bytes / 2 {
            return Ok(());
        }
        fs::create_dir_all(self.copies())?;
        let tally = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.folder.join("used"))?;
        tally.lock()?;
        // The tally may be too high, which only brings the next count forward, but never too low.
        let mut noted = [0; 8];
        let noted = tally
            .read_exact_at(&mut noted, 0)
            .ok()
            .map(|()| u64::from_le_bytes(noted));
        let used = match noted {
            Some(used) if used <= self.bytes - bytes => used,
            _ => self.trim(self.bytes - bytes.max(self.bytes / 8))?,
        };
        tally.write_all_at(&(used + bytes).to_le_bytes(), 0)?;
        let _ = fs::remove_file(copy);
        fs::hard_link(file, copy)
    }

    /// Removes the least recently used beyond `kept` bytes, and returns how many are left.
    fn trim(&self, kept: u64) -> io::Result<u64> {
        let mut copies = entries(&self.copies());
        copies.sort_unstable();
        let mut used: u64 = copies.iter().map(|(_, bytes, _)| bytes).sum();
        for (_, bytes, path) in copies {
            if used <= kept {
                break;
            }
            match fs::remove_file(path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => used -= bytes,
            }
        }
        for (modified, _, path) in entries(&self.scratch()) {
            if modified.elapsed().is_ok_and(|age| age > ABANDONED) {
                let _ = fs::remove_file(path);
            }
        }
        Ok(used)
    }

    /// Removes all copies of an object.
    pub(super) fn forget(&self, digest: Digest) {
        let name = digest.to_string();
        for entry in fs::read_dir(self.copies()).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&name) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

fn entries(folder: &Path) -> Vec<(SystemTime, u64, PathBuf)> {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(describe)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(cache: &Cache, name: u64, bytes: usize) -> PathBuf {
        let file = tempfile::NamedTempFile::new_in(&cache.folder).unwrap();
        fs::write(&file, vec![0; bytes]).unwrap();
        let copy = cache.page(Digest::of(b""), name);
        cache.keep(file.path(), &copy);
        copy
    }

    #[test]
    fn the_least_recently_used_goes_first_and_a_huge_copy_is_not_kept() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache {
            folder: folder.path().to_owned(),
            bytes: 300,
        };
        let copies = [0, 1, 2].map(|name| add(&cache, name, 100));
        for (age, copy) in [30, 20, 10].into_iter().zip(&copies) {
            File::open(copy)
                .unwrap()
                .set_modified(SystemTime::now() - Duration::from_secs(age))
                .unwrap();
        }
        Cache::open(&copies[0]).unwrap();
        assert!(add(&cache, 3, 100).exists() && !add(&cache, 4, 151).exists());
        assert_eq!(copies.map(|copy| copy.exists()), [true, false, true]);
    }

    #[test]
    fn the_bound_holds_while_many_add_at_once() {
        let folder = tempfile::tempdir().unwrap();
        let cache = &Cache {
            folder: folder.path().to_owned(),
            bytes: 1000,
        };
        std::thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || {
                    for name in 0..50 {
                        add(cache, thread * 50 + name, 10 + 7 * name as usize);
                        let lock = File::open(cache.folder.join("used")).unwrap();
                        lock.lock().unwrap();
                        assert!(
                            entries(&cache.copies())
                                .iter()
                                .map(|(_, bytes, _)| bytes)
                                .sum::<u64>()
                                <= 1000
                        );
                    }
                });
            }
        });
        assert!(!entries(&cache.copies()).is_empty());
    }
}

//! Makes a new cluster durable. `initdb` would wait for the disk once for each of a thousand files,
//! which takes longer than all the rest of its work.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    thread,
};

/// The file system serves those that wait together with one write of its journal.
const THREADS: usize = 32;

pub(crate) fn tree(folder: &Path) -> io::Result<()> {
    let mut paths = Vec::new();
    list(folder, &mut paths)?;
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for share in paths.chunks(paths.len().div_ceil(THREADS)) {
            threads.push(thread::Builder::new().spawn_scoped(scope, || each(share))?);
        }
        let mut results = threads.into_iter().map(|thread| thread.join());
        results.try_for_each(|result| result.expect("syncing does not panic"))
    })
}

fn list(folder: &Path, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    paths.push(folder.to_owned());
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            list(&entry.path(), paths)?;
        } else {
            paths.push(entry.path());
        }
    }
    Ok(())
}

fn each(paths: &[PathBuf]) -> io::Result<()> {
    for path in paths {
        File::open(path)?.sync_all()?;
    }
    Ok(())
}

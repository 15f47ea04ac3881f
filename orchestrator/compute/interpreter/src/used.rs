//! From what a session saw of its files to what its result may be cached by.

use std::{collections::BTreeMap, fs, os::unix::fs::MetadataExt, path::Path};

use millrace_contract::{CodeUsed, content_at};
use serde::Deserialize;

use crate::packages::Packages;

/// The record is stored with the result.
const MAX_FILES: usize = 20_000;

/// A size, an inode and the nanosecond of the last change, as in `imports.py`.
type Stamp = (u64, u64, i64);

#[derive(Deserialize)]
pub(crate) struct Observed {
    /// Each as it was before it was read.
    files: BTreeMap<String, Option<Stamp>>,
    modules: Vec<String>,
}

impl Observed {
    /// The error says why the result must not be cached.
    pub(crate) fn settle(
        self,
        folder: Option<&Path>,
        packages: &Packages,
    ) -> Result<CodeUsed, String> {
        if self.files.len() > MAX_FILES {
            return Err(format!("it depends on over {MAX_FILES} files"));
        }
        let mut files = BTreeMap::new();
        for (name, before) in self.files {
            let path = folder.unwrap_or(Path::new("")).join(&name);
            let content = content_at(&path);
            // The stamp is taken last, so that the content is what the session read.
            if stamp_of(&path) != before {
                return Err(format!("{name} changed while the step ran"));
            }
            files.insert(name, content);
        }
        let installed = packages.installed(&self.modules);
        if !packages.are_unchanged() {
            return Err("the installed packages changed while the step ran".to_owned());
        }
        Ok(CodeUsed { files, installed })
    }
}

fn stamp_of(path: &Path) -> Option<Stamp> {
    let found = fs::metadata(path).ok()?;
    let changed = found.ctime() * 1_000_000_000 + found.ctime_nsec();
    (found.is_file() || found.is_dir()).then(|| (found.len(), found.ino(), changed))
}

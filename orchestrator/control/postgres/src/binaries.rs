//! Finds Postgres's programs. Most distributions keep them off the PATH.

use std::{
    cmp::Reverse,
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::error::Error;

const OLDEST: u32 = 14;

/// Each a folder, and how the names of the versioned installations in it begin.
const INSTALLATIONS: [(&str, &str); 4] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/usr/lib", "postgresql"),
    ("/usr/local", "pgsql"),
];

/// The folder of a Postgres that can open `data`, or of any supported one if there is no such
/// cluster yet.
pub fn find(data: &Path) -> Result<PathBuf, Error> {
    find_with(None, data)
}

/// As [`find`], but `bundle` comes before those that are installed.
pub(crate) fn find_with(bundle: Option<&Path>, data: &Path) -> Result<PathBuf, Error> {
    let needed = first_number(&fs::read_to_string(data.join("PG_VERSION")).unwrap_or_default());
    for folder in candidates(bundle) {
        match (major_version(&folder), needed) {
            (Some(major), Some(needed)) if major == needed => return Ok(folder),
            (Some(OLDEST..), None) => return Ok(folder),
            _ => {}
        }
    }
    let data = data.to_owned();
    Err(match needed {
        Some(major) => Error::VersionMissing { data, major },
        None => Error::NotInstalled { oldest: OLDEST },
    })
}

fn candidates(bundle: Option<&Path>) -> Vec<PathBuf> {
    if let Some(folder) = env::var_os("MILLRACE_POSTGRES_BIN").filter(|folder| !folder.is_empty()) {
        return vec![folder.into()];
    }
    let mut installed: Vec<PathBuf> = Vec::new();
    for (parent, prefix) in INSTALLATIONS {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(prefix) {
                installed.push(entry.path().join("bin"));
            }
        }
    }
    installed.sort_by_key(|folder| Reverse(first_number(&folder.to_string_lossy())));
    let path = env::var_os("PATH").unwrap_or_default();
    let mut folders = Vec::from_iter(bundle.map(|bundle| bundle.join("bin")));
    folders.extend(env::split_paths(&path));
    folders.extend(installed);
    folders
}

fn major_version(folder: &Path) -> Option<u32> {
    if !folder.join("initdb").is_file() {
        return None;
    }
    let output = Command::new(folder.join("postgres"))
        .arg("--version")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    first_number(&String::from_utf8_lossy(&output.stdout))
}

fn first_number(text: &str) -> Option<u32> {
    let mut runs = text.split(|c: char| !c.is_ascii_digit());
    runs.find(|digits| !digits.is_empty())?.parse().ok()
}

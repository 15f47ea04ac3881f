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

/// The folder of a Postgres that can open `data`, or of any supported one if there is no such cluster yet.
pub fn find(data: &Path) -> Result<PathBuf, Error> {
    let needed = fs::read_to_string(data.join("PG_VERSION"))
        .ok()
        .and_then(|text| first_number(&text));
    let suits = |major: u32| needed.map_or(major >= OLDEST, |needed| major == needed);
    let found = candidates()
        .into_iter()
        .find(|folder| major_version(folder).is_some_and(suits));
    found.ok_or_else(|| match needed {
        Some(major) => Error::VersionMissing {
            data: data.to_owned(),
            major,
        },
        None => Error::NotInstalled { oldest: OLDEST },
    })
}

fn candidates() -> Vec<PathBuf> {
    if let Some(folder) = env::var_os("MILLRACE_POSTGRES_BIN").filter(|folder| !folder.is_empty()) {
        return vec![folder.into()];
    }
    let mut installed: Vec<PathBuf> = Vec::new();
    for (parent, prefix) in INSTALLATIONS {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        let matching =
            entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
        installed.extend(matching.map(|entry| entry.path().join("bin")));
    }
    installed.sort_by_key(|folder| Reverse(first_number(&folder.to_string_lossy())));
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .chain(installed)
        .collect()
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
    text.split(|c: char| !c.is_ascii_digit())
        .find(|digits| !digits.is_empty())?
        .parse()
        .ok()
}

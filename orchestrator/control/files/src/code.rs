//! The Python code of a pipeline: which files are shipped with it, and how a result is found again.
//!
//! What a function imports is known only once it has run, so the cache holds a tree. The first
//! fingerprint leads to a result and to the [`CodeUsed`] for it. If any of that has changed, its
//! present state gives the next fingerprint, and so on until a result holds or there is none.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    env, fs,
    path::{Path, PathBuf},
};

use millrace_contract::{CodeUsed, Digest, Failure, Installed, split_function};
use millrace_pipeline::plan::Files;
use serde_json::json;

use crate::inputs::{is_installed_or_built, is_tools_own};

/// Stands for the code among a run's uploads, where other keys are paths.
pub const UPLOAD: &str = "<Python code>";

/// How deep the tree may grow. It grows by one each time that the code uses other files.
pub const MAX_LOOKUPS: usize = 64;

const MAX_FILES: usize = 10_000;
const MAX_ENTRIES: usize = 500_000;

/// The first fingerprint of a step, given that of its `inputs`.
pub fn fingerprint(inputs: Digest, secrets: &BTreeMap<String, String>) -> Digest {
    Digest::of_json(&json!([inputs, secrets, env::var("TZ").ok()]))
}

/// `None` if the result under `fingerprint`, which `used` this code, still holds. `content` gives
/// what is now at a path from the pipeline's folder.
pub fn next_fingerprint(
    fingerprint: Digest,
    used: &CodeUsed,
    installed: Installed,
    content: impl Fn(&str) -> Option<Digest>,
) -> Option<Digest> {
    let files = used.files.keys().map(|name| (name.clone(), content(name)));
    let now = CodeUsed {
        files: files.collect(),
        installed,
    };
    (now != *used).then(|| Digest::of_json(&json!([fingerprint, now])))
}

/// The content of each of a run's uploads by its path, if its code is among them.
pub fn uploaded(files: &Files) -> Option<BTreeMap<&str, Digest>> {
    let Files::Server { uploads, .. } = files else {
        return None;
    };
    let all = uploads.values().flatten();
    let by_path = all.map(|upload| (upload.name.trim_start_matches("./"), upload.digest));
    uploads.contains_key(UPLOAD).then(|| by_path.collect())
}

/// The files of those `functions`, each `FILE.py:NAME`, that lie at a relative path from `base`.
pub fn files_here<'a>(base: &Path, functions: impl Iterator<Item = &'a str>) -> Vec<&'a Path> {
    let files = functions.filter_map(|function| Some(Path::new(split_function(function)?.0)));
    Vec::from_iter(files.filter(|file| file.is_relative() && base.join(file).is_file()))
}

/// The name and place of every `.py` file under `base`, and beside or in the package of each of
/// `entries`. An import may be dynamic, so no fewer will do. Blocks.
pub fn list(base: &Path, entries: &[&Path]) -> Result<Vec<(String, PathBuf)>, Failure> {
    let mut pending = Vec::from_iter(entries.iter().map(|entry| top_folder(base, entry)));
    pending.push(PathBuf::new());
    let mut names = BTreeSet::from_iter(entries.iter().map(|entry| plain(entry)));
    let mut entered = HashSet::new();
    let mut entries_seen = 0;
    while let Some(folder) = pending.pop() {
        let place = base.join(&folder);
        if !entered.insert(folder.clone()) || leads_back(base, &folder) {
            continue;
        }
        for entry in fs::read_dir(place).into_iter().flatten().flatten() {
            entries_seen += 1;
            if entries_seen > MAX_ENTRIES || names.len() > MAX_FILES {
                return Err(too_many(base));
            }
            let name = entry.file_name();
            let path = entry.path();
            if name.as_encoded_bytes().starts_with(b".") || is_tools_own(&name) {
                continue;
            }
            if path.is_dir() && name != "site-packages" && !is_installed_or_built(&path) {
                pending.push(folder.join(name));
            } else if path.extension().is_some_and(|it| it == "py") && path.is_file() {
                names.insert(folder.join(name));
            }
        }
    }
    let named = names.iter().filter_map(|name| name.to_str());
    Ok(named.map(|it| (it.to_owned(), base.join(it))).collect())
}

/// The outermost package that the file is in, or else its folder.
fn top_folder(base: &Path, file: &Path) -> PathBuf {
    let file = plain(file);
    let folders = file.ancestors().skip(1);
    let packages = folders.take_while(|it| base.join(it).join("__init__.py").is_file());
    let top = packages.last().or(file.parent());
    top.map(Path::to_owned).unwrap_or_default()
}

/// Without `./`.
fn plain(path: &Path) -> PathBuf {
    path.components()
        .filter(|it| it.as_os_str() != ".")
        .collect()
}

/// Whether the folder is a link to one that holds it.
fn leads_back(base: &Path, folder: &Path) -> bool {
    let real = |folder: &Path| base.join(folder).canonicalize().ok();
    let mut above = folder.ancestors().skip(1).filter_map(real);
    base.join(folder).is_symlink()
        && real(folder).is_none_or(|target| above.any(|outer| outer.starts_with(&target)))
}

fn too_many(base: &Path) -> Failure {
    Failure::bad_input(format!(
        "{} holds over {MAX_FILES} Python files or {MAX_ENTRIES} files in all, which is the limit \
         for shipping code; give the pipeline and its code a folder of their own",
        base.display()
    ))
}

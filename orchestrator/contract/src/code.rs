//! What a step that runs Python has used. Only the run can tell, so this is kept with its result,
//! and held against the present before that is reused.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    path::Path,
};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Digest;

/// The files, interpreter and packages behind the result of a step that runs Python.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct CodeUsed {
    /// The content of each path from the pipeline's folder. Null where an import looked in vain.
    #[schema(value_type = BTreeMap<String, Option<String>>)]
    pub files: BTreeMap<String, Option<Digest>>,
    pub installed: Installed,
}

/// An interpreter, and some of its packages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Installed {
    /// Such as `cpython 3.13.1`.
    pub python: String,
    /// The release behind each top-level module. Null if no package has it.
    pub packages: BTreeMap<String, Option<String>>,
}

/// Names a file by its bytes, and a folder by the names in it. `None` if there is neither to read.
pub fn content_at(path: &Path) -> Option<Digest> {
    let mut hasher = blake3::Hasher::new();
    if path.is_file() {
        hasher.update_reader(File::open(path).ok()?).ok()?;
        return Some(hasher.finalize().into());
    }
    let entries = fs::read_dir(path).ok()?.flatten();
    let names = BTreeSet::from_iter(entries.map(|entry| entry.file_name()));
    for name in names.iter().filter(|name| *name != "__pycache__") {
        hasher.update(name.as_encoded_bytes()).update(b"/");
    }
    Some(hasher.update(b"folder").finalize().into())
}

/// The file and the name in `FILE.py:NAME`.
pub fn split_function(function: &str) -> Option<(&str, &str)> {
    let (file, name) = function.rsplit_once(':')?;
    let is_word = |word: &str| {
        word.starts_with(|c: char| !c.is_numeric())
            && word.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    (file.ends_with(".py") && name.split('.').all(is_word)).then_some((file, name))
}

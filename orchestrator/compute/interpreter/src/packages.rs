//! What is installed for an interpreter, read from the records that installers leave.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use millrace_contract::{Digest, Installed};

/// Each record's path, with the time of its last change.
type Listing = BTreeMap<PathBuf, (i64, i64)>;

pub(crate) struct Packages {
    /// Such as `cpython 3.13.1`.
    pub python: String,
    sites: Vec<PathBuf>,
    listing: Listing,
    /// For each top-level module, the releases that have files in it.
    providers: OnceLock<BTreeMap<String, BTreeSet<String>>>,
}

impl Packages {
    pub(crate) fn new(python: String, sites: Vec<PathBuf>) -> Self {
        Self {
            python,
            listing: list(&sites),
            sites,
            providers: OnceLock::new(),
        }
    }

    /// Whether nothing has been installed or removed since this was made.
    pub(crate) fn are_unchanged(&self) -> bool {
        list(&self.sites) == self.listing
    }

    pub(crate) fn installed(&self, modules: &[String]) -> Installed {
        let releases = modules.iter().map(|it| (it.clone(), self.release_of(it)));
        Installed {
            python: self.python.clone(),
            packages: releases.collect(),
        }
    }

    fn release_of(&self, module: &str) -> Option<String> {
        let providers = self.providers.get_or_init(|| providers(&self.listing));
        if let Some(releases) = providers.get(module) {
            return Some(Vec::from_iter(releases.iter().cloned()).join(", "));
        }
        // A system's package manager may leave no list of files. Then any release could be its.
        let files = [format!("{module}.py"), format!("{module}/__init__.py")];
        let mut places = (self.sites.iter()).flat_map(|site| files.iter().map(|it| site.join(it)));
        let mut known = places.find_map(|place| fs::read(place).ok())?;
        for name in self.listing.keys().filter_map(|record| record.file_name()) {
            known.extend(name.as_encoded_bytes());
        }
        Some(Digest::of(&known).short())
    }
}

fn list(sites: &[PathBuf]) -> Listing {
    let mut listing = Listing::new();
    for entry in sites.iter().flat_map(fs::read_dir).flatten().flatten() {
        let name = entry.file_name();
        let name = name.as_encoded_bytes();
        if (name.ends_with(b"-info") || name.ends_with(b".pth"))
            && let Ok(record) = entry.metadata()
        {
            listing.insert(entry.path(), (record.ctime(), record.ctime_nsec()));
        }
    }
    listing
}

fn providers(listing: &Listing) -> BTreeMap<String, BTreeSet<String>> {
    let mut providers = BTreeMap::<String, BTreeSet<String>>::new();
    for (release, modules) in listing.keys().filter_map(|record| read_record(record)) {
        for module in modules {
            providers.entry(module).or_default().insert(release.clone());
        }
    }
    providers
}

/// A release and its top-level modules. A wheel that is built again may keep its version, so the
/// release is also named by the hashes of its files.
fn read_record(folder: &Path) -> Option<(String, BTreeSet<String>)> {
    let name = folder.file_name()?.to_str()?.strip_suffix(".dist-info")?;
    let record = fs::read_to_string(folder.join("RECORD")).ok()?;
    let mut modules = BTreeSet::new();
    let mut files = Vec::new();
    for line in record.lines() {
        let top = line.split(['/', ',']).next()?;
        // Scripts, compiled copies and the installer's own notes differ from machine to machine.
        if top == ".." || top.ends_with(".dist-info") || line.contains("__pycache__") {
            continue;
        }
        modules.insert(top.split('.').next()?);
        files.push(line);
    }
    files.sort_unstable();
    let build = Digest::of(files.concat().as_bytes()).short();
    let modules = modules.into_iter().map(str::to_owned).collect();
    Some((format!("{name} ({build})"), modules))
}

//! What a command is given besides its `inputs`: its folder, the code there, the files that it
//! names, and its environment.
//!
//! Which of these it uses is not known, so all of them count. A result too seldom reused costs only
//! time.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    env,
    ffi::OsStr,
    fs::{self, File, Metadata},
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use millrace_artifacts::{DataRoot, Purpose, hash_file};
use millrace_contract::{Digest, Invocation};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Input, Source, words};

/// The most files and folders to look at.
const MAX_ENTRIES: usize = 200_000;

/// A larger file counts by its [`Stamp`], so that naming a folder does not mean reading all of it
/// each time.
const LARGEST_HASHED: u64 = 64 << 20;

/// Of the variables that a command inherits, those that can change what it makes.
const VARIABLES: [&str; 7] = [
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "LD_LIBRARY_PATH",
    "PATH",
    "TZ",
    "VIRTUAL_ENV",
];

const CODE_EXTENSIONS: &str = "awk bash c cc cjs clj cpp cs cu do go h hpp hs ipynb jar java jl jq \
    js ksh kt lua m mjs mk php pl pm ps1 py pyx qmd r rb rmd rs sas scala sed sh so sql tcl ts zsh";

/// What tools keep for themselves, and change without anyone's asking.
const TOOLS_OWN: &str = ".DS_Store .cache .git .hg .ipynb_checkpoints .mypy_cache .pytest_cache \
    .ruff_cache .svn .tox __pycache__ node_modules";

/// Changes with any write: unlike the modification time, the change time cannot be set back.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Stamp {
    bytes: u64,
    inode: u64,
    changed: (i64, i64),
}

type Listing = BTreeMap<PathBuf, Stamp>;

#[derive(PartialEq)]
pub struct Surroundings {
    /// All that is not a file.
    setting: Value,
    /// Programs, scripts, and what the listing of `inputs` passes over.
    code: Listing,
    /// By the file or folder that the command names. It may as well write one as read it.
    named: BTreeMap<PathBuf, Listing>,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::new)
    }

    fn new(file: &Metadata) -> Self {
        Self {
            bytes: file.len(),
            inode: file.ino(),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

impl Surroundings {
    /// `home` is where the command starts, unless that is among copies of its `inputs`. `None` if
    /// there is too much to look through.
    pub fn of(
        invocation: &Invocation,
        inputs: &[Input],
        home: Option<&Path>,
        secrets: &BTreeMap<String, String>,
    ) -> Option<Self> {
        let folders = search_path(invocation, home);
        let mut survey = Survey::new(home, inputs);
        if let Some(home) = home {
            survey.add_code(home, Take::Code)?;
            for path in option(invocation, "inputs") {
                survey.add_code(&home.join(path), Take::All)?;
                survey.add_glob(path)?;
            }
        }
        let arguments = option(invocation, "command").chain(option(invocation, "env"));
        for word in arguments.flat_map(words::of).collect::<BTreeSet<_>>() {
            survey.add_word(word)?;
            survey.add_program(word, &folders);
        }
        let program = option(invocation, "command").next();
        let program = program.and_then(|word| survey.path_of(word));
        let own_folder = program.as_deref().and_then(Path::parent);
        let mut packages = Vec::from_iter(own_folder.map(python_packages));
        packages.extend(folders.iter().map(|folder| python_packages(folder)));
        let setting = json!({
            "home": home.map(Path::to_string_lossy),
            "variables": VARIABLES.map(|name| env::var(name).ok()),
            "secrets": secrets,
            "packages": packages,
        });
        Some(Self {
            setting,
            code: survey.code,
            named: survey.named,
        })
    }

    /// The command's whole fingerprint, given that of its `inputs`. `progress` is told how many
    /// files are done.
    pub fn fingerprint(&self, inputs: Digest, mut progress: impl FnMut(usize, usize)) -> Digest {
        let files: BTreeMap<_, _> = self.named.values().chain([&self.code]).flatten().collect();
        let mut contents = Vec::new();
        for (path, stamp) in &files {
            progress(contents.len(), files.len());
            let content = if stamp.bytes <= LARGEST_HASHED
                && let Ok(digest) = hash_file(path)
            {
                json!(digest)
            } else {
                json!(stamp)
            };
            contents.push(json!([path.to_string_lossy(), content]));
        }
        Digest::of_json(&json!([inputs, self.setting, contents]))
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let listings = self.named.values().chain([&self.code]);
        listings.flat_map(|files| files.keys().map(PathBuf::as_path))
    }

    /// The files and folders that the command names, each with the files in it.
    pub fn named(&self) -> impl Iterator<Item = (&Path, impl Iterator<Item = &Path>)> {
        self.named
            .iter()
            .map(|(path, files)| (path.as_path(), files.keys().map(PathBuf::as_path)))
    }

    /// What differs in `later`, in words. A named file or folder may, if it is new or `is_output`
    /// says so.
    pub fn change(&self, later: &Self, is_output: impl Fn(&Path) -> bool) -> Option<String> {
        if self.setting != later.setting {
            return Some("the installed packages".to_owned());
        }
        let mut code = self.code.keys().chain(later.code.keys());
        let mut named = self.named.keys().filter(|path| !is_output(path));
        code.find(|path| self.code.get(*path) != later.code.get(*path))
            .or_else(|| named.find(|path| self.named.get(*path) != later.named.get(*path)))
            .map(|path| path.display().to_string())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Take {
    Code,
    All,
}

/// Surroundings in the making. Its methods give `None` once they have looked at too much.
struct Survey<'a> {
    home: Option<&'a Path>,
    /// They have their own part in the key.
    inputs: HashSet<&'a Path>,
    entries_left: usize,
    code: Listing,
    named: BTreeMap<PathBuf, Listing>,
}

impl<'a> Survey<'a> {
    fn new(home: Option<&'a Path>, inputs: &'a [Input]) -> Self {
        let inputs = inputs.iter().filter_map(|input| match &input.source {
            Source::File(path) => Some(path.as_path()),
            Source::Upload(_) | Source::Cloud(_) => None,
        });
        Self {
            home,
            inputs: inputs.collect(),
            entries_left: MAX_ENTRIES,
            code: Listing::new(),
            named: BTreeMap::new(),
        }
    }

    /// Among copies of the inputs, a relative path can name nothing else.
    fn path_of(&self, word: &str) -> Option<PathBuf> {
        for start in ["~/", "$HOME/", "${HOME}/"] {
            if let Some(rest) = word.strip_prefix(start) {
                return Some(env::home_dir()?.join(rest));
            }
        }
        absolute(word.into(), self.home)
    }

    fn add_word(&mut self, word: &str) -> Option<()> {
        let Some(path) = self.path_of(word) else {
            return Some(());
        };
        let Ok(real) = path.canonicalize() else {
            return self.add_glob(word);
        };
        if self.home.is_some_and(|home| home.starts_with(&real)) {
            return self.add_code(&real, Take::Code);
        }
        if real.is_file() && is_code(&path) {
            self.add_code(&path, Take::All)?;
            // A script's modules lie beside it, or beside a link's target.
            if let Some(folder) = real.parent()
                && !self.home.is_some_and(|home| folder.starts_with(home))
            {
                self.add_code(folder, Take::Code)?;
            }
        } else if real.is_file() || real.is_dir() {
            let files = self.walk(&path, Take::All)?;
            self.named.insert(path, files);
        }
        Some(())
    }

    fn add_glob(&mut self, word: &str) -> Option<()> {
        if !word.contains(['*', '?', '[']) || (self.home.is_none() && Path::new(word).is_relative())
        {
            return Some(());
        }
        let root = DataRoot::anywhere(self.home.unwrap_or(Path::new("/")));
        for (name, _) in root.files_for(word, Purpose::Command).unwrap_or_default() {
            self.add_code(&root.base().join(name), Take::All)?;
        }
        Some(())
    }

    fn add_program(&mut self, word: &str, folders: &[PathBuf]) {
        let mut candidates = folders.iter().map(|folder| folder.join(word));
        if !word.contains('/')
            && let Some(program) = candidates.find(|candidate| candidate.is_file())
            && let Some(stamp) = Stamp::of(&program)
        {
            self.code.insert(program, stamp);
        }
    }

    fn add_code(&mut self, path: &Path, take: Take) -> Option<()> {
        let files = self.walk(path, take)?;
        self.code.extend(files);
        Some(())
    }

    /// What cannot be listed here cannot be listed by the command either.
    fn walk(&mut self, start: &Path, take: Take) -> Option<Listing> {
        let mut listing = Listing::new();
        let mut entered = HashSet::new();
        let mut pending = vec![start.to_owned()];
        while let Some(path) = pending.pop() {
            let Ok(metadata) = fs::metadata(&path) else {
                continue;
            };
            if metadata.is_file() && (take == Take::All || is_code(&path)) && !self.is_input(&path)
            {
                listing.insert(path, Stamp::new(&metadata));
            } else if metadata.is_dir()
                && (path == start || !is_installed_or_built(&path))
                && entered.insert(path.canonicalize().ok())
            {
                let entries = entries(&path).take(self.entries_left + 1);
                let names: BTreeSet<_> = entries.map(|entry| entry.file_name()).collect();
                self.entries_left = self.entries_left.checked_sub(names.len())?;
                let wanted = names.iter().filter(|name| !is_tools_own(name));
                pending.extend(wanted.map(|name| path.join(name)));
            }
        }
        Some(listing)
    }

    fn is_input(&self, path: &Path) -> bool {
        !self.inputs.is_empty()
            && path
                .canonicalize()
                .is_ok_and(|real| self.inputs.contains(real.as_path()))
    }
}

/// The texts in an option that is a list, or the values of one that is a map.
fn option<'a>(invocation: &'a Invocation, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let values = match invocation.options.get(name) {
        Some(Value::Array(items)) => items.iter().collect(),
        Some(Value::Object(map)) => map.values().collect(),
        _ => Vec::new(),
    };
    values.into_iter().filter_map(Value::as_str)
}

/// The folders of the command's `PATH`.
fn search_path(invocation: &Invocation, home: Option<&Path>) -> Vec<PathBuf> {
    let variables = invocation.options.get("env");
    let path = match variables.and_then(|variables| variables["PATH"].as_str()) {
        Some(own) => own.into(),
        None => env::var_os("PATH").unwrap_or_default(),
    };
    let folders = env::split_paths(&path);
    folders.filter_map(|it| absolute(it, home)).collect()
}

fn absolute(path: PathBuf, home: Option<&Path>) -> Option<PathBuf> {
    if path.is_absolute() {
        return Some(path);
    }
    Some(home?.join(path))
}

/// What is installed for a Python in the folder `bin`. The names hold the versions.
fn python_packages(bin: &Path) -> BTreeSet<String> {
    entries(&bin.join("../lib"))
        .filter(|it| it.file_name().as_encoded_bytes().starts_with(b"python"))
        .flat_map(|python| ["site-packages", "dist-packages"].map(|it| python.path().join(it)))
        .flat_map(|site| entries(&site))
        .map(|entry| entry.file_name().display().to_string())
        .filter(|name| name.ends_with("-info"))
        .collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn is_code(file: &Path) -> bool {
    if let Some(extension) = file.extension() {
        let mut known = CODE_EXTENSIONS.split_whitespace();
        return known.any(|known| extension.eq_ignore_ascii_case(known));
    }
    file.ends_with("Makefile") || has_shebang(file)
}

fn has_shebang(file: &Path) -> bool {
    let mut start = [0; 2];
    let read = File::open(file).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"#!"
}

pub(crate) fn is_tools_own(name: &OsStr) -> bool {
    TOOLS_OWN.split_whitespace().any(|known| name == known)
        || name.as_encoded_bytes().ends_with(b".swp")
}

/// A virtual environment, a conda environment, a build's cache, or millrace's own store or home.
pub(crate) fn is_installed_or_built(folder: &Path) -> bool {
    let signs = [
        "pyvenv.cfg",
        "conda-meta",
        "CACHEDIR.TAG",
        "claims/earlier",
        "store/claims/earlier",
    ];
    signs.iter().any(|sign| folder.join(sign).exists())
}

use std::{
    fs,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};

use super::python_sdk;
use crate::{
    exit::Invalid,
    output::{self, text},
};

pub(super) static WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../sdk/rust/wit");
static RUST_SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../sdk/rust/src");
const RUST_SDK_MANIFEST: &str = include_str!("../../../../../sdk/rust/Cargo.toml");

static COMMON: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../sdk/templates/common");
static RUST: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../sdk/templates/rust");
static PYTHON: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../sdk/templates/python");

/// Start a plugin: a small transform with a test, a sample pipeline and a copy of the SDK
#[derive(clap::Args)]
#[command(after_help = "Example:\n  millrace plugin new demo --lang python")]
pub(super) struct Args {
    /// A new or empty folder, whose name the plugin takes
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The language to write it in
    #[arg(long, value_enum, default_value_t)]
    lang: Language,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Language {
    #[default]
    Rust,
    Python,
}

pub(super) fn run(Args { folder, lang }: &Args) -> Result<()> {
    let shown = text::line(&folder.display().to_string());
    let is_free = match fs::read_dir(folder) {
        Ok(mut entries) => entries.next().is_none(),
        Err(_) => !folder.exists(),
    };
    let taken = format!("{shown} exists and is not an empty folder");
    ensure!(is_free, Invalid(taken));
    let misnamed = format!("the name of {shown} must start with a letter from a to z");
    let name = name(folder).ok_or(Invalid(misnamed))?;

    unpack(&COMMON, folder, &name)?;
    let source = match lang {
        Language::Rust => {
            unpack(&RUST, folder, &name)?;
            unpack(&RUST_SDK, &folder.join("millrace-sdk/src"), &name)?;
            unpack(&WIT, &folder.join("millrace-sdk/wit"), &name)?;
            fs::write(folder.join("millrace-sdk/Cargo.toml"), RUST_SDK_MANIFEST)?;
            "src/lib.rs"
        }
        Language::Python => {
            unpack(&PYTHON, folder, &name)?;
            python_sdk::write(folder)?;
            "plugin.py"
        }
    };
    output::note(format!(
        "wrote the plugin `{name}`; its code is in {source}. In {shown}, go on with:\n  \
         millrace plugin build\n  millrace plugin test\n  millrace run pipeline.yaml"
    ));
    Ok(())
}

/// The folder's name, in the characters that both Cargo and pip allow.
fn name(folder: &Path) -> Option<String> {
    let folder = path::absolute(folder).ok()?;
    let name = folder.file_name()?.to_string_lossy().to_lowercase();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        .then(|| name.trim_end_matches(['-', '_']).to_owned())
}

/// Files that end in `.in` lose that ending and have `{{name}}` filled in.
pub(super) fn unpack(source: &Dir<'_>, to: &Path, name: &str) -> Result<()> {
    for file in source.files() {
        let relative = file.path().to_string_lossy();
        let relative = relative.replace("gitignore", ".gitignore");
        let text = file.contents_utf8().unwrap_or_default();
        let (path, text) = match relative.strip_suffix(".in") {
            Some(stem) => (to.join(stem), text.replace("{{name}}", name)),
            None => (to.join(&relative), text.to_owned()),
        };
        fs::create_dir_all(path.parent().unwrap_or(to))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("could not write {}", path.display()))?;
    }
    for folder in source.dirs() {
        if !folder.path().ends_with("__pycache__") {
            unpack(folder, to, name)?;
        }
    }
    Ok(())
}

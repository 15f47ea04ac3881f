//! A pipeline file and its `-p` values, as the commands that take one read them.

use std::{
    fs::File,
    io::Read,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use millrace_api::{ExecutorId, Local, Submission};
use millrace_contract::Options;
use millrace_pipeline::file::{self, Diagnostic, Document, MAX_SOURCE_BYTES, Mentions, Outline};
use serde_json::Value;

use crate::{
    exit::{Exit, Invalid},
    home::Home,
    machine::key_and_value,
    output::note,
};

#[derive(clap::Args)]
pub(crate) struct PipelineArgs {
    /// The pipeline, in YAML or JSON; `-` reads standard input
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
    #[command(flatten)]
    params: ParamArgs,
}

#[derive(clap::Args)]
pub(crate) struct ParamArgs {
    /// Set a parameter; a relative path starts at the working directory
    #[arg(short = 'p', long = "param", value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub pairs: Vec<(String, String)>,
}

impl ParamArgs {
    /// Rewords `-p` for a command that moves no data.
    pub(crate) fn on_server(arg: clap::Arg) -> clap::Arg {
        arg.help("Set a parameter; a relative data path starts at the server's data root")
    }
}

pub(crate) struct PipelineFile {
    /// For messages.
    pub name: String,
    pub source: String,
    /// Absolute. The file's relative paths start here.
    pub base: PathBuf,
    /// With paths made absolute.
    pub params: Options,
    /// Those that `-p` gave, with paths as they were typed.
    pub typed_params: Options,
    pub document: Document,
    pub outline: Outline,
}

impl PipelineArgs {
    pub(crate) fn load(&self) -> Result<PipelineFile> {
        let (name, path, base) = if self.file == Path::new("-") {
            (
                "<stdin>".to_owned(),
                Path::new("/dev/stdin"),
                Path::new("."),
            )
        } else {
            let parent = self
                .file
                .parent()
                .filter(|parent| !parent.as_os_str().is_empty());
            (
                self.file.display().to_string(),
                &*self.file,
                parent.unwrap_or(Path::new(".")),
            )
        };
        let source = read_text(path).with_context(|| Invalid(format!("could not read {name}")))?;
        PipelineFile::new(name, source, base.canonicalize()?, &self.params)
    }
}

impl PipelineFile {
    pub(crate) fn new(
        name: String,
        source: String,
        base: PathBuf,
        given: &ParamArgs,
    ) -> Result<Self> {
        let document = Document::parse(&source);
        let outline = Outline::of_document(&document, &*Home::locate()?.builtins());
        let typed = given
            .pairs
            .iter()
            .map(|(name, text)| (name.clone(), outline.parse_param(name, text)));
        let typed_params: Options = typed.collect();
        let mut params = typed_params.clone();
        for (name, value) in &mut params {
            for value in items_mut(value) {
                let is_local = |text: &&str| {
                    !text.is_empty() && !text.contains("://") && outline.is_path(name, text)
                };
                if let Some(path) = value.as_str().filter(is_local) {
                    *value = Value::from(utf8(&path::absolute(path)?)?);
                }
            }
        }
        Ok(Self {
            name,
            source,
            base,
            params,
            typed_params,
            document,
            outline,
        })
    }

    pub(crate) fn mentions(&self) -> Mentions {
        self.outline.mentions(&self.params)
    }

    /// Each path that `-p` gave, alone or in a list, with how it was typed.
    pub(crate) fn given_paths(&mut self) -> Vec<(&mut String, &str)> {
        let mut paths = Vec::new();
        for (name, value) in &mut self.params {
            let Some(typed) = self.typed_params.get(name) else {
                continue;
            };
            let typed = typed
                .as_array()
                .map_or(std::slice::from_ref(typed), Vec::as_slice);
            for pair in items_mut(value).iter_mut().zip(typed) {
                if let (Value::String(path), Value::String(typed)) = pair
                    && Path::new(path).is_absolute()
                    && self.outline.is_path(name, typed)
                {
                    paths.push((path, typed.as_str()));
                }
            }
        }
        paths
    }

    /// For a run whose data is under the server's data root. Only plugins are still looked for here.
    pub(crate) fn use_server_paths(&mut self) {
        let plugins = self.mentions().plugins;
        for (path, typed) in self.given_paths() {
            if !plugins.iter().any(|uses| uses.starts_with(path.as_str())) {
                typed.clone_into(path);
            }
        }
    }

    pub(crate) fn submission(&self) -> Submission {
        Submission {
            params: self.params.clone(),
            ..Submission::new(&self.source)
        }
    }

    /// For a server inside this process, which reads files and plugins in place.
    pub(crate) fn local_submission(&self, executor: Option<ExecutorId>) -> Result<Submission> {
        Ok(Submission {
            local: Some(Local {
                base: utf8(&self.base)?,
                executor,
            }),
            ..self.submission()
        })
    }

    pub(crate) fn show(&self, diagnostics: &[Diagnostic]) {
        if !diagnostics.is_empty() {
            let color = console::colors_enabled_stderr();
            note(file::render(diagnostics, &self.name, &self.source, color).trim_end());
        }
    }

    /// Shows a server's refusal of this file against its lines.
    pub(crate) fn explain(&self, error: millrace_client::Error) -> anyhow::Error {
        match &error {
            millrace_client::Error::Refused(problem) if !problem.diagnostics.is_empty() => {
                self.show(&problem.diagnostics);
                Exit::INVALID.into()
            }
            _ => error.into(),
        }
    }
}

fn items_mut(value: &mut Value) -> &mut [Value] {
    match value {
        Value::Array(items) => items,
        value => std::slice::from_mut(value),
    }
}

/// UTF-8, or UTF-16 with a byte-order mark, which is what PowerShell writes.
fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_SOURCE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MAX_SOURCE_BYTES,
        "it is larger than the limit of {} MiB",
        MAX_SOURCE_BYTES >> 20
    );
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => {
            return String::from_utf8(bytes).map_err(|error| {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                anyhow::anyhow!(
                    "line {} is not UTF-8; save the file as UTF-8",
                    valid.split(|&b| b == b'\n').count()
                )
            });
        }
    };
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    Ok(String::from_utf16(&units)?)
}

fn utf8(path: &Path) -> Result<String> {
    Ok(path
        .to_str()
        .with_context(|| Invalid(format!("the path {} is not UTF-8", path.display())))?
        .to_owned())
}

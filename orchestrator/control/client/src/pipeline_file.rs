use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{self, Path, PathBuf},
};

use jiff::Timestamp;
use millrace_api::{ExecutorId, Files, Local, RunId, Submission};
use millrace_artifacts::{DataRoot, Footprints, Purpose, is_cloud_url};
use millrace_contract::{Catalog, Failure, GivenTable, Options};
use millrace_files::overwrites;
use millrace_pipeline::file::{
    self, Compiled, Diagnostic, Document, Environment, FindPlugin, MAX_SOURCE_BYTES, Mentions,
    Outline,
};
use serde_json::Value;

use crate::error::SubmitError;

/// A pipeline, parsed once, with the parameters that it is to run with. It is not `Send`, so await
/// the calls that take one on the thread that made it.
pub struct PipelineFile {
    /// For messages.
    pub name: String,
    /// Absolute. The file's relative paths start here.
    pub base: PathBuf,
    /// As they go to the server. The paths of [`PipelineFile::set_param`] are absolute here.
    pub params: Options,
    /// Those that were set, with their paths as they were given.
    pub(crate) given: Options,
    pub(crate) outline: Outline,
    /// The `$scheduled_for` that its run is expected to get, which decides its dated paths.
    pub(crate) scheduled_for: Timestamp,
    tables: BTreeMap<String, GivenTable>,
    source: String,
    document: Document,
}

impl PipelineFile {
    /// Reads YAML or JSON, from standard input if `path` is `-`. `catalog` says which options of
    /// which steps are paths. A pipeline that is not valid is refused only when it is checked or
    /// sent.
    pub fn read(path: &Path, catalog: &dyn Catalog) -> Result<Self, SubmitError> {
        let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
        let (name, text) = if path == Path::new("-") {
            ("<stdin>".to_owned(), read_text(Path::new("/dev/stdin")))
        } else {
            (path.display().to_string(), read_text(path))
        };
        let source = match text {
            Ok(source) => source,
            Err(cause) => return Err(SubmitError::Unreadable { name, cause }),
        };
        let base = folder.unwrap_or(Path::new(".")).canonicalize()?;
        Ok(Self::from_text(name, source, base, catalog))
    }

    /// As [`PipelineFile::read`], for a file that would lie in the absolute folder `base`.
    pub fn from_text(name: String, source: String, base: PathBuf, catalog: &dyn Catalog) -> Self {
        let document = Document::parse(&source);
        Self {
            name,
            base,
            params: Options::new(),
            given: Options::new(),
            outline: Outline::of_document(&document, catalog),
            scheduled_for: Timestamp::now(),
            tables: BTreeMap::new(),
            source,
            document,
        }
    }

    /// Sets a parameter from text, which is read as the type of its default, as `-p` does.
    pub fn parse_param(&mut self, name: &str, text: &str) -> Result<(), SubmitError> {
        self.set_param(name, self.outline.parse_param(name, text))
    }

    /// A relative path in `value` starts at the working directory, not at the pipeline's folder.
    pub fn set_param(&mut self, name: &str, mut value: Value) -> Result<(), SubmitError> {
        self.given.insert(name.to_owned(), value.clone());
        for item in items_mut(&mut value) {
            if let Value::String(text) = item
                && !text.is_empty()
                && !text.contains("://")
                && self.outline.is_path(name, text)
            {
                *text = utf8(&path::absolute(&*text)?)?;
            }
        }
        self.params.insert(name.to_owned(), value);
        Ok(())
    }

    /// The files and plugins that it names under its present parameters.
    pub fn mentions(&self) -> Mentions {
        self.outline.mentions_at(&self.params, self.scheduled_for)
    }

    /// Finds every problem that a local run would be refused for. Needs no server. Blocks.
    pub fn check(
        &self,
        catalog: &dyn Catalog,
        plugin: &FindPlugin<'_>,
    ) -> Result<Compiled, Vec<Diagnostic>> {
        let root = self.root();
        let environment = Environment {
            catalog,
            plugin,
            files: &|path| root.files(path).unwrap_or_default(),
            run_id: RunId(uuid::Uuid::nil()),
            scheduled_for: self.scheduled_for,
        };
        let compiled = self.document.compile(&self.params, &environment)?;
        let base = self.base.display().to_string();
        let problems = overwrites::check(&compiled.plan, &Files::Local { base }, Some(&root));
        if !problems.is_empty() {
            return Err(self.document.diagnose(problems));
        }
        Ok(compiled)
    }

    /// Why each input that is not on this machine could not be found. Blocks.
    pub fn missing_inputs(&self) -> Vec<Failure> {
        let root = self.root();
        let mentions = self.mentions();
        let inputs = mentions.inputs.iter();
        inputs
            .filter_map(|path| root.files_for(path, purpose(&mentions, path)).err())
            .collect()
    }

    /// The path or glob by which it reads `target`, unless it writes that path itself. Blocks.
    pub fn input_at(&self, target: &Path) -> io::Result<Option<String>> {
        let root = self.root();
        let mut mentions = self.mentions();
        mentions.inputs = &mentions.inputs - &mentions.outputs;
        let inputs = local_inputs(&root, &mentions);
        let readers = inputs.taking(&path::absolute(target)?.to_string_lossy());
        Ok(readers.first().map(|input| input.to_string()))
    }

    /// The diagnostics as text, each with the line that it is about.
    pub fn render(&self, diagnostics: &[Diagnostic], color: bool) -> String {
        file::render(diagnostics, &self.name, &self.source, color)
    }

    /// For a server inside this process, which reads files and plugins in place.
    pub fn local_submission(
        &self,
        executor: Option<ExecutorId>,
    ) -> Result<Submission, SubmitError> {
        let base = utf8(&self.base)?;
        let mut submission = self.submission();
        submission.local = Some(Local { base, executor });
        Ok(submission)
    }

    pub(crate) fn submission(&self) -> Submission {
        let mut submission = Submission::new(&self.source);
        submission.params = self.params.clone();
        submission.tables = self.tables.clone();
        submission
    }

    pub(crate) fn set_tables(
        &mut self,
        tables: BTreeMap<String, GivenTable>,
        catalog: &dyn Catalog,
    ) {
        self.document.give_tables(tables.clone(), catalog);
        self.outline = Outline::of_document(&self.document, catalog);
        self.tables = tables;
    }

    pub(crate) fn root(&self) -> DataRoot {
        DataRoot::anywhere(&self.base)
    }

    /// Each path that a parameter was set to, alone or in a list, with how it was given.
    pub(crate) fn given_paths(&mut self) -> Vec<(&mut String, &str)> {
        let mut paths = Vec::new();
        for (name, value) in &mut self.params {
            let given = match self.given.get(name) {
                Some(Value::Array(items)) => items.as_slice(),
                Some(item) => std::slice::from_ref(item),
                None => continue,
            };
            for pair in items_mut(value).iter_mut().zip(given) {
                if let (Value::String(path), Value::String(given)) = pair
                    && Path::new(path).is_absolute()
                    && self.outline.is_path(name, given)
                {
                    paths.push((path, given.as_str()));
                }
            }
        }
        paths
    }

    /// For a run whose data is under the server's data root. Only plugins are still looked for
    /// here.
    pub(crate) fn use_server_paths(&mut self) {
        let plugins = self.mentions().plugins;
        for (path, given) in self.given_paths() {
            if !plugins.iter().any(|uses| uses.starts_with(path.as_str())) {
                given.clone_into(path);
            }
        }
    }
}

pub(crate) fn purpose(mentions: &Mentions, path: &str) -> Purpose {
    if mentions.command_inputs.contains(path) {
        Purpose::Command
    } else {
        Purpose::Table
    }
}

/// What a pipeline reads on this machine, each tagged with the path that names it.
pub(crate) fn local_inputs<'a>(root: &'a DataRoot, of: &'a Mentions) -> Footprints<'a, &'a str> {
    let mut footprints = Footprints::new(Some(root));
    for path in of.inputs.iter().filter(|path| !is_cloud_url(path)) {
        let purpose = purpose(of, path);
        if root.files_for(path, purpose).is_ok() {
            footprints.add(path, purpose, path.as_str());
        }
    }
    footprints
}

fn items_mut(value: &mut Value) -> &mut [Value] {
    match value {
        Value::Array(items) => items,
        value => std::slice::from_mut(value),
    }
}

/// UTF-8, or UTF-16 with a byte-order mark, which is what PowerShell writes.
fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    let mut file = File::open(path)?.take(MAX_SOURCE_BYTES as u64 + 1);
    if file.read_to_end(&mut bytes)? > MAX_SOURCE_BYTES {
        let limit = MAX_SOURCE_BYTES >> 20;
        let message = format!("it is larger than the limit of {limit} MiB");
        return Err(io::Error::other(message));
    }
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => {
            return String::from_utf8(bytes).map_err(|error| {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                let line = valid.split(|&byte| byte == b'\n').count();
                io::Error::other(format!("line {line} is not UTF-8; save the file as UTF-8"))
            });
        }
    };
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16(&units).map_err(io::Error::other)
}

fn utf8(path: &Path) -> Result<String, SubmitError> {
    let text = path.to_str().map(str::to_owned);
    text.ok_or_else(|| SubmitError::NotUtf8(path.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_read_as_utf8_or_as_marked_utf16() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cases = BTreeMap::from([
            (&b"a: 1"[..], Ok("a: 1")),
            (b"\xff\xfea\0:\0", Ok("\u{feff}a:")),
            (
                b"a\n\xe9",
                Err("line 2 is not UTF-8; save the file as UTF-8"),
            ),
        ]);
        for (bytes, expected) in cases {
            std::fs::write(&file, bytes).unwrap();
            let read = read_text(file.path()).map_err(|error| error.to_string());
            assert_eq!(read.as_deref().map_err(String::as_str), expected);
        }
    }
}

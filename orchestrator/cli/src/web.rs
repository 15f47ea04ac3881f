//! The web UI's files, and the work on tables and models that the server cannot do by itself.

use std::{
    borrow::Cow,
    fs::{self, File},
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use include_dir::{Dir, include_dir};
use millrace_contract::{Artifact, Blobs, Digest, Distributions, Failure, ModelSummary};
use millrace_server::Ui;
use serde_json::Value;

use crate::home::{Home, variable};

static BUILT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../ui/dist");

/// What the first-use screen offers to run.
static EXAMPLE: [(&str, &[u8]); 2] = [
    (
        "example/pipeline.yaml",
        include_bytes!("../../../examples/flights/pipeline.yaml"),
    ),
    (
        "example/flights.csv.gz",
        include_bytes!("../../../examples/flights/flights.csv.gz"),
    ),
];

pub(crate) struct Web {
    store: Arc<dyn Blobs>,
    scratch: PathBuf,
    /// Served in place of the built-in files, to work on the UI without compiling millrace.
    folder: Option<PathBuf>,
}

impl Web {
    pub(crate) fn new(home: &Home) -> Result<Self> {
        let folder = variable("MILLRACE_UI_DIR").map(PathBuf::from);
        Ok(Self {
            store: Arc::new(home.store()?),
            scratch: home.work(),
            folder,
        })
    }
}

impl Ui for Web {
    fn file(&self, path: &str) -> Option<Cow<'static, [u8]>> {
        if let Some((_, bytes)) = EXAMPLE.iter().find(|(name, _)| *name == path) {
            return Some(Cow::Borrowed(bytes));
        }
        let Some(folder) = &self.folder else {
            return Some(BUILT.get_file(path)?.contents().into());
        };
        let mut parts = Path::new(path).components();
        if !parts.all(|part| matches!(part, Component::Normal(_))) {
            return None;
        }
        fs::read(folder.join(path)).ok().map(Cow::Owned)
    }

    fn preview(&self, table: Digest, rows: usize) -> Result<Value, Failure> {
        millrace_builtins::preview_table(&self.store, table, rows)
    }

    fn distributions(&self, table: Digest, columns: &[usize]) -> Result<Distributions, Failure> {
        millrace_builtins::distributions(&self.store, table, columns)
    }

    fn model(&self, model: Digest) -> Result<ModelSummary, Failure> {
        millrace_builtins::describe_model(&*self.store, model)
    }

    fn export(&self, artifact: &Artifact, extension: &str) -> Result<File, Failure> {
        let failed = |error| Failure::io("prepare the download", &error);
        fs::create_dir_all(&self.scratch).map_err(failed)?;
        let folder = tempfile::tempdir_in(&self.scratch).map_err(failed)?;
        let path = folder.path().join("export").with_extension(extension);
        millrace_builtins::export(&self.store, artifact, &path)?;
        File::open(path).map_err(failed)
    }
}

//! A run on its way to the server: checked, given its frames, started, and its files fetched.

use std::{
    cell::RefCell, collections::BTreeMap, fs::DirBuilder, os::unix::fs::DirBuilderExt,
    path::PathBuf, sync::Arc,
};

use millrace_artifacts::Folder;
use millrace_builtins::Frame;
use millrace_client::{Checked, Event, Existing, PipelineFile};
use millrace_contract::{Blobs, GivenTable, Options};
use pyo3::prelude::*;

use crate::{
    connection::Connection,
    error::{Error, Result},
    frames::Borrowed,
    threads::{Threads, wait},
};

/// All that the run needs is in the store, and nothing has been started yet.
#[pyclass(frozen, module = "millrace._native")]
pub(crate) struct Submission {
    connection: Connection,
    submission: millrace_api::Submission,
    /// The pipeline file's.
    name: String,
    base: PathBuf,
    #[pyo3(get)]
    warnings: Vec<String>,
}

#[pymethods]
impl Submission {
    /// With `text`, the pipeline is that, and `path` is the folder where its paths start.
    #[new]
    fn prepare(
        connection: &Bound<'_, Connection>,
        path: PathBuf,
        text: Option<String>,
        params: &str,
        tables: BTreeMap<String, Bound<'_, PyAny>>,
        cache: bool,
    ) -> Result<Self> {
        let python = connection.py();
        let connection = connection.get();
        let params: Options = serde_json::from_str(params)?;
        let borrowed = Borrowed::default();
        let mut frames = BTreeMap::new();
        for (step, rows) in tables {
            let frame = borrowed.frame(format!("the frame for `{step}`"), &rows)?;
            frames.insert(step, frame);
        }
        wait(python, async move |threads| {
            let catalog = &*connection.catalog;
            let mut file = match text {
                Some(text) => PipelineFile::from_text("<pipeline>".to_owned(), text, path, catalog),
                None => PipelineFile::read(&path, catalog)?,
            };
            file.expect_tables(frames.keys().cloned(), catalog);
            for (name, value) in params {
                file.set_param(&name, value)?;
            }
            let (mut checked, warnings) = check(connection, &mut file).await?;
            checked.submission.no_cache = !cache;
            for (step, frame) in frames {
                let options = checked.read_options.remove(&step);
                let table = store(connection, threads.clone(), frame, options).await?;
                checked.submission.tables.insert(step, table);
            }
            Ok(Self {
                connection: connection.clone(),
                submission: checked.submission,
                name: file.name,
                base: file.base,
                warnings,
            })
        })
    }

    /// Gives the run, as JSON. The same `key` again gives the same run.
    ///
    /// Python draws the key, since a forked child would draw the same as its parent here.
    fn start(&self, python: Python<'_>, key: String) -> Result<String> {
        wait(python, async |_| {
            match self
                .connection
                .client
                .start(&self.submission, Some(key))
                .await
            {
                Ok(run) => Ok(serde_json::to_string(&run)?),
                Err(error) => Err(Error::in_file(&self.file(), error)),
            }
        })
    }

    /// Saves what the run's `write` steps left on the server.
    fn download(&self, python: Python<'_>, run: &str) -> Result<()> {
        wait(python, async |_| {
            let run = self.connection.client.run(run).await?;
            let objects = self.connection.objects();
            let file = self.file();
            let download = objects.download(&file, &run, Existing::Replace, &|_| {});
            Ok(download.await?)
        })
    }
}

impl Submission {
    /// A parsed file cannot move between threads, so it is not kept.
    fn file(&self) -> PipelineFile {
        let catalog = &*self.connection.catalog;
        let text = self.submission.pipeline.0.clone();
        let mut file = PipelineFile::from_text(self.name.clone(), text, self.base.clone(), catalog);
        file.expect_tables(self.submission.tables.keys().cloned(), catalog);
        file.params = self.submission.params.clone();
        file
    }
}

/// Also gives the warnings about the file.
async fn check(connection: &Connection, file: &mut PipelineFile) -> Result<(Checked, Vec<String>)> {
    let warnings = RefCell::new(Vec::new());
    let note_warnings = |event: Event<'_>| {
        if let Event::Checked(file, diagnostics) = event {
            let rendered = diagnostics.chunks(1).map(|one| file.render(one, false));
            warnings.borrow_mut().extend(rendered);
        }
    };
    let client = &connection.client;
    let checking = client.prepare_for_tables(file, connection.executor, &note_warnings);
    match checking.await {
        Ok(checked) => Ok((checked, warnings.take())),
        Err(error) => Err(Error::in_file(file, error)),
    }
}

/// Puts the frame in the server's store, and sends it only the objects that it lacks.
async fn store(
    connection: &Connection,
    threads: Arc<Threads>,
    frame: Frame,
    options: Option<Options>,
) -> Result<GivenTable> {
    if let Some(folder) = connection.store.clone() {
        return threads
            .compute(move || store_in(folder, &frame, options))
            .await;
    }
    let mut private = DirBuilder::new();
    private.recursive(true).mode(0o700);
    let created = private.create(&connection.work);
    let outbox = created.and_then(|()| tempfile::tempdir_in(&connection.work));
    let outbox = outbox.map_err(|error| {
        Error::Other(format!(
            "could not write in {}: {error}",
            connection.work.display()
        ))
    })?;
    let folder = Folder::open(outbox.path())?;
    let copy = folder.clone();
    let table = threads
        .compute(move || store_in(copy, &frame, options))
        .await?;
    for object in table.clone().objects() {
        connection
            .client
            .upload_as(object, &folder.path(object))
            .await?;
    }
    Ok(table)
}

fn store_in(folder: Folder, frame: &Frame, options: Option<Options>) -> Result<GivenTable> {
    let blobs: Arc<dyn Blobs> = Arc::new(folder);
    let table = match options {
        Some(options) => frame.store_as_table(&blobs, options)?,
        None => frame.store_as_file(&*blobs)?,
    };
    blobs.flush()?;
    Ok(table)
}

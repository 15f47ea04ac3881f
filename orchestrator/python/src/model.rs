//! A model that is wholly in this process's memory.

use std::{path::PathBuf, sync::Arc};

use arrow_array::RecordBatch;
use arrow_pyarrow::{FromPyArrow, Table};
use arrow_schema::SchemaRef;
use arrow_select::concat::concat_batches;
use millrace::Home;
use millrace_contract::{Artifact, Blobs, Digest, Failure};
use millrace_model::{Code, MemoryStore, Sandbox, Scorer, file};
use millrace_table::find_name;
use pyo3::{prelude::*, types::PyDict};
use serde_json::json;

use crate::{
    error::{Error, Result},
    frames::to_pyarrow,
    per_process::PerProcess,
    rows,
    threads::compute,
};

#[pyclass(frozen, module = "millrace._native")]
pub(crate) struct Model {
    blobs: Arc<dyn Blobs>,
    artifact: Artifact,
    root: millrace_model::Model,
    scorer: PerProcess<Scorer>,
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn open(python: Python<'_>, path: PathBuf) -> Result<Self> {
        compute(python, move || Ok(Self::fill(|to| file::open(&path, to))?))
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self::fill(|to| file::read(bytes, to))?)
    }

    fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(file_of(&*self.blobs, self.artifact.digest)?)
    }

    /// In the format that the extension names. Returns any warnings.
    fn save(&self, python: Python<'_>, to: PathBuf) -> Result<Vec<String>> {
        let blobs = self.blobs.clone();
        let artifact = self.artifact.clone();
        compute(python, move || {
            Ok(millrace_builtins::export(&blobs, &artifact, &to)?)
        })
    }

    /// As JSON.
    fn describe(&self) -> String {
        let model = &self.root;
        let features = model.raw_features();
        let features = features.map(|it| (&it.name, it.data_type.to_string()));
        let described = json!({
            "digest": self.artifact.digest,
            "objective": model.objective,
            "features": Vec::from_iter(features),
            "roles": model.input.roles,
            "classes": model.classes,
            "positive": model.positive().map(|(class, _)| class),
            "numpy_floats": model.spellings.numpy_floats,
            "summary": model.describe(),
        });
        described.to_string()
    }

    /// For each of the model's features and then its group and ids, where it is among `names`.
    fn find_columns(&self, names: Vec<String>) -> (Vec<Option<usize>>, Vec<Option<usize>>) {
        let find = |name: &String| find_name(name, names.iter().map(String::as_str));
        let features = self.root.raw_features().map(|field| find(&field.name));
        let ids = self.root.input.roles.keys().map(find);
        (features.collect(), ids.collect())
    }

    /// Does now what the first prediction would have to, and so fails if that would.
    fn prepare(&self, python: Python<'_>, allow_code: bool) -> Result<()> {
        self.scorer(python, allow_code).map(drop)
    }

    /// The predictions, and any warnings.
    fn predict<'py>(
        &self,
        rows: &Bound<'py, PyAny>,
        allow_code: bool,
    ) -> Result<(Bound<'py, PyAny>, Vec<String>)> {
        let python = rows.py();
        let scorer = self.scorer(python, allow_code)?;
        let (batches, schema) = Table::from_pyarrow_bound(rows)?.into_inner();
        let (predictions, warnings) = compute(python, move || score(&scorer, &schema, batches))?;
        let schema = predictions[0].schema();
        Ok((to_pyarrow(python, schema, predictions)?, warnings))
    }

    /// As `predict` for one row, on the calling thread. See [`rows::members`] for `as_json`.
    fn predict_row<'py>(
        &self,
        row: &Bound<'py, PyDict>,
        as_json: &Bound<'py, PyAny>,
        allow_code: bool,
    ) -> Result<(Bound<'py, PyDict>, Vec<String>)> {
        let python = row.py();
        let scorer = self.scorer(python, allow_code)?;
        let members = rows::members(row, as_json)?;
        let scores = python.detach(|| scorer.score_row(&members))?;
        let predictions = rows::to_dict(python, &scores.predictions[0])?;
        Ok((predictions, scores.warnings))
    }
}

impl Model {
    pub(crate) fn copy_from(
        blobs: &dyn Blobs,
        digest: Digest,
    ) -> std::result::Result<Self, Failure> {
        let bytes = file_of(blobs, digest)?;
        Self::fill(|to| file::read(&bytes[..], to))
    }

    fn fill(
        put: impl FnOnce(&dyn Blobs) -> std::result::Result<Digest, Failure>,
    ) -> std::result::Result<Self, Failure> {
        let blobs = MemoryStore::default();
        let digest = put(&blobs)?;
        let root = millrace_model::Model::load(&blobs, digest)?;
        Ok(Self {
            // Saving an older release's root again would change its digest.
            artifact: Artifact {
                digest,
                ..root.save(&blobs)?
            },
            blobs: Arc::new(blobs),
            root,
            scorer: PerProcess::new(),
        })
    }

    fn scorer(&self, python: Python<'_>, allow_code: bool) -> Result<Arc<Scorer>> {
        static SANDBOX: PerProcess<Sandbox> = PerProcess::new();
        self.scorer.get_or_make(python, || {
            let sandbox = SANDBOX.get_or_make(python, || {
                let home = Home::locate().map_err(Error::other)?;
                Ok::<_, Error>(millrace_builtins::sandbox(home.compiled()))
            })?;
            let remedy = "if you trust it, pass `allow_code=True`";
            let code = match allow_code {
                true => Code::Allowed,
                false => Code::Refused { remedy },
            };
            let root = self.root.clone();
            let blobs = self.blobs.clone();
            compute(python, move || {
                Ok(Scorer::new(root, &[], &*blobs, &sandbox, code)?)
            })
        })
    }
}

fn file_of(blobs: &dyn Blobs, digest: Digest) -> std::result::Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    file::write(blobs, digest, &mut bytes)?;
    Ok(bytes)
}

/// Gives at least one batch.
fn score(
    scorer: &Scorer,
    schema: &SchemaRef,
    mut batches: Vec<RecordBatch>,
) -> Result<(Vec<RecordBatch>, Vec<String>)> {
    // As one batch, all cores have work, and messages count rows from the frame's start. Only
    // gigabytes of text in a column prevent it.
    if batches.len() != 1
        && let Ok(whole) = concat_batches(schema, &batches)
    {
        batches = vec![whole];
    }
    let mut predictions = Vec::new();
    let mut warnings = Vec::new();
    for batch in &batches {
        let scored = scorer.score(batch)?;
        predictions.push(scored.predictions);
        warnings.extend(scored.warnings);
    }
    Ok((predictions, warnings))
}

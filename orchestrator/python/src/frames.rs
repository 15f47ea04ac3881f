//! Frames from Python and for it, through Arrow's C stream interface.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use arrow_array::RecordBatch;
use arrow_pyarrow::{FromPyArrow, IntoPyArrow, Table};
use arrow_schema::SchemaRef;
use millrace_builtins::{Frame, draft_for_frame};
use pyo3::prelude::*;

use crate::{
    error::{Error, Result},
    threads::compute,
};

/// Stops the work on its frames when it is dropped, as it is after Ctrl-C.
#[derive(Default)]
pub(crate) struct Borrowed(Arc<AtomicBool>);

impl Borrowed {
    /// Shares the memory of `rows`.
    pub(crate) fn frame(&self, name: String, rows: &Bound<'_, PyAny>) -> Result<Frame> {
        let (batches, schema) = Table::from_pyarrow_bound(rows)?.into_inner();
        Ok(Frame {
            name,
            schema,
            batches: batches.into(),
            abandoned: self.0.clone(),
        })
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub(crate) fn to_pyarrow(
    python: Python<'_>,
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
) -> Result<Bound<'_, PyAny>> {
    let table = Table::try_new(batches, schema).map_err(Error::other)?;
    Ok(table.into_pyarrow(python)?)
}

/// The text of a pipeline that trains on `rows`, and warnings about it.
#[pyfunction]
pub(crate) fn draft(
    python: Python<'_>,
    rows: &Bound<'_, PyAny>,
    read_options: &str,
    choices: &str,
) -> Result<(String, Vec<String>)> {
    let borrowed = Borrowed::default();
    let frame = borrowed.frame("the frame".to_owned(), rows)?;
    let with = serde_json::from_str(read_options)?;
    let choices = serde_json::from_str(choices)?;
    let draft = compute(python, move || Ok(draft_for_frame(&frame, &with, choices)?))?;
    Ok((draft.yaml, draft.warnings))
}

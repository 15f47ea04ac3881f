//! One call of the user's function, in a process of its own.

use std::{collections::BTreeMap, fs};

use millrace_contract::{CodeUsed, Digest, Failure};
use millrace_formats::{split_column_name, written_block, written_fields};
use millrace_interpreter::{Frame, Part};
use millrace_table::{Schema, Table, arrays, find_name};
use serde::Deserialize;
use serde_json::{Value, json};

use super::options::Options;
use crate::{
    job::Job,
    python::{self, Place},
};

const SOURCE: &str = include_str!("call.py");

pub(super) struct Call<'a> {
    pub job: &'a Job<'a>,
    pub options: &'a Options,
    /// What messages call the function.
    pub subject: String,
    inputs: Vec<(&'a str, Table)>,
    preload: Vec<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Labels {
    True,
    /// Those of the held-out rows change places. In a table without a split, any row may yet be
    /// held out.
    Shuffled,
}

/// What comes of a call. Most of it is `call.py`'s JSON.
#[derive(Deserialize)]
pub(super) struct Returned {
    #[serde(skip)]
    pub frame: Option<Frame>,
    #[serde(skip)]
    pub used: Option<Box<CodeUsed>>,
    pub metrics: BTreeMap<String, Option<f64>>,
    /// Names the code that may bear on the function, whatever its comments and layout.
    code: String,
}

impl<'a> Call<'a> {
    pub(super) fn new(job: &'a Job<'a>, options: &'a Options) -> Result<Self, Failure> {
        let (file, _) = options.file_and_name()?;
        let path = Place::of(job)?.folder().join(file);
        let source = fs::read(&path).map_err(|error| {
            Failure::bad_input(format!(
                "could not read `{file}`, a path from the pipeline's folder: {error}"
            ))
        })?;
        let mut inputs = Vec::new();
        for port in job.invocation.inputs.keys() {
            inputs.push((port.as_str(), job.table(port)?));
        }
        Ok(Self {
            job,
            options,
            subject: format!("`{}`", options.function),
            preload: libraries(&String::from_utf8_lossy(&source), !inputs.is_empty()),
            inputs,
        })
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = &Table> + Clone {
        self.inputs.iter().map(|(_, table)| table)
    }

    /// Whether an input has a column that is a label, there or in the result.
    pub(super) fn sees_label(&self) -> bool {
        self.tables().any(|table| self.label_in(table).is_some())
    }

    /// Tells this version of the function, with these parameters, from any other.
    pub(super) fn digest(&self, returned: &Returned) -> Digest {
        Digest::of_json(&json!([returned.code, self.options.params]))
    }

    /// Returns once the function's processes are gone.
    pub(super) fn make(&self, labels: Labels) -> Result<Returned, Failure> {
        let (file, name) = self.options.file_and_name()?;
        let ports = self
            .inputs
            .iter()
            .map(|(port, table)| self.describe(port, table));
        let arguments = json!({
            "file": file,
            "name": name,
            "params": self.options.params,
            "ports": Vec::from_iter(ports),
            "shuffles": labels == Labels::Shuffled,
        });
        let mut session = python::start(self.job, &self.subject, SOURCE, &self.preload)?;
        let answer = session.call("call", &arguments, self.tables().map(as_part).collect());
        let mut answer = answer.inspect_err(|failure| self.log_traceback(failure))?;
        let returned = serde_json::from_value(answer.json)
            .map_err(|error| Failure::crash(format!("Python's answer is not valid: {error}")))?;
        Ok(Returned {
            frame: answer.tables.pop(),
            used: session.finish()?,
            ..returned
        })
    }

    fn describe(&self, port: &str, table: &Table) -> Value {
        json!({"name": port, "label": self.label_in(table), "split": split_column_name(table)})
    }

    fn label_in<'t>(&self, table: &'t Table) -> Option<&'t str> {
        let schema = table.schema();
        let given = self.options.label.as_ref();
        let column = given.and_then(|name| find_name(name, schema.names()));
        Some(&schema.fields[column.or(schema.label())?].name)
    }

    /// After a crash, Python has printed it already.
    fn log_traceback(&self, failure: &Failure) {
        let traceback = failure
            .detail
            .as_deref()
            .filter(|_| failure.signal.is_none());
        for line in traceback.unwrap_or_default().lines() {
            self.job.info(line);
        }
    }
}

fn as_part(table: &Table) -> Part<'_> {
    let schema = Schema::new(written_fields(table));
    let arrow = schema.to_arrow();
    let batches = (0..table.blocks()).map(move |block| {
        let columns = written_block(table, block)?;
        Ok(arrays::batch(
            schema.names(),
            columns,
            table.block_rows(block),
        ))
    });
    Part::Table(arrow, Box::new(batches))
}

/// A guess at what is worth keeping warm. A wrong one costs only time.
fn libraries(source: &str, has_inputs: bool) -> Vec<&'static str> {
    let mut libraries = vec!["pyarrow", "numpy", "pandas", "polars"];
    libraries.retain(|name| source.contains(name));
    if has_inputs
        && !libraries
            .iter()
            .any(|it| ["pyarrow", "polars"].contains(it))
    {
        libraries.push("pandas");
    }
    if has_inputs || !libraries.is_empty() {
        libraries.push("pyarrow");
    }
    libraries
}

//! Rows that a program holds, given to a run in place of what its `read` steps would read.

use std::collections::BTreeMap;

use millrace_api::{ExecutorId, Submission};
use millrace_contract::{Catalog, Digest, GivenTable, Options};

use crate::{Client, Event, OnEvent, Paths, PipelineFile, SubmitError};

/// A submission that is valid, and lacks only the rows of its given tables.
pub struct Checked {
    /// Put each step's stored rows in its `tables`, before [`Client::start`].
    pub submission: Submission,
    /// The options to read each step's rows with. A step that is absent takes them as a file.
    pub read_options: BTreeMap<String, Options>,
}

impl PipelineFile {
    /// Says that these steps will be given their rows, so their own files are not looked for.
    /// Call it before any parameter is set.
    pub fn expect_tables(&mut self, steps: impl Iterator<Item = String>, catalog: &dyn Catalog) {
        let awaited = GivenTable {
            digest: Digest::of(&[]),
            read: None,
        };
        self.set_tables(steps.map(|step| (step, awaited.clone())).collect(), catalog);
    }
}

impl Client {
    /// Has the pipeline checked. With a private `executor` its files are read in place, and without
    /// one they are uploaded, as by [`Client::prepare`].
    pub async fn prepare_for_tables(
        &self,
        file: &mut PipelineFile,
        executor: Option<ExecutorId>,
        on: OnEvent<'_>,
    ) -> Result<Checked, SubmitError> {
        let (mut submission, inputs) = match executor {
            Some(_) => (file.local_submission(executor)?, Default::default()),
            None => self.draft(file, Paths::Here).await?,
        };
        let validation = self.validate(&submission).await?;
        if !validation.valid {
            return Err(SubmitError::Invalid(validation.diagnostics));
        }
        on(Event::Checked(file, &validation.diagnostics));
        submission.uploads = inputs.upload(self, on).await?;
        Ok(Checked {
            submission,
            read_options: validation.read_options,
        })
    }
}

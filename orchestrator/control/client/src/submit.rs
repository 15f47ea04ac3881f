//! The ways to hand a server a pipeline. Each may rewrite the paths among the file's parameters.

use std::time::{Duration, Instant};

use millrace_api::{ExecutorId, Forecast, Pipeline, Retry, Run, RunSource, Submission};
use uuid::Uuid;

use crate::{
    Client, Event, OnEvent, PipelineFile, SubmitError,
    upload::{Inputs, upload_plugins},
};

/// How long a server that was there a moment ago may be away.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Where a pipeline's data paths lead. Its plugins and Python code are uploaded either way.
#[derive(Clone, Copy, PartialEq)]
pub enum Paths {
    /// Inputs that are on this machine are uploaded, and outputs are kept for a download.
    Here,
    /// No data moves: every path lies under the server's data root.
    OnServer,
}

impl Client {
    /// Has the pipeline checked and uploads what it needs, for [`Client::start`]. The server sees
    /// the pipeline before its data, so that a slip costs no upload.
    pub async fn prepare(
        &self,
        file: &mut PipelineFile,
        paths: Paths,
        no_cache: bool,
        on: OnEvent<'_>,
    ) -> Result<Submission, SubmitError> {
        let (mut submission, inputs) = self.draft(file, paths).await?;
        submission.no_cache = no_cache;
        let validation = self.validate(&submission).await?;
        if !validation.valid {
            return Err(SubmitError::Invalid(validation.diagnostics));
        }
        on(Event::Checked(file, &validation.diagnostics));
        submission.uploads = inputs.upload(self, on).await?;
        Ok(submission)
    }

    /// Starts a run, through a short outage. The same idempotency `key` again gives the same run.
    pub async fn start(&self, what: &Submission, key: Option<String>) -> Result<Run, SubmitError> {
        let key = key.unwrap_or_else(|| Uuid::new_v4().to_string());
        let began = Instant::now();
        loop {
            match self.submit(what, &key).await {
                Err(error) if error.is_transient() && began.elapsed() < PATIENCE => {}
                outcome => return Ok(outcome?),
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    /// Starts a run for a private `executor` alone, on a server inside this process.
    pub async fn start_local(
        &self,
        file: &PipelineFile,
        executor: ExecutorId,
        no_cache: bool,
        on: OnEvent<'_>,
    ) -> Result<Run, SubmitError> {
        let mut submission = file.local_submission(Some(executor))?;
        submission.no_cache = no_cache;
        // This is for the warnings. Errors come with the refusal below.
        if let Ok(validation) = self.validate(&submission).await
            && validation.valid
        {
            on(Event::Checked(file, &validation.diagnostics));
        }
        let key = Uuid::new_v4().to_string();
        Ok(self.submit(&submission, &key).await?)
    }

    /// What a run with [`Paths::Here`] would do. Its inputs are hashed, but not sent.
    pub async fn forecast(&self, file: &mut PipelineFile) -> Result<Forecast, SubmitError> {
        let (submission, _) = self.draft(file, Paths::Here).await?;
        Ok(self.plan(&submission).await?)
    }

    /// Saves the pipeline under its name, with [`Paths::OnServer`].
    pub async fn save(&self, file: &mut PipelineFile) -> Result<Pipeline, SubmitError> {
        let (mut submission, code) = self.draft(file, Paths::OnServer).await?;
        submission.uploads = code.upload(self, &|_| {}).await?;
        Ok(self.apply(&submission).await?)
    }

    /// Uploads what the parameters that were set in `file` need, for [`Client::retry`] of the
    /// submitted run that it is the source of. The run's other parameters are added to `file`.
    pub async fn prepare_retry(
        &self,
        file: &mut PipelineFile,
        run: &RunSource,
        on: OnEvent<'_>,
    ) -> Result<Retry, SubmitError> {
        for (name, value) in &run.params {
            file.params.entry(name).or_insert_with(|| value.clone());
        }
        file.scheduled_for = run.scheduled_for.unwrap_or(file.scheduled_for);
        let mut retry = Retry::default();
        if run.download {
            // The run keeps the files that it was given. Only those that new values name are sent.
            let old = file
                .outline
                .mentions_at(&run.params, file.scheduled_for)
                .inputs;
            let given = file.given_paths().into_iter();
            let given: Vec<String> = given.map(|(path, _)| path.clone()).collect();
            let inputs = Inputs::find(file, |path| {
                !old.contains(path) || given.iter().any(|given| path.starts_with(given))
            })?;
            retry.uploads = inputs.upload(self, on).await?;
        } else {
            file.use_server_paths();
        }
        retry.params = file.params.clone();
        retry.params.retain(|name, _| file.given.contains_key(name));
        Ok(retry)
    }

    /// A submission whose plugins have been uploaded, and the inputs that it names but lacks.
    pub(crate) async fn draft(
        &self,
        file: &mut PipelineFile,
        paths: Paths,
    ) -> Result<(Submission, Inputs), SubmitError> {
        let mut inputs = Inputs::default();
        match paths {
            Paths::Here => inputs = Inputs::find(file, |_| true)?,
            Paths::OnServer => file.use_server_paths(),
        }
        inputs.add_code(file)?;
        let mut submission = file.submission();
        submission.plugins = upload_plugins(file, self).await?;
        submission.uploads = inputs.hash().await?;
        submission.download = paths == Paths::Here;
        Ok((submission, inputs))
    }
}

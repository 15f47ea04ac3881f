//! The routes for people and their programs. Wherever a run is named, a unique prefix or `last`
//! will do.

use std::time::Duration;

use millrace_contract::{Digest, ModelSummary, Output};
use reqwest::{Method, RequestBuilder};

use super::{Client, Error, REQUEST_TIMEOUT};
use millrace_api::*;

impl Client {
    pub async fn identity(&self) -> Result<Identity, Error> {
        self.get(&["me"], &()).await
    }

    /// Safe to repeat with the same idempotency `key`. An invalid pipeline is a 422 with
    /// diagnostics.
    pub async fn submit(&self, submission: &Submission, key: &str) -> Result<Run, Error> {
        let fill = |post: RequestBuilder| post.header("Idempotency-Key", key).json(submission);
        self.call(Method::POST, &["runs"], fill).await
    }

    pub async fn validate(&self, submission: &Submission) -> Result<Validation, Error> {
        self.post(&["validate"], submission).await
    }

    /// The files in `uploads` need not have been uploaded, but plugins must.
    pub async fn plan(&self, submission: &Submission) -> Result<Forecast, Error> {
        self.post(&["plan"], submission).await
    }

    /// Newest first.
    pub async fn runs(&self, filter: &RunFilter) -> Result<Page<RunSummary>, Error> {
        self.get(&["runs"], filter).await
    }

    pub async fn run(&self, run: &str) -> Result<Run, Error> {
        self.get(&["runs", run], &()).await
    }

    /// The run as soon as it has ended, or as it is after `longest`.
    pub async fn wait(&self, run: &str, longest: Duration) -> Result<Run, Error> {
        let wait_ms = longest.as_millis().try_into().ok();
        self.get(&["runs", run], &Wait { wait_ms }).await
    }

    pub async fn source(&self, run: &str) -> Result<RunSource, Error> {
        self.get(&["runs", run, "source"], &()).await
    }

    pub async fn cancel(&self, run: &str) -> Result<Run, Error> {
        self.post_empty(&["runs", run, "cancel"]).await
    }

    /// Without `from`, `params` or `uploads`, reopens the same run. With any of them, starts a new
    /// one.
    pub async fn retry(&self, run: &str, retry: &Retry) -> Result<Run, Error> {
        self.post(&["runs", run, "retry"], retry).await
    }

    pub async fn tasks(&self, run: &str, filter: &TaskFilter) -> Result<Page<Task>, Error> {
        self.get(&["runs", run, "tasks"], filter).await
    }

    pub async fn attempts(
        &self,
        run: &str,
        filter: &AttemptFilter,
    ) -> Result<Page<Attempt>, Error> {
        self.get(&["runs", run, "attempts"], filter).await
    }

    pub async fn output(&self, run: &str, step: &str, item: Option<u32>) -> Result<Output, Error> {
        self.get(&["runs", run, "steps", step, "output"], &Item { item })
            .await
    }

    pub async fn logs(&self, run: &str, filter: &LogFilter) -> Result<Logs, Error> {
        self.get(&["runs", run, "logs"], filter).await
    }

    pub async fn profile(&self, run: &str, query: &ProfileQuery) -> Result<String, Error> {
        let fill = |get: RequestBuilder| get.query(query).timeout(REQUEST_TIMEOUT);
        let path = ["runs", run, "profile"];
        let text = self.send(Method::GET, &path, fill).await?.text().await;
        text.map_err(|error| self.unreachable(&error))
    }

    /// Fails with 409 if the step is not running.
    pub async fn stacks(
        &self,
        run: &str,
        step: &str,
        query: &StackQuery,
    ) -> Result<Vec<StackDump>, Error> {
        let path = ["runs", run, "steps", step, "stacks"];
        self.get(&path, query).await
    }

    pub async fn executors(&self) -> Result<Vec<ExecutorStatus>, Error> {
        self.get(&["executors"], &()).await
    }

    pub async fn relabel(&self, id: ExecutorId, change: &Relabel) -> Result<ExecutorStatus, Error> {
        self.post(&["executors", &id.to_string(), "labels"], change)
            .await
    }

    pub async fn cordon(&self, id: ExecutorId, cordoned: bool) -> Result<ExecutorStatus, Error> {
        let action = if cordoned { "cordon" } else { "uncordon" };
        let path = ["executors", &id.to_string(), action];
        self.post_empty(&path).await
    }

    /// Cordons an executor and has its tasks move. It does not wait for them to.
    pub async fn drain(&self, id: ExecutorId) -> Result<ExecutorStatus, Error> {
        let path = ["executors", &id.to_string(), "drain"];
        self.post_empty(&path).await
    }

    pub async fn pools(&self) -> Result<Vec<Pool>, Error> {
        self.get(&["pools"], &()).await
    }

    pub async fn set_pool(&self, name: &str, limit: u32) -> Result<(), Error> {
        self.put(&["pools", name], &PoolLimit { limit }).await
    }

    pub async fn remove_pool(&self, name: &str) -> Result<(), Error> {
        self.delete(&["pools", name]).await
    }

    pub async fn models(&self) -> Result<Vec<Model>, Error> {
        self.get(&["models"], &()).await
    }

    /// `reference` is `NAME`, `NAME@VERSION` or `NAME@ALIAS`.
    pub async fn model(&self, reference: &str) -> Result<ModelVersion, Error> {
        self.get(&["models", reference], &()).await
    }

    /// What kind of model the artifact is.
    pub async fn model_summary(&self, model: Digest) -> Result<ModelSummary, Error> {
        self.get(&["artifacts", &model.to_string(), "model"], &())
            .await
    }

    /// Newest first.
    pub async fn model_versions(&self, name: &str) -> Result<Vec<ModelVersion>, Error> {
        self.get(&["models", name, "versions"], &()).await
    }

    pub async fn promote(
        &self,
        name: &str,
        version: i32,
        alias: &str,
    ) -> Result<ModelVersion, Error> {
        let path = ["models", name, "aliases", alias];
        self.put(&path, &Promotion { version }).await
    }

    /// Points the alias back at the version that it had before.
    pub async fn roll_back(&self, name: &str, alias: &str) -> Result<ModelVersion, Error> {
        let path = ["models", name, "aliases", alias, "rollback"];
        self.post_empty(&path).await
    }

    pub async fn predict(
        &self,
        reference: &str,
        request: &PredictRequest,
    ) -> Result<Predictions, Error> {
        self.post(&["models", reference, "predict"], request).await
    }

    /// Publishes a file from [`Client::upload`]. The same bytes again change nothing; other bytes
    /// under the same name and version are refused.
    pub async fn push_plugin(&self, digest: Digest) -> Result<Plugin, Error> {
        self.post(&["plugins"], &PushPlugin { digest }).await
    }

    pub async fn plugins(&self) -> Result<Vec<Plugin>, Error> {
        self.get(&["plugins"], &()).await
    }

    /// `reference` is `NAME@VERSION`.
    pub async fn plugin(&self, reference: &str) -> Result<Plugin, Error> {
        self.get(&["plugins", reference], &()).await
    }

    /// Saves a revision under the pipeline's name. It takes `params` and `plugins`, but no uploads.
    pub async fn apply(&self, submission: &Submission) -> Result<Pipeline, Error> {
        self.post(&["pipelines"], submission).await
    }

    pub async fn pipelines(&self) -> Result<Vec<Pipeline>, Error> {
        self.get(&["pipelines"], &()).await
    }

    pub async fn set_paused(&self, name: &str, paused: bool) -> Result<Pipeline, Error> {
        let action = if paused { "pause" } else { "resume" };
        self.post_empty(&["pipelines", name, action]).await
    }

    pub async fn start_pipeline(&self, name: &str, start: &StartPipeline) -> Result<Run, Error> {
        self.post(&["pipelines", name, "runs"], start).await
    }

    pub async fn backfill(&self, name: &str, backfill: &Backfill) -> Result<Backfilled, Error> {
        self.post(&["pipelines", name, "backfill"], backfill).await
    }

    pub async fn create_token(&self, token: &NewToken) -> Result<CreatedToken, Error> {
        self.post(&["tokens"], token).await
    }

    pub async fn tokens(&self) -> Result<Vec<Token>, Error> {
        self.get(&["tokens"], &()).await
    }

    pub async fn revoke_token(&self, name: &str) -> Result<(), Error> {
        self.delete(&["tokens", name]).await
    }

    pub async fn collect_garbage(&self, collect: &Collect) -> Result<Collected, Error> {
        self.post(&["gc"], collect).await
    }

    pub async fn forget_claim(&self, id: &str) -> Result<(), Error> {
        self.delete(&["gc", "claims", id]).await
    }
}

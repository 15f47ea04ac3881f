//! The routes for people and their programs. Wherever a run is named, a unique prefix or `last` will do.

use std::time::Duration;

use millrace_contract::{Digest, Output};
use reqwest::Method;

use super::{Client, Error};
use crate::*;

impl Client {
    pub async fn identity(&self) -> Result<Identity, Error> {
        self.get(&["me"], &()).await
    }

    /// Safe to repeat with the same `idempotency_key`. An invalid pipeline is a 422 with diagnostics.
    pub async fn submit(
        &self,
        submission: &Submission,
        idempotency_key: &str,
    ) -> Result<Run, Error> {
        let fill = |request: reqwest::RequestBuilder| {
            request
                .header("Idempotency-Key", idempotency_key)
                .json(submission)
        };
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
        self.get(
            &["runs", run],
            &Wait {
                wait_ms: longest.as_millis().try_into().ok(),
            },
        )
        .await
    }

    pub async fn source(&self, run: &str) -> Result<RunSource, Error> {
        self.get(&["runs", run, "source"], &()).await
    }

    pub async fn cancel(&self, run: &str) -> Result<Run, Error> {
        self.call(Method::POST, &["runs", run, "cancel"], |request| request)
            .await
    }

    /// Without `from`, `params` or `uploads`, reopens the same run. With any of them, starts a new one.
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

    pub async fn executors(&self) -> Result<Vec<ExecutorStatus>, Error> {
        self.get(&["executors"], &()).await
    }

    pub async fn relabel(&self, id: ExecutorId, change: &Relabel) -> Result<ExecutorStatus, Error> {
        self.post(&["executors", &id.to_string(), "labels"], change)
            .await
    }

    pub async fn cordon(&self, id: ExecutorId, cordoned: bool) -> Result<ExecutorStatus, Error> {
        let action = if cordoned { "cordon" } else { "uncordon" };
        self.call(
            Method::POST,
            &["executors", &id.to_string(), action],
            |request| request,
        )
        .await
    }

    /// Cordons an executor and has its tasks move. It does not wait for them to.
    pub async fn drain(&self, id: ExecutorId) -> Result<ExecutorStatus, Error> {
        self.call(
            Method::POST,
            &["executors", &id.to_string(), "drain"],
            |request| request,
        )
        .await
    }

    pub async fn pools(&self) -> Result<Vec<Pool>, Error> {
        self.get(&["pools"], &()).await
    }

    pub async fn set_pool(&self, name: &str, limit: u32) -> Result<(), Error> {
        self.call(Method::PUT, &["pools", name], |request| {
            request.json(&PoolLimit { limit })
        })
        .await
    }

    pub async fn remove_pool(&self, name: &str) -> Result<(), Error> {
        self.call(Method::DELETE, &["pools", name], |request| request)
            .await
    }

    pub async fn models(&self) -> Result<Vec<Model>, Error> {
        self.get(&["models"], &()).await
    }

    /// `reference` is `NAME`, `NAME@VERSION` or `NAME@ALIAS`.
    pub async fn model(&self, reference: &str) -> Result<ModelVersion, Error> {
        self.get(&["models", reference], &()).await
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
        self.call(
            Method::PUT,
            &["models", name, "aliases", alias],
            |request| request.json(&Promotion { version }),
        )
        .await
    }

    /// Points the alias back at the version that it had before.
    pub async fn roll_back(&self, name: &str, alias: &str) -> Result<ModelVersion, Error> {
        self.call(
            Method::POST,
            &["models", name, "aliases", alias, "rollback"],
            |request| request,
        )
        .await
    }

    pub async fn predict(
        &self,
        reference: &str,
        request: &PredictRequest,
    ) -> Result<Predictions, Error> {
        self.post(&["models", reference, "predict"], request).await
    }

    /// Publishes a file from [`Client::upload`]. The same bytes again change nothing; other bytes under the
    /// same name and version are refused.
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
        self.call(
            Method::POST,
            &["pipelines", name, if paused { "pause" } else { "resume" }],
            |request| request,
        )
        .await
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
        self.call(Method::DELETE, &["tokens", name], |request| request)
            .await
    }

    pub async fn collect_garbage(&self, collect: &Collect) -> Result<Collected, Error> {
        self.post(&["gc"], collect).await
    }

    pub async fn forget_claim(&self, id: &str) -> Result<(), Error> {
        self.call(Method::DELETE, &["gc", "claims", id], |request| request)
            .await
    }
}

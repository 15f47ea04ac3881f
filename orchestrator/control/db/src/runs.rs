//! Reading runs, for the API.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use millrace_api::{Attempt, AttemptFilter, Pace, RunFilter, RunSummary};
use millrace_contract::{Digest, Failure, GivenTable, Options, Progress};
use millrace_engine::{Event, RunStatus, StepState, Usage};
use millrace_pipeline::{
    ids::{AttemptId, RunId},
    plan::Upload,
};
use serde::{Deserialize, Serialize};

use crate::{Db, Error, Execute, Turn};

/// What was asked for, kept so that it can be compiled again: for a retry, or at each tick of a
/// schedule.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub source: String,
    pub params: Options,
    /// Every plugin that it uses, pinned, by its `uses`.
    pub plugins: BTreeMap<String, Digest>,
    /// The rows that the submitter gave, by step.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tables: BTreeMap<String, GivenTable>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_cache: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub download: bool,
    /// A saved pipeline's Python files. A run has its own among its uploads.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub code: Vec<Upload>,
}

/// A run without its steps.
#[derive(Clone, Debug, Deserialize)]
pub struct RunHeader {
    pub id: RunId,
    /// Rises with each run.
    pub number: i64,
    pub pipeline: String,
    pub status: RunStatus,
    pub created_at: Timestamp,
    pub scheduled_for: Option<Timestamp>,
    pub submitted_by: String,
    pub retry_of: Option<RunId>,
    /// When this was read.
    pub now: Timestamp,
}

/// An attempt's step, item, number and rank.
pub type AttemptCursor = [i32; 4];

#[derive(Deserialize)]
struct StoredAttempt {
    step_index: i32,
    step: String,
    item: i32,
    number: i32,
    rank: i32,
    executor: String,
    started_at: Timestamp,
    finished_at: Option<Timestamp>,
    failure: Option<Failure>,
    progress: Option<Progress>,
    usage: Option<Usage>,
}

impl Turn {
    pub async fn run_header(&mut self, run: RunId) -> Result<Option<RunHeader>, Error> {
        self.first(statement!("runs/header", run)).await
    }

    /// As [`Db::run_by_key`].
    pub async fn run_by_key(&mut self, by: &str, key: &str) -> Result<Option<Keyed>, Error> {
        let statement = statement!("engine/find_by_key", submitted_by = by, key);
        self.first(statement).await
    }
}

/// A run that has an idempotency key, and the digest of the request that started it.
type Keyed = (RunId, Digest);

impl Db {
    /// Up to two runs whose ids lie in the range.
    pub async fn runs_between(&self, lowest: RunId, highest: RunId) -> Result<Vec<RunId>, Error> {
        self.all(statement!("runs/find", lowest, highest)).await
    }

    /// Newest first, from those numbered below `before`.
    pub async fn runs(
        &self,
        filter: &RunFilter,
        before: i64,
        limit: u32,
    ) -> Result<Vec<RunHeader>, Error> {
        let pipeline = filter.pipeline.as_ref();
        let state = filter.state.map(|state| state.name());
        let search = filter.search.as_ref();
        let statement = statement!("runs/list", pipeline, state, search, before, limit);
        self.all(statement).await
    }

    /// The run that the caller `by` started with this idempotency key.
    pub async fn run_by_key(&self, by: &str, key: &str) -> Result<Option<Keyed>, Error> {
        let statement = statement!("engine/find_by_key", submitted_by = by, key);
        self.first(statement).await
    }

    pub async fn run_header(&self, run: RunId) -> Result<Option<RunHeader>, Error> {
        self.first(statement!("runs/header", run)).await
    }

    pub async fn request(&self, run: RunId) -> Result<Option<Request>, Error> {
        self.first(statement!("runs/request", run)).await
    }

    pub async fn progress(
        &self,
        attempts: &[AttemptId],
    ) -> Result<HashMap<AttemptId, (Option<Progress>, Option<Pace>)>, Error> {
        if attempts.is_empty() {
            return Ok(HashMap::new());
        }
        self.all(statement!("runs/progress", attempts)).await
    }

    /// Those after the cursor, each with its own.
    pub async fn attempts(
        &self,
        run: RunId,
        filter: &AttemptFilter,
        [step, item, number, rank]: AttemptCursor,
        limit: u32,
    ) -> Result<Vec<(AttemptCursor, Attempt)>, Error> {
        let statement = statement!(
            "runs/attempts",
            run,
            only_step = filter.step.as_ref(),
            only_item = filter.item,
            step,
            item,
            number,
            rank,
            limit,
        );
        let stored: Vec<StoredAttempt> = self.all(statement).await?;
        Ok(stored.into_iter().map(StoredAttempt::into_api).collect())
    }

    /// Events are numbered within their run, under the engine's lock. A reader that followed a
    /// global counter would miss rows that commit late.
    pub async fn events(&self, run: RunId, after: u64, limit: u32) -> Result<Vec<Event>, Error> {
        self.all(statement!("runs/events", run, after, limit)).await
    }
}

impl RunHeader {
    pub fn summary(&self) -> RunSummary {
        let end = self.status.finished_at.unwrap_or(self.now);
        RunSummary {
            id: self.id,
            pipeline: self.pipeline.clone(),
            state: self.status.state,
            seconds: end.duration_since(self.created_at).as_secs_f64().max(0.0),
            created_at: self.created_at,
            finished_at: self.status.finished_at,
            scheduled_for: self.scheduled_for,
            submitted_by: self.submitted_by.clone(),
            retry_of: self.retry_of,
            error: self.status.error.clone(),
        }
    }
}

impl StoredAttempt {
    fn into_api(self) -> (AttemptCursor, Attempt) {
        let cursor = [self.step_index, self.item, self.number, self.rank];
        let attempt = Attempt {
            step: self.step,
            item: self.item as usize,
            number: self.number.cast_unsigned(),
            rank: self.rank.try_into().ok(),
            state: match self.finished_at {
                Some(_) => StepState::of_attempt(self.failure.as_ref()),
                None => StepState::Running,
            },
            executor: self.executor,
            started_at: self.started_at,
            finished_at: self.finished_at,
            failure: self.failure,
            progress: self.progress,
            usage: self.usage,
        };
        (cursor, attempt)
    }
}

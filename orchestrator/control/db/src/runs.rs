//! Reading runs, for the API.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use millrace_api::{Attempt, AttemptFilter, Pace, RunFilter, RunSummary};
use millrace_contract::{Digest, Failure, Options, Progress};
use millrace_engine::{Event, RunStatus, StepState, Usage};
use millrace_pipeline::ids::{AttemptId, RunId};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Db, Error};

/// What was asked for, kept so that it can be compiled again: for a retry, or at each tick of a schedule.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub source: String,
    pub params: Options,
    /// Every plugin that it uses, pinned, by its `uses`.
    pub plugins: BTreeMap<String, Digest>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_cache: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub download: bool,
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

impl Db {
    /// Up to two runs whose ids lie in the range.
    pub async fn runs_between(&self, lowest: RunId, highest: RunId) -> Result<Vec<RunId>, Error> {
        self.all(statement!("runs/find", lowest.0, highest.0)).await
    }

    /// Newest first, from those numbered below `before`.
    pub async fn runs(
        &self,
        filter: &RunFilter,
        before: i64,
        limit: u32,
    ) -> Result<Vec<RunHeader>, Error> {
        let state = filter.state.map(|state| state.name());
        self.all(statement!(
            "runs/list",
            &filter.pipeline,
            state,
            &filter.search,
            before,
            i64::from(limit)
        ))
        .await
    }

    /// The run that this caller started with this idempotency key, and the digest of that request.
    pub async fn run_by_key(
        &self,
        submitted_by: &str,
        key: &str,
    ) -> Result<Option<(RunId, Digest)>, Error> {
        self.first(statement!("engine/find_by_key", submitted_by, key))
            .await
    }

    pub async fn run_header(&self, id: RunId) -> Result<Option<RunHeader>, Error> {
        self.first(statement!("runs/header", id.0)).await
    }

    pub async fn request(&self, id: RunId) -> Result<Option<Request>, Error> {
        self.first(statement!("runs/request", id.0)).await
    }

    pub async fn progress(
        &self,
        attempts: &[AttemptId],
    ) -> Result<HashMap<AttemptId, (Option<Progress>, Option<Pace>)>, Error> {
        if attempts.is_empty() {
            return Ok(HashMap::new());
        }
        let ids: Vec<Uuid> = attempts.iter().map(|attempt| attempt.0).collect();
        Ok(self
            .all::<(AttemptId, _)>(statement!("runs/progress", ids))
            .await?
            .into_iter()
            .collect())
    }

    pub async fn attempts(
        &self,
        run: RunId,
        filter: &AttemptFilter,
        [step, item, number, rank]: AttemptCursor,
        limit: u32,
    ) -> Result<Vec<(AttemptCursor, Attempt)>, Error> {
        let only_item = filter.item.map(i64::from);
        let statement = statement!(
            "runs/attempts",
            run.0,
            &filter.step,
            only_item,
            step,
            item,
            number,
            rank,
            i64::from(limit)
        );
        Ok(self
            .all::<StoredAttempt>(statement)
            .await?
            .into_iter()
            .map(StoredAttempt::shown)
            .collect())
    }

    pub async fn events(&self, run: RunId, after: u64, limit: u32) -> Result<Vec<Event>, Error> {
        self.all(statement!(
            "runs/events",
            run.0,
            i64::try_from(after).unwrap_or(i64::MAX),
            i64::from(limit)
        ))
        .await
    }
}

impl RunHeader {
    pub fn summary(&self) -> RunSummary {
        let finished_at = self.status.finished_at;
        RunSummary {
            id: self.id,
            pipeline: self.pipeline.clone(),
            state: self.status.state,
            seconds: finished_at
                .unwrap_or(self.now)
                .duration_since(self.created_at)
                .as_secs_f64()
                .max(0.0),
            created_at: self.created_at,
            finished_at,
            scheduled_for: self.scheduled_for,
            submitted_by: self.submitted_by.clone(),
            retry_of: self.retry_of,
            error: self.status.error.clone(),
        }
    }
}

impl StoredAttempt {
    fn shown(self) -> (AttemptCursor, Attempt) {
        let Self {
            step_index,
            step,
            item,
            number,
            rank,
            executor,
            started_at,
            finished_at,
            failure,
            progress,
            usage,
        } = self;
        let state = if finished_at.is_some() {
            StepState::of_attempt(failure.as_ref())
        } else {
            StepState::Running
        };
        let cursor = [step_index, item, number, rank];
        let (item, number) = (item as usize, number.cast_unsigned());
        (
            cursor,
            Attempt {
                step,
                item,
                number,
                rank: rank.try_into().ok(),
                state,
                executor,
                started_at,
                finished_at,
                failure,
                progress,
                usage,
            },
        )
    }
}

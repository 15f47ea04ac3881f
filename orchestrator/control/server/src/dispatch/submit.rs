//! The commands that make runs: a submission, and a schedule's ticks.

use std::sync::Arc;

use axum::http::StatusCode;
use jiff::Timestamp;
use millrace_contract::Digest;
use millrace_db::{Error, NewRun, Request, SavedPipeline};
use millrace_engine::{Redo, Run, RunSpec};
use millrace_pipeline::{
    cron::{Overlap, Schedule},
    file::Diagnostic,
    ids::{ExecutorId, RunId},
};

use super::mirror::{CommandError, Scope};
use crate::error::ApiError;

/// Every server keeps the live runs in memory.
const MAX_LIVE_RUNS: usize = 50_000;

/// A compiled pipeline.
pub(crate) struct Prepared {
    pub(crate) spec: RunSpec,
    pub(crate) request: Request,
    pub(crate) owner: Option<ExecutorId>,
    pub(crate) schedule: Option<Schedule>,
    pub(crate) warnings: Vec<Diagnostic>,
}

pub(crate) struct Submit {
    pub(crate) prepared: Prepared,
    pub(crate) submitted_by: String,
    /// A key, and the digest of the request that it came with.
    pub(crate) idempotency: Option<(String, Digest)>,
    pub(crate) start: Start,
}

/// What a new run starts with.
pub(crate) enum Start {
    Nothing,
    /// The results of an ended run, except those to redo.
    Fork(Arc<Run>, Redo),
    /// A fork of the large run with this id, made ahead and with its tasks stored already.
    Staged(RunId, Box<Run>),
}

/// Runs for some of a schedule's ticks. A tick that has a run gets no other.
pub(crate) struct Ticks {
    pub(crate) pipeline: SavedPipeline,
    /// Oldest first.
    pub(crate) runs: Vec<Prepared>,
    pub(crate) submitted_by: String,
    /// From the schedule itself, not a backfill: the instant up to which its ticks are now dealt
    /// with, and why one of them has no run, if so.
    pub(crate) fired: Option<(Timestamp, Option<String>)>,
}

impl Prepared {
    pub(crate) fn spec_at(&self, created_at: Timestamp) -> RunSpec {
        let spec = self.spec.clone();
        RunSpec { created_at, ..spec }
    }
}

impl Submit {
    pub(super) async fn apply(&self, scope: &mut Scope<'_>) -> Result<RunId, CommandError> {
        if let Some((key, digest)) = &self.idempotency
            && let Some((run, first_digest)) = find_by_key(scope, &self.submitted_by, key).await?
        {
            if first_digest != *digest {
                return Err(ApiError::key_reused().into());
            }
            return Ok(run);
        }
        let owner = self.prepared.owner;
        scope.mirror.check_owner(owner)?;
        if scope.mirror.engine.runs().len() >= MAX_LIVE_RUNS {
            let detail = format!(
                "{MAX_LIVE_RUNS} runs are queued or running; try again when some have ended"
            );
            return Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, detail).into());
        }
        let now = scope.turn.head.now;
        let (run, retry_of) = match &self.start {
            Start::Nothing => (Run::new(self.prepared.spec_at(now), owner), None),
            Start::Fork(original, redo) => {
                let fork = original.fork(self.prepared.spec_at(now), redo, owner);
                (fork, Some(original.spec.id))
            }
            Start::Staged(original, fork) => (Run::clone(fork), Some(*original)),
        };
        let id = run.spec.id;
        scope.new_runs.push(NewRun {
            spec: run.spec.clone(),
            request: self.prepared.request.clone(),
            submitted_by: self.submitted_by.clone(),
            scheduled_for: None,
            retry_of,
            idempotency: self.idempotency.clone(),
        });
        scope.mirror.engine.admit(run);
        Ok(id)
    }
}

/// Looks among this turn's new runs too, which are not stored yet.
async fn find_by_key(
    scope: &mut Scope<'_>,
    submitted_by: &str,
    key: &str,
) -> Result<Option<(RunId, Digest)>, Error> {
    for run in scope.new_runs.iter() {
        if let Some((its_key, digest)) = &run.idempotency
            && run.submitted_by == submitted_by
            && its_key == key
        {
            return Ok(Some((run.spec.id, *digest)));
        }
    }
    scope.turn.run_by_key(submitted_by, key).await
}

impl Ticks {
    pub(super) async fn apply(&self, scope: &mut Scope<'_>) -> Result<Vec<RunId>, Error> {
        let pipeline = &self.pipeline;
        let name = &pipeline.name;
        let schedule = pipeline.schedule.as_ref();
        let overlap = schedule.map_or(Overlap::Queue, |schedule| schedule.overlap);
        let mut runs = &self.runs[..];
        if let Some((until, skip)) = &self.fired {
            if overlap == Overlap::Skip {
                let mut live = scope.mirror.engine.runs();
                let is_busy = live.any(|run| run.spec.queue.as_ref() == Some(name));
                let room = if is_busy { 0 } else { 1 };
                runs = &runs[..runs.len().min(room)];
            }
            let overlapped = self.runs[runs.len()..]
                .last()
                .map(|run| format!("{}: the run before was still going", run.spec.scheduled_for));
            let skip = skip.as_deref().or(overlapped.as_deref());
            if !scope.turn.advance_schedule(pipeline, *until, skip).await? {
                return Ok(Vec::new());
            }
        }

        let mut started = Vec::new();
        for prepared in runs {
            let id = prepared.spec.id;
            let instant = prepared.spec.scheduled_for;
            if !scope.turn.claim_tick(name, instant, id).await? {
                continue;
            }
            let mut spec = prepared.spec_at(scope.turn.head.now);
            spec.queue = (overlap != Overlap::Allow).then(|| name.clone());
            let run = Run::new(spec, None);
            scope.new_runs.push(NewRun {
                spec: run.spec.clone(),
                request: prepared.request.clone(),
                submitted_by: self.submitted_by.clone(),
                scheduled_for: Some(instant),
                retry_of: None,
                idempotency: None,
            });
            scope.mirror.engine.admit(run);
            started.push(id);
            if self.fired.is_some() {
                scope.tally.ticks.push(instant);
            }
        }
        Ok(started)
    }
}

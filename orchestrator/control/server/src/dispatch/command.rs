//! The things that can be asked of the engine.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use millrace_contract::Digest;
use millrace_db::{Error, NewRun, SavedPipeline};
use millrace_engine::{Executor, JsonRequest, LaunchState, LongJson, Redo, Report, Run, RunSpec};
use millrace_pipeline::{
    cron::Overlap,
    ids::{ExecutorId, RunId},
};

use super::{
    Steer,
    turn::{Done, Scope},
};
use crate::{compile::Prepared, error::ApiError, views::no_such_run};

/// Every server keeps the live runs in memory.
const MAX_LIVE_RUNS: usize = 50_000;

pub(crate) enum Command {
    Submit(Box<Submit>),
    Cancel(RunId),
    /// Reopens a run, for `owner` if it is a local one. It comes loaded, since that can take long.
    Retry {
        run: Arc<Run>,
        owner: Option<ExecutorId>,
    },
    Ticks(Box<Ticks>),
    Join {
        executor: Box<Executor>,
        token: String,
        term: Duration,
    },
    Report {
        executor: ExecutorId,
        token: Option<String>,
        reports: Vec<Report>,
        draining: bool,
    },
    Leave {
        executor: ExecutorId,
        token: Option<String>,
    },
    /// Revokes the lapsed leases whose term is at most `watched`.
    Reap {
        watched: Duration,
        only_private: bool,
    },
    Steer {
        executor: ExecutorId,
        change: Steer,
    },
    SetPool {
        name: String,
        limit: Option<u32>,
    },
    /// What a launcher has seen of dedicated executors.
    LaunchesChanged(Vec<(ExecutorId, LaunchState)>),
    SupplyJson(JsonRequest, LongJson),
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
    /// A fork of a large run, made ahead and with its tasks stored already.
    Staged {
        original: RunId,
        fork: Box<Run>,
    },
}

/// Runs for some of a schedule's ticks. A tick that has a run gets no other.
pub(crate) struct Ticks {
    pub(crate) pipeline: SavedPipeline,
    /// Oldest first.
    pub(crate) runs: Vec<Prepared>,
    pub(crate) submitted_by: String,
    /// From the schedule itself, not a backfill: the instant up to which its ticks are now dealt with, and why
    /// one of them has no run, if so.
    pub(crate) fired: Option<(Timestamp, Option<String>)>,
}

impl Command {
    /// The outer error fails the turn; the inner one only refuses this command.
    pub(super) async fn apply(&self, scope: &mut Scope<'_>) -> Result<Done, Error> {
        let now = scope.turn.head.now;
        let nothing = Ok(Vec::new());
        Ok(match self {
            Self::Submit(submit) => submit.apply(scope).await?.map(|run| vec![run]),
            Self::Cancel(run) => {
                scope.mirror.engine.cancel(*run, now);
                nothing
            }
            Self::Retry { run, owner } => check_unchanged(scope, run).await?.and_then(|()| {
                check_owner(scope, *owner)?;
                let mut run = Run::clone(run);
                run.retry(*owner, now).map_err(ApiError::conflict)?;
                scope.mirror.engine.admit(run);
                nothing
            }),
            Self::Ticks(ticks) => Ok(ticks.apply(scope).await?),
            Self::Join {
                executor, token, ..
            } if scope.mirror.engine.executor(executor.id).is_some() => scope
                .mirror
                .check_token(executor.id, Some(token))
                .and(nothing),
            Self::Join {
                executor,
                token,
                term,
            } => {
                let just_revoked = scope.mirror.tokens.contains_key(&executor.id);
                if just_revoked || !scope.turn.add_executor(executor, token, *term).await? {
                    return Ok(Err(ApiError::lease_ended()));
                }
                scope.mirror.tokens.insert(executor.id, token.clone());
                scope.mirror.engine.join(Executor::clone(executor));
                nothing
            }
            Self::Report {
                executor,
                token,
                reports,
                draining,
            } => scope
                .mirror
                .check_token(*executor, token.as_deref())
                .and_then(|()| {
                    if *draining {
                        scope.mirror.engine.drain(*executor);
                    }
                    for report in reports {
                        scope.mirror.engine.finish(*executor, report.clone(), now);
                    }
                    nothing
                }),
            Self::Leave { executor, token } => scope
                .mirror
                .check_token(*executor, token.as_deref())
                .and_then(|()| {
                    scope.mirror.engine.revoke(*executor, "exited", now);
                    nothing
                }),
            Self::Reap {
                watched,
                only_private,
            } => {
                for id in scope.turn.lapsed_leases(*watched).await? {
                    let engine = &mut scope.mirror.engine;
                    if let Some(executor) = engine
                        .executor(id)
                        .filter(|executor| executor.spec.private || !only_private)
                    {
                        tracing::warn!(
                            executor = executor.spec.name,
                            "revoking a lease that has lapsed"
                        );
                        engine.revoke(id, "stopped sending heartbeats", now);
                        scope.tally.leases_lost += 1;
                    }
                }
                nothing
            }
            Self::Steer { executor, change } => change
                .apply(&mut scope.mirror.engine, *executor, now)
                .and(nothing),
            Self::SetPool { name, limit } => {
                scope.mirror.engine.set_pool(name, *limit);
                nothing
            }
            Self::LaunchesChanged(news) => {
                for (executor, state) in news {
                    scope
                        .mirror
                        .engine
                        .launch_changed(*executor, state.clone(), now);
                }
                nothing
            }
            Self::SupplyJson(request, json) => {
                scope.mirror.engine.supply_json(request, json.clone());
                nothing
            }
        })
    }
}

impl Submit {
    async fn apply(&self, scope: &mut Scope<'_>) -> Result<Result<RunId, ApiError>, Error> {
        if let Some((key, digest)) = &self.idempotency
            && let Some((run, first_digest)) = self.earlier_with_key(scope, key).await?
        {
            return Ok(if first_digest == *digest {
                Ok(run)
            } else {
                Err(ApiError::key_reused())
            });
        }
        let owner = self.prepared.owner;
        if let Err(refusal) = check_owner(scope, owner).and_then(|()| check_room(scope)) {
            return Ok(Err(refusal));
        }
        let spec = || RunSpec {
            created_at: scope.turn.head.now,
            ..self.prepared.spec.clone()
        };
        let (run, retry_of) = match &self.start {
            Start::Nothing => (Run::new(spec(), owner), None),
            Start::Fork(original, redo) => {
                (original.fork(spec(), redo, owner), Some(original.spec.id))
            }
            Start::Staged { original, fork } => (Run::clone(fork), Some(*original)),
        };
        let new = NewRun {
            retry_of,
            idempotency: self.idempotency.clone(),
            ..new_run(&run, &self.prepared, &self.submitted_by)
        };
        Ok(Ok(admit(scope, run, new)))
    }

    async fn earlier_with_key(
        &self,
        scope: &mut Scope<'_>,
        key: &str,
    ) -> Result<Option<(RunId, Digest)>, Error> {
        let unsaved = scope
            .new_runs
            .iter()
            .filter(|run| run.submitted_by == self.submitted_by)
            .find_map(|run| {
                run.idempotency
                    .as_ref()
                    .filter(|(theirs, _)| theirs == key)
                    .map(|(_, digest)| (run.spec.id, *digest))
            });
        match unsaved {
            Some(found) => Ok(Some(found)),
            None => scope.turn.run_by_key(&self.submitted_by, key).await,
        }
    }
}

impl Ticks {
    async fn apply(&self, scope: &mut Scope<'_>) -> Result<Vec<RunId>, Error> {
        let name = &self.pipeline.name;
        let overlap = self
            .pipeline
            .schedule
            .as_ref()
            .map_or(Overlap::Queue, |schedule| schedule.overlap);
        let mut runs = &self.runs[..];
        if let Some((until, skip)) = &self.fired {
            if overlap == Overlap::Skip {
                let busy = scope
                    .mirror
                    .engine
                    .runs()
                    .any(|run| run.spec.queue.as_ref() == Some(name));
                runs = &runs[..runs.len().min(usize::from(!busy))];
            }
            let overlapped = self.runs[runs.len()..].last();
            let overlapped = overlapped
                .map(|run| format!("{}: the run before was still going", run.spec.scheduled_for));
            if !scope
                .turn
                .advance_schedule(
                    &self.pipeline,
                    *until,
                    skip.as_deref().or(overlapped.as_deref()),
                )
                .await?
            {
                return Ok(Vec::new());
            }
        }

        let mut started = Vec::new();
        for prepared in runs {
            let instant = prepared.spec.scheduled_for;
            if scope
                .turn
                .claim_tick(name, instant, prepared.spec.id)
                .await?
            {
                let queue = (overlap != Overlap::Allow).then(|| name.clone());
                let run = Run::new(
                    RunSpec {
                        created_at: scope.turn.head.now,
                        queue,
                        ..prepared.spec.clone()
                    },
                    None,
                );
                let new = NewRun {
                    scheduled_for: Some(instant),
                    ..new_run(&run, prepared, &self.submitted_by)
                };
                started.push(admit(scope, run, new));
                scope
                    .tally
                    .ticks
                    .extend(self.fired.is_some().then_some(instant));
            }
        }
        Ok(started)
    }
}

fn new_run(run: &Run, prepared: &Prepared, submitted_by: &str) -> NewRun {
    let (spec, request, submitted_by) = (
        run.spec.clone(),
        prepared.request.clone(),
        submitted_by.to_owned(),
    );
    NewRun {
        spec,
        request,
        submitted_by,
        scheduled_for: None,
        retry_of: None,
        idempotency: None,
    }
}

fn admit(scope: &mut Scope<'_>, run: Run, new: NewRun) -> RunId {
    let id = run.spec.id;
    scope.new_runs.push(new);
    scope.mirror.engine.admit(run);
    id
}

/// Whether a run that was loaded before the turn is not live, and is still as it was then.
async fn check_unchanged(scope: &mut Scope<'_>, run: &Run) -> Result<Result<(), ApiError>, Error> {
    let id = run.spec.id;
    let Some(header) = scope.turn.run_header(id).await? else {
        return Ok(Err(no_such_run(id)));
    };
    if scope.mirror.engine.run(id).is_some() || header.status.last_event != run.status.last_event {
        return Ok(Err(ApiError::conflict("the run has not ended")));
    }
    Ok(Ok(()))
}

/// A run whose owner has gone would wait for ever.
fn check_owner(scope: &Scope<'_>, owner: Option<ExecutorId>) -> Result<(), ApiError> {
    match owner {
        Some(owner) if scope.mirror.engine.executor(owner).is_none() => {
            Err(ApiError::lease_ended())
        }
        _ => Ok(()),
    }
}

fn check_room(scope: &Scope<'_>) -> Result<(), ApiError> {
    if scope.mirror.engine.runs().len() >= MAX_LIVE_RUNS {
        let detail =
            format!("{MAX_LIVE_RUNS} runs are queued or running; try again when some have ended");
        return Err(ApiError::new(
            axum::http::StatusCode::TOO_MANY_REQUESTS,
            detail,
        ));
    }
    Ok(())
}

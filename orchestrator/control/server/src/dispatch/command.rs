//! The things that can be asked of the engine.

use std::{sync::Arc, time::Duration};

use millrace_engine::{Executor, JsonRequest, LaunchState, LongJson, Report, Run};
use millrace_pipeline::ids::{ExecutorId, RunId};

use super::{
    Steer, Submit, Ticks,
    mirror::{CommandError, Scope},
};
use crate::error::ApiError;

type Result<T> = std::result::Result<T, CommandError>;

pub(crate) enum Command {
    Submit(Box<Submit>),
    Cancel(RunId),
    /// Reopens a run, for `owner` if it is a local one. It comes loaded, since that can take long.
    Retry {
        run: Arc<Run>,
        owner: Option<ExecutorId>,
    },
    Ticks(Box<Ticks>),
    Join(Box<Join>),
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
    Steer(ExecutorId, Steer),
    /// Sets the limit of the pool with this name, or unsets it.
    SetPool(String, Option<u32>),
    /// What a launcher has seen of dedicated executors.
    LaunchesChanged(Vec<(ExecutorId, LaunchState)>),
    SupplyJson(JsonRequest, LongJson),
}

/// An executor that asks for a lease.
pub(crate) struct Join {
    pub(crate) executor: Executor,
    pub(crate) token: String,
    pub(crate) term: Duration,
}

impl Command {
    /// Returns the runs that it started or found.
    pub(super) async fn apply(&self, scope: &mut Scope<'_>) -> Result<Vec<RunId>> {
        let now = scope.turn.head.now;
        let mirror = &mut *scope.mirror;
        match self {
            Self::Submit(submit) => return Ok(vec![submit.apply(scope).await?]),
            Self::Ticks(ticks) => return Ok(ticks.apply(scope).await?),
            Self::Cancel(run) => mirror.engine.cancel(*run, now),
            Self::Retry { run, owner } => retry(scope, run, *owner).await?,
            Self::Join(joining) => join(scope, joining).await?,
            Self::Report {
                executor,
                token,
                reports,
                draining,
            } => {
                mirror.check_token(*executor, token.as_deref())?;
                if *draining {
                    mirror.engine.drain(*executor);
                }
                for report in reports {
                    mirror.engine.finish(*executor, report.clone(), now);
                }
            }
            Self::Leave { executor, token } => {
                mirror.check_token(*executor, token.as_deref())?;
                mirror.engine.revoke(*executor, "exited", now);
            }
            Self::Reap {
                watched,
                only_private,
            } => reap(scope, *watched, *only_private).await?,
            Self::Steer(executor, change) => change.apply(&mut mirror.engine, *executor, now)?,
            Self::SetPool(name, limit) => mirror.engine.set_pool(name, *limit),
            Self::LaunchesChanged(news) => {
                for (executor, state) in news {
                    mirror.engine.launch_changed(*executor, state.clone(), now);
                }
            }
            Self::SupplyJson(request, json) => mirror.engine.supply_json(request, json.clone()),
        }
        Ok(Vec::new())
    }
}

async fn retry(scope: &mut Scope<'_>, run: &Run, owner: Option<ExecutorId>) -> Result<()> {
    // The run was loaded before the turn, so it may have been retried or removed since.
    let id = run.spec.id;
    let Some(header) = scope.turn.run_header(id).await? else {
        return Err(ApiError::no_such_run(id).into());
    };
    if scope.mirror.engine.run(id).is_some() || header.status.last_event != run.status.last_event {
        return Err(ApiError::conflict("the run has not ended").into());
    }
    scope.mirror.check_owner(owner)?;
    let mut run = run.clone();
    let now = scope.turn.head.now;
    run.retry(owner, now).map_err(ApiError::conflict)?;
    scope.mirror.engine.admit(run);
    Ok(())
}

async fn join(scope: &mut Scope<'_>, joining: &Join) -> Result<()> {
    let Scope { turn, mirror, .. } = scope;
    let executor = &joining.executor;
    let token = &joining.token;
    if mirror.engine.executor(executor.id).is_some() {
        return Ok(mirror.check_token(executor.id, Some(token))?);
    }
    let was_revoked_in_this_turn = mirror.tokens.contains_key(&executor.id);
    if was_revoked_in_this_turn || !turn.add_executor(executor, token, joining.term).await? {
        return Err(ApiError::lease_ended().into());
    }
    mirror.tokens.insert(executor.id, token.clone());
    mirror.engine.join(executor.clone());
    Ok(())
}

async fn reap(scope: &mut Scope<'_>, watched: Duration, only_private: bool) -> Result<()> {
    let engine = &mut scope.mirror.engine;
    for id in scope.turn.lapsed_leases(watched).await? {
        if let Some(Executor { spec, .. }) = engine.executor(id)
            && (spec.private || !only_private)
        {
            tracing::warn!(executor = spec.name, "revoking a lease that has lapsed");
            engine.revoke(id, "stopped sending heartbeats", scope.turn.head.now);
            scope.tally.leases_lost += 1;
        }
    }
    Ok(())
}

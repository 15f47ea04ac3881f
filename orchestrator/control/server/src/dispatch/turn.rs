//! One turn: lock, catch up, apply commands, let the engine advance and place, store, commit.

use std::{
    collections::{BTreeMap, HashMap},
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::FutureExt;
use millrace_artifacts::{Allowance, Store};
use millrace_db::{Db, Error, Head, NewRun, Runs, Turn};
use millrace_engine::{Engine, JsonRequest, LaunchPolicy};
use millrace_pipeline::ids::{AttemptId, ExecutorId, RunId, StoreId};
use tokio::{
    sync::{Notify, mpsc},
    time::Instant,
};
use uuid::Uuid;

use super::{Command, Dispatcher, questions};
use crate::{
    error::ApiError,
    news::News,
    telemetry::{Metrics, Tally, send_spans},
};

/// How long to wait for the engine's lock. A server that is paused while it holds it loses it after five seconds.
const LOCK_PATIENCE: Duration = Duration::from_secs(6);

/// A command's outcome: the runs that it started or found, or why it was refused.
pub(super) type Done = Result<Vec<RunId>, ApiError>;

pub(super) struct Driver {
    db: Db,
    store: Store,
    news: News,
    launches: Option<LaunchPolicy>,
    committed: Arc<Notify>,
    metrics: Arc<Metrics>,
    is_failing: Arc<AtomicBool>,
    json_wanted: mpsc::UnboundedSender<JsonRequest>,
    /// Empty until the first turn, and after one that failed midway.
    mirror: Mirror,
}

/// The engine as of a version of the database.
#[derive(Default)]
pub(super) struct Mirror {
    pub(super) engine: Engine,
    /// The token that each executor joined with.
    pub(super) tokens: HashMap<ExecutorId, String>,
    /// The version, and when it was seen by this machine's monotonic clock.
    head: Option<(Head, Instant)>,
}

/// What a command may touch.
pub(super) struct Scope<'a> {
    pub(super) turn: &'a mut Turn,
    pub(super) mirror: &'a mut Mirror,
    pub(super) new_runs: Vec<NewRun>,
    pub(super) tally: Tally,
}

impl Driver {
    pub(super) fn new(
        db: Db,
        store: Store,
        news: News,
        launches: Option<LaunchPolicy>,
        json_wanted: mpsc::UnboundedSender<JsonRequest>,
        dispatcher: &Dispatcher,
    ) -> Self {
        let Dispatcher {
            committed,
            metrics,
            is_failing,
            ..
        } = dispatcher.clone();
        let mirror = Mirror::default();
        Self {
            db,
            store,
            news,
            launches,
            committed,
            metrics,
            is_failing,
            json_wanted,
            mirror,
        }
    }

    pub(super) fn is_failing(&self) -> bool {
        self.is_failing.load(Ordering::Relaxed)
    }

    pub(super) fn engine(&self) -> &Engine {
        &self.mirror.engine
    }

    pub(super) fn version(&self) -> u64 {
        self.mirror.head.map_or(0, |(head, _)| head.version)
    }

    pub(super) fn check_token(
        &self,
        executor: ExecutorId,
        token: Option<&str>,
    ) -> Result<(), ApiError> {
        self.mirror.check_token(executor, token)
    }

    /// When the engine next has work of its own: what the last turn left, or a retry. Only the distance from the
    /// database's time counts, never this machine's clock.
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let (head, seen) = self.mirror.head.filter(|_| !self.is_failing())?;
        if self.mirror.engine.has_backlog() {
            return Some(seen);
        }
        let wait = Duration::try_from(self.mirror.engine.next_deadline()?.duration_since(head.now))
            .unwrap_or_default();
        seen.checked_add(wait)
    }

    /// Brings the gauges up to date. During an outage they keep their last values.
    pub(super) fn survey(&self) {
        if let Some((head, seen)) = self.mirror.head {
            self.metrics
                .survey(&self.mirror.engine, head.now + seen.elapsed());
        }
    }

    /// Whether a turn would find anything to do.
    pub(super) async fn has_news(&mut self) -> bool {
        let Some((known, _)) = self.mirror.head else {
            return true;
        };
        let Ok(head) = self.db.head().await else {
            return true;
        };
        let is_due = self
            .mirror
            .engine
            .next_deadline()
            .is_some_and(|deadline| deadline <= head.now);
        is_due || (head.version, head.booted_at) != (known.version, known.booted_at)
    }

    /// On an error nothing was stored, unless it came during the commit itself; so every command must be safe
    /// to repeat.
    pub(super) async fn turn(&mut self, commands: &[Command]) -> Result<Vec<Done>, ApiError> {
        let result = self.try_turn(commands).await;
        let fault = result
            .as_ref()
            .err()
            .filter(|error| error.is_outage() || commands.is_empty());
        match (
            fault,
            self.is_failing.swap(fault.is_some(), Ordering::Relaxed),
        ) {
            (Some(error), false) => tracing::warn!("nothing can be dispatched: {error}"),
            (None, true) => tracing::info!("dispatching again"),
            _ => {}
        }
        result
    }

    async fn try_turn(&mut self, commands: &[Command]) -> Result<Vec<Done>, ApiError> {
        let (turn, loaded) = self.begin().await?;
        // Should this fail, what the mirror has become is not what the database holds, so it is dropped.
        let mut mirror = std::mem::take(&mut self.mirror);
        let turn = AssertUnwindSafe(self.play(turn, loaded, &mut mirror, commands))
            .catch_unwind()
            .await;
        let results = turn.map_err(|_| ApiError::internal("the engine panicked"))??;
        self.mirror = mirror;
        Ok(results)
    }

    /// Takes the lock. If the mirror is of no use, the live runs are loaded first, since that can take long.
    async fn begin(&mut self) -> Result<(Turn, Option<(Head, Runs)>), Error> {
        loop {
            let (known, runs) = match self.mirror.head {
                Some((head, _)) => (head, None),
                None => self
                    .db
                    .live_runs()
                    .await
                    .map(|(head, runs)| (head, Some(runs)))?,
            };
            let turn = self.lock().await?;
            if turn.head.booted_at == known.booted_at {
                return Ok((turn, runs.map(|runs| (known, runs))));
            }
            self.mirror = Mirror::default();
            turn.commit().await?;
        }
    }

    async fn lock(&self) -> Result<Turn, Error> {
        let began = Instant::now();
        loop {
            match self.db.turn().await {
                Err(Error::Stuck(_)) if !self.is_failing() && began.elapsed() < LOCK_PATIENCE => {}
                result => return result,
            }
        }
    }

    async fn play(
        &self,
        mut turn: Turn,
        loaded: Option<(Head, Runs)>,
        mirror: &mut Mirror,
        commands: &[Command],
    ) -> Result<Vec<Done>, ApiError> {
        let (now, seen) = (turn.head.now, Instant::now());
        self.catch_up(&mut turn, loaded, mirror).await?;

        let mut scope = Scope {
            turn: &mut turn,
            mirror,
            new_runs: Vec::new(),
            tally: Tally::default(),
        };
        let mut results = Vec::with_capacity(commands.len());
        for command in commands {
            results.push(command.apply(&mut scope).await?);
        }
        let Scope {
            new_runs, tally, ..
        } = scope;

        let engine = &mut mirror.engine;
        let mut to_verify = Allowance::IN_TURN;
        loop {
            let asked = engine.advance(now);
            if !asked.is_empty() {
                questions::answer(asked, engine, &mut turn, &self.store, &mut to_verify).await?;
                continue;
            }
            engine.launch(self.launches, now, Uuid::new_v4);
            if !engine.place(now, || AttemptId(Uuid::new_v4())) {
                break;
            }
        }

        let changes = engine.take_changes();
        turn.save(&new_runs, &changes).await?;
        mirror.head = Some((turn.head, seen));
        turn.commit().await?;

        self.metrics.count(&changes, &tally, now);
        send_spans(&changes, now);
        for run in &changes.runs {
            self.news
                .publish_change(run.spec.id, run.status.state.has_ended());
        }
        // A local command with a store of its own leaves other stores' JSON to their servers.
        let wanted = mirror.engine.take_json_requests().into_iter();
        for request in wanted.filter(|request| request.store == StoreId(self.store.id())) {
            let _ = self.json_wanted.send(request);
        }
        for id in &changes.revoked {
            mirror.tokens.remove(id);
        }
        if !changes.is_empty() {
            self.committed.notify_one();
        }
        Ok(results)
    }

    async fn catch_up(
        &self,
        turn: &mut Turn,
        loaded: Option<(Head, Runs)>,
        mirror: &mut Mirror,
    ) -> Result<(), ApiError> {
        let (known, mut runs) = match (loaded, mirror.head) {
            (Some(loaded), _) => loaded,
            (None, Some((known, _))) if known.version != turn.head.version => {
                (known, std::mem::take(&mut mirror.engine).into_runs())
            }
            (None, _) => return Ok(()),
        };
        let before: BTreeMap<RunId, u64> = runs
            .iter()
            .map(|(id, run)| (*id, run.status.last_event))
            .collect();
        turn.catch_up(&mut runs, known.version).await?;
        for (id, last_event) in before {
            if runs
                .get(&id)
                .is_none_or(|run| run.status.last_event != last_event)
            {
                self.news.publish_change(id, !runs.contains_key(&id));
            }
        }
        let executors = turn.executors().await?;
        mirror.tokens = executors
            .iter()
            .map(|executor| (executor.id, executor.token.clone()))
            .collect();
        let executors = executors.into_iter().map(|executor| executor.restore());
        mirror.engine =
            Engine::restore(runs.into_values(), executors).with_pools(turn.pools().await?);
        Ok(())
    }
}

impl Mirror {
    /// Refuses a caller that did not join as this executor. `None` may act for any.
    pub(super) fn check_token(
        &self,
        executor: ExecutorId,
        token: Option<&str>,
    ) -> Result<(), ApiError> {
        match (self.tokens.get(&executor), token) {
            (Some(joined), Some(token)) if joined != token => Err(ApiError::forbidden(
                "that executor joined with another token",
            )),
            _ => Ok(()),
        }
    }
}

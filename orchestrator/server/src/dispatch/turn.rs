//! One turn: lock, catch up, apply commands, let the engine advance and place, store, commit.

use std::{
    collections::{BTreeMap, HashMap},
    panic::AssertUnwindSafe,
    sync::Arc,
    time::Duration,
};

use futures_util::FutureExt;
use millrace_artifacts::{Allowance, Store};
use millrace_core::{
    engine::{Engine, LaunchPolicy},
    ids::{AttemptId, ExecutorId, RunId},
};
use millrace_db::{Db, Head, NewRun, Turn};
use tokio::{sync::Notify, time::Instant};
use uuid::Uuid;

use super::{Command, questions};
use crate::{
    error::ApiError,
    news::News,
    telemetry::{Metrics, Tally, send_spans},
};

/// A command's outcome: the runs that it started or found, or why it was refused.
pub(super) type Done = Result<Vec<RunId>, ApiError>;

pub(super) struct Driver {
    db: Db,
    store: Store,
    news: News,
    launches: Option<LaunchPolicy>,
    committed: Arc<Notify>,
    metrics: Arc<Metrics>,
    /// Empty until the first turn, and after one that failed.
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
        committed: Arc<Notify>,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self { db, store, news, launches, committed, metrics, mirror: Mirror::default() }
    }

    pub(super) fn engine(&self) -> &Engine {
        &self.mirror.engine
    }

    pub(super) fn version(&self) -> u64 {
        self.mirror.head.map_or(0, |(head, _)| head.version)
    }

    pub(super) fn check_token(&self, executor: ExecutorId, token: Option<&str>) -> Result<(), ApiError> {
        self.mirror.check_token(executor, token)
    }

    /// When a retry comes due. Only the distance from the database's time counts, never this machine's clock.
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let (head, seen) = self.mirror.head?;
        let wait = Duration::try_from(self.mirror.engine.next_deadline()?.duration_since(head.now))
            .unwrap_or_default();
        seen.checked_add(wait)
    }

    /// Brings the gauges up to date. During an outage they keep their last values.
    pub(super) fn survey(&self) {
        if let Some((head, seen)) = self.mirror.head {
            self.metrics.survey(&self.mirror.engine, head.now + seen.elapsed());
        }
    }

    /// Whether a turn would find anything to do.
    pub(super) async fn has_news(&mut self) -> bool {
        let Some((known, _)) = self.mirror.head else { return true };
        let Ok(head) = self.db.head().await else { return true };
        let is_due = self.mirror.engine.next_deadline().is_some_and(|deadline| deadline <= head.now);
        is_due || (head.version, head.booted_at) != (known.version, known.booted_at)
    }

    /// On an error nothing was stored, unless it came during the commit itself; so every command must be safe
    /// to repeat.
    pub(super) async fn turn(&mut self, commands: &[Command]) -> Result<Vec<Done>, ApiError> {
        // Should this fail, what the mirror has become is not what the database holds, so it is dropped.
        let mut mirror = std::mem::take(&mut self.mirror);
        let turn = AssertUnwindSafe(self.play(&mut mirror, commands)).catch_unwind().await;
        let results = turn.map_err(|_| ApiError::internal("the engine panicked"))??;
        self.mirror = mirror;
        Ok(results)
    }

    async fn play(&self, mirror: &mut Mirror, commands: &[Command]) -> Result<Vec<Done>, ApiError> {
        let mut turn = self.db.turn().await?;
        let (now, seen) = (turn.head.now, Instant::now());
        self.catch_up(&mut turn, mirror).await?;

        let mut scope = Scope { turn: &mut turn, mirror, new_runs: Vec::new(), tally: Tally::default() };
        let mut results = Vec::with_capacity(commands.len());
        for command in commands {
            results.push(command.apply(&mut scope).await?);
        }
        let Scope { new_runs, tally, .. } = scope;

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
            self.news.publish_change(run.spec.id, run.status.state.has_ended());
        }
        for id in &changes.revoked {
            mirror.tokens.remove(id);
        }
        if !changes.is_empty() {
            self.committed.notify_one();
        }
        Ok(results)
    }

    async fn catch_up(&self, turn: &mut Turn, mirror: &mut Mirror) -> Result<(), ApiError> {
        let known = mirror.head.map(|(head, _)| head).filter(|known| known.booted_at == turn.head.booted_at);
        if known.is_some_and(|known| known.version == turn.head.version) {
            return Ok(());
        }
        let mut runs = std::mem::take(&mut mirror.engine).into_runs();
        let before: BTreeMap<RunId, u64> =
            runs.iter().map(|(id, run)| (*id, run.status.last_event)).collect();
        if known.is_none() {
            runs.clear();
        }
        turn.catch_up(&mut runs, known.map_or(0, |known| known.version)).await?;
        for (id, last_event) in before {
            if runs.get(&id).is_none_or(|run| run.status.last_event != last_event) {
                self.news.publish_change(id, !runs.contains_key(&id));
            }
        }
        let executors = turn.executors().await?;
        mirror.tokens = executors.iter().map(|executor| (executor.id, executor.token.clone())).collect();
        let executors = executors.into_iter().map(|executor| executor.restore());
        mirror.engine = Engine::restore(runs.into_values(), executors).with_pools(turn.pools().await?);
        Ok(())
    }
}

impl Mirror {
    /// Refuses a caller that did not join as this executor. `None` may act for any.
    pub(super) fn check_token(&self, executor: ExecutorId, token: Option<&str>) -> Result<(), ApiError> {
        match (self.tokens.get(&executor), token) {
            (Some(joined), Some(token)) if joined != token => {
                Err(ApiError::forbidden("that executor joined with another token"))
            }
            _ => Ok(()),
        }
    }
}

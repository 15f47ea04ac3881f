//! One turn: lock, catch up, apply commands, let the engine advance and place, store, commit.

use std::{
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::FutureExt;
use jiff::Timestamp;
use millrace_artifacts::{Allowance, Store};
use millrace_db::{Db, Error, Head, Runs, StoredExecutor, Turn};
use millrace_engine::{Changes, Engine, JsonRequest, LaunchPolicy};
use millrace_pipeline::ids::{AttemptId, RunId, StoreId};
use tokio::{
    sync::{Notify, mpsc},
    time::Instant,
};
use uuid::Uuid;

use super::{
    Command,
    mirror::{CommandError, Mirror, Scope},
    questions,
};
use crate::{
    error::{ApiError, Result},
    news::News,
    telemetry::{Metrics, Tally, send_spans},
};

/// How long to wait for the engine's lock. A server that is paused while it holds it loses it after
/// five seconds.
const LOCK_TIMEOUT: Duration = Duration::from_secs(6);

/// A command's outcome: the runs that it started or found, or why it was refused.
pub(super) type Done = Result<Vec<RunId>>;

/// The live runs as of a version, if they had to be loaded before the turn.
type Loaded = Option<(Head, Runs)>;

/// What the rest of the server can see of the dispatcher without asking it.
#[derive(Default)]
pub(crate) struct Status {
    /// Woken after each commit, for the job that tells other servers.
    pub(crate) committed: Notify,
    pub(crate) metrics: Metrics,
    is_failing: AtomicBool,
}

impl Status {
    /// Whether the last turn failed, through no fault of any command. The dispatcher keeps trying.
    pub(crate) fn is_failing(&self) -> bool {
        self.is_failing.load(Ordering::Relaxed)
    }
}

pub(super) struct Driver {
    pub(super) db: Db,
    pub(super) store: Store,
    pub(super) news: News,
    pub(super) launches: Option<LaunchPolicy>,
    pub(super) status: Arc<Status>,
    pub(super) json_wanted: mpsc::UnboundedSender<JsonRequest>,
    /// Empty until the first turn, and after one that failed midway.
    pub(super) mirror: Mirror,
}

impl Driver {
    /// When the engine next has work of its own: what the last turn left, or a retry. Only the
    /// distance from the database's time counts, never this machine's clock.
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let (head, seen) = self.mirror.head?;
        if self.status.is_failing() {
            return None;
        }
        if self.mirror.engine.has_backlog() {
            return Some(seen);
        }
        let wait = self.mirror.engine.next_deadline()?.duration_since(head.now);
        seen.checked_add(Duration::try_from(wait).unwrap_or_default())
    }

    /// During an outage they keep their last values.
    pub(super) fn update_gauges(&self) {
        if let Some((head, seen)) = self.mirror.head {
            let now = head.now + seen.elapsed();
            self.status.metrics.update_gauges(&self.mirror.engine, now);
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
        let deadline = self.mirror.engine.next_deadline();
        let is_due = deadline.is_some_and(|deadline| deadline <= head.now);
        is_due || head.version != known.version || head.booted_at != known.booted_at
    }

    /// On an error nothing was stored, unless it came during the commit itself; so every command
    /// must be safe to repeat.
    pub(super) async fn turn(&mut self, commands: &[Command]) -> Result<Vec<Done>> {
        let result = self.try_turn(commands).await;
        let error = result.as_ref().err();
        let fault = error.filter(|error| error.is_outage() || commands.is_empty());
        let is_failing = &self.status.is_failing;
        let was_failing = is_failing.swap(fault.is_some(), Ordering::Relaxed);
        match fault {
            Some(error) if !was_failing => tracing::warn!("nothing can be dispatched: {error}"),
            None if was_failing => tracing::info!("dispatching again"),
            _ => {}
        }
        result
    }

    async fn try_turn(&mut self, commands: &[Command]) -> Result<Vec<Done>> {
        let (turn, loaded) = self.begin().await?;
        // Any error drops the mirror. The next turn rebuilds it from the database, so a failed
        // commit needs no undoing.
        let mut mirror = std::mem::take(&mut self.mirror);
        let running = AssertUnwindSafe(self.run(turn, loaded, &mut mirror, commands));
        let outcome = running.catch_unwind().await;
        let results = outcome.map_err(|_| ApiError::internal("the engine panicked"))??;
        self.mirror = mirror;
        Ok(results)
    }

    /// Takes the lock. If the mirror is of no use, the live runs are loaded first, since that can
    /// take long.
    async fn begin(&mut self) -> Result<(Turn, Loaded), Error> {
        loop {
            let (known, loaded) = match self.mirror.head {
                Some((head, _)) => (head, None),
                None => {
                    let (head, runs) = self.db.live_runs().await?;
                    (head, Some((head, runs)))
                }
            };
            let turn = self.lock().await?;
            if turn.head.booted_at == known.booted_at {
                return Ok((turn, loaded));
            }
            // This may be a promoted standby, which can reissue versions.
            self.mirror = Mirror::default();
            turn.commit().await?;
        }
    }

    async fn lock(&self) -> Result<Turn, Error> {
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match self.db.turn().await {
                Err(Error::Stuck(_)) if !self.status.is_failing() && Instant::now() < deadline => {}
                result => return result,
            }
        }
    }

    async fn run(
        &self,
        mut turn: Turn,
        loaded: Loaded,
        mirror: &mut Mirror,
        commands: &[Command],
    ) -> Result<Vec<Done>> {
        let now = turn.head.now;
        let seen = Instant::now();
        self.catch_up(&mut turn, loaded, mirror).await?;

        let mut new_runs = Vec::new();
        let mut tally = Tally::default();
        let mut scope = Scope {
            turn: &mut turn,
            mirror,
            new_runs: &mut new_runs,
            tally: &mut tally,
        };
        let mut results = Vec::with_capacity(commands.len());
        for command in commands {
            results.push(match command.apply(&mut scope).await {
                Ok(runs) => Ok(runs),
                Err(CommandError::Refused(refusal)) => Err(refusal),
                Err(CommandError::Database(error)) => return Err(error.into()),
            });
        }
        self.advance(&mut turn, &mut mirror.engine).await?;

        let changes = mirror.engine.take_changes();
        turn.save(&new_runs, &changes).await?;
        mirror.head = Some((turn.head, seen));
        turn.commit().await?;

        self.status.metrics.count(&changes, &tally, now);
        self.announce(&changes, &mut mirror.engine, now);
        for id in &changes.revoked {
            mirror.tokens.remove(id);
        }
        Ok(results)
    }

    /// Reads what other servers have committed.
    async fn catch_up(&self, turn: &mut Turn, loaded: Loaded, mirror: &mut Mirror) -> Result<()> {
        let (known, mut runs) = match (loaded, mirror.head) {
            (Some(loaded), _) => loaded,
            (None, Some((known, _))) if known.version != turn.head.version => {
                (known, std::mem::take(&mut mirror.engine).into_runs())
            }
            (None, _) => return Ok(()),
        };
        let before = Vec::from_iter(runs.iter().map(|(id, run)| (*id, run.status.last_event)));
        turn.catch_up(&mut runs, known.version).await?;
        for (id, last_event) in before {
            match runs.get(&id) {
                Some(run) if run.status.last_event == last_event => {}
                live => self.news.publish_change(id, live.is_none()),
            }
        }
        let executors = turn.executors().await?;
        mirror.tokens = executors
            .iter()
            .map(|executor| (executor.id, executor.token.clone()))
            .collect();
        let executors = executors.into_iter().map(StoredExecutor::restore);
        let pools = turn.pools().await?;
        mirror.engine = Engine::restore(runs.into_values(), executors).with_pools(pools);
        Ok(())
    }

    /// Lets the engine release and place tasks until it has nothing left to do in this turn.
    async fn advance(&self, turn: &mut Turn, engine: &mut Engine) -> Result<()> {
        let now = turn.head.now;
        let mut to_verify = Allowance::IN_TURN;
        loop {
            let asked = engine.advance(now);
            if !asked.is_empty() {
                questions::answer(asked, engine, turn, &self.store, &mut to_verify).await?;
                continue;
            }
            engine.launch(self.launches, now, Uuid::new_v4);
            if !engine.place(now, || AttemptId(Uuid::new_v4())) {
                return Ok(());
            }
        }
    }

    /// Tells everyone who waits on what has been committed.
    fn announce(&self, changes: &Changes, engine: &mut Engine, now: Timestamp) {
        send_spans(changes, now);
        for run in &changes.runs {
            let has_ended = run.status.state.has_ended();
            self.news.publish_change(run.spec.id, has_ended);
        }
        for request in engine.take_json_requests() {
            // A local command with a store of its own leaves other stores' JSON to their servers.
            if request.store == StoreId(self.store.id()) {
                let _ = self.json_wanted.send(request);
            }
        }
        if !changes.is_empty() {
            self.status.committed.notify_one();
        }
    }
}

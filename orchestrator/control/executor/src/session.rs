//! The life of one lease: heartbeats, and the syncs that bring work and take results.

use std::{collections::HashMap, sync::Arc, time::Duration};

use millrace_api::{AttemptId, ExecutorId, Orders, Outcome, Report, Sync};
use millrace_client::Error;
use millrace_contract::{Failure, FailureKind};
use millrace_worker::protocol::Site;
use tokio::sync::mpsc;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Config, RETRY_DELAY,
    attempt::{self, Calls, Finished, Shared},
    gpus::Gpus,
    handback::CHECKPOINT_GRACE,
    pool::Pool,
};

/// Longer than the server keeps a sync waiting.
const POLL_TIMEOUT: Duration = Duration::from_secs(15);
const REPORT_TIMEOUT: Duration = Duration::from_secs(15);

/// Short attempts end within this, and their reports then make a sync that only waits unnecessary.
const LINGER: Duration = Duration::from_millis(5);

/// A sync carries reports until they pass this size.
const REPORT_BYTES: usize = 8 << 20;

/// After the drain's own time, how long the last reports may take.
const FAREWELL: Duration = Duration::from_secs(4);

pub(crate) enum Ended {
    Drained,
    Revoked,
    Refused(Error),
}

pub(crate) struct Session {
    shared: Arc<Shared>,
    term: Duration,
    running: HashMap<AttemptId, Calls>,
    /// Kept until the server has answered a sync that carried them.
    finished: Vec<Finished>,
    endings: (
        mpsc::UnboundedSender<Finished>,
        mpsc::UnboundedReceiver<Finished>,
    ),
    attempts: TaskTracker,
    version: u64,
}

impl Session {
    pub(crate) fn new(
        executor: ExecutorId,
        config: Arc<Config>,
        site: Site,
        pool: Arc<Pool>,
        gpus: Option<Arc<Gpus>>,
        term: Duration,
    ) -> Self {
        let (draining, last_call, evicting, stacks_wanted, running, finished, attempts) =
            Default::default();
        let shared = Arc::new(Shared {
            executor,
            config,
            site,
            pool,
            gpus,
            draining,
            last_call,
            evicting,
            stacks_wanted,
        });
        Self {
            shared,
            term,
            running,
            finished,
            endings: mpsc::unbounded_channel(),
            attempts,
            version: 0,
        }
    }

    /// When this returns, none of the lease's processes is left.
    pub(crate) async fn run(mut self, drain: &CancellationToken) -> Ended {
        let (shared, term) = (self.shared.clone(), self.term);
        let draining = async {
            drain.cancelled().await;
            shared.draining.cancel();
            let for_checkpoints = CHECKPOINT_GRACE.min(shared.config.drain_timeout / 2);
            tokio::time::sleep(shared.config.drain_timeout - for_checkpoints).await;
            shared.last_call.cancel();
            tokio::time::sleep(for_checkpoints).await;
            shared.evicting.cancel();
            tokio::time::sleep(FAREWELL).await;
        };
        let ended = tokio::select! {
            ended = self.keep_in_sync() => ended,
            ended = keep_lease(&shared, term) => ended,
            never = crate::stacks::poll_requests(&shared) => match never {},
            () = draining => Ended::Drained,
        };
        shared.draining.cancel();
        shared.evicting.cancel();
        self.attempts.close();
        self.attempts.wait().await;
        let leaving = async {
            if matches!(ended, Ended::Drained) {
                let _ = tokio::time::timeout(FAREWELL, shared.config.client.leave(shared.executor))
                    .await;
            }
        };
        tokio::join!(shared.pool.clear(), leaving);
        ended
    }

    async fn keep_in_sync(&mut self) -> Ended {
        let mut was_away = false;
        loop {
            while let Ok(finished) = self.endings.1.try_recv() {
                self.note_finished(finished);
            }
            if self.shared.draining.is_cancelled()
                && self.running.is_empty()
                && self.finished.is_empty()
            {
                return Ended::Drained;
            }
            let answer = if self.finished.is_empty() {
                self.poll().await
            } else {
                Some(self.report().await)
            };
            match answer {
                Some(Ok(orders)) => {
                    if std::mem::take(&mut was_away) {
                        tracing::info!("the server is back");
                    }
                    self.obey(orders);
                }
                Some(Err(error)) => match fatal(error) {
                    Ok(ended) => return ended,
                    Err(error) => {
                        if !std::mem::replace(&mut was_away, true) {
                            tracing::warn!("work goes on, but {error}");
                        }
                        tokio::time::sleep(RETRY_DELAY).await;
                    }
                },
                None => {}
            }
        }
    }

    async fn report(&mut self) -> Result<Orders, Error> {
        let mut bytes = 0;
        let fits = |(_, size): &&Finished| {
            let has_room = bytes < REPORT_BYTES;
            bytes += size + 512;
            has_room
        };
        let count = self.finished.iter().take_while(fits).count();
        let timeout = REPORT_TIMEOUT + Duration::from_millis(bytes as u64 / 100);
        let orders = self
            .shared
            .config
            .client
            .sync(self.shared.executor, &self.request(count), timeout)
            .await?;
        self.finished.drain(..count);
        Ok(orders)
    }

    /// Waits for orders. Gives up, with `None`, as soon as there is something to tell. Every sync is answered in
    /// full, so the reply that is then ignored loses nothing.
    async fn poll(&mut self) -> Option<Result<Orders, Error>> {
        let (shared, request) = (self.shared.clone(), self.request(0));
        let (is_busy, was_draining) = (!self.running.is_empty(), request.draining);
        let waiting = async {
            if is_busy {
                tokio::time::sleep(LINGER).await;
            }
            let shared = shared.clone();
            // In a task of its own: dropping a request midway would close its connection.
            tokio::spawn(async move {
                shared
                    .config
                    .client
                    .sync(shared.executor, &request, POLL_TIMEOUT)
                    .await
            })
            .await
            .ok()
        };
        tokio::select! {
            biased;
            Some(finished) = self.endings.1.recv() => self.note_finished(finished),
            () = shared.draining.cancelled(), if !was_draining => {}
            answer = waiting => return answer,
        }
        None
    }

    /// With the first `reports` of those that are waiting.
    fn request(&self, reports: usize) -> Sync {
        let (now, later) = self.finished.split_at(reports);
        let later = later.iter().map(|(report, _)| report.attempt);
        let called = |call: fn(&Calls) -> &CancellationToken| {
            let running = self
                .running
                .iter()
                .filter(move |(_, calls)| call(calls).is_cancelled());
            running
                .map(|(attempt, _)| *attempt)
                .chain(later.clone())
                .collect()
        };
        Sync {
            version: self.version,
            holding: self.running.keys().copied().chain(later.clone()).collect(),
            stopping: called(|calls| &calls.stop),
            yielding: called(|calls| &calls.preempt),
            reports: now.iter().map(|(report, _)| report.clone()).collect(),
            draining: self.shared.draining.is_cancelled(),
        }
    }

    fn obey(
        &mut self,
        Orders {
            version,
            start,
            stop,
            preempt,
        }: Orders,
    ) {
        self.version = version;
        for assignment in start {
            let (shared, endings, calls) = (
                self.shared.clone(),
                self.endings.0.clone(),
                Calls::default(),
            );
            self.running.insert(assignment.attempt, calls.clone());
            self.attempts.spawn(async move {
                let attempt = assignment.attempt;
                // A bug in supervising must fail the attempt, not leave it running for ever behind good heartbeats.
                let supervised =
                    tokio::spawn(
                        async move { attempt::supervise(&shared, assignment, &calls).await },
                    )
                    .await;
                let crashed = |error| {
                    (
                        Report::new(
                            attempt,
                            Outcome::Failed(Failure::crash(format!(
                                "the executor failed: {error}"
                            ))),
                        ),
                        0,
                    )
                };
                let _ = endings.send(supervised.unwrap_or_else(crashed));
            });
        }
        for attempt in stop {
            match self.running.get(&attempt) {
                Some(calls) => calls.stop.cancel(),
                None => {
                    let failure =
                        Failure::new(FailureKind::Cancelled, "cancelled before it started");
                    self.finished
                        .push((Report::new(attempt, Outcome::Failed(failure)), 0));
                }
            }
        }
        for attempt in preempt {
            match self.running.get(&attempt) {
                Some(calls) => calls.preempt.cancel(),
                None => self
                    .finished
                    .push((Report::new(attempt, Outcome::Returned), 0)),
            }
        }
    }

    fn note_finished(&mut self, finished: Finished) {
        self.running.remove(&finished.0.attempt);
        self.finished.push(finished);
    }
}

/// Sends heartbeats until told that the lease is over. Silence is not that: work goes on through an outage.
async fn keep_lease(shared: &Shared, term: Duration) -> Ended {
    let period = term / 4;
    let mut pause = period;
    loop {
        tokio::time::sleep(pause).await;
        shared.pool.trim();
        pause = match shared
            .config
            .client
            .heartbeat(shared.executor, term / 3)
            .await
            .map_err(fatal)
        {
            Ok(()) => period,
            Err(Ok(ended)) => return ended,
            Err(Err(_)) => RETRY_DELAY.min(period / 2),
        };
    }
}

/// How an error ends the session, or the error back if it does not.
fn fatal(error: Error) -> Result<Ended, Error> {
    match error.status() {
        Some(410) => Ok(Ended::Revoked),
        Some(401 | 403) => Ok(Ended::Refused(error)),
        _ => Err(error),
    }
}

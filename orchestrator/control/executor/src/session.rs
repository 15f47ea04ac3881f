//! The life of one lease: heartbeats, and the syncs that bring work and take results.

use std::{collections::HashMap, sync::Arc, time::Duration};

use millrace_api::{Assignment, AttemptId, Orders, Outcome, Sync};
use millrace_client::Error;
use millrace_contract::{Failure, FailureKind};
use tokio::{sync::mpsc, time::sleep};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    attempt::{Finished, Signals, supervise},
    handback::CHECKPOINT_GRACE,
    outage::RETRY_DELAY,
    shared::Shared,
    stacks,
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
    running: HashMap<AttemptId, Signals>,
    /// Kept until the server has answered a sync that carried them.
    finished: Vec<Finished>,
    sender: mpsc::UnboundedSender<Finished>,
    receiver: mpsc::UnboundedReceiver<Finished>,
    attempts: TaskTracker,
    version: u64,
}

impl Session {
    pub(crate) fn new(shared: Shared) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self {
            shared: Arc::new(shared),
            running: HashMap::new(),
            finished: Vec::new(),
            sender,
            receiver,
            attempts: TaskTracker::new(),
            version: 0,
        }
    }

    /// When this returns, none of the lease's processes is left.
    pub(crate) async fn run(mut self, term: Duration, drain: &CancellationToken) -> Ended {
        let shared = self.shared.clone();
        let ended = tokio::select! {
            ended = self.keep_in_sync() => ended,
            ended = keep_lease(&shared, term) => ended,
            never = stacks::poll_requests(&shared) => match never {},
            () = time_drain(&shared, drain) => Ended::Drained,
        };
        shared.drain.begun.cancel();
        shared.drain.evicting.cancel();
        self.attempts.close();
        self.attempts.wait().await;
        let leaving = async {
            if matches!(ended, Ended::Drained) {
                let request = shared.config.client.leave(shared.executor);
                let _ = tokio::time::timeout(FAREWELL, request).await;
            }
        };
        tokio::join!(shared.pool.clear(), leaving);
        ended
    }

    async fn keep_in_sync(&mut self) -> Ended {
        let mut was_away = false;
        loop {
            while let Ok(finished) = self.receiver.try_recv() {
                self.note_finished(finished);
            }
            let is_idle = self.running.is_empty() && self.finished.is_empty();
            if is_idle && self.shared.drain.begun.is_cancelled() {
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
                Some(Err(error)) if is_fatal(&error) => return ending(error),
                Some(Err(error)) => {
                    if !std::mem::replace(&mut was_away, true) {
                        tracing::warn!("work goes on, but {error}");
                    }
                    sleep(RETRY_DELAY).await;
                }
                None => {}
            }
        }
    }

    async fn report(&mut self) -> Result<Orders, Error> {
        let mut bytes = 0;
        let mut count = 0;
        while count < self.finished.len() && bytes < REPORT_BYTES {
            bytes += self.finished[count].bytes + 512;
            count += 1;
        }
        let timeout = REPORT_TIMEOUT + Duration::from_millis(bytes as u64 / 100);
        let request = self.request(count);
        let client = &self.shared.config.client;
        let orders = client.sync(self.shared.executor, &request, timeout).await?;
        self.finished.drain(..count);
        Ok(orders)
    }

    /// Waits for orders. Gives up, with `None`, as soon as there is something to tell. Every sync
    /// is answered in full, so the reply that is then ignored loses nothing.
    async fn poll(&mut self) -> Option<Result<Orders, Error>> {
        let shared = self.shared.clone();
        let request = self.request(0);
        let is_busy = !self.running.is_empty();
        let was_draining = request.draining;
        let waiting = async {
            if is_busy {
                sleep(LINGER).await;
            }
            let client = shared.config.client.clone();
            let id = shared.executor;
            // In a task of its own: dropping a request midway would close its connection.
            let sync = async move { client.sync(id, &request, POLL_TIMEOUT).await };
            tokio::spawn(sync).await.ok()
        };
        tokio::select! {
            biased;
            Some(finished) = self.receiver.recv() => self.note_finished(finished),
            () = shared.drain.begun.cancelled(), if !was_draining => {}
            answer = waiting => return answer,
        }
        None
    }

    /// With the first `reports` of those that are waiting.
    fn request(&self, reports: usize) -> Sync {
        let (now, later) = self.finished.split_at(reports);
        let mut sync = Sync {
            version: self.version,
            reports: now.iter().map(|it| it.report.clone()).collect(),
            draining: self.shared.drain.begun.is_cancelled(),
            ..Sync::default()
        };
        for (&attempt, signals) in &self.running {
            sync.holding.push(attempt);
            if signals.stop.is_cancelled() {
                sync.stopping.push(attempt);
            }
            if signals.preempt.is_cancelled() {
                sync.yielding.push(attempt);
            }
        }
        // These have ended, so the server need order nothing about them.
        for list in [&mut sync.holding, &mut sync.stopping, &mut sync.yielding] {
            list.extend(later.iter().map(|it| it.report.attempt));
        }
        sync
    }

    fn obey(&mut self, orders: Orders) {
        self.version = orders.version;
        for assignment in orders.start {
            self.start(assignment);
        }
        for id in orders.stop {
            if let Some(signals) = self.running.get(&id) {
                signals.stop.cancel();
            } else {
                let failure = Failure::new(FailureKind::Cancelled, "cancelled before it started");
                let outcome = Outcome::Failed(failure);
                self.finished.push(Finished::bare(id, outcome));
            }
        }
        for id in orders.preempt {
            match self.running.get(&id) {
                Some(signals) => signals.preempt.cancel(),
                None => self.finished.push(Finished::bare(id, Outcome::Returned)),
            }
        }
    }

    fn start(&mut self, assignment: Assignment) {
        let attempt = assignment.attempt;
        let shared = self.shared.clone();
        let sender = self.sender.clone();
        let signals = Signals::default();
        self.running.insert(attempt, signals.clone());
        let supervising = async move { supervise(&shared, assignment, &signals).await };
        self.attempts.spawn(async move {
            // A panic must fail the attempt, not leave it running for ever behind good heartbeats.
            let finished = tokio::spawn(supervising).await.unwrap_or_else(|error| {
                let failure = Failure::crash(format!("the executor failed: {error}"));
                Finished::bare(attempt, Outcome::Failed(failure))
            });
            let _ = sender.send(finished);
        });
    }

    fn note_finished(&mut self, finished: Finished) {
        self.running.remove(&finished.report.attempt);
        self.finished.push(finished);
    }
}

/// Goes through the stages of a drain once one is asked for, and returns when its time is up.
async fn time_drain(shared: &Shared, asked: &CancellationToken) {
    let timeout = shared.config.drain_timeout;
    let for_checkpoints = CHECKPOINT_GRACE.min(timeout / 2);
    asked.cancelled().await;
    shared.drain.begun.cancel();
    sleep(timeout - for_checkpoints).await;
    shared.drain.last_call.cancel();
    sleep(for_checkpoints).await;
    shared.drain.evicting.cancel();
    sleep(FAREWELL).await;
}

/// Sends heartbeats until told that the lease is over. Silence is not that: work goes on through an
/// outage. They are requests of their own, so that a slow sync cannot cost the lease.
async fn keep_lease(shared: &Shared, term: Duration) -> Ended {
    let client = &shared.config.client;
    let period = term / 4;
    let mut pause = period;
    loop {
        sleep(pause).await;
        shared.pool.trim();
        pause = match client.heartbeat(shared.executor, term / 3).await {
            Ok(()) => period,
            Err(error) if is_fatal(&error) => return ending(error),
            Err(_) => RETRY_DELAY.min(period / 2),
        };
    }
}

fn is_fatal(error: &Error) -> bool {
    matches!(error.status(), Some(401 | 403 | 410))
}

fn ending(fatal: Error) -> Ended {
    match fatal.status() {
        Some(410) => Ended::Revoked,
        _ => Ended::Refused(fatal),
    }
}

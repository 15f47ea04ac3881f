//! The dispatcher's loop: gather what has arrived, take a turn if any of it needs one, and answer.

use std::time::Duration;

use millrace_contract::{Digest, Failure};
use millrace_engine::Outcome;
use millrace_pipeline::{ids::AttemptId, plan::paths_in};
use tokio::{sync::mpsc, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    Command, Inspection, LiveAttempt, Message, Reply,
    syncs::{Call, Syncs},
    turn::{Done, Driver},
};
use crate::error::ApiError;

const MAX_BATCH: usize = 512;

/// How often to look for other servers' commits. Hints usually bring them sooner.
const POLL: Duration = Duration::from_millis(200);

pub(super) struct Actor {
    driver: Driver,
    syncs: Syncs,
}

#[derive(Default)]
struct Batch {
    commands: Vec<Command>,
    /// One for each command, but for those that came inside a sync.
    replies: Vec<Option<Reply<Vec<millrace_pipeline::ids::RunId>>>>,
    syncs: Vec<Call>,
    attempts: Vec<(AttemptId, Option<Digest>, Reply<Option<LiveAttempt>>)>,
    inspections: Vec<Inspection>,
    /// Something was named that this server has not heard of yet.
    behind: bool,
    hinted: bool,
}

impl Actor {
    pub(super) fn new(driver: Driver) -> Self {
        Self {
            driver,
            syncs: Syncs::default(),
        }
    }

    pub(super) async fn run(
        mut self,
        mut inbox: mpsc::Receiver<Message>,
        stopping: CancellationToken,
    ) {
        let mut next_poll = Instant::now() + POLL;
        loop {
            let mut messages = Vec::new();
            let wake = self
                .driver
                .next_deadline()
                .map_or(next_poll, |deadline| deadline.min(next_poll));
            tokio::select! {
                () = stopping.cancelled() => return,
                _ = inbox.recv_many(&mut messages, MAX_BATCH) => {}
                () = tokio::time::sleep_until(wake) => {}
            }
            let mut batch = self.sort(messages);
            if Instant::now() >= next_poll {
                next_poll = Instant::now() + POLL;
                batch.hinted = true;
                self.syncs.release_expired(&self.driver);
                self.driver.survey();
            }
            self.serve(batch).await;
        }
    }

    fn sort(&self, messages: Vec<Message>) -> Batch {
        let mut batch = Batch::default();
        let engine = self.driver.engine();
        for message in messages {
            match message {
                Message::Command(command, reply) => {
                    batch.commands.push(command);
                    batch.replies.push(Some(reply));
                }
                Message::Sync(mut call) => {
                    let known = engine.executor(call.executor);
                    batch.behind |= known.is_none() || call.sync.version > self.driver.version();
                    let draining =
                        call.sync.draining && known.is_none_or(|executor| !executor.draining);
                    if draining || !call.sync.reports.is_empty() {
                        let (executor, token, reports) =
                            (call.executor, call.token.clone(), call.sync.reports.clone());
                        batch.commands.push(Command::Report {
                            executor,
                            token,
                            reports,
                            draining,
                        });
                        batch.replies.push(None);
                    }
                    call.sync.holding.sort_unstable();
                    call.sync.stopping.sort_unstable();
                    call.sync.yielding.sort_unstable();
                    batch.syncs.push(call);
                }
                Message::Attempt {
                    id,
                    fingerprint,
                    reply,
                } => {
                    batch.behind |= engine.attempt(id).is_none();
                    batch.attempts.push((id, fingerprint, reply));
                }
                Message::Inspect(inspection) => {
                    batch.hinted = true;
                    batch.inspections.push(inspection);
                }
                Message::Hint => batch.hinted = true,
            }
        }
        batch
    }

    async fn serve(&mut self, mut batch: Batch) {
        let due = self
            .driver
            .next_deadline()
            .is_some_and(|deadline| deadline <= Instant::now());
        let must = due || self.driver.is_failing() || batch.behind || !batch.commands.is_empty();
        if must || (batch.hinted && self.driver.has_news().await) {
            match self.commit(&mut batch.commands).await {
                Ok(results) => {
                    for (reply, result) in batch.replies.into_iter().zip(results) {
                        let _ = reply.map(|reply| reply.send(result));
                    }
                    self.syncs.wake(&self.driver);
                }
                Err(error) => {
                    batch
                        .replies
                        .into_iter()
                        .flatten()
                        .for_each(|reply| drop(reply.send(Err(error.clone()))));
                    batch
                        .syncs
                        .into_iter()
                        .for_each(|call| drop(call.reply.send(Err(error.clone()))));
                    batch
                        .attempts
                        .into_iter()
                        .for_each(|(.., reply)| drop(reply.send(Err(error.clone()))));
                    batch
                        .inspections
                        .into_iter()
                        .for_each(|inspect| inspect(Err(error.clone())));
                    return self.syncs.fail_all(&error);
                }
            }
        }
        for call in batch.syncs {
            self.syncs.accept(call, &self.driver);
        }
        for (id, fingerprint, reply) in batch.attempts {
            let _ = reply.send(Ok(self.live_attempt(id, fingerprint)));
        }
        for inspect in batch.inspections {
            inspect(Ok(self.driver.engine()));
        }
    }

    /// One turn for all the commands. If that fails though the database is up, one of them is the cause, so each
    /// gets a turn of its own and only that one fails.
    async fn commit(&mut self, commands: &mut [Command]) -> Result<Vec<Done>, ApiError> {
        match self.driver.turn(commands).await {
            Err(error) if !error.is_outage() && !commands.is_empty() => {}
            together => return together,
        }
        let mut results = Vec::new();
        for command in commands {
            let mut result = self.driver.turn(std::slice::from_ref(command)).await;
            if let (Err(error), Command::Report { reports, .. }) = (&result, &mut *command)
                && !error.is_outage()
            {
                // Its executor would otherwise send it for ever.
                let failure =
                    Failure::error(format!("the server could not record the result: {error}"));
                reports
                    .iter_mut()
                    .for_each(|report| report.outcome = Outcome::Failed(failure.clone()));
                result = self.driver.turn(std::slice::from_ref(command)).await;
            }
            results.push(match result {
                Err(outage) if outage.is_outage() => return Err(outage),
                result => result.and_then(|mut done| done.remove(0)),
            });
        }
        // A failed turn has emptied the engine, and syncs are about to be answered from it.
        self.driver.turn(&[]).await.map(|_| results)
    }

    fn live_attempt(&self, id: AttemptId, fingerprint: Option<Digest>) -> Option<LiveAttempt> {
        let (run, at) = self.driver.engine().attempt(id)?;
        let (assignment, work) = (
            run.assignment_for(at, id)?,
            run.spec.plan.steps[at.step].work()?,
        );
        Some(LiveAttempt {
            store: run.spec.store,
            lookup_key: run.lookup_key(at, fingerprint),
            checkpoint_key: run.checkpoint_key(at, fingerprint),
            writes: paths_in(&assignment.invocation.options, &work.output_files)
                .map(str::to_owned)
                .collect(),
            assignment,
        })
    }
}

//! The dispatcher's loop: gather what has arrived, take a turn if any of it needs one, and answer.

use std::{slice, time::Duration};

use millrace_contract::{Digest, Failure};
use millrace_engine::Outcome;
use millrace_pipeline::ids::{AttemptId, RunId};
use tokio::{sync::mpsc, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    Command,
    message::{Inspection, LiveAttempt, Message, Reply, SyncCall},
    mirror::Mirror,
    syncs::Syncs,
    turn::{Done, Driver},
};
use crate::error::{ApiError, Result};

const MAX_BATCH: usize = 512;

/// How often to look for other servers' commits. Hints usually bring them sooner.
const POLL: Duration = Duration::from_millis(200);

pub(super) async fn run(
    mut driver: Driver,
    mut inbox: mpsc::Receiver<Message>,
    stopping: CancellationToken,
) {
    let mut syncs = Syncs::default();
    let mut next_poll = Instant::now() + POLL;
    loop {
        let mut messages = Vec::new();
        let wake = driver.next_deadline().unwrap_or(next_poll).min(next_poll);
        tokio::select! {
            () = stopping.cancelled() => return,
            _ = inbox.recv_many(&mut messages, MAX_BATCH) => {}
            () = tokio::time::sleep_until(wake) => {}
        }
        let mut batch = Batch::default();
        for message in messages {
            batch.add(message, &driver.mirror);
        }
        if Instant::now() >= next_poll {
            next_poll = Instant::now() + POLL;
            batch.look_for_news = true;
            syncs.release_expired(&driver.mirror);
            driver.update_gauges();
        }
        batch.serve(&mut driver, &mut syncs).await;
    }
}

#[derive(Default)]
struct Batch {
    commands: Vec<Command>,
    /// One for each command: `None` for those that came inside a sync.
    replies: Vec<Option<Reply<Vec<RunId>>>>,
    syncs: Vec<SyncCall>,
    attempts: Vec<(AttemptId, Option<Digest>, Reply<Option<LiveAttempt>>)>,
    inspections: Vec<Inspection>,
    /// Something was named that this server has not heard of yet.
    is_behind: bool,
    /// Whether to ask the database if another server has committed.
    look_for_news: bool,
}

impl Batch {
    fn add(&mut self, message: Message, mirror: &Mirror) {
        match message {
            Message::Command(command, reply) => {
                self.commands.push(command);
                self.replies.push(Some(reply));
            }
            Message::Sync(call) => {
                let known = mirror.engine.executor(call.executor);
                self.is_behind |= known.is_none() || call.sync.version > mirror.version();
                let draining = call.sync.draining && known.is_none_or(|known| !known.draining);
                if draining || !call.sync.reports.is_empty() {
                    self.commands.push(Command::Report {
                        executor: call.executor,
                        token: call.token.clone(),
                        reports: call.sync.reports.clone(),
                        draining,
                    });
                    self.replies.push(None);
                }
                self.syncs.push(call);
            }
            Message::Attempt(id, fingerprint, reply) => {
                self.is_behind |= mirror.engine.attempt(id).is_none();
                self.attempts.push((id, fingerprint, reply));
            }
            Message::Inspect(inspection) => {
                self.look_for_news = true;
                self.inspections.push(inspection);
            }
            Message::Hint => self.look_for_news = true,
        }
    }

    async fn serve(mut self, driver: &mut Driver, waiting: &mut Syncs) {
        let is_due = driver
            .next_deadline()
            .is_some_and(|at| at <= Instant::now());
        let has_work = is_due || self.is_behind || !self.commands.is_empty();
        if has_work || driver.status.is_failing() || (self.look_for_news && driver.has_news().await)
        {
            let results = match commit(driver, &mut self.commands).await {
                Ok(results) => results,
                Err(error) => return self.fail(&error, waiting),
            };
            for (reply, result) in self.replies.into_iter().zip(results) {
                if let Some(reply) = reply {
                    let _ = reply.send(result);
                }
            }
            waiting.wake(&driver.mirror);
        }
        let engine = &driver.mirror.engine;
        for call in self.syncs {
            waiting.accept(call, &driver.mirror);
        }
        for (id, fingerprint, reply) in self.attempts {
            let _ = reply.send(Ok(LiveAttempt::find(engine, id, fingerprint)));
        }
        for inspect in self.inspections {
            inspect(Ok(engine));
        }
    }

    fn fail(self, error: &ApiError, waiting: &mut Syncs) {
        for reply in self.replies.into_iter().flatten() {
            let _ = reply.send(Err(error.clone()));
        }
        for call in self.syncs.into_iter().chain(waiting.take_all()) {
            let _ = call.reply.send(Err(error.clone()));
        }
        for (.., reply) in self.attempts {
            let _ = reply.send(Err(error.clone()));
        }
        for inspect in self.inspections {
            inspect(Err(error.clone()));
        }
    }
}

/// One turn for all the commands. If that fails though the database is up, one of them is the
/// cause, so each gets a turn of its own: one bad request cannot hold up the rest.
async fn commit(driver: &mut Driver, commands: &mut [Command]) -> Result<Vec<Done>> {
    match driver.turn(commands).await {
        Err(error) if !error.is_outage() && !commands.is_empty() => {}
        together => return together,
    }
    let mut results = Vec::new();
    for command in commands {
        let mut result = driver.turn(slice::from_ref(command)).await;
        if let (Err(error), Command::Report { reports, .. }) = (&result, &mut *command)
            && !error.is_outage()
        {
            // Its executor would otherwise send it for ever.
            let message = format!("the server could not record the result: {error}");
            for report in reports {
                report.outcome = Outcome::Failed(Failure::error(&message));
            }
            result = driver.turn(slice::from_ref(command)).await;
        }
        match result {
            Ok(done) => results.extend(done),
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => results.push(Err(error)),
        }
    }
    // A failed turn has emptied the engine, and syncs are about to be answered from it.
    driver.turn(&[]).await?;
    Ok(results)
}

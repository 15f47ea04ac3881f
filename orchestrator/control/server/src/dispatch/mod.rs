//! The dispatcher: the one task in a server that changes the engine.
//!
//! It works in turns. A turn is one transaction: take the engine's lock, read what other servers
//! changed, apply commands, release dependents, place tasks, and write it all in one statement.
//! Whatever arrives during one turn goes into the next, so a lone result costs one commit and a
//! thousand cost a few. Every request waits for the turn before it, so no turn's work may grow with
//! a run.
//!
//! `actor.rs` is the loop, `turn.rs` one turn, and `command.rs` what can be asked for.

mod actor;
mod command;
mod long_json;
mod message;
mod mirror;
mod questions;
mod steer;
mod submit;
mod syncs;
mod turn;

use std::{collections::BTreeSet, sync::Arc};

use millrace_api::{Orders, Sync};
use millrace_artifacts::Store;
use millrace_contract::Digest;
use millrace_db::Db;
use millrace_engine::{Engine, JsonRequest, LaunchPolicy};
use millrace_pipeline::ids::{AttemptId, ExecutorId, RunId};
use tokio::sync::{mpsc, oneshot};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) use self::{
    command::{Command, Join},
    long_json::{has_long_json, read_long_json, store_long_json},
    message::LiveAttempt,
    questions::{check_objects, lineage, registered},
    steer::{Steer, check_spec},
    submit::{Prepared, Start, Submit, Ticks},
};
use self::{
    message::{Message, Reply, SyncCall},
    turn::{Driver, Status},
};
use crate::{
    error::{ApiError, Result},
    news::News,
};

/// Callers wait to send once this many messages are queued.
const INBOX: usize = 4096;

/// The way to reach the dispatcher's task. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Dispatcher {
    inbox: mpsc::Sender<Message>,
    pub(crate) status: Arc<Status>,
}

impl Dispatcher {
    pub(crate) fn spawn(
        db: &Db,
        store: &Store,
        news: &News,
        launches: Option<LaunchPolicy>,
        tasks: &TaskTracker,
        stopping: &CancellationToken,
    ) -> Self {
        let (inbox, messages) = mpsc::channel(INBOX);
        let (json_wanted, json_requests) = mpsc::unbounded_channel();
        let status = Arc::<Status>::default();
        let driver = Driver {
            db: db.clone(),
            store: store.clone(),
            news: news.clone(),
            launches,
            status: status.clone(),
            json_wanted,
            mirror: Default::default(),
        };
        tasks.spawn(actor::run(driver, messages, stopping.clone()));
        let dispatcher = Self { inbox, status };
        let supplying = dispatcher.clone().supply_json(json_requests, store.clone());
        tasks.spawn(stopping.clone().run_until_cancelled_owned(supplying));
        dispatcher
    }

    /// Returns once the command is committed, with the runs that it started or found.
    pub(crate) async fn execute(&self, command: Command) -> Result<Vec<RunId>> {
        self.ask(|reply| Message::Command(command, reply)).await
    }

    /// `token` is the one that the executor must have joined with, if it matters.
    pub(crate) async fn sync(
        &self,
        id: ExecutorId,
        token: Option<&str>,
        sync: Sync,
    ) -> Result<Orders> {
        self.ask(|reply| {
            Message::Sync(SyncCall {
                executor: id,
                token: token.map(str::to_owned),
                sync,
                reply,
            })
        })
        .await
    }

    pub(crate) async fn attempt(
        &self,
        id: AttemptId,
        fingerprint: Option<Digest>,
    ) -> Result<Option<LiveAttempt>> {
        self.ask(|reply| Message::Attempt(id, fingerprint, reply))
            .await
    }

    /// Reads the engine as the database has it now. All dispatching waits meanwhile, so be quick.
    pub(crate) async fn inspect<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Engine) -> T + Send + 'static,
    ) -> Result<T> {
        self.ask(|reply| Message::Inspect(Box::new(|engine| drop(reply.send(engine.map(read))))))
            .await
    }

    pub(crate) fn hint(&self) {
        let _ = self.inbox.try_send(Message::Hint);
    }

    async fn ask<T>(&self, message: impl FnOnce(Reply<T>) -> Message) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        // A message that cannot be sent is dropped with its `reply`, which ends the wait below.
        let _ = self.inbox.send(message(reply)).await;
        let answer = answer.await;
        answer.map_err(|_| ApiError::unavailable("the server is stopping"))?
    }

    /// Brings the engine the long JSON that it asks for, one request at a time to bound memory.
    async fn supply_json(self, mut requests: mpsc::UnboundedReceiver<JsonRequest>, store: Store) {
        let mut waiting = Vec::new();
        while requests.recv_many(&mut waiting, usize::MAX).await > 0 {
            for request in BTreeSet::from_iter(waiting.drain(..)) {
                let json = long_json::read_for(&request, &store).await;
                let supply = || self.execute(Command::SupplyJson(request.clone(), json.clone()));
                while supply().await.is_err_and(|error| error.is_outage()) {
                    tokio::time::sleep(long_json::RETRY_DELAY).await;
                }
            }
        }
    }
}

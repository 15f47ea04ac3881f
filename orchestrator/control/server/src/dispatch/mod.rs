//! The dispatcher: the one task in a server that changes the engine.
//!
//! Whatever arrives during one commit goes into the next, so a lone result costs one commit and a thousand
//! cost a few. It keeps the engine in memory between turns, and reads back only what other servers changed.

mod actor;
mod command;
mod long_json;
mod questions;
mod steer;
mod syncs;
mod turn;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use millrace_api::{Assignment, Orders, Sync};
use millrace_artifacts::Store;
use millrace_contract::Digest;
use millrace_db::Db;
use millrace_engine::{Engine, LaunchPolicy};
use millrace_pipeline::ids::{AttemptId, ExecutorId, RunId, StoreId};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) use self::{
    command::{Command, Start, Submit, Ticks},
    long_json::{has_long_json, read_long_json, store_long_json},
    questions::{is_intact, registered},
    steer::{Steer, check_spec},
};
use crate::{error::ApiError, news::News, telemetry::Metrics};

/// Callers wait their turn beyond this many.
const INBOX: usize = 4096;

type Reply<T> = oneshot::Sender<Result<T, ApiError>>;

type Inspection = Box<dyn FnOnce(Result<&Engine, ApiError>) + Send>;

#[derive(Clone)]
pub(crate) struct Dispatcher {
    inbox: mpsc::Sender<Message>,
    /// Woken after each commit, for the job that tells other servers.
    pub(crate) committed: Arc<Notify>,
    pub(crate) metrics: Arc<Metrics>,
    is_failing: Arc<AtomicBool>,
}

/// What a worker's token stands for.
pub(crate) struct LiveAttempt {
    pub(crate) assignment: Assignment,
    pub(crate) store: StoreId,
    pub(crate) lookup_key: Option<Digest>,
    pub(crate) checkpoint_key: Digest,
    /// The paths that its options name as output.
    pub(crate) writes: Vec<String>,
}

enum Message {
    Command(Command, Reply<Vec<RunId>>),
    Sync(syncs::Call),
    Attempt {
        id: AttemptId,
        fingerprint: Option<Digest>,
        reply: Reply<Option<LiveAttempt>>,
    },
    Inspect(Inspection),
    /// Another server has committed.
    Hint,
}

impl Dispatcher {
    pub(crate) fn spawn(
        db: Db,
        store: Store,
        news: News,
        launches: Option<LaunchPolicy>,
        tasks: &TaskTracker,
        stopping: CancellationToken,
    ) -> Self {
        let (inbox, messages) = mpsc::channel(INBOX);
        let (json_wanted, json_requests) = mpsc::unbounded_channel();
        let dispatcher = Self {
            inbox,
            committed: Arc::default(),
            metrics: Arc::new(Metrics::new()),
            is_failing: Arc::default(),
        };
        let reader = long_json::serve(json_requests, store.clone(), dispatcher.clone());
        tasks.spawn(stopping.clone().run_until_cancelled_owned(reader));
        let driver = turn::Driver::new(db, store, news, launches, json_wanted, &dispatcher);
        tasks.spawn(actor::Actor::new(driver).run(messages, stopping));
        dispatcher
    }

    /// Whether its last turn failed, through no fault of any command. It keeps trying.
    pub(crate) fn is_failing(&self) -> bool {
        self.is_failing.load(Ordering::Relaxed)
    }

    /// Returns once the command is committed, with the runs that it started or found.
    pub(crate) async fn execute(&self, command: Command) -> Result<Vec<RunId>, ApiError> {
        self.ask(|reply| Message::Command(command, reply)).await
    }

    /// `token` is the one that the executor must have joined with, if it matters.
    pub(crate) async fn sync(
        &self,
        executor: ExecutorId,
        token: Option<String>,
        sync: Sync,
    ) -> Result<Orders, ApiError> {
        self.ask(|reply| {
            Message::Sync(syncs::Call {
                executor,
                token,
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
    ) -> Result<Option<LiveAttempt>, ApiError> {
        self.ask(|reply| Message::Attempt {
            id,
            fingerprint,
            reply,
        })
        .await
    }

    /// Reads the engine as the database has it now. All dispatching waits meanwhile, so be quick.
    pub(crate) async fn inspect<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Engine) -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        self.ask(|reply| Message::Inspect(Box::new(|engine| drop(reply.send(engine.map(read))))))
            .await
    }

    pub(crate) fn hint(&self) {
        let _ = self.inbox.try_send(Message::Hint);
    }

    async fn ask<T>(&self, message: impl FnOnce(Reply<T>) -> Message) -> Result<T, ApiError> {
        let stopping = || ApiError::unavailable("the server is stopping");
        let (reply, answer) = oneshot::channel();
        self.inbox
            .send(message(reply))
            .await
            .map_err(|_| stopping())?;
        answer.await.map_err(|_| stopping())?
    }
}

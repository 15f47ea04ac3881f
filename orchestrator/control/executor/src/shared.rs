use std::sync::Arc;

use millrace_api::{AttemptId, ExecutorId};
use millrace_worker::protocol::Site;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{config::Config, gpus::Gpus, pool::Pool};

/// What all the attempts under one lease share.
pub(crate) struct Shared {
    pub(crate) executor: ExecutorId,
    pub(crate) config: Arc<Config>,
    pub(crate) site: Site,
    pub(crate) pool: Arc<Pool>,
    pub(crate) gpus: Option<Arc<Gpus>>,
    pub(crate) drain: Drain,
    /// The attempts whose stacks someone is waiting for.
    pub(crate) stacks_wanted: watch::Sender<Vec<AttemptId>>,
}

/// The stages of shutting down, in their order.
#[derive(Default)]
pub(crate) struct Drain {
    /// An attempt that has no worker yet is handed back.
    pub(crate) begun: CancellationToken,
    /// Time is nearly up: an attempt that can save a checkpoint does so, and is handed back.
    pub(crate) last_call: CancellationToken,
    /// Time is up, or the lease has ended: every attempt is killed and handed back.
    pub(crate) evicting: CancellationToken,
}

impl Shared {
    pub(crate) fn new(
        id: ExecutorId,
        config: Arc<Config>,
        site: Site,
        gpus: Option<Arc<Gpus>>,
    ) -> Self {
        Self {
            executor: id,
            pool: Pool::new(config.worker.clone()),
            config,
            site,
            gpus,
            drain: Drain::default(),
            stacks_wanted: watch::Sender::default(),
        }
    }
}

//! Waking the requests that wait on a run.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use millrace_pipeline::ids::RunId;
use tokio::{sync::watch, time::Instant};

use crate::app::App;

type Senders = HashMap<(RunId, Topic), watch::Sender<()>>;

#[derive(Clone, Default)]
pub(crate) struct News(Arc<Mutex<Senders>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    Events,
    Logs,
    End,
}

/// Subscribe first and look second, so that nothing falls between.
pub(crate) struct Subscription {
    app: App,
    key: (RunId, Topic),
    receiver: watch::Receiver<()>,
}

impl News {
    pub(crate) fn publish(&self, run: RunId, topic: Topic) {
        if let Some(sender) = self.senders().get(&(run, topic)) {
            sender.send_replace(());
        }
    }

    pub(crate) fn publish_change(&self, run: RunId, ended: bool) {
        self.publish(run, Topic::Events);
        if ended {
            self.publish(run, Topic::Logs);
            self.publish(run, Topic::End);
        }
    }

    fn senders(&self) -> MutexGuard<'_, Senders> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Subscription {
    pub(crate) fn new(app: &App, run: RunId, topic: Topic) -> Self {
        let receiver = app
            .news
            .senders()
            .entry((run, topic))
            .or_default()
            .subscribe();
        Self {
            app: app.clone(),
            key: (run, topic),
            receiver,
        }
    }

    /// Waits until it is worth looking again. Returns false instead at `deadline`, or if the server is stopping.
    pub(crate) async fn wait(&mut self, deadline: Instant) -> bool {
        // Logs that another server received are announced by nobody, and it may begin and end a run unseen.
        let poll = Duration::from_millis(if self.key.1 == Topic::Logs { 250 } else { 1000 });
        tokio::select! {
            biased;
            () = self.app.stopping.cancelled() => false,
            () = std::future::ready(()), if Instant::now() >= deadline => false,
            _ = self.receiver.changed() => true,
            () = tokio::time::sleep(poll) => true,
            () = tokio::time::sleep_until(deadline) => false,
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut senders = self.app.news.senders();
        // Let go under the lock, or two that leave together would each see the other and neither clean up.
        self.receiver = watch::channel(()).1;
        if senders
            .get(&self.key)
            .is_some_and(|sender| sender.receiver_count() == 0)
        {
            senders.remove(&self.key);
        }
    }
}

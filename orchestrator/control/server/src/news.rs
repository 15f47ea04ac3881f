//! Waking the requests that wait on a run.

use std::{collections::HashMap, sync::Arc, time::Duration};

use millrace_pipeline::ids::RunId;
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

type Senders = HashMap<(RunId, Topic), watch::Sender<()>>;

#[derive(Clone)]
pub(crate) struct News {
    senders: Arc<Mutex<Senders>>,
    stopping: CancellationToken,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    Events,
    Logs,
    End,
}

/// Subscribe first and look second, so that nothing falls between.
pub(crate) struct Subscription {
    news: News,
    key: (RunId, Topic),
    receiver: watch::Receiver<()>,
}

impl News {
    pub(crate) fn new(stopping: CancellationToken) -> Self {
        let senders = Arc::default();
        Self { senders, stopping }
    }

    pub(crate) fn subscribe(&self, run: RunId, topic: Topic) -> Subscription {
        Subscription {
            news: self.clone(),
            key: (run, topic),
            receiver: self
                .senders
                .lock()
                .entry((run, topic))
                .or_default()
                .subscribe(),
        }
    }

    pub(crate) fn publish(&self, run: RunId, topic: Topic) {
        if let Some(sender) = self.senders.lock().get(&(run, topic)) {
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
}

impl Subscription {
    /// Waits until it is worth looking again. Returns false instead at `deadline`, or if the server
    /// is stopping.
    pub(crate) async fn wait(&mut self, deadline: Instant) -> bool {
        // Logs that another server received are announced by nobody, and it may begin and end a run
        // unseen.
        let poll = Duration::from_millis(if self.key.1 == Topic::Logs { 250 } else { 1000 });
        tokio::select! {
            biased;
            () = self.news.stopping.cancelled() => false,
            () = std::future::ready(()), if Instant::now() >= deadline => false,
            _ = self.receiver.changed() => true,
            () = tokio::time::sleep(poll) => true,
            () = tokio::time::sleep_until(deadline) => false,
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut senders = self.news.senders.lock();
        // Let go under the lock, or two that leave together would each see the other and neither
        // clean up.
        self.receiver = watch::channel(()).1;
        if senders.get(&self.key).is_some_and(watch::Sender::is_closed) {
            senders.remove(&self.key);
        }
    }
}

//! Warm workers, and deciding when another is worth starting.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use millrace_worker::WorkerCommand;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::process::Worker;

/// With every core busy, an attempt waits this long for a worker to come free before another is
/// started. Many short attempts then share a few workers, and long ones soon have one each.
const PATIENCE: Duration = Duration::from_millis(10);
const IDLE_LIFE: Duration = Duration::from_secs(120);

pub(crate) struct Pool {
    command: WorkerCommand,
    cores: usize,
    /// Attempts take workers in the order in which they asked.
    queue: tokio::sync::Mutex<()>,
    idle: Mutex<Vec<(Worker, Instant)>>,
    busy: AtomicUsize,
    freed: Notify,
}

/// Counts a worker as busy until it is dropped.
pub(crate) struct Slot(Arc<Pool>);

impl Pool {
    pub(crate) fn new(command: WorkerCommand) -> Arc<Self> {
        Arc::new(Self {
            command,
            cores: millrace_worker::cores(),
            queue: tokio::sync::Mutex::default(),
            idle: Mutex::default(),
            busy: AtomicUsize::new(0),
            freed: Notify::new(),
        })
    }

    pub(crate) async fn take(self: &Arc<Self>, threads: usize) -> io::Result<(Worker, Slot)> {
        let _first_in_line = self.queue.lock().await;
        let worker = loop {
            let freed = self.freed.notified();
            if let Some(worker) = self.take_idle(threads) {
                break worker;
            }
            if self.busy.load(Ordering::Relaxed) < self.cores
                || tokio::time::timeout(PATIENCE, freed).await.is_err()
            {
                break Worker::start(&self.command, threads).await?;
            }
        };
        self.busy.fetch_add(1, Ordering::Relaxed);
        Ok((worker, Slot(self.clone())))
    }

    /// Ends the workers that have been idle for long.
    pub(crate) fn trim(&self) {
        self.idle
            .lock()
            .retain(|(_, since)| since.elapsed() < IDLE_LIFE);
    }

    /// Ends the idle workers, and returns when they are gone.
    pub(crate) async fn clear(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        for (mut worker, _) in idle {
            worker.tree.kill().await;
        }
    }

    /// The most recently used, so that the others can time out.
    fn take_idle(&self, threads: usize) -> Option<Worker> {
        let mut idle = self.idle.lock();
        loop {
            let position = idle.iter().rposition(|(it, _)| it.threads == threads)?;
            let (mut worker, _) = idle.remove(position);
            if worker.tree.is_alive() {
                return Some(worker);
            }
        }
    }
}

impl Slot {
    pub(crate) fn keep_warm(self, worker: Worker) {
        self.0.idle.lock().push((worker, Instant::now()));
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.busy.fetch_sub(1, Ordering::Relaxed);
        self.0.freed.notify_waiters();
    }
}

//! How much work is taken on. The rest is refused, since a queue would only make every answer late.

use std::{sync::Arc, thread, time::Duration};

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    task::spawn_blocking,
    time::timeout,
};

use crate::error::{ApiError, Result};

/// A count alone would not do: a few large requests make as long a queue as many small ones.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Capacity {
    requests: Semaphore,
    cores: Arc<Semaphore>,
}

impl Capacity {
    pub(super) fn new(max_requests: usize) -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        Self {
            requests: Semaphore::new(max_requests),
            cores: Arc::new(Semaphore::new(cores)),
        }
    }

    /// A place for one request, until it is dropped. Never waits.
    pub(super) fn admit(&self) -> Option<SemaphorePermit<'_>> {
        self.requests.try_acquire().ok()
    }

    /// Runs `work` away from the threads that serve requests, if a core is free soon enough.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let waiting = timeout(LONGEST_WAIT, self.cores.clone().acquire_owned());
        let Ok(Ok(core)) = waiting.await else {
            return Err(ApiError::unavailable("every core is busy; try again"));
        };
        let working = spawn_blocking(move || {
            // Held here, since the work goes on if its client hangs up.
            let _core = core;
            work()
        });
        working.await?
    }
}

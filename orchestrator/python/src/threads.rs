//! Where the work is done: without the GIL, and in a way that Ctrl-C can end.

use std::{
    process,
    sync::{Arc, OnceLock},
    time::Duration,
};

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::{
    runtime::{Builder, Runtime},
    task::spawn_blocking,
};

use crate::{
    error::{Error, Result},
    per_process::PerProcess,
};

const SIGNAL_POLL: Duration = Duration::from_millis(50);

pub(crate) struct Threads {
    runtime: Runtime,
    pub pool: ThreadPool,
}

/// Waits for `work`, and drops it if a signal handler raises meanwhile.
pub(crate) fn wait<T: Send>(
    python: Python<'_>,
    work: impl AsyncFnOnce(Arc<Threads>) -> Result<T> + Send,
) -> Result<T> {
    static THREADS: PerProcess<Threads> = PerProcess::new();
    let threads = THREADS.get_or_make(python, Threads::start)?;
    python.detach(move || {
        threads.runtime.block_on(async {
            tokio::select! {
                biased;
                result = work(threads.clone()) => result,
                raised = interruption() => Err(raised.into()),
            }
        })
    })
}

/// Runs `work` on all cores. After an interruption it goes on unseen, unless it watches a flag.
pub(crate) fn compute<T: Send + 'static>(
    python: Python<'_>,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    wait(python, async move |threads| threads.compute(work).await)
}

impl Threads {
    pub(crate) async fn compute<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let working = spawn_blocking(move || self.pool.install(work));
        working.await.map_err(Error::other)?
    }

    fn start() -> Result<Self> {
        static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
        let mut runtime = Builder::new_multi_thread();
        runtime.worker_threads(1).thread_name("millrace-io");
        if *FIRST_PROCESS.get_or_init(process::id) != process::id() {
            avoid_global_pool();
            runtime.on_thread_start(avoid_global_pool);
        }
        let pool = ThreadPoolBuilder::new().thread_name(|index| format!("millrace-{index}"));
        Ok(Self {
            runtime: runtime.enable_all().build().map_err(Error::other)?,
            pool: pool.build().map_err(Error::other)?,
        })
    }
}

/// The client hashes uploads on rayon's global pool, whose threads a forked child does not have.
/// This makes the calling thread a pool of its own.
fn avoid_global_pool() {
    let alone = ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    std::mem::forget(alone.build());
}

async fn interruption() -> PyErr {
    loop {
        tokio::time::sleep(SIGNAL_POLL).await;
        if let Some(Err(raised)) = Python::try_attach(|python| python.check_signals()) {
            return raised;
        }
    }
}

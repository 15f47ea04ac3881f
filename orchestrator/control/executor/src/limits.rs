//! Watching an attempt's time, progress and memory.
//!
//! Memory is sampled, so a limit can be overshot for one period. Progress is a block, a round or a
//! plugin's own call. Log lines are not progress, except those of `exec`, Python and plain
//! WASI commands.

use std::time::Duration;

use bytesize::ByteSize;
use millrace_api::Assignment;
use millrace_contract::{Failure, FailureKind, Progress};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::process::{Tree, Work};

const WATCH_PERIOD: Duration = Duration::from_millis(50);

/// When the step last made progress, and what it said.
pub(crate) struct LastProgress(Mutex<(Instant, Option<Progress>)>);

impl LastProgress {
    pub(crate) fn new() -> Self {
        Self(Mutex::new((Instant::now(), None)))
    }

    pub(crate) fn set(&self, progress: Progress) {
        *self.0.lock() = (Instant::now(), Some(progress));
    }

    pub(crate) fn touch(&self) {
        self.0.lock().0 = Instant::now();
    }

    pub(crate) fn age(&self) -> Duration {
        self.0.lock().0.elapsed()
    }

    fn describe(&self) -> String {
        let (time, Some(Progress { phase, done, total })) = &*self.0.lock() else {
            return "it never reported any progress".to_owned();
        };
        let total = total.map_or(String::new(), |total| format!(" of {total}"));
        let ago = time.elapsed().as_secs_f64();
        format!("its last progress was {phase} {done}{total}, {ago:.1}s before")
    }
}

pub(crate) struct Limits {
    timeout: Option<Duration>,
    stall_timeout: Option<Duration>,
    memory: Option<u64>,
}

impl Limits {
    pub(crate) fn of(assignment: &Assignment) -> Self {
        Self {
            timeout: assignment.timeout_ms.map(Duration::from_millis),
            stall_timeout: assignment.stall_timeout_ms.map(Duration::from_millis),
            memory: assignment.resources.memory,
        }
    }

    /// Returns when one is broken. Heartbeats play no part: they say only that this executor is
    /// alive.
    pub(crate) async fn watch(
        &self,
        tree: &Tree,
        progress: &LastProgress,
        peak_memory: &mut u64,
    ) -> Failure {
        let started = Instant::now();
        loop {
            // Finding a command's descendants means reading all of /proc.
            let is_costly = tree.work != Work::Native
                && self.memory.is_none()
                && started.elapsed() > Duration::from_secs(1);
            tokio::time::sleep(WATCH_PERIOD * if is_costly { 5 } else { 1 }).await;
            let memory = tree.memory();
            *peak_memory = memory.max(*peak_memory);
            if let Some(limit) = self.memory.filter(|limit| memory > *limit) {
                let [used, limit] = [memory, limit].map(ByteSize);
                let message = format!("ran out of memory: used {used}, and its limit is {limit}");
                return Failure::new(FailureKind::OutOfMemory, message);
            }

            // If this executor was itself paused, progress is waiting in the socket: let that be
            // read first.
            tokio::task::yield_now().await;
            if let Some(limit) = self.timeout.filter(|limit| started.elapsed() > *limit) {
                let last = progress.describe();
                let message = format!("timed out: did not finish within {limit:?}; {last}");
                return Failure::new(FailureKind::Timeout, message);
            }
            if let Some(limit) = self.stall_timeout.filter(|limit| progress.age() > *limit) {
                let last = progress.describe();
                let message = format!("stalled: no progress for {limit:?}; {last}");
                return Failure::new(FailureKind::Stall, message);
            }
        }
    }
}

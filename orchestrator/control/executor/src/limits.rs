//! Watching an attempt's time, progress and memory.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use bytesize::ByteSize;
use millrace_api::Assignment;
use millrace_contract::{Failure, FailureKind, Progress};
use tokio::time::Instant;

use crate::process::Tree;

const WATCH_PERIOD: Duration = Duration::from_millis(50);

/// When the step last made progress, and what it said.
pub(crate) type LastProgress = Mutex<(Instant, Option<Progress>)>;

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

    /// Returns when one is broken. Heartbeats play no part: they say only that this executor is alive.
    pub(crate) async fn watch(
        &self,
        tree: &Tree,
        last_progress: &LastProgress,
        peak_memory: &mut u64,
    ) -> Failure {
        let started = Instant::now();
        loop {
            // Finding a command's descendants means reading all of /proc.
            let is_costly = tree.has_forked
                && self.memory.is_none()
                && started.elapsed() > Duration::from_secs(1);
            tokio::time::sleep(WATCH_PERIOD * if is_costly { 5 } else { 1 }).await;
            let memory = tree.memory();
            *peak_memory = memory.max(*peak_memory);
            if let Some(limit) = self.memory.filter(|limit| memory > *limit) {
                let message = format!(
                    "ran out of memory: used {}, and its limit is {}",
                    ByteSize(memory),
                    ByteSize(limit)
                );
                return Failure::new(FailureKind::OutOfMemory, message);
            }

            // If this executor was itself paused, progress is waiting in the socket: let that be read first.
            tokio::task::yield_now().await;
            let (time, progress) = last_progress
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .clone();
            let last = || describe(progress.as_ref(), time.elapsed());
            if let Some(limit) = self.timeout.filter(|limit| started.elapsed() > *limit) {
                return Failure::new(
                    FailureKind::Timeout,
                    format!("timed out: did not finish within {limit:?}; {}", last()),
                );
            }
            if let Some(limit) = self.stall_timeout.filter(|limit| time.elapsed() > *limit) {
                return Failure::new(
                    FailureKind::Stall,
                    format!("stalled: no progress for {limit:?}; {}", last()),
                );
            }
        }
    }
}

fn describe(progress: Option<&Progress>, ago: Duration) -> String {
    let Some(Progress { phase, done, total }) = progress else {
        return "it never reported any progress".to_owned();
    };
    let total = total
        .map(|total| format!(" of {total}"))
        .unwrap_or_default();
    format!(
        "its last progress was {phase} {done}{total}, {:.1}s before",
        ago.as_secs_f64()
    )
}

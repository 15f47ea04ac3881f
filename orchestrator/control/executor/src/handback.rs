//! Giving up an attempt's place with as little of its work lost as can be.
//!
//! Preemption is a request: the worker is signalled and has a while to save a checkpoint. Its room
//! is given out only after the report, so nothing is ever oversubscribed.

use std::time::Duration;

use millrace_worker::processes;
use rustix::process::Signal;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// How long a step has to save a checkpoint.
pub(crate) const CHECKPOINT_GRACE: Duration = Duration::from_secs(10);

/// What a worker has said about checkpoints.
#[derive(Default)]
pub(crate) struct Checkpoints {
    /// The step looked for one, so it can be expected to save one.
    pub(crate) kept: watch::Sender<bool>,
    /// It has saved one since it was given notice.
    pub(crate) saved_last: CancellationToken,
}

impl Checkpoints {
    /// Returns when the attempt should be killed and handed back. After `last_call`, which comes
    /// towards the end of a drain, a step that keeps no checkpoints may go on: it might yet finish.
    pub(crate) async fn hand_back(
        &self,
        worker: u32,
        preempted: &CancellationToken,
        last_call: &CancellationToken,
    ) {
        let for_preemption = async {
            preempted.cancelled().await;
            if *self.kept.borrow() {
                let _ = tokio::time::timeout(CHECKPOINT_GRACE, self.take_last(worker)).await;
            }
        };
        let for_drain = async {
            last_call.cancelled().await;
            let _ = self.kept.subscribe().wait_for(|kept| *kept).await;
            self.take_last(worker).await;
        };
        tokio::select! {
            () = for_preemption => {}
            () = for_drain => {}
        }
    }

    async fn take_last(&self, worker: u32) {
        processes::signal(worker, Signal::USR2);
        self.saved_last.cancelled().await;
    }
}

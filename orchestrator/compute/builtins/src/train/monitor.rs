//! Joins a trainer's progress, notes and checkpoints to its step's.

use millrace_contract::{Checkpoint, Failure, Progress};
use millrace_learn::{self as learn, History, Monitor, Session, Simd};

use super::errors::{from_failure, to_failure};
use crate::job::Job;

pub(crate) struct StepMonitor<'a> {
    pub job: &'a Job<'a>,
    pub round_ended: &'a (dyn Fn(&History) + Sync),
}

impl StepMonitor<'_> {
    /// Calls `train`, from the checkpoint of an earlier attempt if rank 0 has one.
    pub(crate) fn run<T>(
        &self,
        train: impl FnOnce(Session<'_>) -> Result<T, learn::Error>,
    ) -> Result<T, Failure> {
        let mut bytes = Vec::new();
        if self.job.leads()
            && let Some(checkpoint) = self.job.context.load_checkpoint()?
        {
            bytes = checkpoint.bytes;
        }
        if let Some(gang) = self.job.context.gang() {
            bytes = gang.broadcast(bytes)?;
        }
        let session = Session {
            monitor: self,
            simd: Simd::detect(),
            checkpoint: (!bytes.is_empty()).then_some(&bytes[..]),
        };
        train(session).map_err(to_failure)
    }
}

impl Monitor for StepMonitor<'_> {
    fn progress(&self, phase: &str, done: usize, total: usize) {
        let progress = Progress::new(phase, done as u64, total as u64);
        self.job.context.progress(progress);
    }

    fn note(&self, message: &str) {
        self.job.info(message);
    }

    fn round_ended(&self, history: &History) {
        (self.round_ended)(history);
    }

    fn checkpoint_due(&self) -> bool {
        self.job.leads() && self.job.context.checkpoint_due()
    }

    fn save_checkpoint(&self, round: usize, bytes: Vec<u8>) -> Result<(), learn::Error> {
        let round = round as u64;
        let checkpoint = Checkpoint { round, bytes };
        let saved = self.job.context.save_checkpoint(&checkpoint);
        saved.map_err(from_failure)
    }
}

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Collective, Error, Model, Simd, Summary};

/// How one call to a trainer runs. Nothing here changes the model. Threads come from the caller's
/// rayon pool.
#[derive(Clone, Copy)]
pub struct Session<'a> {
    pub monitor: &'a dyn Monitor,
    pub simd: Simd,
    /// Bytes that an earlier session on the same rows and options gave
    /// [`Monitor::save_checkpoint`], in a gang of any size. The same at every rank.
    pub checkpoint: Option<&'a [u8]>,
}

/// Hears how training goes, and keeps its checkpoints.
pub trait Monitor: Sync {
    fn progress(&self, _phase: &str, _done: usize, _total: usize) {}

    fn note(&self, _message: &str) {}

    /// A round or an epoch has ended, and `history` ends with its metrics.
    fn round_ended(&self, _history: &History) {}

    /// Never, at a rank other than 0.
    fn checkpoint_due(&self) -> bool {
        false
    }

    fn save_checkpoint(&self, _round: usize, _bytes: Vec<u8>) -> Result<(), Error> {
        Ok(())
    }
}

/// Hears nothing and keeps nothing.
impl Monitor for () {}

#[derive(Clone, Debug)]
pub struct Trained {
    pub model: Model,
    pub history: History,
    /// How many of the history's rounds the model holds. Early stopping drops the rest.
    pub rounds_kept: usize,
    /// Training ended because it could no longer reach the score that a search set.
    pub gave_up: bool,
    /// Of the validation rows, or of the training rows when there are none.
    pub summary: Summary,
    pub warnings: Vec<String>,
}

/// Metrics by name, with a value for each round. An undefined value is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub rounds: usize,
    pub train: BTreeMap<String, Vec<Option<f64>>>,
    pub valid: BTreeMap<String, Vec<Option<f64>>>,
}

impl History {
    pub(crate) fn record(&mut self, train: Vec<(String, f64)>, valid: Vec<(String, f64)>) {
        self.rounds += 1;
        for (series, values) in [(&mut self.train, train), (&mut self.valid, valid)] {
            for (name, value) in values {
                let value = value.is_finite().then_some(value);
                series.entry(name).or_default().push(value);
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Checkpoint<T> {
    version: u32,
    state: T,
}

const CHECKPOINT_VERSION: u32 = 1;

impl Session<'_> {
    /// The state to go on from. Starting afresh gives the same model, so an unreadable one is
    /// passed over.
    pub(crate) fn resume<T: DeserializeOwned>(&self) -> Option<T> {
        match serde_json::from_slice::<Checkpoint<T>>(self.checkpoint?) {
            Ok(checkpoint) if checkpoint.version == CHECKPOINT_VERSION => Some(checkpoint.state),
            _ => {
                let note =
                    "the checkpoint is in another format, so training starts from the beginning";
                self.monitor.note(note);
                None
            }
        }
    }

    /// Tells the monitor that one more of at most `rounds` rounds has ended.
    pub(crate) fn round_ended(&self, history: &History, rounds: usize) {
        self.monitor.round_ended(history);
        self.monitor.progress("training", history.rounds, rounds);
    }

    /// Rank 0's answer, at every rank, for a state that has to be gathered before it is saved.
    pub(crate) fn checkpoint_due(&self, gang: &dyn Collective) -> Result<bool, Error> {
        Ok(gang.broadcast(vec![self.monitor.checkpoint_due().into()])? == [1])
    }

    pub(crate) fn save(&self, round: usize, state: &impl Serialize) -> Result<(), Error> {
        let version = CHECKPOINT_VERSION;
        let bytes = serde_json::to_vec(&Checkpoint { version, state });
        let bytes = bytes.expect("a checkpoint is plain data");
        self.monitor.save_checkpoint(round, bytes)
    }
}

//! A sweep whose trials are proposed one wave after another, from the results of those before.

use serde::{Deserialize, Serialize};

use crate::goal::Goal;

/// The server proposes trials itself, so these bound what it spends on that.
pub const MAX_TRIALS: usize = 500;
pub const MAX_WAVE: usize = 32;
pub const MAX_OPTIONS: usize = 32;
pub const MAX_CHOICES: usize = 1000;

/// The most tasks of earlier sweeps that one step may search after.
pub const MAX_SEARCHES: usize = 100;

/// The fewest trials that are spread over the ranges before any is proposed from results.
const FIRST_WAVE: usize = 8;

/// It is stored with its plan, so a field may be added only with a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub trials: usize,
    pub goal: Goal,
    pub seed: u32,
    /// How many trials are proposed together, and so can run at once.
    pub wave: usize,
    /// Trials are told the score [to beat](millrace_contract::implied::TO_BEAT).
    pub stops_early: bool,
}

/// The numbers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
    /// Each doubling gets the same share of the trials.
    pub log: bool,
    pub whole: bool,
}

impl Search {
    /// Where the wave ends that starts at the trial `first`. It does not depend on how many trials
    /// follow, so a longer search begins as a shorter one did.
    pub fn end_of_wave(&self, first: usize) -> usize {
        match first {
            0 => self.wave.max(FIRST_WAVE),
            _ => first + self.wave,
        }
    }
}

//! What a plugin may ask of millrace.
//!
//! `println!` and `eprintln!` reach the step's log too. In a native test, these calls are recorded
//! for [`testing::take_record`](crate::testing::take_record).
//!
//! ```
//! use millrace_sdk::host;
//!
//! let (first, mut sum) = host::load_checkpoint::<u64>()?.unwrap_or((0, 0));
//! for round in first..100 {
//!     sum += round;
//!     host::progress(round + 1, Some(100));
//!     if host::checkpoint_due() {
//!         host::save_checkpoint(round + 1, &sum)?;
//!     }
//! }
//! host::metric("sum", sum as f64);
//! # Ok::<(), millrace_sdk::Error>(())
//! ```

use serde::{Serialize, de::DeserializeOwned};

#[cfg(target_arch = "wasm32")]
use crate::guest::host as backend;
pub use crate::level::Level;
#[cfg(not(target_arch = "wasm32"))]
use crate::testing::recorder as backend;
use crate::{Error, Result, state};

/// Writes a line to the step's log.
pub fn log(level: Level, message: impl AsRef<str>) {
    backend::log(level, message.as_ref());
}

/// Adds a warning to the step's result, where it also shows on a cached run. Repeats count once.
pub fn warn(message: impl AsRef<str>) {
    backend::warn(message.as_ref());
}

/// Says that in `rows` rows of the column at `position`, nothing was known from training: a new
/// level, say. Many such rows at scoring give a warning that the data has changed.
pub fn count_unseen(position: usize, rows: usize) {
    if rows > 0 {
        backend::count_unseen(position as u32, rows as u32);
    }
}

/// Adds a number to the step's metrics.
pub fn metric(name: &str, value: f64) {
    backend::record_metric(name, value);
}

/// Moves the display and holds off the stall timeout. Every batch does so by itself.
pub fn progress(done: u64, total: Option<u64>) {
    backend::progress(done, total);
}

/// The round and state that an earlier attempt at the same task saved. Only tasks have checkpoints.
pub fn load_checkpoint<T: DeserializeOwned>() -> Result<Option<(u64, T)>> {
    backend::load_checkpoint()
        .map(|(round, bytes)| Ok((round, state::restore(&bytes)?)))
        .transpose()
}

/// Whether enough time has passed since the last checkpoint to be worth saving another.
pub fn checkpoint_due() -> bool {
    backend::checkpoint_due()
}

/// Saves a state for a later attempt. Of two checkpoints, the higher round wins.
pub fn save_checkpoint<T: Serialize>(round: u64, state: &T) -> Result<()> {
    backend::save_checkpoint(round, state::save(state)?);
    Ok(())
}

/// A secret that the step's `allow` grants.
pub fn secret(name: &str) -> Result<String> {
    std::env::var(name).map_err(|_| {
        Error::invalid(format!(
            "secret `{name}` is not granted: add `allow: {{secrets: [{name}]}}` to the step"
        ))
    })
}

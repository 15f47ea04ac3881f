//! Where this process's time goes, and where its threads are now.
//!
//! Both come from asking threads for their stacks. A thread in native code is sent a signal, and
//! unwinds itself in the handler. That is unsafe across compiled plugins and their separate stack,
//! so a thread inside one answers of its own accord, through [`GuestCall`], with the plugin's
//! frames on top of its own. Either way a waiting thread answers too, so profiles are of wall-clock
//! time, and the same code can dump a stuck worker.
//!
//! Start at `recording.rs` for profiles, and at `dump.rs` for stack dumps.

mod delegation;
mod dump;
mod flame;
mod frames;
mod guest;
mod native;
mod profile;
mod recording;
mod symbols;
#[cfg(test)]
mod tests;
mod threads;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use delegation::Delegation;
pub use dump::{dump, on_request};
pub use guest::GuestCall;
pub use profile::Profile;
pub use recording::{Recording, add_sample, is_recording, so_far};
pub use symbols::plain_name;

/// A profile is worth having even after a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

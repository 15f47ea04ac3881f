//! Runs WebAssembly plugins with wasmtime, in a release that has long-term support.
//!
//! A [`Sandbox`] compiles a file into a [`Plugin`]. Each instance of it belongs to a [`Session`],
//! which sets its limits and gathers what it reports, and reaches only what its [`Access`] grants.
//! All that a guest returns is checked. Data crosses in the SDK's own types, which [`arrow`]
//! converts, so this crate knows nothing of tables.
//!
//! Start at `kinds`, which has the calls of each kind of plugin. Each goes through `instance`.

pub mod arrow;
mod bindings;
mod cache;
mod console;
mod explain;
mod https;
mod instance;
mod kinds;
pub mod limits;
mod loader;
mod machine;
mod network;
mod plugin;
mod random;
mod sampling;
mod session;
mod state;
mod ticker;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use kinds::{Metric, Task, Trainer, Transform, run_task};
pub use loader::Sandbox;
pub use plugin::Plugin;
pub use session::{Access, Session};

/// What these locks guard stays usable if a thread panics.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

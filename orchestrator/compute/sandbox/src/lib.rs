//! Runs WebAssembly plugins with wasmtime.
//!
//! A [`Sandbox`] compiles a file into a [`Plugin`]. Each instance of it belongs to a [`Session`], which
//! sets its limits and gathers what it reports, and reaches only what its [`Access`] grants. Data crosses
//! in the SDK's own types, so this crate knows nothing of tables.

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

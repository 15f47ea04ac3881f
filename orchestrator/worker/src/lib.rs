//! The process that runs one attempt at a time, and how to start and stop one.
//!
//! Work runs in a process of its own because that is the only thing that can always be stopped: a
//! thread stuck in native code cannot. A worker starts with a scrubbed environment, adopts its
//! orphans, and kills them all if its executor dies.
//!
//! [`serve`] is a worker's life and `run` one attempt. Its parent uses [`WorkerCommand`] and
//! [`protocol`].

mod allocator;
mod attempt;
mod command;
mod context;
mod files;
mod fingerprint;
mod gang;
mod link;
mod long_json;
mod lookup;
mod notice;
pub mod processes;
pub mod protocol;
mod queries;
mod run;
mod serve;
mod sidecar;
mod store;

pub use command::{Spawned, WorkerCommand};
pub use queries::{QueryLimits, QueryWorkers};
pub use serve::serve;
pub use sidecar::Sidecar;

/// How many threads this process can run at once.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

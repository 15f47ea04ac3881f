//! Pipelines: their files, the checks on them, and the [`plan::Plan`] that the engine runs.
//!
//! Nothing here does I/O, reads a clock or draws a random number.

pub mod condition;
pub mod cron;
pub mod file;
pub mod ids;
pub mod plan;
pub mod run_limits;
pub mod server_steps;

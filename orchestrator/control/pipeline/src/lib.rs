//! Pipelines: their files, the checks on them, and the [`plan::Plan`] that the engine runs.
//!
//! - Nothing here does I/O, reads a clock or draws a random number.
//! - A file may be hostile, so time and memory grow only in line with its length.
//! - A step is known by what its kind declares, never by its name.
//!
//! Start at [`plan`], then see how [`mod@file`] makes one.

pub mod condition;
pub mod cron;
pub mod file;
pub mod goal;
pub mod ids;
pub mod plan;
pub mod run_limits;
pub mod search;
pub mod server_steps;

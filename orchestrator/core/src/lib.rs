//! The engine's rules. Nothing here does I/O, reads a clock or draws a random number: it decides what
//! should happen, and the server stores the answer.

pub mod cache_key;
pub mod condition;
pub mod cron;
pub mod engine;
pub mod ids;
pub mod output_limits;
pub mod pipeline;
mod placement;
pub mod plan;
pub mod run_limits;
pub mod server_steps;
pub mod trace;

//! The built-in steps, and scoring with the models they make.
//!
//! This crate joins tables, trainers and the sandbox. The engine sees it only as [`Builtins`].

mod builtins;
mod bundle;
mod columns;
mod exec;
mod files;
mod init;
mod labels;
mod model;
mod plugin;
mod predict;
mod read;
mod registry;
mod score;
mod seen;
mod shape;
mod split;
mod step;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod train;
mod write;

pub use builtins::Builtins;
pub use files::{ModelSource, Scored, export, preview_table};
pub use init::{Draft, draft_pipeline};
pub use millrace_learn::Simd;
pub use plugin::{Check, Sample, Trial};

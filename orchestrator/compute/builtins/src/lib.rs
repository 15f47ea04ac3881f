//! The built-in steps. They join tables, trainers, models and the sandbox.
//!
//! The engine sees this crate only as [`Builtins`], and this crate knows the engine only through
//! the contract. Start reading at `steps/mod.rs`, which lists the steps, and `steps/predict.rs`,
//! which is the shortest.

mod builtins;
mod cells;
mod columns;
mod distribution;
mod environment;
mod files;
mod folds;
mod frame;
mod init;
mod inquiry;
mod job;
mod label_kind;
mod labels;
mod lightgbm;
mod lineage;
mod measuring;
mod mlflow;
mod parts;
mod plugin;
mod python;
mod querying;
mod recipe;
mod roles;
mod seen;
mod shape;
mod split_column;
mod step;
mod steps;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod train;
mod trial;

pub use builtins::{Builtins, ModelSource};
pub use distribution::distributions;
pub use files::{describe_model, export, import_model, preview_table};
pub use frame::{Frame, table_batches};
pub use init::{Choices, Draft, draft_for_frame, draft_pipeline};
pub use millrace_learn::Simd;
pub use millrace_model::{Code, Scorer, import::Options as ImportOptions};
pub use plugin::embedded::sandbox;
pub use trial::{Check, Sample, Trial};

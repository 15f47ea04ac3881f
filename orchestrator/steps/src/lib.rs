//! The built-in steps, and scoring with the models they make.
//!
//! This crate joins tables, trainers and the sandbox. The engine sees it only as [`Builtins`].

mod builtins;
mod columns;
mod labels;
mod model;
mod plugin;
mod predict;
mod registry;
mod score;
mod shape;
mod step;
#[cfg(test)]
mod testing;
mod train;

pub use builtins::Builtins;

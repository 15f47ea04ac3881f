//! Trained models: their stored form, their files, and scoring rows with them.
//!
//! A [`Model`] is everything between raw rows and predictions: the columns that it takes, the
//! [`Stage`]s that encode them, and the [`Predictor`] at the end. A [`Scorer`] is a model that is
//! loaded and ready. This program scores a file's rows as Arrow record batches:
//!
//! ```no_run
#![doc = include_str!("../examples/score.rs")]
//! ```
//!
//! | Rows come as | Call |
//! |---|---|
//! | An Arrow record batch | [`Scorer::score`] |
//! | JSON objects | [`Scorer::score_json`] |
//! | One row's names and JSON values | [`Scorer::score_row`] |
//! | Files of any size | [`Scorer::score_files`] |
//! | A stored table | [`Scorer::over`] |
//!
//! They differ only in where the columns come from, so they all give the same numbers. A model
//! holds its plugins' WebAssembly, and so replays its own encoders under any later release.
//!
//! A model from `estimator` runs Python when it is loaded, so a scorer takes it only with
//! [`Code::Allowed`]. [`import`] makes a model of LightGBM's or XGBoost's file.
//!
//! To add a kind of predictor, start at [`Predictor`]. To add a kind of stage, start at
//! [`Operation`]. The compiler then points to each `match` that needs a new arm. Either one
//! raises the model's format version. A model that is made of others must also take over their
//! [`History`], or it would be measured on rows that they learnt from.

#![warn(missing_docs)]

mod code;
mod commands;
pub mod file;
mod history;
pub mod import;
mod memory;
mod model;
#[cfg(feature = "scoring")]
pub mod plugins;
mod predictor;
#[cfg(feature = "scoring")]
mod scoring;
mod summary;
#[cfg(test)]
mod tests;
mod training;

pub use code::Code;
pub use history::{Doubt, History, Seen, Use};
pub use memory::MemoryStore;
pub use millrace_contract::{Failure, ModelKind, ModelSummary};
pub use millrace_learn::ObjectiveName as Objective;
#[cfg(feature = "scoring")]
pub use millrace_sandbox::Sandbox;
pub use millrace_table::{DerivedColumn, FittedPlugin, Operation, Stage};
pub use model::{Model, Origin};
pub use predictor::{FittedEstimator, Predictor};
#[cfg(feature = "scoring")]
pub use scoring::{
    EstimatorPredictor, LoadedPredictor, ScoredBatch, ScoredFile, Scorer, TableScorer,
};
pub use training::{CrossValidation, Trainer};

//! Gradient-boosted trees and linear models: Arrow record batches in, models out, no I/O.
//!
//! The same rows and options give the same model, byte for byte, at any number of threads or ranks
//! and with or without vector instructions:
//!
//! - Every sum over rows is an integer, or adds fixed runs of rows in order. In a gang it goes
//!   block by block, or passes from rank to rank through the [`Collective`].
//! - All randomness is a hash of the seed, the round and a row's index in the whole table. Ties go
//!   to the lowest feature and bin.
//! - Most kernels are one source, compiled for each instruction set. Those with intrinsics have portable twins.
//!
//! Start at [`Dataset`], and then [`gbdt::train`] or [`linear::train`]. [`Model`] is the result.

mod block;
mod cell;
mod collective;
mod dataset;
mod error;
pub mod gbdt;
mod groups;
mod input;
pub mod linear;
pub mod math;
mod metrics;
mod model;
mod objective;
mod options;
mod pages;
mod random;
mod ranking;
mod session;
mod simd;
mod subset;
#[cfg(test)]
mod testing;

pub use cell::Cell;
pub use collective::{Channel, Collective, Solo};
pub use dataset::{Dataset, Source};
pub use error::Error;
pub use groups::{Groups, LabelGain};
pub use input::{Input, InputKind, Inputs};
pub use metrics::{Metric, Summary};
pub use model::{Model, Predictor};
pub use objective::Objective;
pub use options::{ClassWeight, ObjectiveName};
pub use session::{History, Monitor, Session, Trained};
pub use simd::Simd;
pub use subset::Subset;

//! Gradient-boosted trees and linear models: Arrow record batches in, models out, no I/O.
//!
//! The same rows and options give the same model, byte for byte, at any number of threads or ranks and with or
//! without vector instructions. Every sum over rows is an integer or adds fixed runs of rows in order, and all
//! randomness is a hash of the seed and a row's index.

mod block;
mod collective;
mod dataset;
mod error;
pub mod gbdt;
mod input;
pub mod linear;
mod math;
mod metrics;
mod model;
mod objective;
mod options;
mod pages;
mod random;
mod ranking;
mod rounding;
mod session;
mod simd;
#[cfg(test)]
mod testing;

pub use collective::{Channel, Collective, Solo};
pub use dataset::{Dataset, Source, Subset};
pub use error::Error;
pub use input::{Input, InputKind, Inputs};
pub use metrics::{Metric, Summary};
pub use model::{Model, Predictor};
pub use objective::Objective;
pub use options::{ClassWeight, ObjectiveName};
pub use session::{History, Monitor, Session, Trained};
pub use simd::Simd;

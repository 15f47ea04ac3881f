//! Logistic and least-squares regression.
//!
//! Every solver lowers the same `problem`: the loss summed over rows, plus `l1·|w| + l2/2·w²` on
//! every weight but the intercept. The rows are held in memory as a `design` matrix, scaled for the
//! solver's sake; the penalties are scaled to match, so the optimum is that of the columns as they
//! came.
//!
//! In a gang each rank holds its own rows. All ranks take Newton's steps together, from the same
//! `sums`. For mini-batches each also owns a `shard` of the parameters, which the others reach
//! through an `exchange`.

mod batches;
mod coefficients;
mod design;
mod exchange;
mod fit;
#[cfg(test)]
mod gang_tests;
mod gradient;
mod moments;
mod newton;
mod options;
mod problem;
mod shard;
mod stochastic;
mod sums;
mod terms;
#[cfg(test)]
mod tests;

pub use coefficients::{Coefficients, Terms};
pub use fit::train;
pub use options::{Optimizer, Options};

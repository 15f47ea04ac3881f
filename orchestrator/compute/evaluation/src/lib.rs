//! What `evaluate` works out from labels and predictions. It does no I/O, and does not care where
//! the predictions come from.
//!
//! Metrics have scikit-learn's definitions, and rows count by their weight. Each metric comes with
//! every row's *influence* on it. Those give its interval, and the paired test of two models, in one
//! more pass and without resampling.
//!
//! Sums have a fixed order, and logarithms come from `libm`, so every machine gives the same bits.
//!
//! Start at [`Tally`], which takes [`Block`]s of rows, and then [`Scored`].

mod block;
mod calibration;
mod estimate;
mod figures;
mod interval;
mod metrics;
mod order;
mod report;
mod rounding;
mod rows;
mod scored;
mod slices;
mod tally;
mod task;
#[cfg(test)]
mod tests;
mod threshold;

pub use block::{Block, Cells};
pub use figures::Figures;
pub use report::OTHER_CLASS;
pub use scored::Scored;
pub use slices::SliceColumn;
pub use tally::Tally;
pub use task::{Costs, Task};
pub use threshold::Goal;

//! From raw columns to one blended model, with nothing to tune. No I/O.
//!
//! [`train()`] does this:
//!
//! 1. A `reading` turns each column into `signals`, and `leaks` finds those that give the label away.
//! 2. A `course` trains each `member` of the `portfolio` on the `folds`, while the `effort` lasts.
//!    The errors of the first two show the `interactions` that the others get a `tally` of.
//! 3. `blending` weighs the members by their out-of-fold scores, which makes the [`Blend`].
//!
//! Effort is counted in rows and bins, never in seconds. So the same rows give the same bytes on any
//! machine, at any number of threads, and after resuming.

mod account;
mod blend;
mod blending;
mod course;
mod effort;
mod examples;
mod feature;
mod folds;
mod interactions;
mod leaks;
mod member;
mod packed;
mod portfolio;
mod reading;
mod signals;
mod study;
mod tally;
mod target;
#[cfg(test)]
mod tests;
mod train;

pub use account::Account;
pub use blend::Blend;
pub use effort::Effort;
pub use examples::Examples;
pub use reading::is_written_without_spaces;
pub use train::{Settings, Trained, train};

//! What `gbdt` and `linear` have in common: all that joins tables to `millrace_learn`.
//!
//! A step takes its rank's [`Share`] of the table and works out the [`Target`]. From these come the
//! [`Examples`] and [`Features`] that a trainer is given, and [`Training`] makes a model of its
//! result.

mod errors;
mod examples;
mod features;
mod monitor;
mod share;
mod target;
mod training;

pub(crate) use errors::{from_failure, to_failure, to_problem};
pub(crate) use examples::{Examples, NAME_A_GROUP, NO_GROUP};
pub(crate) use features::Features;
pub(crate) use monitor::StepMonitor;
pub(crate) use share::Share;
pub(crate) use target::Target;
pub(crate) use training::{MAX_RANKED, Training};

//! From text and JSON to typed values.

mod builder;
mod cast;
mod cell;
mod evidence;
mod number;
mod spellings;

pub use builder::ColumnBuilder;
pub(crate) use builder::Notation;
pub use cast::Misfit;
pub(crate) use cast::excerpt;
pub(crate) use cell::Cell;
pub(crate) use evidence::{Ambiguity, Evidence, Example, Place};
pub(crate) use number::whole;
pub use spellings::Spellings;

//! Cross-validation: dealing rows into folds, and running any trainer over them.

mod deal;
pub(crate) mod shuffle;
pub(crate) mod stretches;

pub(crate) use self::deal::{Deal, basis_keys};

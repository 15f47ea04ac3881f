//! Cross-validation: dealing rows into folds, and running any trainer over them.
//!
//! A trainer knows nothing of folds. [`cross_validate`] calls it once for each, with an ordinary
//! table of training and validation rows, and once more for the model that the step gives.

mod checkpoint;
mod context;
mod deal;
mod figures;
mod out_of_fold;
mod scratch;
pub(crate) mod shuffle;
pub(crate) mod stretches;
mod validation;

pub(crate) use self::{
    deal::{Deal, basis_keys},
    out_of_fold::OutOfFold,
    validation::cross_validate,
};

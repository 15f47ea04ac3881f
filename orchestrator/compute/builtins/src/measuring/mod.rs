//! Measuring a model on the rows that may judge it, for `evaluate`, metric plugins and trainers.
//!
//! `sample` says which rows count, and `predictions` streams what a model makes of them. Only then
//! does it matter what is computed: `meter` has the built-in metrics, and `plugin/metric.rs` drives a
//! user's. `evaluation` is what every metric step does around that.

mod evaluation;
mod meter;
mod predictions;
mod sample;
mod tags;

pub(crate) use self::{
    evaluation::{Evaluation, NO_ROWS_TO_CHOOSE, Pair, SPLIT_IN_THREE},
    meter::{Meter, validate},
    predictions::Predictions,
    tags::{Tags, cluster_keys},
};

//! Every built-in step, by its name in `uses`.
//!
//! To add one, implement [`Step`] in a file here and give it a line in [`all`]. Checking, caching,
//! the reference page and the editor's schema all follow from its [`Step::kind`].
//!
//! `Table::derive` changes columns, and keeps the split and the recipe. `Table::from_blocks` makes
//! a table with neither, so a step that uses it to drop or reorder rows must carry them over, as
//! `lineage.rs` does. Otherwise held-out rows would be trained on.

mod auto;
pub(crate) mod derive;
mod estimator;
mod evaluate;
mod exec;
mod expect;
mod gbdt;
mod linear;
mod predict;
pub(crate) mod python;
pub(crate) mod read;
mod read_model;
mod refit;
mod split;
mod sql;
mod write;

use crate::{
    plugin::{self, Builtin, embedded},
    step::Step,
};

pub(crate) fn all() -> Vec<(&'static str, Box<dyn Step>)> {
    vec![
        ("read", Box::new(read::Read)),
        ("sql", Box::new(sql::Sql)),
        ("expect", Box::new(expect::Expect)),
        ("derive", Box::new(derive::Derive)),
        ("split", Box::new(split::Split)),
        ("auto", Box::new(auto::Auto)),
        ("gbdt", Box::new(gbdt::Gbdt)),
        ("linear", Box::new(linear::Linear)),
        ("estimator", Box::new(estimator::Estimator)),
        ("refit", Box::new(refit::Refit)),
        ("evaluate", Box::new(evaluate::Evaluate)),
        ("predict", Box::new(predict::Predict)),
        ("read_model", Box::new(read_model::ReadModel)),
        ("write", Box::new(write::Write)),
        ("exec", Box::new(exec::Exec)),
        ("python", Box::new(python::Python)),
        // These run as WebAssembly, and their source is in `plugins/`.
        ("count_vectorize", Builtin::of(&embedded::COUNT_VECTORIZE)),
        ("date_parts", Builtin::of(&embedded::DATE_PARTS)),
        ("hash", Builtin::of(&embedded::HASH)),
        ("impute", Builtin::of(&embedded::IMPUTE)),
        ("one_hot", Builtin::of(&embedded::ONE_HOT)),
        ("scale", Builtin::of(&embedded::SCALE)),
        ("target_encode", Builtin::of(&embedded::TARGET_ENCODE)),
        ("noop", Box::new(plugin::Noop::default())),
    ]
}

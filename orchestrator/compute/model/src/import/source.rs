//! A model as either library has it.

use millrace_learn::{self as learn, Objective};

use super::{columns::Column, tree::SourceTree};
use crate::model::Origin;

pub(super) struct Source {
    pub origin: Origin,
    /// One of ours that turns a score into a prediction in the same way.
    pub objective: Objective,
    pub columns: Vec<Column>,
    pub base: Vec<f64>,
    /// They take the outputs in turn.
    pub trees: Vec<SourceTree>,
    pub single_precision: bool,
    pub note: Option<String>,
}

pub(super) fn multiclass(classes: usize) -> Result<Objective, String> {
    const LIMIT: usize = learn::Model::MAX_CLASSES;
    if !(2..=LIMIT).contains(&classes) {
        return Err(format!(
            "it has {classes} classes, and may have from 2 to {LIMIT}"
        ));
    }
    let classes = classes as u32;
    Ok(Objective::Multiclass { classes })
}

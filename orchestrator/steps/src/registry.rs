//! Every built-in step, by its name in `uses`.

use crate::{predict, step::Step};

pub(crate) fn builtins() -> Vec<(&'static str, Box<dyn Step>)> {
    vec![
        // Data.
        ("predict", Box::new(predict::Predict)),
        // Trainers.
        // Plugins.
    ]
}

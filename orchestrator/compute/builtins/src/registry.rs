//! Every built-in step, by its name in `uses`.

use crate::{exec, plugin, predict, read, split, step::Step, write};

pub(crate) fn builtins() -> Vec<(&'static str, Box<dyn Step>)> {
    vec![
        // Data.
        ("read", Box::new(read::Read)),
        ("split", Box::new(split::Split)),
        ("predict", Box::new(predict::Predict)),
        ("write", Box::new(write::Write)),
        ("exec", Box::new(exec::Exec)),
        // Trainers.
        ("gbdt", Box::new(crate::train::Gbdt)),
        ("linear", Box::new(crate::train::Linear)),
        // Plugins.
        (
            "impute",
            Box::new(plugin::Builtin(&plugin::embedded::IMPUTE)),
        ),
        (
            "target_encode",
            Box::new(plugin::Builtin(&plugin::embedded::TARGET_ENCODE)),
        ),
        (
            "count_vectorize",
            Box::new(plugin::Builtin(&plugin::embedded::COUNT_VECTORIZE)),
        ),
        (
            "one_hot",
            Box::new(plugin::Builtin(&plugin::embedded::ONE_HOT)),
        ),
        ("hash", Box::new(plugin::Builtin(&plugin::embedded::HASH))),
        ("scale", Box::new(plugin::Builtin(&plugin::embedded::SCALE))),
        (
            "date_parts",
            Box::new(plugin::Builtin(&plugin::embedded::DATE_PARTS)),
        ),
        ("noop", Box::new(plugin::Builtin(&plugin::embedded::NOOP))),
        (
            "evaluate",
            Box::new(plugin::Builtin(&plugin::embedded::METRICS)),
        ),
    ]
}

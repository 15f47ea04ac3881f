//! The steps before training that a model cannot replay, and that new rows must go through.

use millrace_contract::{Failure, MadeFeatures};
use millrace_table::Command;

const MAX_COLUMNS_NAMED: usize = 100;

/// Refuses rows that lack a change which one of the `needed` commands made to the training rows.
/// `applied` are the commands that they went through.
pub(crate) fn require(needed: &[Command], applied: &[Command]) -> Result<(), Failure> {
    for needed in needed.iter().filter(|needed| !needed.changed.is_empty()) {
        if applied.iter().any(|command| stands_for(command, needed)) {
            continue;
        }
        let step = &needed.step;
        let columns = needed.changed.join("`, `");
        let (maker, kind) = match &needed.function {
            Some(function) => (format!("`{}` in step `{step}`", function.name), "function"),
            None => (format!("the `exec` step `{step}`"), "command"),
        };
        return Err(Failure::bad_input(format!(
            "the model learnt from column `{columns}` as {maker} had changed it, so raw rows would \
             be scored wrongly; send them through that {kind} before `predict`, or have it give \
             the column a new name"
        )));
    }
    Ok(())
}

/// Ends a sentence about `missing` columns, if a function had made any of them.
#[cfg(feature = "scoring")]
pub(crate) fn makers_of(commands: &[Command], missing: &[&str]) -> Option<String> {
    let mut makers = Vec::new();
    for command in commands {
        if let Some(function) = &command.function
            && let Some(column) = command.features().find(|it| missing.contains(&it.as_str()))
        {
            makers.push(format!("`{}` made `{column}`", function.name));
        }
    }
    let makers = Some(makers.join(" and ")).filter(|makers| !makers.is_empty())?;
    Some(format!(
        "; in training, {makers}, so send these rows through the same `python` step first"
    ))
}

/// A warning for each function whose features these rows got from other code than training did.
#[cfg(feature = "scoring")]
pub(crate) fn differences(needed: &[Command], applied: &[Command]) -> Vec<String> {
    let mut warnings = Vec::new();
    for needed in needed {
        let Some(function) = &needed.function else {
            continue;
        };
        let shares_a_feature = |other: &&Command| {
            let mut features = other.features();
            features.any(|name| needed.features().any(|own| own == name))
        };
        if applied.iter().all(|other| other.digest != needed.digest)
            && let Some(other) = applied.iter().find(shares_a_feature)
        {
            warnings.push(format!(
                "the model learnt from features that `{}` made, but step `{}` has other code or \
                 `params` than that had; if it computes them differently, train the model again",
                function.name, other.step
            ));
        }
    }
    warnings
}

/// `None` unless the command was a Python function.
pub(crate) fn made_features(command: &Command) -> Option<MadeFeatures> {
    let function = command.function.as_ref()?;
    Some(MadeFeatures {
        function: function.name.clone(),
        step: command.step.clone(),
        columns: command
            .features()
            .take(MAX_COLUMNS_NAMED)
            .cloned()
            .collect(),
        count: command.features().count(),
        saw_label: function.saw_label,
        uses_label: function.uses_label,
    })
}

/// Whether `command` is the `needed` one, or at least changes all the same columns.
fn stands_for(command: &Command, needed: &Command) -> bool {
    let mut columns = needed.changed.iter();
    command.digest == needed.digest || columns.all(|name| command.changed.contains(name))
}

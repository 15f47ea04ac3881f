//! A step's `sweep`.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    diagnostic::Report,
    draft::{Draft, DraftAxis, DraftValues, Names},
    node::{Content, Entry, Node},
    options::Check,
};
use crate::plan::MAX_TASKS_PER_STEP;

pub(super) fn read(
    entries: &[Entry],
    draft: &Draft,
    names: &Names<'_>,
    report: &mut Report,
) -> Vec<DraftAxis> {
    let lengths = entries.iter().map(|entry| entry.value.items().len().max(1));
    if lengths.fold(1, usize::saturating_mul) > MAX_TASKS_PER_STEP {
        let message =
            format!("this sweep has more combinations than the limit of {MAX_TASKS_PER_STEP}");
        report.error(entries[0].place, message);
        return Vec::new();
    }
    if entries.is_empty() {
        return Vec::new();
    }
    let fixed: HashSet<&str> = draft.with.iter().map(|entry| &*entry.key).collect();
    let mut axes = Vec::new();
    for entry in entries.iter().cloned() {
        if fixed.contains(&*entry.key) {
            let message = format!("`{}` is in both `with` and `sweep`", entry.key);
            report.error(entry.place, message);
        }
        if let Some(values) = values(&entry, draft, names, report) {
            axes.push(DraftAxis { entry, values });
        }
    }
    axes
}

fn values(
    axis: &Entry,
    draft: &Draft,
    names: &Names<'_>,
    report: &mut Report,
) -> Option<DraftValues> {
    match (&axis.value.content, axis.value.get("from")) {
        (Content::List(items), _) => {
            let values = items.iter().map(|item| checked(axis, item, draft, report));
            Some(DraftValues::List(values.collect()))
        }
        (Content::Map(keys), Some(source)) if keys.len() == 1 => {
            // Only the option's name can be checked yet.
            let unknown = Node::new(axis.place, Content::Invalid);
            checked(axis, &unknown, draft, report);
            let relation = || format!("step `{}` sweeps over the output of", draft.name);
            names.link(source, relation, report).map(DraftValues::From)
        }
        _ => {
            let subject = format!("the sweep of `{}`", axis.key);
            let expected = "a list or `{from: STEP}`";
            axis.value.refuse(&subject, expected, report)
        }
    }
}

/// Checks one value alone, so that the work grows with the lists and not with their product.
fn checked(axis: &Entry, value: &Node, draft: &Draft, report: &mut Report) -> Value {
    let Some(kind) = &draft.kind else {
        return Value::Null;
    };
    let check = Check {
        kind,
        entries: &[axis.with(value.clone())],
        place: axis.place,
        supplied: &|_| true,
    };
    check.run(report).remove(&*axis.key).unwrap_or_default()
}

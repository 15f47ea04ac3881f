//! A step's `sweep`.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    diagnostic::Report,
    draft::{Draft, Link, Names},
    node::{Content, Entry, Node},
    options::Check,
};
use crate::plan::MAX_TASKS_PER_STEP;

pub(super) struct DraftAxis {
    pub entry: Entry,
    pub values: DraftValues,
}

pub(super) enum DraftValues {
    List(Vec<Value>),
    From(Link),
}

impl DraftAxis {
    pub(super) fn source(&self) -> Option<Link> {
        match self.values {
            DraftValues::From(link) => Some(link),
            DraftValues::List(_) => None,
        }
    }
}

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
    let fixed: HashSet<&str> = draft
        .with
        .iter()
        .filter(|_| !entries.is_empty())
        .map(|entry| &*entry.key)
        .collect();
    let axis = |entry: &Entry| {
        if fixed.contains(&*entry.key) {
            report.error(
                entry.place,
                format!("`{}` is in both `with` and `sweep`", entry.key),
            );
        }
        let values = match (&entry.value.content, entry.value.get("from")) {
            (Content::List(items), _) => DraftValues::List(
                items
                    .iter()
                    .map(|item| checked(entry, item, draft, report))
                    .collect(),
            ),
            (Content::Map(keys), Some(source)) if keys.len() == 1 => {
                checked(
                    entry,
                    &Node::new(entry.place, Content::Invalid),
                    draft,
                    report,
                );
                let relation = || format!("step `{}` sweeps over the output of", draft.name);
                DraftValues::From(names.link(source, relation, report)?)
            }
            _ => {
                return entry.value.refuse(
                    &format!("the sweep of `{}`", entry.key),
                    "a list or `{from: STEP}`",
                    report,
                );
            }
        };
        Some(DraftAxis {
            entry: entry.clone(),
            values,
        })
    };
    entries.iter().filter_map(axis).collect()
}

/// Checks one value alone, so that the work grows with the lists and not with their product.
fn checked(axis: &Entry, value: &Node, draft: &Draft, report: &mut Report) -> Value {
    let Some(kind) = &draft.kind else {
        return Value::Null;
    };
    let entries = &[Entry {
        value: value.clone(),
        ..axis.clone()
    }];
    let mut options = Check {
        kind,
        entries,
        place: axis.place,
        supplied: &|_| true,
    }
    .run(report);
    options.remove(&*axis.key).unwrap_or_default()
}

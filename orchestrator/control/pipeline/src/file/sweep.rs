//! A step's `sweep`.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    diagnostic::Report,
    draft::{Draft, DraftAxis, DraftValues, Names},
    node::{Content, Entry, Node},
    options::Check,
    search::EXAMPLE,
};
use crate::{plan::MAX_TASKS_PER_STEP, search::Interval};

/// The ends of a range lie within this, where a double still tells whole numbers apart.
const MAX_END: f64 = 1e15;

pub(super) fn read(
    entries: &[Entry],
    is_searched: bool,
    draft: &Draft,
    names: &Names<'_>,
    report: &mut Report,
) -> Vec<DraftAxis> {
    let lengths = entries.iter().map(|entry| entry.value.items().len().max(1));
    if !is_searched && lengths.fold(1, usize::saturating_mul) > MAX_TASKS_PER_STEP {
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
        if let [scale] = entry.value.entries()
            && matches!(&*scale.key, "range" | "log")
        {
            if !is_searched {
                let message = format!("a sweep cannot try every `{}` in a range", entry.key);
                let help = format!("add {EXAMPLE} to the step, or list the values");
                report.error(scale.place, message).help(help);
            }
            axes.extend(interval(&entry, scale, draft, report));
        } else if let Some(values) = values(&entry, draft, names, report) {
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
            let expected = "a list, `{range: [LOW, HIGH]}`, `{log: [LOW, HIGH]}` or `{from: STEP}`";
            axis.value.refuse(&subject, expected, report)
        }
    }
}

/// `scale` is the entry `range` or `log`.
fn interval(axis: &Entry, scale: &Entry, draft: &Draft, report: &mut Report) -> Option<DraftAxis> {
    let nodes = scale.value.items();
    let numbers = nodes.iter().map(|node| node.literal()?.as_f64());
    let Some(&[low, high]) = numbers.collect::<Option<Vec<f64>>>().as_deref() else {
        if !scale.value.holds_invalid() {
            let message = format!("`{}` takes two numbers: `[LOW, HIGH]`", scale.key);
            report.error(scale.value.place, message);
        }
        return None;
    };
    let log = &*scale.key == "log";
    if let Some(problem) = problem_with_ends(low, high, log) {
        report.error(scale.value.place, problem);
        return None;
    }
    let ends = Vec::from_iter(nodes.iter().map(|end| checked(axis, end, draft, report)));
    let schema = &draft.kind.as_ref()?.interface.options["properties"][&*axis.key];
    let whole = !has_type(schema, "number")
        && (has_type(schema, "integer") || nodes.iter().all(|end| end.to_json().is_i64()));
    if ends.iter().any(Value::is_string) {
        let message = format!("`{}` takes text, so it cannot have a range", axis.key);
        report.error(scale.place, message);
    }
    let interval = Interval {
        low,
        high,
        log,
        whole,
    };
    Some(DraftAxis {
        entry: axis.with(scale.value.clone()),
        values: DraftValues::Interval { interval, ends },
    })
}

fn problem_with_ends(low: f64, high: f64, log: bool) -> Option<String> {
    if low >= high {
        Some("the first end of a range must be below the second".to_owned())
    } else if log && low <= 0.0 {
        Some("both ends of `log` must be above 0".to_owned())
    } else if low < -MAX_END || high > MAX_END {
        Some(format!("a range must lie within ±{MAX_END:e}"))
    } else {
        None
    }
}

/// Whether an option's schema names this type, alone or among others.
fn has_type(schema: &Value, name: &str) -> bool {
    let mut types = schema["type"].as_array().into_iter().flatten();
    let choices = ["anyOf", "oneOf"].map(|key| schema[key].as_array());
    let mut choices = choices.into_iter().flatten().flatten();
    schema["type"] == name
        || types.any(|other| other == name)
        || choices.any(|choice| has_type(choice, name))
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

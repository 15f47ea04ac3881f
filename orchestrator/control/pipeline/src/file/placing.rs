//! The settings that say where a step runs, and on how many workers.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    diagnostic::Report,
    kinds::Kind,
    limits::{MAX_IMAGE_BYTES, MAX_LABEL_BYTES, MAX_LABELS, MAX_PRIORITY, MAX_WORKERS},
    node::{Entry, Node, find},
};
use crate::{
    plan::{Placement, Workers},
    server_steps::check_name,
};

const KEYS: [&str; 6] = [
    "workers",
    "min_workers",
    "placement",
    "priority",
    "pool",
    "image",
];

#[derive(Clone, Default)]
pub(super) struct Placing {
    workers: Option<u32>,
    min_workers: Option<u32>,
    pub placement: Placement,
    pub priority: i32,
    pub pool: Option<String>,
    pub image: Option<String>,
}

impl Placing {
    /// Takes in `entry`, and says whether its key was one of these. Null undoes a default.
    pub(super) fn read(&mut self, entry: &Entry, report: &mut Report) -> bool {
        let given = Some(&entry.value).filter(|value| !value.is_null());
        let mut ranks = |value: &Node| value.expect_count(&entry.key, 1..=MAX_WORKERS, report);
        match &*entry.key {
            // A refused count stands as the largest, so that `min_workers` is not blamed for it.
            "workers" => self.workers = given.map(|value| ranks(value).unwrap_or(u32::MAX)),
            "min_workers" => self.min_workers = given.and_then(ranks),
            "placement" if given.is_none() => self.placement = Placement::default(),
            "placement" => self.read_placement(&entry.value, report),
            "priority" => self.priority = given.and_then(|it| priority(it, report)).unwrap_or(0),
            "pool" => self.pool = given.and_then(|it| checked(it, "`pool`", check_pool, report)),
            "image" => {
                self.image = given.and_then(|it| checked(it, "`image`", check_image, report))
            }
            _ => return false,
        }
        true
    }

    /// Refuses what a step's own `entries` ask in vain, and drops the defaults that do not apply to
    /// it.
    pub(super) fn fit_to(&mut self, kind: &Kind, entries: &[Entry], report: &mut Report) {
        let uses = &kind.uses;
        if kind.role().is_some() {
            for Entry { key, place, value } in entries {
                if KEYS.contains(&&**key) && !value.is_null() {
                    let message = format!("`{uses}` is done by the server, so it takes no `{key}`");
                    report.error(*place, message);
                }
            }
            *self = Self::default();
            return;
        }
        let workers = self.workers.unwrap_or(1);
        if let Some(entry) = find(entries, "min_workers")
            && let Some(fewest) = self.min_workers.filter(|fewest| *fewest > workers)
        {
            let message = format!("`min_workers` is {fewest}, but `workers` is only {workers}");
            report.error(entry.value.place, message);
        }
        if !kind.interface.spreads {
            if workers > 1
                && let Some(entry) = find(entries, "workers")
            {
                let message = format!("`{uses}` cannot be spread over several workers");
                report.error(entry.place, message).help(
                    "give it more threads with `resources: {cpu: N}`, or make more tasks with \
                     `sweep`",
                );
            }
            self.workers = None;
        }
    }

    /// A `min_workers` from `defaults` may be above a step's own `workers`.
    pub(super) fn workers(&self) -> Option<Workers> {
        let wanted = self.workers?;
        let fewest = self.min_workers.unwrap_or(wanted).min(wanted);
        Some(Workers { wanted, fewest })
    }

    fn read_placement(&mut self, node: &Node, report: &mut Report) {
        for entry in node.expect_map("`placement`", report) {
            match &*entry.key {
                "require" => self.placement.require = labels(entry, report),
                "prefer" => self.placement.prefer = labels(entry, report),
                "tolerate" => self.placement.tolerate = taints(entry, report),
                _ => entry.refuse("`placement`", &["require", "prefer", "tolerate"], report),
            }
        }
    }
}

/// Checks a label, of a step or of an executor. Every Kubernetes label passes.
pub fn check_label(key: &str, value: &str) -> Result<(), String> {
    check_word("a label's name", key, "-_./")?;
    if value.len() > MAX_LABEL_BYTES || value.contains(char::is_control) {
        let message = format!("a label's value is one line of at most {MAX_LABEL_BYTES} bytes");
        return Err(message);
    }
    Ok(())
}

/// Checks a taint, or a step's toleration of one.
pub fn check_taint(taint: &str) -> Result<(), String> {
    check_word("a taint", taint, "-_./=")
}

pub fn check_pool(name: &str) -> Result<(), String> {
    check_name("a pool's name", name)
}

fn check_word(what: &str, word: &str, marks: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_alphanumeric() || marks.contains(c);
    if word.starts_with(char::is_alphanumeric)
        && word.len() <= MAX_LABEL_BYTES
        && word.chars().all(allowed)
    {
        return Ok(());
    }
    Err(format!(
        "{what} is 1 to {MAX_LABEL_BYTES} letters, digits and `{marks}`, starting with a letter or \
         digit"
    ))
}

fn check_image(image: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_./:@[]".contains(c);
    if !image.is_empty() && image.len() <= MAX_IMAGE_BYTES && image.chars().all(allowed) {
        return Ok(());
    }
    Err(format!(
        "`image` is a reference of at most {MAX_IMAGE_BYTES} bytes, such as \
         `example.org/team/trainer:1.2`"
    ))
}

fn checked(
    node: &Node,
    subject: &str,
    check: impl Fn(&str) -> Result<(), String>,
    report: &mut Report,
) -> Option<String> {
    let text = node.expect_text(subject, report)?;
    if let Err(problem) = check(text) {
        report.error(node.place, problem).maybe_help(node.origin());
    }
    Some(text.to_owned())
}

fn priority(node: &Node, report: &mut Report) -> Option<i32> {
    if let Some(priority) = node.literal().and_then(Value::as_i64)
        && (-MAX_PRIORITY..=MAX_PRIORITY).contains(&priority)
    {
        return Some(priority as i32);
    }
    let expected = format!("a whole number from -{MAX_PRIORITY} to {MAX_PRIORITY}");
    node.refuse("`priority`", &expected, report)
}

fn labels(section: &Entry, report: &mut Report) -> BTreeMap<String, String> {
    let subject = format!("`{}`", section.key);
    let entries = section.value.expect_map(&subject, report);
    let mut labels = BTreeMap::new();
    for Entry { key, value, .. } in within_limit(entries, section, report) {
        let subject = format!("label `{key}`");
        if let Some(value) = checked(value, &subject, |value| check_label(key, value), report) {
            labels.insert(key.to_string(), value);
        }
    }
    labels
}

fn taints(section: &Entry, report: &mut Report) -> BTreeSet<String> {
    let items = within_limit(section.value.items(), section, report).iter();
    let taints = items.filter_map(|it| checked(it, "each item of `tolerate`", check_taint, report));
    taints.collect()
}

fn within_limit<'a, T>(items: &'a [T], section: &Entry, report: &mut Report) -> &'a [T] {
    if items.len() <= MAX_LABELS {
        return items;
    }
    let message = format!(
        "`{}` can have at most {MAX_LABELS} items, but it has {}",
        section.key,
        items.len()
    );
    report.error(section.place, message);
    &[]
}

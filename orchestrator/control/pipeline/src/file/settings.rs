//! The keys that say how a step runs, which `defaults` can also set.

use std::time::Duration;

use bytesize::ByteSize;
use serde_json::Value;

use super::{
    diagnostic::{Place, Report},
    limits::{MAX_MEMORY_BYTES, MAX_RESOURCE_COUNT, MAX_RESOURCE_KINDS, MAX_RETRIES},
    node::{Content, Entry, Node},
    placing::Placing,
    scalar::parse_duration,
};
use crate::{
    plan::{MAX_TASKS_PER_STEP, Resources, RetryPolicy},
    server_steps::check_name,
};

pub(super) const KEYS: [&str; 12] = [
    "retries",
    "timeout",
    "stall_timeout",
    "resources",
    "cache",
    "max_parallel",
    "workers",
    "min_workers",
    "placement",
    "priority",
    "pool",
    "image",
];

const RETRY_KEYS: [&str; 5] = ["count", "delay", "backoff", "max_delay", "memory_growth"];

#[derive(Clone, Default)]
pub(super) struct Settings {
    pub retries: RetryPolicy,
    pub timeout: Option<Duration>,
    /// `Some(None)` is `none`; `None` leaves it to the kind of step.
    pub stall_timeout: Option<Option<Duration>>,
    pub resources: Resources,
    pub cache: Option<bool>,
    pub max_parallel: Option<u32>,
    pub placing: Placing,
}

impl Settings {
    /// Takes in `entry`, and says whether its key was a setting.
    pub(super) fn read(&mut self, entry: &Entry, report: &mut Report) -> bool {
        let value = &entry.value;
        match &*entry.key {
            "retries" => self.read_retries(value, report),
            "timeout" => self.timeout = time_limit(entry, report),
            "stall_timeout" => self.stall_timeout = Some(time_limit(entry, report)),
            "resources" => self.read_resources(value, report),
            "cache" => {
                let cache = value.literal().and_then(Value::as_bool);
                self.cache = cache.or_else(|| value.refuse("`cache`", "`true` or `false`", report));
            }
            "max_parallel" => {
                let range = 1..=MAX_TASKS_PER_STEP as u64;
                self.max_parallel = value.expect_count("max_parallel", range, report);
            }
            _ => return self.placing.read(entry, report),
        }
        true
    }

    fn read_retries(&mut self, node: &Node, report: &mut Report) {
        let policy = &mut self.retries;
        let Content::Map(entries) = &node.content else {
            policy.count = retry_count(node, "retries", report);
            return;
        };
        for entry in entries.iter() {
            match &*entry.key {
                "count" => policy.count = retry_count(&entry.value, "count", report),
                "delay" => policy.delay = duration(entry, report).unwrap_or_default(),
                "max_delay" => policy.max_delay = duration(entry, report).unwrap_or_default(),
                "backoff" => policy.backoff = factor(entry, report).unwrap_or(1.0),
                "memory_growth" => policy.memory_growth = factor(entry, report).unwrap_or(1.0),
                _ => entry.refuse("`retries`", &RETRY_KEYS, report),
            }
        }
        if node.get("max_delay").is_none() {
            policy.max_delay = policy.max_delay.max(policy.delay);
        }
    }

    fn read_resources(&mut self, node: &Node, report: &mut Report) {
        let entries = node.expect_map("`resources`", report);
        if entries.len() > MAX_RESOURCE_KINDS {
            let message =
                format!("a step can ask for at most {MAX_RESOURCE_KINDS} kinds of resource");
            report.error(node.place, message);
            return;
        }
        let resources = &mut self.resources;
        for Entry { key, place, value } in entries {
            match &**key {
                "cpu" => resources.cpu = value.expect_count(key, 1..=MAX_RESOURCE_COUNT, report),
                "memory" => resources.memory = memory(value, report),
                name => {
                    check_resource_name(name, *place, report);
                    match value.expect_count(name, 0..=MAX_RESOURCE_COUNT, report) {
                        Some(0) | None => resources.other.remove(name),
                        Some(count) => resources.other.insert(name.to_owned(), count.into()),
                    };
                }
            }
        }
    }
}

/// Any name may be a resource, so a misspelt one would otherwise wait for ever for an executor that
/// has it.
fn check_resource_name(name: &str, place: Place, report: &mut Report) {
    let meant = match name.to_lowercase().as_str() {
        "cpu" | "cpus" | "cores" => Some("cpu"),
        "mem" | "ram" => Some("memory"),
        _ => millrace_contract::nearest(name, ["memory"]),
    };
    if let Err(problem) = check_name("a resource's name", name) {
        report.error(place, problem);
    } else if let Some(meant) = meant {
        let message = format!("only an executor that offers `{name}` can run this step");
        let warning = report.warning(place, message);
        warning.help(format!("did you mean `{meant}`?"));
    }
}

fn retry_count(node: &Node, key: &str, report: &mut Report) -> u32 {
    node.expect_count(key, 0..=MAX_RETRIES, report).unwrap_or(0)
}

fn factor(Entry { key, value, .. }: &Entry, report: &mut Report) -> Option<f64> {
    match value.literal().and_then(Value::as_f64) {
        Some(factor @ 1.0..=100.0) => Some(factor),
        _ => value.refuse(&format!("`{key}`"), "a number from 1 to 100", report),
    }
}

fn duration(Entry { key, value, .. }: &Entry, report: &mut Report) -> Option<Duration> {
    let Some(text) = value.as_text() else {
        return value.refuse(&format!("`{key}`"), "a duration such as `90s`", report);
    };
    let error = match parse_duration(text) {
        Ok(duration) => return Some(duration),
        Err(problem) => report.error(value.place, problem),
    };
    if value.literal().is_some_and(Value::is_number) {
        error.help(format!("did you mean `{text}s`?"));
    }
    None
}

fn time_limit(entry: &Entry, report: &mut Report) -> Option<Duration> {
    if entry.value.is_null() || entry.value.as_text() == Some("none") {
        return None;
    }
    let limit = duration(entry, report)?;
    if limit.is_zero() {
        let error = report.error(entry.value.place, format!("`{}` cannot be zero", entry.key));
        error.help("write `none` for no limit");
    }
    Some(limit)
}

fn memory(node: &Node, report: &mut Report) -> Option<u64> {
    if let Some(Ok(ByteSize(bytes))) = node.as_text().map(str::parse)
        && (1 << 20..=MAX_MEMORY_BYTES).contains(&bytes)
    {
        return Some(bytes);
    }
    let expected = "a size from 1MiB to 1PiB, such as `4GiB`";
    node.refuse("`memory`", expected, report)
}

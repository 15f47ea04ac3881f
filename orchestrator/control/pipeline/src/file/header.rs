//! The top-level keys, other than `params` and `steps`.

use serde::de::DeserializeOwned;

use super::{
    diagnostic::Report,
    limits::MAX_URL_BYTES,
    node::{Content, Node},
    settings::{self, Settings},
    substitute::{Substitution, Syntax},
};
use crate::{
    cron::{self, Catchup, Crontab, Overlap, Schedule},
    plan::Webhook,
    server_steps::check_name,
};

/// The version of the file format. A file without `version` has this one, in every later release too.
pub(super) const FORMAT_VERSION: u64 = 1;

/// The name of a pipeline whose file gives none.
pub const UNNAMED: &str = "unnamed";

const KEYS: [&str; 7] = [
    "name", "version", "params", "schedule", "defaults", "webhook", "steps",
];

pub(super) struct Header {
    pub name: String,
    pub schedule: Option<Schedule>,
    pub defaults: Settings,
    pub webhook: Option<Webhook>,
}

pub(super) fn read(root: &Node, substitution: &mut Substitution, report: &mut Report) -> Header {
    let mut header = Header {
        name: UNNAMED.to_owned(),
        schedule: None,
        defaults: Settings::default(),
        webhook: None,
    };
    for entry in root.entries() {
        let mut filled =
            |report: &mut Report| substitution.apply(&entry.value, Syntax::Full, report);
        match &*entry.key {
            // `$schema` is how a JSON file tells an editor what it is.
            "params" | "steps" | "$schema" => {}
            "version" => {
                if entry.value.to_json() != FORMAT_VERSION {
                    let message = format!(
                        "this millrace reads only version {FORMAT_VERSION} of the pipeline format"
                    );
                    report.error(entry.value.place, message);
                }
            }
            "name" => header.name = name(&filled(report), report).unwrap_or_default(),
            "schedule" => header.schedule = schedule(&filled(report), report),
            "webhook" => header.webhook = webhook(&filled(report), report),
            "defaults" => {
                for entry in filled(report).expect_map("`defaults`", report) {
                    if !header.defaults.read(entry, report) {
                        entry.refuse("`defaults`", &settings::KEYS, report);
                    }
                }
            }
            _ => entry.refuse("a pipeline", &KEYS, report),
        }
    }
    header
}

fn name(node: &Node, report: &mut Report) -> Option<String> {
    let name = node.expect_text("`name`", report)?;
    if let Err(problem) = check_name("a pipeline's name", name) {
        report.error(node.place, problem);
    }
    Some(name.to_owned())
}

fn schedule(node: &Node, report: &mut Report) -> Option<Schedule> {
    let line = main_value(
        node,
        "schedule",
        &["cron", "timezone", "overlap", "catchup"],
        report,
    )?;
    let mut schedule = Schedule::new(line.expect_text("`cron`", report)?);
    if let Err(problem) = schedule.cron.parse::<Crontab>() {
        report.error(line.place, problem);
    }
    if let Some(zone) = node.get("timezone") {
        schedule.timezone = zone
            .expect_text("`timezone`", report)
            .unwrap_or("UTC")
            .to_owned();
        if let Err(problem) = cron::time_zone(&schedule.timezone) {
            report.error(zone.place, problem);
        }
    }
    schedule.catchup =
        choice(node, "catchup", "`none`, `latest` or `all`", report).unwrap_or_default();
    let fires_all = schedule.catchup == Catchup::All;
    schedule.overlap =
        choice(node, "overlap", "`skip`, `queue` or `allow`", report).unwrap_or(if fires_all {
            Overlap::Queue
        } else {
            Overlap::Skip
        });
    if fires_all && schedule.overlap == Overlap::Skip {
        report
            .error(
                node.place,
                "`overlap: skip` would drop all but one of the ticks that `catchup: all` fires",
            )
            .help("use `overlap: queue`, or `catchup: latest`");
    }
    Some(schedule)
}

fn webhook(node: &Node, report: &mut Report) -> Option<Webhook> {
    let node = main_value(node, "webhook", &["url"], report)?;
    let url = node.expect_text("`webhook`", report)?;
    let address = url
        .strip_prefix("https://")
        .or_else(|| url.strip_prefix("http://"));
    let has_host = address
        .is_some_and(|address| address.starts_with(|c: char| c.is_alphanumeric() || c == '['));
    if !has_host
        || url.len() > MAX_URL_BYTES
        || url.contains(|c: char| c.is_whitespace() || c.is_control())
    {
        return node.refuse(
            "`webhook`",
            &format!("an http or https URL of at most {MAX_URL_BYTES} bytes"),
            report,
        );
    }
    Some(Webhook {
        url: url.to_owned(),
    })
}

/// `section` is a map of `keys`, or just the value of the first of them. Null is no section at all.
fn main_value<'a>(
    node: &'a Node,
    section: &str,
    keys: &[&str],
    report: &mut Report,
) -> Option<&'a Node> {
    let Content::Map(entries) = &node.content else {
        return (!node.is_null()).then_some(node);
    };
    for entry in entries.iter().filter(|entry| !keys.contains(&&*entry.key)) {
        entry.refuse(&format!("`{section}`"), keys, report);
    }
    let value = node.get(keys[0]);
    if value.is_none() {
        report.error(node.place, format!("`{section}` needs `{}`", keys[0]));
    }
    value
}

fn choice<T: DeserializeOwned>(
    map: &Node,
    key: &str,
    expected: &str,
    report: &mut Report,
) -> Option<T> {
    let node = map.get(key)?;
    T::deserialize(node.to_json())
        .ok()
        .or_else(|| node.refuse(&format!("`{key}`"), expected, report))
}

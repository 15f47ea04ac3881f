//! The top-level keys, other than `params` and `steps`.

use serde::de::DeserializeOwned;

use super::{
    diagnostic::Report,
    limits::MAX_URL_BYTES,
    node::{Content, Node},
    settings::{self, Settings},
    substitute::Substitution,
};
use crate::{
    cron::{self, Catchup, Crontab, Overlap, Schedule},
    plan::Webhook,
    server_steps::check_name,
};

/// The version of the file format. A file without `version` has this one, in every later release
/// too.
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
        let mut filled = |report: &mut Report| substitution.apply(&entry.value, report);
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
    let keys = ["cron", "timezone", "overlap", "catchup"];
    let line = main_value(node, "schedule", &keys, report)?;
    let mut schedule = Schedule::new(line.expect_text("`cron`", report)?);
    if let Err(problem) = schedule.cron.parse::<Crontab>() {
        report.error(line.place, problem);
    }
    if let Some(zone) = node.get("timezone") {
        let name = zone.expect_text("`timezone`", report);
        schedule.timezone = name.unwrap_or("UTC").to_owned();
        if let Err(problem) = cron::time_zone(&schedule.timezone) {
            report.error(zone.place, problem);
        }
    }
    let catchup = choice(node, "catchup", "`none`, `latest` or `all`", report);
    let overlap = choice(node, "overlap", "`skip`, `queue` or `allow`", report);
    schedule.catchup = catchup.unwrap_or_default();
    schedule.overlap = overlap.unwrap_or(match schedule.catchup {
        Catchup::All => Overlap::Queue,
        Catchup::None | Catchup::Latest => Overlap::Skip,
    });
    if schedule.catchup == Catchup::All && schedule.overlap == Overlap::Skip {
        let message =
            "`overlap: skip` would drop all but one of the ticks that `catchup: all` fires";
        let help = "use `overlap: queue`, or `catchup: latest`";
        report.error(node.place, message).help(help);
    }
    Some(schedule)
}

fn webhook(node: &Node, report: &mut Report) -> Option<Webhook> {
    let node = main_value(node, "webhook", &["url"], report)?;
    let url = node.expect_text("`webhook`", report)?;
    let (scheme, address) = url.split_once("://").unwrap_or_default();
    let is_valid = matches!(scheme, "http" | "https")
        && address.starts_with(|c: char| c.is_alphanumeric() || c == '[')
        && url.len() <= MAX_URL_BYTES
        && !url.contains(|c: char| c.is_whitespace() || c.is_control());
    if !is_valid {
        let expected = format!("an http or https URL of at most {MAX_URL_BYTES} bytes");
        return node.refuse("`webhook`", &expected, report);
    }
    let url = url.to_owned();
    Some(Webhook { url })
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
    let chosen = T::deserialize(node.to_json()).ok();
    chosen.or_else(|| node.refuse(&format!("`{key}`"), expected, report))
}

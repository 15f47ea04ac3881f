//! Schedules, with the meaning that their lines have in a Unix crontab.

mod crontab;
#[cfg(test)]
mod tests;

use std::{
    collections::VecDeque,
    iter::{self, Peekable},
};

use jiff::{
    SignedDuration, Timestamp,
    civil::DateTime,
    tz::{AmbiguousOffset, TimeZone},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use self::crontab::Crontab;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Schedule {
    /// Five fields, or a name such as `@daily`.
    pub cron: String,
    /// An IANA name, such as `Europe/Paris`.
    #[serde(default = "utc")]
    pub timezone: String,
    #[serde(default)]
    pub overlap: Overlap,
    #[serde(default)]
    pub catchup: Catchup,
}

/// What a tick does while the schedule's last run is still going.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    #[default]
    Skip,
    Queue,
    Allow,
}

/// Which of the ticks that passed while no server was up still fire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Catchup {
    None,
    #[default]
    Latest,
    All,
}

impl Schedule {
    /// In UTC, with the default policies.
    pub fn new(cron: &str) -> Self {
        Self {
            cron: cron.to_owned(),
            timezone: utc(),
            overlap: Overlap::default(),
            catchup: Catchup::default(),
        }
    }

    /// The ticks later than `after`, in order, up to the end of the year 2100.
    ///
    /// When clocks change, a line with a fixed time fires once: at the end of a skipped hour, or on the first
    /// pass of a repeated one. A line with `*` or `/` in its minute or hour follows the clock as it reads.
    pub fn ticks_after(
        &self,
        after: Timestamp,
    ) -> Result<impl Iterator<Item = Timestamp> + use<>, String> {
        let crontab: Crontab = self.cron.parse()?;
        let zone = time_zone(&self.timezone)?;
        // If clocks are about to go back, times that have already passed once will come again.
        let soon = after
            .checked_add(SignedDuration::from_hours(24))
            .unwrap_or(after);
        let start = zone
            .to_offset(after)
            .min(zone.to_offset(soon))
            .to_datetime(after);
        let fixed_time = crontab.has_fixed_time();
        let passes = crontab
            .times_after(start)
            .filter_map(move |time| passes(&zone, time, fixed_time));
        let mut last = after;
        Ok(in_order(passes.peekable()).filter(move |&tick| {
            let is_new = tick > last;
            last = last.max(tick);
            is_new
        }))
    }
}

pub(crate) fn time_zone(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(name)
        .ok()
        .filter(|zone| !zone.is_unknown())
        .ok_or_else(|| {
            let names: Vec<String> = jiff::tz::db()
                .available()
                .map(|name| name.to_string())
                .collect();
            match millrace_contract::nearest(name, names.iter().map(String::as_str)) {
                Some(nearest) => {
                    format!("there is no time zone `{name}`; did you mean `{nearest}`?")
                }
                None => format!(
                    "there is no time zone `{name}`; use a name such as `Europe/Paris` or `UTC`"
                ),
            }
        })
}

/// When a wall-clock time fires, and when it fires again if the clock repeats it.
fn passes(
    zone: &TimeZone,
    time: DateTime,
    fixed_time: bool,
) -> Option<(Timestamp, Option<Timestamp>)> {
    match zone.to_ambiguous_timestamp(time).offset() {
        AmbiguousOffset::Unambiguous { offset } => Some((offset.to_timestamp(time).ok()?, None)),
        AmbiguousOffset::Fold { before, after } => Some((
            before.to_timestamp(time).ok()?,
            after.to_timestamp(time).ok().filter(|_| !fixed_time),
        )),
        AmbiguousOffset::Gap { after, .. } if fixed_time => Some((
            zone.following(after.to_timestamp(time).ok()?)
                .next()?
                .timestamp(),
            None,
        )),
        AmbiguousOffset::Gap { .. } => None,
    }
}

/// Holds each second pass back until the first passes before it are out.
fn in_order(
    mut passes: Peekable<impl Iterator<Item = (Timestamp, Option<Timestamp>)>>,
) -> impl Iterator<Item = Timestamp> {
    let mut repeats = VecDeque::new();
    iter::from_fn(move || {
        match passes.next_if(|(first, _)| repeats.front().is_none_or(|repeat| first < repeat)) {
            Some((first, second)) => {
                repeats.extend(second);
                Some(first)
            }
            None => repeats.pop_front(),
        }
    })
}

fn utc() -> String {
    "UTC".to_owned()
}
